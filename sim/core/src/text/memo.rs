//! Remembers the counts of texts, in bounded memory.

use xxhash_rust::xxh3::xxh3_64;

const WAYS: usize = 5;
/// About as many reads from memory as a processor can have under way.
const BATCH: usize = 16;

/// Keyed by a 64-bit hash, since comparing the text would double the cost. A search spends its time
/// here waiting for memory, so a lookup reads one cache line, where a hash map would read two.
pub(super) struct Memo<const BUCKETS: usize> {
    buckets: Box<[Bucket; BUCKETS]>,
}

/// For the texts of one conversation, which no other has. It stays in the processor's cache.
pub(super) type SmallMemo = Memo<{ 1 << 10 }>;
/// Room for the lines of every kind of generated text, plain and escaped.
pub(super) type LargeMemo = Memo<{ 1 << 15 }>;

impl<const BUCKETS: usize> Default for Memo<BUCKETS> {
    fn default() -> Self {
        let buckets = vec![Bucket::default(); BUCKETS].try_into();
        Self { buckets: buckets.expect("it has that length") }
    }
}

/// The last one is forgotten first. A key moves up when it is used.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
struct Bucket {
    keys: [u64; WAYS],
    counts: [u32; WAYS],
}

impl<const BUCKETS: usize> Memo<BUCKETS> {
    pub fn count<'a>(&mut self, text: &'a str, count_afresh: impl FnOnce(&'a str) -> u64) -> u64 {
        self.count_of(xxh3_64(text.as_bytes()), || count_afresh(text))
    }

    /// The counts of `texts` added up. It waits for memory once for a whole batch of them.
    pub fn sum<'a>(
        &mut self,
        mut texts: impl Iterator<Item = &'a str>,
        mut count_afresh: impl FnMut(&'a str) -> u64,
    ) -> u64 {
        let (mut sum, mut batch) = (0, [("", 0); BATCH]);
        loop {
            let places = batch.iter_mut().zip(&mut texts);
            let taken = places.map(|(place, it)| *place = (it, xxh3_64(it.as_bytes()))).count();
            // No read here depends on another, so they overlap. The lookups then find them cached.
            for &(_, key) in &batch[..taken] {
                std::hint::black_box(self.buckets[key as usize % BUCKETS].keys[0]);
            }
            for &(text, key) in &batch[..taken] {
                sum += self.count_of(key, || count_afresh(text));
            }
            if taken < BATCH {
                return sum;
            }
        }
    }

    /// For a text whose hash is `key`.
    pub fn count_of(&mut self, key: u64, count_afresh: impl FnOnce() -> u64) -> u64 {
        let Bucket { keys, counts } = &mut self.buckets[key as usize % BUCKETS];
        let way = keys.iter().position(|&known| known == key);
        let count = way.map_or_else(count_afresh, |way| counts[way].into());
        if let Ok(count) = u32::try_from(count) {
            let way = way.unwrap_or(WAYS - 1);
            let higher = way.saturating_sub(1);
            (keys[way], counts[way]) = (keys[higher], counts[higher]);
            (keys[higher], counts[higher]) = (key, count);
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_takes_in_every_text_however_many_batches_they_fill() {
        let (mut memo, letters) = (SmallMemo::default(), "a".repeat(3 * BATCH));
        for count in 0..=letters.len() {
            let texts = (1..=count).map(|length| &letters[..length]);
            assert_eq!(memo.sum(texts, |it| it.len() as u64), (1..=count as u64).sum::<u64>());
        }
    }

    #[test]
    fn a_memo_gives_the_right_count_when_full_and_keeps_what_recurs() {
        const BUCKETS: usize = 64;
        let mut memo = Memo::<BUCKETS>::default();
        memo.count("again", |_| 7);
        for number in (0..2 * WAYS * BUCKETS).chain(0..BUCKETS) {
            assert_eq!(memo.count(&number.to_string(), |_| number as u64), number as u64);
            assert_eq!(memo.count("again", |_| 0), 7);
        }
    }
}
