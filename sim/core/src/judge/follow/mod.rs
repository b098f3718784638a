//! Follows a text through whatever a subject does to it.
//!
//! A generated text is known by its canaries, and one that the user supplied by its own lines.
//! A text that is too short for either, such as "Continue.", can only be looked for whole.

mod plain;
mod rendering;
mod sources;

pub use plain::{blank_out, holds};
pub use rendering::{Difference, fate_in, shared_head, shared_tail};
use serde::Serialize;
pub use sources::{Source, Sources};

/// What became of a message in a request, from worst to best.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Fate {
    #[default]
    Gone,
    /// The request names a file that holds it.
    Saved,
    /// A summary that is sent stands for it.
    Summarised,
    /// Part of it is there.
    Cut,
    /// Nothing is missing, once white space, escapes and invisible characters are set aside.
    Altered,
    /// It is there, perhaps with text around it, or quoted inside another message.
    Whole,
}

impl Fate {
    /// The model can read all of it.
    pub fn is_intact(self) -> bool {
        self >= Self::Altered
    }
}
