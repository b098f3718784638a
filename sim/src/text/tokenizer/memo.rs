//! The fast count: a remembered text, else remembered lines, else remembered words, else the reference.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::split_points;
use crate::text::Tokenizer;

/// Room for the lines of every kind of generated text, plain and escaped.
const MAX_ENTRIES: usize = 100_000;

thread_local! {
    static MEMOS: RefCell<[Memos; Tokenizer::SLOTS]> = RefCell::default();
}

pub(super) fn count(tokenizer: Tokenizer, text: &str) -> u64 {
    MEMOS.with_borrow_mut(|memos| {
        let Memos { texts, lines, words } = &mut memos[tokenizer.slot()];
        if !tokenizer.counts_in_parts() {
            return texts.count(text, |text| tokenizer.recount(text));
        }
        let mut count_word = |word| words.count(word, |word| tokenizer.recount(word));
        let count_line =
            |line| lines.count(line, |line| split_points::words(line).map(&mut count_word).sum());
        texts.count(text, |text| split_points::lines(text).map(count_line).sum())
    })
}

/// Kept apart, so that a flood of new lines does not wash out the words that they are made of.
#[derive(Default)]
struct Memos {
    texts: Memo,
    lines: Memo,
    words: Memo,
}

/// Keyed by a 64-bit hash, since comparing the text would double the cost. Starts afresh when full.
#[derive(Default)]
struct Memo(FxHashMap<u64, u64>);

impl Memo {
    fn count<'a>(&mut self, text: &'a str, count_afresh: impl FnOnce(&'a str) -> u64) -> u64 {
        if self.0.len() >= MAX_ENTRIES {
            self.0.clear();
        }
        *self.0.entry(xxh3_64(text.as_bytes())).or_insert_with(|| count_afresh(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_memo_stays_bounded() {
        let mut memo = Memo::default();
        for number in 0..3 * MAX_ENTRIES {
            assert_eq!(memo.count(&number.to_string(), |_| number as u64), number as u64);
            assert!(memo.0.len() <= MAX_ENTRIES);
        }
    }
}
