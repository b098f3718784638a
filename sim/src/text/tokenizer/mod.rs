//! True token counts: a slow reference, and a fast count that always agrees with it.

mod memo;
mod reference;
mod split_points;
#[cfg(test)]
mod tests;

use overbrim_kernel::{Accuracy, Meter};
use serde::{Deserialize, Serialize};
pub(crate) use split_points::stands_alone_after_newline;
use tiktoken_rs::{CoreBPE, cl100k_base_singleton, o200k_base_singleton, r50k_base_singleton};

/// One row a tokenizer: its variant, its name, and its [`Encoding`].
macro_rules! tokenizers {
    ($($(#[$doc:meta])* $variant:ident, $name:literal, $encoding:expr;)+) => {
        /// A BPE encoding. Each is loaded on first use, once a process.
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
        pub enum Tokenizer {
            $(
                $(#[$doc])*
                #[serde(rename = $name)]
                #[cfg_attr(feature = "cli", value(name = $name))]
                $variant,
            )+
        }

        impl Tokenizer {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
            const ROWS: &[(&str, Encoding)] = &[$(($name, $encoding)),+];
        }
    };
}

tokenizers! {
    /// `o200k_base`, used from GPT-4o on.
    #[default]
    O200k, "o200k", Encoding { load: o200k_base_singleton, splits_like_openai: true, final_blanks_backtrack: true };
    /// `cl100k_base`, used by GPT-4.
    Cl100k, "cl100k", Encoding { load: cl100k_base_singleton, splits_like_openai: true, final_blanks_backtrack: false };
    /// `r50k_base`, used by GPT-2. It is small, and our estimate was not fitted to it.
    R50k, "r50k", Encoding { load: r50k_base_singleton, splits_like_openai: false, final_blanks_backtrack: false };
}

struct Encoding {
    load: fn() -> &'static CoreBPE,
    /// Whether `split_points` holds for it. If not, nothing is counted in parts.
    splits_like_openai: bool,
    /// It has no rule of its own for blanks at the end of a text. See `reference`.
    final_blanks_backtrack: bool,
}

impl Tokenizer {
    fn encoding(self) -> &'static Encoding {
        &Self::ROWS[self as usize].1
    }

    /// Whether the counts of lines and words add up to that of their text.
    pub fn counts_in_parts(self) -> bool {
        self.encoding().splits_like_openai
    }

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
        Self::ROWS[*self as usize].0
    }

    fn accuracy(&self) -> Accuracy {
        Accuracy::Exact
    }
}
