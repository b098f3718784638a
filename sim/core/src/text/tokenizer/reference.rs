//! Counting with tiktoken-rs, around the one input that it cannot take.
//!
//! Its pre-tokeniser matches blanks with `\s+(?!\S)`, which keeps a backtracking frame for each
//! and panics at a million. Such a pre-token is carved out and handed straight to the same BPE, so
//! the count stays exact. Other endless pre-tokens need no help: they merge in O(n log n).

use std::ops::Range;
use std::sync::OnceLock;

use tiktoken_rs::CoreBPE;

use crate::text::Tokenizer;

/// Far below what overflows, so that tests can compare a carved count with a plain one.
pub(super) const LONG_BLANKS_BYTES: usize = 10_000;

pub(super) fn count(tokenizer: Tokenizer, mut text: &str) -> u64 {
    let mut tokens = 0;
    while let Some(blanks) = long_blank_pretoken(tokenizer, text) {
        tokens += encoding(tokenizer).count_ordinary(&text[..blanks.start]);
        tokens += blank_encoding(tokenizer).count_ordinary(&text[blanks.clone()]);
        text = &text[blanks.end..];
    }
    (tokens + encoding(tokenizer).count_ordinary(text)) as u64
}

pub(super) fn encoding(tokenizer: Tokenizer) -> &'static CoreBPE {
    (tokenizer.encoding().load)()
}

/// The first long match of `\s+(?!\S)`. In the newer encodings, blanks that lead to a line break
/// go to an earlier rule.
fn long_blank_pretoken(tokenizer: Tokenizer, text: &str) -> Option<Range<usize>> {
    if text.len() < LONG_BLANKS_BYTES {
        return None;
    }
    let (mut start, mut last) = (0, 0);
    for (at, char) in text.char_indices() {
        if !char.is_whitespace() && at - start >= LONG_BLANKS_BYTES {
            // The last blank goes with what follows.
            return Some(start..last);
        }
        if !char.is_whitespace() || (matches!(char, '\r' | '\n') && tokenizer.counts_in_parts()) {
            start = at + char.len_utf8();
        }
        last = at;
    }
    let is_long = text.len() - start >= LONG_BLANKS_BYTES;
    (is_long && tokenizer.encoding().final_blanks_backtrack).then_some(start..text.len())
}

/// Every token that can occur in whitespace, at its own rank, and no pre-tokeniser.
fn blank_encoding(tokenizer: Tokenizer) -> &'static CoreBPE {
    static ENCODINGS: [OnceLock<CoreBPE>; Tokenizer::BUILT_IN.len()] =
        [const { OnceLock::new() }; _];
    ENCODINGS[tokenizer.slot()].get_or_init(|| {
        let blanks: String = ('\0'..=char::MAX).filter(|char| char.is_whitespace()).collect();
        let ranks = (0..)
            .map_while(|rank| Some((encoding(tokenizer).decode_bytes(&[rank]).ok()?, rank)))
            .filter(|(token, _)| token.iter().all(|byte| blanks.as_bytes().contains(byte)))
            .collect();
        CoreBPE::new(ranks, Default::default(), r"\s+").expect("the pattern is valid")
    })
}
