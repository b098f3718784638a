//! Remembers the counts of texts, in bounded memory.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

/// Room for the lines of every kind of generated text, plain and escaped.
const MAX_ENTRIES: usize = 100_000;

/// Keyed by a 64-bit hash, since comparing the text would double the cost. When it is full, it
/// forgets the texts that have not come since it was last full.
#[derive(Default)]
pub(super) struct Memo {
    recent: FxHashMap<u64, u64>,
    older: FxHashMap<u64, u64>,
}

impl Memo {
    pub fn count<'a>(&mut self, text: &'a str, count_afresh: impl FnOnce(&'a str) -> u64) -> u64 {
        if self.recent.len() >= MAX_ENTRIES {
            std::mem::swap(&mut self.recent, &mut self.older);
            self.recent.clear();
        }
        let key = xxh3_64(text.as_bytes());
        let count = || self.older.get(&key).copied().unwrap_or_else(|| count_afresh(text));
        *self.recent.entry(key).or_insert_with(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_memo_stays_bounded_and_keeps_what_recurs() {
        let mut memo = Memo::default();
        memo.count("again", |_| 7);
        for number in 0..3 * MAX_ENTRIES {
            assert_eq!(memo.count(&number.to_string(), |_| number as u64), number as u64);
            assert_eq!(memo.count("again", |_| 0), 7);
            assert!(memo.recent.len().max(memo.older.len()) <= MAX_ENTRIES);
        }
    }
}
