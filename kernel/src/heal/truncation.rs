//! Notices a provider that drops input and answers all the same.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::budget::scale;
use crate::state::{Part, Pending, Source};
use crate::{Accuracy, Ref, Tokens};

/// Usage for a smaller request is too noisy to go by.
const LEAST_JUDGED: Tokens = 1_000;
/// Framing and a tag, which the provider may not charge for.
const BESIDE_TEXT: Tokens = 8;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Watch {
    last: Option<Reported>,
    /// The meter has been seen to read far too high, so low usage proves nothing.
    pub(super) over_reads: bool,
}

/// An accepted request that held nothing transient.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Reported {
    tokens: Tokens,
    parts: usize,
    shape: u32,
    /// Its user message, if reasoning followed. Providers may strip that once the next one comes.
    reasoning_after: Option<Ref>,
}

/// Changes whenever one of the first `parts` does.
fn shape(pending: &Pending, parts: usize) -> u32 {
    let words = pending.parts.iter().take(parts).map(|part| {
        let name = match part.source {
            Source::Message(reference) => reference.number(),
            Source::Block(id) => !id.number(),
        };
        (part.metered << 32 | u64::from(name)).to_le_bytes()
    });
    xxh3_64_with_seed(words.collect::<Vec<_>>().as_flattened(), pending.overhead) as u32
}

impl Watch {
    pub(super) fn remember(&mut self, pending: &Pending, reported: Option<Tokens>) {
        let parts = pending.parts.len();
        let tokens = reported.filter(|_| pending.extra == 0);
        let is_current = |part: &&Part| Some(part.source) == pending.current.map(Source::Message);
        let has_reasoning = pending
            .parts
            .iter()
            .rev()
            .take_while(|part| !is_current(part))
            .any(|part| part.reasoning);
        let reasoning_after = pending.current.filter(|_| has_reasoning);
        self.last = tokens.map(|tokens| Reported {
            tokens,
            parts,
            shape: shape(pending, parts),
            reasoning_after,
        });
    }

    /// Whether usage is too low for the provider to have read the whole request.
    pub(super) fn looks_truncated(
        &self,
        pending: &Pending,
        reported: Tokens,
        accuracy: Accuracy,
    ) -> bool {
        // Providers strip old reasoning and price images as they like, so neither is evidence.
        let text =
            pending.parts.iter().filter(|part| !(part.images || part.reasoning || part.repetitive));
        let likely: Tokens = text.map(|part| part.likely.saturating_sub(BESIDE_TEXT)).sum();
        let least = match accuracy {
            _ if self.over_reads || likely < LEAST_JUDGED => 0,
            Accuracy::Exact => scale(likely, 7, 10),
            _ => scale(likely, 6, 10),
        };
        let only_grew = |last: Reported| {
            last.parts < pending.parts.len()
                && last.reasoning_after.is_none_or(|user| Some(user) == pending.current)
                && shape(pending, last.parts) == last.shape
        };
        reported < least || self.last.is_some_and(|last| reported <= last.tokens && only_grew(last))
    }
}
