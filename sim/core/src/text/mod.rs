//! Seeded text of an exact size that tokenises like the real thing.
//!
//! A text is a line of random words, then random passages from its kind's pool, then more words up
//! to the size. The words make each text's two ends its own. All of these meet at split points of the
//! tokenizer, so their sizes add up and the text itself is never tokenised.

mod canary;
mod dense;
mod language;
mod memo;
mod meter;
mod pool;
mod technical;
#[cfg(test)]
mod tests;
pub mod tokenizer;
mod vocabulary;

use std::fmt::Write;

pub use canary::{Canaries, Canary, ConversationTag};
pub use meter::MeterKind;
use pool::{Piece, Pool, Unit};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use serde::{Deserialize, Serialize};
pub use tokenizer::Tokenizer;

/// What a generated text looks like.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TextKind {
    /// English sentences.
    Prose,
    /// TypeScript and Python.
    Code,
    /// JSON records, compact and indented. The whole is not one JSON value.
    Json,
    /// A service's log.
    Log,
    /// Digests and hex dumps.
    Hex,
    /// Base64 in lines of 76 characters.
    Base64,
    /// Rows of numbers.
    Digits,
    /// Chinese sentences.
    Cjk,
    /// Han characters that take several tokens each.
    RareCjk,
    /// Emoji, with skin tones, flags and joined sequences.
    Emoji,
    /// Runs of blanks and blank lines between a few words.
    Whitespace,
    /// Prose and logs that quote the kernel's markers.
    Markers,
    /// Prose with `<|endoftext|>` and its kin, as plain text.
    ControlTokens,
    /// Frames of a Java stack trace, which meters read far too high.
    StackTrace,
    /// Long English words of one token each, which meters read far too high.
    LongWords,
}

impl TextKind {
    /// Every kind.
    pub const ALL: [Self; 15] = [
        Self::Prose,
        Self::Code,
        Self::Json,
        Self::Log,
        Self::Hex,
        Self::Base64,
        Self::Digits,
        Self::Cjk,
        Self::RareCjk,
        Self::Emoji,
        Self::Whitespace,
        Self::Markers,
        Self::ControlTokens,
        Self::StackTrace,
        Self::LongWords,
    ];
}

/// The exact size of a text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Size {
    /// True tokens.
    Tokens(u64),
    /// Unicode scalar values.
    Chars(u64),
}

/// A text of exactly `size`, never all blanks. The same arguments give the same text anywhere.
pub fn generate(kind: TextKind, size: Size, seed: u64, tokenizer: Tokenizer) -> String {
    Writer::new(kind, size, seed, tokenizer).write()
}

/// As [`generate`], with a canary at its start, at its end, and at even intervals between. A text
/// that has no room for two gets none.
pub fn with_canaries(
    kind: TextKind,
    size: Size,
    seed: u64,
    tokenizer: Tokenizer,
    canaries: &mut Canaries,
) -> String {
    Writer::new(kind, size, seed, tokenizer).write_with(canaries)
}

/// A shorter text has no room for two.
pub const LEAST_TOKENS_FOR_CANARIES: u64 = 16;
/// The most tokens between two canaries. A size in characters has four times as many.
const CANARY_INTERVAL: u64 = 250;
/// From this size on, a text has a canary in its middle.
const LEAST_SIZE_FOR_A_FACT: u64 = 100;
/// Of the words that stand ahead of a canary on its line.
const LEAST_WORDS_SIZE: u64 = 2;

struct Writer {
    pool: &'static Pool,
    unit: Unit,
    rng: ChaCha8Rng,
    text: String,
    left: u64,
}

impl Writer {
    fn new(kind: TextKind, size: Size, seed: u64, tokenizer: Tokenizer) -> Self {
        let (unit, left) = match size {
            Size::Tokens(tokens) => (Unit::Tokens(tokenizer), tokens),
            Size::Chars(chars) => (Unit::Chars, chars),
        };
        let pool = Pool::get(kind, unit);
        let text = String::with_capacity(pool.likely_bytes(left));
        Self { pool, unit, rng: ChaCha8Rng::seed_from_u64(seed), text, left }
    }

    fn write_with(mut self, canaries: &mut Canaries) -> String {
        let (pool, sizes) = (self.pool, &self.pool.canary_sizes);
        let interval = CANARY_INTERVAL * if matches!(self.unit, Unit::Chars) { 4 } else { 1 };
        // An even number, so that one canary is in the middle.
        let parts = if self.left < LEAST_SIZE_FOR_A_FACT {
            1
        } else {
            2 * self.left.div_ceil(2 * interval)
        };
        let least_part = LEAST_WORDS_SIZE + sizes.ending_a_line;
        if self.left < sizes.first + parts * least_part {
            return self.write();
        }
        if let Some(header) = &pool.header {
            self.push_if_room(header, sizes.first + parts * least_part);
        }
        let _ = writeln!(self.text, "{}", canaries.take());
        self.left -= sizes.first;
        let mut section = (self.text.len(), self.left);
        for line in &pool.first_lines {
            self.push_if_room(line, parts * least_part);
        }
        for later in (0..parts).rev() {
            let end = self.left * later / (later + 1);
            while let Some(passage) =
                pool.passages.pick(&mut self.rng, self.left - end - least_part)
            {
                self.push(passage);
            }
            let (size, line_end) =
                if later == 0 { (sizes.last, "") } else { (sizes.ending_a_line, "\n") };
            self.words(self.left - end - size);
            let _ = write!(self.text, " {}{line_end}", canaries.take());
            self.left -= size;
            let (start, left) = std::mem::replace(&mut section, (self.text.len(), self.left));
            self.unit.remember_section(&self.text[start..], left - self.left);
        }
        self.text
    }

    fn write(mut self) -> String {
        let pool = self.pool;
        // Enough words to tell one seed from another.
        let signature = match self.unit {
            Unit::Tokens(_) => 10,
            Unit::Chars => 24,
        };
        if let Some(header) = &pool.header {
            self.push_if_room(header, signature / 3);
        }
        if self.left > 2 * signature {
            self.opening_line(signature);
            for line in &pool.first_lines {
                self.push_if_room(line, 0);
            }
            while let Some(passage) =
                pool.passages.pick(&mut self.rng, self.left.saturating_sub(signature))
            {
                self.push(passage);
            }
        }
        self.words(self.left);
        self.text
    }

    fn opening_line(&mut self, size: u64) {
        let (start, left) = (self.text.len(), self.left);
        self.words(size);
        // The line break may merge with the last word, so the line is measured whole.
        self.text.push('\n');
        self.left = left.saturating_sub(self.unit.measure(&self.text[start..]));
    }

    /// Starts a line and fills it to exactly `size`.
    fn words(&mut self, size: u64) {
        let (pool, end) = (self.pool, self.left - size);
        let mut bucket = &pool.first_words;
        while let Some(word) = bucket.pick(&mut self.rng, self.left - end) {
            self.push(word);
            bucket = &pool.next_words;
        }
        while self.left > end {
            // A tokenizer from a file may have no piece that small.
            let Some(filler) = pool.fillers.pick(&mut self.rng, 1) else { return self.left = end };
            self.push(filler);
        }
    }

    fn push_if_room(&mut self, piece: &Piece, spare: u64) {
        if piece.size + spare <= self.left {
            self.push(piece);
        }
    }

    fn push(&mut self, piece: &Piece) {
        self.text.push_str(&piece.text);
        self.left -= piece.size;
    }
}
