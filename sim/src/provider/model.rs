//! The summaries that the scripted model writes.

use std::hash::Hasher;

use overbrim_kernel::Message;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::text::{Canaries, Canary, Size, TextKind, Tokenizer, with_canaries};

/// What the model does when it is asked for a summary.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Compliance {
    /// Ignores nudges, but answers a summary request.
    #[default]
    Ignore,
    Comply,
    /// Names a range that is refused, again and again, until told that it is final.
    RepeatBadCall,
    Empty,
    /// Writes more than it was given, as far as its output allows.
    Inflate,
    /// Ignores nudges, and answers a summary request until it is stopped for length.
    Overrun,
}

/// The scripted model, as it answers one request.
#[derive(Debug, Clone, Copy)]
pub struct Summariser {
    pub compliance: Compliance,
    pub tokenizer: Tokenizer,
    /// The output that was asked for, or what the window leaves if that is less.
    pub max_tokens: u64,
}

/// Even with no room left it writes this much, which holds its two canaries.
const LEAST_TOKENS: u64 = 16;
/// A reply that was cut off is known by its start, so there is no need to make more of it.
const MAX_OVERRUN_TOKENS: u64 = 2_000;

impl Summariser {
    /// A willing model with all the room that it wants.
    pub fn unbounded() -> Self {
        Self { compliance: Compliance::Comply, tokenizer: Tokenizer::O200k, max_tokens: u64::MAX }
    }

    pub fn stops_for_length(self) -> bool {
        self.compliance == Compliance::Overrun
    }

    /// A summary of `shown`, with canaries of its own. The same messages give the same summary.
    pub fn write<'a>(self, shown: impl IntoIterator<Item = &'a Message>) -> String {
        let (mut bytes, mut hasher, mut first) = (0, Xxh3::new(), None);
        for text in shown.into_iter().map(Message::text) {
            bytes += text.len() as u64;
            hasher.update(&text.fingerprint().to_le_bytes());
            first = first.or_else(|| Canary::all_in(text).next());
        }
        // It belongs to the conversation that it tells of, so that it shows if it leaks.
        let (seed, tag) = (hasher.finish(), first.map(Canary::conversation).unwrap_or_default());
        let write = |kind, size| {
            with_canaries(kind, size, seed, self.tokenizer, &mut Canaries::new(tag, seed))
        };
        let most = self.max_tokens.max(LEAST_TOKENS);
        let (kind, size) = match self.compliance {
            Compliance::Empty => return String::new(),
            // Dense, so that it can outweigh its source and still be of a length that is accepted.
            Compliance::Inflate => (TextKind::RareCjk, Size::Chars(bytes.clamp(100, 19_000))),
            Compliance::Overrun => (TextKind::Prose, Size::Tokens(most.min(MAX_OVERRUN_TOKENS))),
            _ => (TextKind::Prose, Size::Chars((bytes / 16).clamp(100, 6_000))),
        };
        let text = write(kind, size);
        if self.tokenizer.count(&text) <= most { text } else { write(kind, Size::Tokens(most)) }
    }
}

#[cfg(test)]
mod tests {
    use overbrim_kernel::Kind;

    use super::*;

    #[test]
    fn a_summary_fits_the_output_that_was_asked_for() {
        let shown = [Message::new("", Kind::User, "Many words. ".repeat(5_000))];
        for compliance in [Compliance::Comply, Compliance::Inflate, Compliance::Overrun] {
            let text =
                Summariser { compliance, max_tokens: 40, ..Summariser::unbounded() }.write(&shown);
            assert_eq!((Tokenizer::O200k.count(&text), Canary::all_in(&text).count()), (40, 2));
        }
    }
}
