//! Measured pieces of each kind of text, made on first use, once a process.

use std::iter::repeat_with;
use std::sync::OnceLock;

use overbrim_kernel::SUMMARY_HEADER;
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;

use super::{Canary, TextKind, dense, language, technical};
use crate::text::Tokenizer;
use crate::text::tokenizer::stands_alone_after_newline;

const PASSAGES: usize = 400;
const WORDS: usize = 1024;
/// One token each in both encodings.
const TOKEN_FILLERS: [&str; 8] = [" a", " b", " c", " k", " n", " x", " y", " z"];

#[derive(Clone, Copy)]
pub(super) enum Unit {
    Chars,
    Tokens(Tokenizer),
}

impl Unit {
    pub fn measure(self, text: &str) -> u64 {
        match self {
            Self::Chars => text.chars().count() as u64,
            Self::Tokens(tokenizer) => tokenizer.count(text),
        }
    }

    pub fn remember_section(self, section: &str, size: u64) {
        if let Self::Tokens(tokenizer) = self {
            tokenizer.remember_section(section, size);
        }
    }
}

pub(super) struct Piece {
    pub text: Box<str>,
    pub size: u64,
}

impl Piece {
    fn new(text: String, unit: Unit) -> Self {
        // A tokenizer may drop a text, and pieces of no size would never fill one.
        Self { size: unit.measure(&text).max(1), text: text.into() }
    }
}

pub(super) struct Bucket {
    smallest_first: Vec<Piece>,
    /// For each size below the largest piece's, how many pieces fit in it.
    fitting: Vec<usize>,
}

impl Bucket {
    fn new(texts: impl Iterator<Item = String>, unit: Unit) -> Self {
        let mut pieces: Vec<_> = texts.map(|text| Piece::new(text, unit)).collect();
        pieces.sort_by_key(|piece| piece.size);
        let largest = pieces.last().map_or(0, |piece| piece.size);
        let fitting = (0..largest).map(|room| pieces.partition_point(|piece| piece.size <= room));
        Self { fitting: fitting.collect(), smallest_first: pieces }
    }

    /// Any piece of at most `room`.
    pub fn pick(&self, rng: &mut ChaCha8Rng, room: u64) -> Option<&Piece> {
        let fitting = usize::try_from(room).ok().and_then(|room| self.fitting.get(room));
        self.smallest_first[..*fitting.unwrap_or(&self.smallest_first.len())].choose(rng)
    }
}

pub(super) struct Pool {
    /// Opens every text that has room for it.
    pub header: Option<Piece>,
    /// Come before the passages in every text that has room for them.
    pub first_lines: Vec<Piece>,
    /// Whole lines.
    pub passages: Bucket,
    pub first_words: Bucket,
    /// The same words, each after a space.
    pub next_words: Bucket,
    /// Of size 1, for a gap that is too small for a word.
    pub fillers: Bucket,
    pub canary_sizes: CanarySizes,
    bytes_per_unit: f64,
}

/// The size of a canary, with the blanks that go with it in each place.
pub(super) struct CanarySizes {
    pub first: u64,
    pub ending_a_line: u64,
    pub last: u64,
}

impl Pool {
    pub fn get(kind: TextKind, unit: Unit) -> &'static Self {
        type ByUnit = [OnceLock<Pool>; 1 + Tokenizer::SLOTS];
        static POOLS: [ByUnit; TextKind::ALL.len()] = [const { [const { OnceLock::new() }; _] }; _];
        let slot = match unit {
            Unit::Chars => 0,
            Unit::Tokens(tokenizer) => 1 + tokenizer.slot(),
        };
        POOLS[kind as usize][slot].get_or_init(|| Self::new(kind, unit))
    }

    /// A little over what a text of `size` takes, so that it is allocated once.
    pub fn likely_bytes(&self, size: u64) -> usize {
        (size as f64 * self.bytes_per_unit * 1.05) as usize + 32
    }

    fn new(kind: TextKind, unit: Unit) -> Self {
        let rng = &mut ChaCha8Rng::seed_from_u64(kind as u64);
        let (passage, word) = writers(kind);
        let mut draw = |write: Write, count| -> Vec<String> {
            let texts = repeat_with(|| write(rng));
            texts.filter(|text| stands_alone_after_newline(text)).take(count).collect()
        };
        let (passages, words) = (draw(passage, PASSAGES), draw(word, WORDS));

        let line = |text: String| Piece::new(text + "\n", unit);
        let (header, first_lines) = if kind == TextKind::Markers {
            let markers = [language::cap_marker(rng), language::tool_result_marker(rng)];
            (Some(line(SUMMARY_HEADER.into())), markers.map(line).into())
        } else {
            (None, Vec::new())
        };
        let fillers: Vec<String> = match unit {
            Unit::Chars => words.iter().map(|word| word.chars().take(1).collect()).collect(),
            Unit::Tokens(_) => TOKEN_FILLERS.map(String::from).into(),
        };
        let passages = Bucket::new(passages.into_iter().map(|text| text + "\n"), unit);
        let total = |of: fn(&Piece) -> u64| passages.smallest_first.iter().map(of).sum::<u64>();
        let (bytes, size) = (total(|piece| piece.text.len() as u64), total(|piece| piece.size));
        let canary = |before, after| unit.measure(&format!("{before}{}{after}", Canary::default()));
        Self {
            canary_sizes: CanarySizes {
                first: canary("", "\n"),
                ending_a_line: canary(" ", "\n"),
                last: canary(" ", ""),
            },
            header,
            first_lines,
            passages,
            next_words: Bucket::new(words.iter().map(|word| format!(" {word}")), unit),
            first_words: Bucket::new(words.into_iter(), unit),
            fillers: Bucket::new(fillers.into_iter(), unit),
            bytes_per_unit: bytes as f64 / size as f64,
        }
    }
}

type Write = fn(&mut ChaCha8Rng) -> String;

/// How to write a passage, without its last line break, and a word, with no blank at either end.
fn writers(kind: TextKind) -> (Write, Write) {
    match kind {
        TextKind::Prose => (language::paragraph, language::word),
        TextKind::Code => (technical::code, technical::code_word),
        TextKind::Json => (technical::json, technical::json_word),
        TextKind::Log => (technical::log, technical::log_word),
        TextKind::Hex => (dense::hex, dense::hex_word),
        TextKind::Base64 => (dense::base64, dense::base64_word),
        TextKind::Digits => (dense::digits, dense::number),
        TextKind::Cjk => (language::chinese, language::chinese_word),
        TextKind::RareCjk => (dense::rare_han, dense::rare_han_word),
        TextKind::Emoji => (dense::emoji, dense::emoji_word),
        TextKind::Whitespace => (language::sparse, language::sparse_word),
        TextKind::Markers => (language::quoting_markers, language::word),
        TextKind::ControlTokens => {
            (language::quoting_control_tokens, language::word_or_control_token)
        }
        TextKind::StackTrace => (technical::stack_trace, technical::class_name),
        TextKind::LongWords => (language::long_words, language::long_word),
    }
}
