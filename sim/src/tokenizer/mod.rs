//! True token counts: a slow reference, and a fast count that always agrees with it.

mod memo;
mod reference;
mod seams;
#[cfg(test)]
mod tests;

use overbrim_kernel::{Accuracy, Meter};
use serde::{Deserialize, Serialize};

pub(crate) use seams::stands_alone_after_newline;

/// A BPE encoding. Each is loaded on first use, once a process.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Tokenizer {
    /// `o200k_base`, used from GPT-4o on.
    #[default]
    O200k,
    /// `cl100k_base`, used by GPT-4.
    Cl100k,
}

impl Tokenizer {
    /// Every encoding.
    pub const ALL: [Self; 2] = [Self::O200k, Self::Cl100k];

    /// The tokens in `text`. Equal to [`recount`](Self::recount), and far faster on lines and
    /// words that this thread has met before.
    pub fn count(self, text: &str) -> u64 {
        memo::count(self, text)
    }

    /// The tokens in `text`, counted afresh by tiktoken-rs.
    pub fn recount(self, text: &str) -> u64 {
        reference::count(self, text)
    }
}

impl Meter for Tokenizer {
    fn count(&self, text: &str) -> u64 {
        Tokenizer::count(*self, text)
    }

    fn name(&self) -> &str {
        match self {
            Self::O200k => "o200k",
            Self::Cl100k => "cl100k",
        }
    }

    fn accuracy(&self) -> Accuracy {
        Accuracy::Exact
    }
}
