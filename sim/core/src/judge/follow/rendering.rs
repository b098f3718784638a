//! Compares a message of a request with the one of the history that it stands in place of.

use overbrim_kernel::{Kind, Message};

use super::plain::{find_words, holds, plain};
use super::{Fate, Sources};
use crate::text::Canary;

/// This much of either end is some of the text...
const END_BYTES: usize = 8;
/// ...and so is this much from the middle.
const MIDDLE_BYTES: usize = 24;
/// The start that a call's arguments share with any stub for them: `{"input":"`.
const FIRST_KEY_BYTES: usize = 10;
/// No escape is this many times as long as its character.
const MAX_ESCAPE_RATIO: usize = 12;

/// A text against its original: the bytes that they share at either end, and what lies between.
#[derive(Debug, Clone, Copy)]
pub struct Difference<'a> {
    sent: &'a str,
    original: &'a str,
    head: usize,
    tail: usize,
}

/// Whole blocks are compared many times as fast as their bytes.
const BLOCK: usize = 32;

pub fn shared_head(a: &[u8], b: &[u8]) -> usize {
    let blocks = a.as_chunks::<BLOCK>().0.iter().zip(b.as_chunks::<BLOCK>().0);
    let known = BLOCK * blocks.take_while(|(a, b)| a == b).count();
    known + a[known..].iter().zip(&b[known..]).take_while(|(a, b)| a == b).count()
}

pub fn shared_tail(a: &[u8], b: &[u8]) -> usize {
    let (of_a, of_b) = (a.as_rchunks::<BLOCK>().1, b.as_rchunks::<BLOCK>().1);
    let known =
        BLOCK * of_a.iter().rev().zip(of_b.iter().rev()).take_while(|(a, b)| a == b).count();
    let rest = a[..a.len() - known].iter().rev().zip(b[..b.len() - known].iter().rev());
    known + rest.take_while(|(a, b)| a == b).count()
}

impl<'a> Difference<'a> {
    pub fn new(sent: &'a str, original: &'a str) -> Self {
        let head = sent.floor_char_boundary(shared_head(sent.as_bytes(), original.as_bytes()));
        let shared = shared_tail(&sent.as_bytes()[head..], &original.as_bytes()[head..]);
        let tail = sent.len() - sent.ceil_char_boundary(sent.len() - shared);
        Self { sent, original, head, tail }
    }

    pub fn keeps_head(&self) -> bool {
        self.head >= END_BYTES
    }

    pub fn keeps_tail(&self) -> bool {
        self.tail >= END_BYTES
    }

    fn removed(&self) -> &'a str {
        &self.original[self.head..self.original.len() - self.tail]
    }

    /// What was put in, with `margin` bytes of what stands on either side of it.
    pub fn inserted(&self, margin: usize) -> &'a str {
        let start = self.sent.floor_char_boundary(self.head.saturating_sub(margin));
        &self.sent[start..self.sent.ceil_char_boundary(self.sent.len() - self.tail + margin)]
    }

    /// Whether anything was put in that is not a piece of the original, and so shows the cut.
    pub fn is_marked(&self) -> bool {
        // By chance, the original may go on as a short marker does.
        let has_dots = ["...", "…"].iter().any(|dots| self.inserted(3).contains(dots));
        let inserted = self.inserted(0);
        let is_piece = || {
            let is_marker = |line: &str| line.contains('[') && !holds(self.original, line);
            // This spares most cuts a pass over the whole original.
            if inserted.lines().any(is_marker) && inserted.trim().lines().count() == 1 {
                return false;
            }
            let original = plain(self.original);
            inserted.lines().all(|line| original.contains(&plain(line)))
        };
        let is_long =
            inserted.len() >= 3 * MIDDLE_BYTES || Canary::all_in(inserted).next().is_some();
        has_dots || !(plain(inserted).is_empty() || (is_long && is_piece()))
    }

    fn shares_text(&self, least_head: usize) -> bool {
        let mut pieces = self.inserted(0).as_bytes().chunks_exact(MIDDLE_BYTES);
        self.head >= least_head
            || self.keeps_tail()
            || pieces.any(|piece| memchr::memmem::find(self.original.as_bytes(), piece).is_some())
    }
}

/// Digits count too, and each byte that is not ASCII.
fn has_more_letters_than(text: &str, most: usize) -> bool {
    let is_letter = |byte: &u8| u8::from(byte.is_ascii_alphanumeric() | !byte.is_ascii());
    let mut letters = 0;
    text.len() > most
        && text.as_bytes().chunks(4 * BLOCK).any(|block| {
            letters += usize::from(block.iter().map(is_letter).sum::<u8>());
            letters > most
        })
}

/// How much of the text of `original` is in `sent`: from gone, for a stub, to whole.
pub fn fate_in(sent: &Message, original: &Message, sources: &Sources) -> Fate {
    let (text, whole) = (sent.text(), original.text());
    if text == whole || find_words(text, whole.trim()).is_some() {
        return Fate::Whole;
    }
    let is_call = matches!(original.kind(), Kind::ToolCall(_));
    let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).ok();
    // Arguments are data, which a subject may parse and write again.
    if is_call
        && 4 * text.len() > whole.len()
        && json(text).is_some_and(|it| Some(it) == json(whole))
    {
        return Fate::Altered;
    }
    let difference = Difference::new(text, whole);
    let least_head = END_BYTES + if is_call { FIRST_KEY_BYTES } else { 0 };
    // Generated texts share their passages, and the first digits of their canaries.
    let is_another = || {
        Canary::all_in(text).next().is_some_and(|first| Canary::all_in(whole).all(|it| it != first))
    };
    let is_cut = || difference.shares_text(least_head) && !is_another();
    // Most cuts take out far more than they put in, which spares a search.
    let most = MAX_ESCAPE_RATIO * difference.inserted(END_BYTES).len();
    if has_more_letters_than(difference.removed(), most) && is_cut() {
        return Fate::Cut;
    }
    sources.fate_of(whole, text).unwrap_or_else(|| if is_cut() { Fate::Cut } else { Fate::Gone })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_is_marked_only_by_text_that_the_original_lacks() {
        let lines: Vec<String> =
            (0..40).map(|at| format!("This is line {at} of a long, dull log.")).collect();
        let (whole, middle) = (lines.join("\n"), lines[10..20].join("\n"));
        let is_marked = |sent: &str| Difference::new(sent, &whole).is_marked();
        let (head, tail) = (&whole[..100], &whole[900..]);
        for sent in [head, tail, &format!("{head}\n{tail}"), &middle] {
            assert!(!is_marked(sent), "{sent}");
        }
        for sent in [format!("{head}…"), format!("{head}[cut]{tail}"), format!("[log]\n{middle}")]
        {
            assert!(is_marked(&sent), "{sent}");
        }
    }
}
