//! The fast count: a remembered text, else its remembered sections, lines, phrases or words, else
//! the reference.

use std::cell::RefCell;

use overbrim_kernel::Text;

use super::{ENCODINGS, split_points};
use crate::text::Tokenizer;
use crate::text::memo::{LargeMemo, SmallMemo};

/// A shorter text has hardly more than one section.
pub(super) const LEAST_BYTES_FOR_SECTIONS: usize = 1_024;

thread_local! {
    static MEMOS: RefCell<[Option<Memos>; Tokenizer::SLOTS]> = RefCell::default();
}

/// Kept apart, so that a flood of new lines does not wash out the words that they are made of.
#[derive(Default)]
struct Memos {
    texts: SmallMemo,
    sections: SmallMemo,
    lines: LargeMemo,
    phrases: SmallMemo,
    words: LargeMemo,
}

/// `key` is the text's fingerprint.
pub(super) fn count(tokenizer: Tokenizer, text: &str, key: u64) -> u64 {
    with_memos(tokenizer, |Memos { texts, sections, lines, phrases, words }| {
        let Some(pattern) = ENCODINGS.get(tokenizer.slot()).map(|encoding| encoding.pattern) else {
            return texts.count_of(key, || tokenizer.recount(text));
        };
        let recount = |word| tokenizer.recount(word);
        let mut by_words = |phrase| words.sum(split_points::words(phrase, pattern), recount);
        let mut by_phrases = |line| phrases.sum(split_points::phrases(line), &mut by_words);
        let mut by_lines = |part| lines.sum(split_points::lines(part, pattern), &mut by_phrases);
        texts.count_of(key, || {
            if text.len() < LEAST_BYTES_FOR_SECTIONS {
                return by_lines(text);
            }
            sections.sum(split_points::sections(text, pattern), by_lines)
        })
    })
}

pub(super) fn remember(tokenizer: Tokenizer, text: &Text, tokens: u64) {
    with_memos(tokenizer, |memos| memos.texts.count_of(text.fingerprint(), || tokens));
}

pub(super) fn remember_section(tokenizer: Tokenizer, section: &str, tokens: u64) {
    with_memos(tokenizer, |memos| memos.sections.count(section, |_| tokens));
}

fn with_memos<T>(tokenizer: Tokenizer, action: impl FnOnce(&mut Memos) -> T) -> T {
    MEMOS.with_borrow_mut(|memos| action(memos[tokenizer.slot()].get_or_insert_default()))
}
