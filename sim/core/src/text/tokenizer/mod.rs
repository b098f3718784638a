//! True token counts: a slow reference, and a fast count that always agrees with it.

mod file;
mod parts;
mod reference;
mod split_points;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

use overbrim_kernel::{Accuracy, Meter, Text};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use split_points::Pattern;
pub(crate) use split_points::stands_alone_after_newline;
use tiktoken_rs::{CoreBPE, cl100k_base_singleton, o200k_base_singleton, r50k_base_singleton};
use xxhash_rust::xxh3::xxh3_64;

use crate::base::input::InputError;

/// How a provider counts. Each is loaded once a process.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub enum Tokenizer {
    /// `o200k_base`, used from GPT-4o on.
    #[default]
    O200k,
    /// `cl100k_base`, used by GPT-4.
    Cl100k,
    /// `r50k_base`, used by GPT-2. It is small, and our estimate was not fitted to it.
    R50k,
    /// A Hugging Face `tokenizer.json`, by its place among those that were loaded.
    File(u8),
}

/// In the order of [`Tokenizer::BUILT_IN`].
const ENCODINGS: [Encoding; 3] = [
    Encoding {
        name: "o200k",
        load: o200k_base_singleton,
        pattern: Pattern::Gpt4,
        final_blanks_backtrack: true,
    },
    Encoding {
        name: "cl100k",
        load: cl100k_base_singleton,
        pattern: Pattern::Gpt4,
        final_blanks_backtrack: false,
    },
    Encoding {
        name: "r50k",
        load: r50k_base_singleton,
        pattern: Pattern::Gpt2,
        final_blanks_backtrack: false,
    },
];

struct Encoding {
    name: &'static str,
    load: fn() -> &'static CoreBPE,
    pattern: Pattern,
    /// It has no rule of its own for blanks at the end of a text. See `reference`.
    final_blanks_backtrack: bool,
}

impl Tokenizer {
    pub const BUILT_IN: [Self; 3] = [Self::O200k, Self::Cl100k, Self::R50k];
    /// How many there can be, for whatever keeps something for each.
    pub const SLOTS: usize = Self::BUILT_IN.len() + file::MAX_FILES;

    pub fn slot(self) -> usize {
        match self {
            Self::O200k => 0,
            Self::Cl100k => 1,
            Self::R50k => 2,
            Self::File(place) => Self::BUILT_IN.len() + usize::from(place),
        }
    }

    pub fn built_in(name: &str) -> Option<Self> {
        Self::BUILT_IN.into_iter().find(|it| it.name().eq_ignore_ascii_case(name.trim()))
    }

    pub fn as_meter(self) -> &'static Self {
        match self {
            Self::File(place) => &file::loaded(place).tokenizer,
            _ => &Self::BUILT_IN[self.slot()],
        }
    }

    /// Of a tokenizer that is built in.
    fn encoding(self) -> &'static Encoding {
        &ENCODINGS[self.slot()]
    }

    /// Whether the counts of lines, each with its line break, add up to that of their text.
    pub fn counts_in_parts(self) -> bool {
        ENCODINGS.get(self.slot()).is_some_and(|encoding| encoding.pattern == Pattern::Gpt4)
    }

    /// The tokens in `text`. Equal to [`recount`](Self::recount), and far faster on lines and
    /// words that this thread has met before.
    pub fn count(self, text: &str) -> u64 {
        parts::count(self, text, xxh3_64(text.as_bytes()))
    }

    /// Spares this thread the counting of a text whose lines add up to so many `tokens`.
    pub fn remember(self, text: &Text, tokens: u64) {
        if self.counts_in_parts() {
            parts::remember(self, text, tokens);
        }
    }

    /// The same for a part of a text that ends on the line of a canary, which its cuts will share.
    pub(super) fn remember_section(self, section: &str, tokens: u64) {
        if self.counts_in_parts() {
            parts::remember_section(self, section, tokens);
        }
    }

    /// The tokens in `text`, counted afresh.
    pub fn recount(self, text: &str) -> u64 {
        match self {
            Self::File(place) => (file::loaded(place).count)(text),
            _ => reference::count(self, text),
        }
    }
}

/// The name of one that is built in, or the path of a `tokenizer.json`.
impl FromStr for Tokenizer {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        Self::built_in(name).map_or_else(|| file::load(name.as_ref()), Ok)
    }
}

impl fmt::Display for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Meter for Tokenizer {
    fn count(&self, text: &str) -> u64 {
        Tokenizer::count(*self, text)
    }

    fn count_text(&self, text: &Text) -> u64 {
        parts::count(*self, text, text.fingerprint())
    }

    fn name(&self) -> &str {
        match *self {
            Self::File(place) => &file::loaded(place).path,
            _ => self.encoding().name,
        }
    }

    fn accuracy(&self) -> Accuracy {
        Accuracy::Exact
    }
}
