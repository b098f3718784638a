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
    /// Ignores nudges, and answers a summary request with a call if that offers it tools.
    Call,
}

/// The scripted model, as it answers one request.
#[derive(Debug, Clone, Copy)]
pub struct Summariser<'a> {
    pub compliance: Compliance,
    pub tokenizer: Tokenizer,
    /// The output that was asked for, or what the window leaves if that is less.
    pub max_tokens: u64,
    /// What it writes whatever it is shown, unless it is stopped for length.
    pub wanted_tokens: Option<u64>,
    /// It repeats each of these that it is shown.
    pub values: &'a [String],
}

/// Even with no room left it writes this much, which holds its two canaries.
const LEAST_TOKENS: u64 = 16;
/// A reply that was cut off is known by its start, so there is no need to make more of it.
const MAX_OVERRUN_TOKENS: u64 = 2_000;

impl Summariser<'_> {
    /// A willing model with all the room that it wants.
    pub fn unbounded() -> Self {
        Self {
            compliance: Compliance::Comply,
            tokenizer: Tokenizer::O200k,
            max_tokens: u64::MAX,
            wanted_tokens: None,
            values: &[],
        }
    }

    pub fn stops_for_length(self) -> bool {
        self.compliance == Compliance::Overrun || self.wanted_tokens > Some(self.max_tokens)
    }

    /// A summary of `shown`, with canaries of its own. The same messages give the same summary.
    pub fn write<'m>(self, shown: impl IntoIterator<Item = &'m Message>) -> String {
        let (mut bytes, mut hasher, mut first) = (0, Xxh3::new(), None);
        let mut repeated = Vec::new();
        for text in shown.into_iter().map(Message::text) {
            let is_news = |value: &&String| text.contains(*value) && !repeated.contains(value);
            repeated.extend(self.values.iter().filter(is_news).collect::<Vec<_>>());
            bytes += text.len() as u64;
            hasher.update(&text.fingerprint().to_le_bytes());
            first = first.or_else(|| Canary::all_in(text).next());
        }
        if self.stops_for_length() {
            // Or it would be the start of the whole one that a second request gets.
            hasher.update(b"cut off");
        }
        // It belongs to the conversation that it tells of, so that it shows if it leaks.
        let (seed, tag) = (hasher.finish(), first.map(Canary::conversation).unwrap_or_default());
        let write = |kind, size| {
            with_canaries(kind, size, seed, self.tokenizer, &mut Canaries::new(tag, seed))
        };
        let (list, listed_tokens) = self.list(&repeated);
        let most = (self.max_tokens - listed_tokens).max(LEAST_TOKENS);
        let (kind, size) = match self.compliance {
            Compliance::Empty => return String::new(),
            // Dense, so that it can outweigh its source and still be of a length that is accepted.
            Compliance::Inflate => (TextKind::RareCjk, Size::Chars(bytes.clamp(100, 19_000))),
            Compliance::Overrun => (TextKind::Prose, Size::Tokens(most.min(MAX_OVERRUN_TOKENS))),
            _ if let Some(tokens) = self.wanted_tokens => {
                (TextKind::Prose, Size::Tokens(tokens.min(most)))
            }
            _ => (TextKind::Prose, Size::Chars((bytes / 16).clamp(100, 6_000))),
        };
        let text = write(kind, size);
        let mut text = if self.tokenizer.count(&text) <= most {
            text
        } else {
            write(kind, Size::Tokens(most))
        };
        text.insert_str(text.find('\n').map_or(0, |at| at + 1), &list);
        text
    }

    /// A line for each value, for as many as its output allows, and the tokens of those lines.
    fn list(self, values: &[&String]) -> (String, u64) {
        let (mut list, mut tokens) = (String::new(), 0);
        for line in values.iter().map(|value| format!("{value}\n")) {
            let size = self.tokenizer.count(&line);
            if tokens + size + LEAST_TOKENS > self.max_tokens {
                break;
            }
            (list, tokens) = (list + &line, tokens + size);
        }
        (list, tokens)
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
