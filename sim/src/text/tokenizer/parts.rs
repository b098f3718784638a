//! The fast count: a remembered text, else remembered lines, else remembered words, else the reference.

use std::cell::RefCell;

use overbrim_kernel::Text;

use super::{ENCODINGS, split_points};
use crate::text::Tokenizer;
use crate::text::memo::Memo;

thread_local! {
    static MEMOS: RefCell<[Memos; Tokenizer::SLOTS]> = RefCell::default();
}

/// Kept apart, so that a flood of new lines does not wash out the words that they are made of.
#[derive(Default)]
struct Memos {
    texts: Memo,
    lines: Memo,
    words: Memo,
}

pub(super) fn count(tokenizer: Tokenizer, text: &str) -> u64 {
    MEMOS.with_borrow_mut(|memos| {
        let Memos { texts, lines, words } = &mut memos[tokenizer.slot()];
        let Some(pattern) = ENCODINGS.get(tokenizer.slot()).map(|encoding| encoding.pattern) else {
            return texts.count(text, |text| tokenizer.recount(text));
        };
        let mut count_word = |word| words.count(word, |word| tokenizer.recount(word));
        let mut by_words = |line| split_points::words(line, pattern).map(&mut count_word).sum();
        let count_line = |line| lines.count(line, &mut by_words);
        texts.count(text, |text| split_points::lines(text, pattern).map(count_line).sum())
    })
}

pub(super) fn remember(tokenizer: Tokenizer, text: &Text, tokens: u64) {
    MEMOS.with_borrow_mut(|memos| {
        memos[tokenizer.slot()].texts.count_of(text.fingerprint(), || tokens)
    });
}
