//! The request in flight. Its cuts are kept only if the provider takes it, so a probe that fails
//! loses nothing.

use serde::{Deserialize, Serialize};

use super::{BlockKind, Source, State};
use crate::compress::Prompting;
use crate::cut::Shortening;
use crate::heal::Size;
use crate::{Model, Ref, Text, Tokens};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub model: Model,
    pub size: Size,
    /// The last user message.
    pub current: Option<Ref>,
    /// The request holds nothing beside it that could go.
    pub is_bare: bool,
    pub parts: Vec<Part>,
    /// Schemas and the reply's priming, as the meter reads them.
    #[serde(deserialize_with = "crate::budget::bounded")]
    pub overhead: Tokens,
    /// The nudge and a new handoff note, which have no gauge yet.
    #[serde(deserialize_with = "crate::budget::bounded")]
    pub extra: Tokens,
    pub cuts: Vec<(Ref, Shortening)>,
    pub handoff: Option<Fold>,
    pub prompting: Prompting,
}

/// A message of the request, as the meter read it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Part {
    pub source: Source,
    #[serde(deserialize_with = "crate::budget::bounded")]
    pub metered: Tokens,
    #[serde(deserialize_with = "crate::budget::bounded")]
    pub likely: Tokens,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub images: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reasoning: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repetitive: bool,
}

/// A block that is yet to be made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Fold {
    pub kind: BlockKind,
    pub text: Text,
    pub covers: Vec<Source>,
}

impl Pending {
    /// The current user message, if it went alone.
    pub fn bare(&self) -> Option<Ref> {
        self.current.filter(|_| self.is_bare)
    }
}

impl State {
    /// Keeps the cuts of the request in flight. A host that reports nothing is taken to have been
    /// answered.
    pub(crate) fn settle(&mut self) {
        let Some(pending) = self.ledger.pending.take() else { return };
        for (reference, cut) in pending.cuts {
            self.ledger.entries[reference.index()].cut = Some(Box::new(cut));
            self.cache.forget_view(reference);
        }
        if let Some(handoff) = pending.handoff {
            self.ledger.fold(handoff);
        }
        self.ledger.prompting = pending.prompting;
    }
}
