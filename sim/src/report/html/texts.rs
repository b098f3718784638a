//! The page's texts, each stored once and named by its place.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::base::words::plain;

/// What a page may spend on the texts that a reader came to see, shared between its runs.
const PAGE_BYTES: usize = 16 << 20;
/// Generated words are filler, so one run's get no more than this.
const GENERATED_BYTES: usize = 768 << 10;
/// Each text gets this much, however many there are.
const LEAST_BYTES: usize = 160;
/// A summary or a note is far shorter than this, and so always whole.
const LEAST_ADDED_BYTES: usize = 64 << 10;
/// What the messages that lost nothing share in one run, and the least and the most for each.
const UNTOUCHED_BYTES: (usize, usize, usize) = (40_000, 80, 1_200);

#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Texts {
    all: Vec<Excerpt>,
    #[serde(skip)]
    places: FxHashMap<Excerpt, usize>,
    /// How many runs the page will have.
    #[serde(skip)]
    pub runs: usize,
}

/// Lengths and offsets are in UTF-16 units, as JavaScript counts.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
enum Excerpt {
    Whole(String),
    /// Its start, how much is left out, and its end.
    Ends(String, usize, String),
}

/// A text as it was sent: the offsets in its original of what was taken out, and what was put in.
#[derive(Serialize)]
pub struct Difference(usize, usize, usize);

/// The bytes that each text of a run may have.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub untouched: usize,
    /// For an original that was cut or dropped.
    pub lost: usize,
    /// For what the subject wrote.
    pub added: usize,
}

impl Texts {
    /// `lost` and `added` are the lengths of such texts, in a history of so many `messages`.
    pub fn allowance(
        &self,
        messages: usize,
        is_generated: bool,
        lost: Vec<usize>,
        added: Vec<usize>,
    ) -> Allowance {
        let (shared, least, most) = UNTOUCHED_BYTES;
        let of_run = PAGE_BYTES / self.runs.max(1);
        let of_lost = if is_generated { of_run.min(GENERATED_BYTES) } else { of_run };
        Allowance {
            untouched: (shared / messages.max(1)).clamp(least, most),
            lost: longest_within(of_lost, lost).max(LEAST_BYTES),
            added: longest_within(of_run, added).max(LEAST_ADDED_BYTES),
        }
    }

    /// About `bytes` of `text`, from its two ends.
    pub fn excerpt(&mut self, text: &str, bytes: usize) -> usize {
        let text = readable(text);
        let excerpt = if text.len() <= bytes.saturating_add(bytes / 4) {
            Excerpt::Whole(text)
        } else {
            let start = text.floor_char_boundary(bytes * 2 / 3);
            let end = text.ceil_char_boundary(text.len() - bytes / 3);
            Excerpt::Ends(text[..start].into(), units(&text[start..end]), text[end..].into())
        };
        *self.places.entry(excerpt).or_insert_with_key(|excerpt| {
            self.all.push(excerpt.clone());
            self.all.len() - 1
        })
    }

    /// What was put in gets `bytes`.
    pub fn difference(&mut self, original: &str, sent: &str, bytes: usize) -> Difference {
        let (original, sent) = (readable(original), readable(sent));
        let start = shared_bytes(original.chars(), sent.chars());
        let (before, after) = (&original[start..], &sent[start..]);
        let end = shared_bytes(before.chars().rev(), after.chars().rev());
        let from = units(&original[..start]);
        let to = from + units(&before[..before.len() - end]);
        Difference(from, to, self.excerpt(&after[..after.len() - end], bytes))
    }
}

/// The length to which the longest texts must be held for all to fit in `bytes`.
fn longest_within(mut bytes: usize, mut lengths: Vec<usize>) -> usize {
    lengths.sort_unstable();
    for (done, &length) in lengths.iter().enumerate() {
        let each = bytes / (lengths.len() - done);
        if length > each {
            return each;
        }
        bytes -= length;
    }
    usize::MAX
}

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

fn shared_bytes(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}

fn readable(text: &str) -> String {
    plain(&text.replace("\r\n", "\n").replace('\t', "    ")).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_longest_texts_are_shortened() {
        assert_eq!(longest_within(100, vec![10, 90]), usize::MAX);
        assert_eq!(longest_within(100, vec![500, 10, 90]), 45);
    }

    #[test]
    fn a_cut_is_offsets_as_javascript_counts_them() {
        let Difference(from, to, _) = Texts::default().difference("😀\tone two", "😀\t… two", 99);
        assert_eq!((from, to), (6, 9));
    }
}
