//! Notices a provider that drops input and answers all the same.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::budget::scale;
use crate::state::{Pending, Source};
use crate::{Accuracy, Tokens};

/// Usage for a smaller request is too noisy to go by.
const LEAST_JUDGED: Tokens = 1_000;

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
}

/// Changes whenever one of the first `parts` does.
fn shape(pending: &Pending, parts: usize) -> u32 {
    let mut hash = Xxh3::with_seed(pending.overhead);
    for part in pending.parts.iter().take(parts) {
        let name = match part.source {
            Source::Message(reference) => reference.number(),
            Source::Block(id) => !id.number(),
        };
        hash.update(&(part.metered << 32 | u64::from(name)).to_le_bytes());
    }
    hash.digest() as u32
}

impl Watch {
    pub(super) fn remember(&mut self, pending: &Pending, reported: Option<Tokens>) {
        let parts = pending.parts.len();
        let tokens = reported.filter(|_| pending.extra == 0);
        self.last = tokens.map(|tokens| Reported { tokens, parts, shape: shape(pending, parts) });
    }

    /// Whether usage is too low for the provider to have read the whole request.
    pub(super) fn looks_truncated(
        &self,
        pending: &Pending,
        reported: Tokens,
        accuracy: Accuracy,
    ) -> bool {
        // Providers strip old reasoning and price images as they like, so neither is evidence.
        let text = pending.parts.iter().filter(|part| !part.images && !part.reasoning);
        let metered: Tokens = text.map(|part| part.metered).sum();
        let least = match accuracy {
            _ if self.over_reads || metered < LEAST_JUDGED => 0,
            Accuracy::Exact => scale(metered, 7, 10),
            Accuracy::Close => scale(metered, 6, 10),
            Accuracy::Rough => 0,
        };
        let only_grew = |last: Reported| {
            last.parts < pending.parts.len()
                && !pending.parts.iter().any(|part| part.reasoning)
                && shape(pending, last.parts) == last.shape
        };
        reported < least || self.last.is_some_and(|last| reported <= last.tokens && only_grew(last))
    }
}
