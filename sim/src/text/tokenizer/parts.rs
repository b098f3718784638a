//! The fast count: a remembered text, else remembered lines, else remembered words, else the reference.

use std::cell::RefCell;

use overbrim_kernel::Text;

use super::{ENCODINGS, split_points};
use crate::text::Tokenizer;
use crate::text::memo::Memo;

const LEAST_BYTES_FOR_SECTIONS: usize = 1_024;

thread_local! {
    static MEMOS: RefCell<[Memos; Tokenizer::SLOTS]> = RefCell::default();
}

/// Kept apart, so that a flood of new lines does not wash out the words that they are made of.
#[derive(Default)]
struct Memos {
    texts: Memo,
    sections: Memo,
    lines: Memo,
    words: Memo,
}

/// `key` is the text's fingerprint.
pub(super) fn count(tokenizer: Tokenizer, text: &str, key: u64) -> u64 {
    MEMOS.with_borrow_mut(|memos| {
        let Memos { texts, sections, lines, words } = &mut memos[tokenizer.slot()];
        let Some(pattern) = ENCODINGS.get(tokenizer.slot()).map(|encoding| encoding.pattern) else {
            return texts.count_of(key, || tokenizer.recount(text));
        };
        let mut count_word = |word| words.count(word, |word| tokenizer.recount(word));
        let mut by_words = |line| split_points::words(line, pattern).map(&mut count_word).sum();
        let mut count_line = |line| lines.count(line, &mut by_words);
        let mut by_lines = |part| split_points::lines(part, pattern).map(&mut count_line).sum();
        texts.count_of(key, || {
            if text.len() < LEAST_BYTES_FOR_SECTIONS {
                return by_lines(text);
            }
            split_points::sections(text, pattern).map(|it| sections.count(it, &mut by_lines)).sum()
        })
    })
}

pub(super) fn remember(tokenizer: Tokenizer, text: &Text, tokens: u64) {
    MEMOS.with_borrow_mut(|memos| {
        memos[tokenizer.slot()].texts.count_of(text.fingerprint(), || tokens)
    });
}
