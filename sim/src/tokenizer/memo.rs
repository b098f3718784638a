//! The fast count: remembered lines, else remembered words, else the reference.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::{Tokenizer, seams};

/// Longer texts seldom recur.
const LONGEST_KEY_BYTES: usize = 1024;
/// A table's share of a key, with the allocator's.
const ENTRY_OVERHEAD_BYTES: usize = 64;
/// Room for the lines of every kind of generated text, plain and escaped.
const MEMO_BYTES: usize = 8 << 20;

thread_local! {
    static MEMOS: RefCell<[Memos; 2]> = RefCell::default();
}

pub(super) fn count(tokenizer: Tokenizer, text: &str) -> u64 {
    MEMOS.with_borrow_mut(|memos| {
        let Memos { lines, words } = &mut memos[tokenizer as usize];
        let mut count_word = |word| words.count(word, |word| tokenizer.recount(word));
        seams::lines(text)
            .map(|line| lines.count(line, |line| seams::words(line).map(&mut count_word).sum()))
            .sum()
    })
}

/// Kept apart, so that a flood of new lines does not wash out the words that they are made of.
#[derive(Default)]
struct Memos {
    lines: Memo,
    words: Memo,
}

/// Keyed by the text itself, so a hash collision cannot change a count. Starts afresh when full.
#[derive(Default)]
struct Memo {
    counts: FxHashMap<Box<str>, u64>,
    bytes: usize,
}

impl Memo {
    fn count<'a>(&mut self, text: &'a str, count_afresh: impl FnOnce(&'a str) -> u64) -> u64 {
        if text.len() > LONGEST_KEY_BYTES {
            return count_afresh(text);
        }
        if let Some(&tokens) = self.counts.get(text) {
            return tokens;
        }
        if self.bytes >= MEMO_BYTES {
            self.counts.clear();
            self.bytes = 0;
        }
        let tokens = count_afresh(text);
        self.counts.insert(text.into(), tokens);
        self.bytes += text.len() + ENTRY_OVERHEAD_BYTES;
        tokens
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_memo_stays_bounded() {
        let mut memo = Memo::default();
        for number in 0..3 * MEMO_BYTES / 1000 {
            assert_eq!(memo.count(&format!("{number:1000}"), |_| number as u64), number as u64);
            assert!(memo.counts.len() <= MEMO_BYTES / 1000);
        }
    }
}
