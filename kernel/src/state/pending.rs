//! The request in flight. Its cuts are kept only if the provider takes it, so a probe that fails
//! loses nothing.

use serde::{Deserialize, Serialize};

use super::{BlockKind, Source, State};
use crate::compress::Prompting;
use crate::cut::Shortening;
use crate::draft::View;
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

impl Part {
    pub fn of(source: Source, view: &View) -> Self {
        Self {
            source,
            metered: view.metered,
            likely: view.likely,
            images: view.has_images,
            reasoning: view.is_reasoning,
            repetitive: view.is_repetitive,
        }
    }
}

impl Pending {
    /// The current user message, if it went alone.
    pub fn bare(&self) -> Option<Ref> {
        self.current.filter(|_| self.is_bare)
    }

    /// Its size before any correction, by the estimate where the meter is rough.
    pub fn likely(&self) -> Tokens {
        self.overhead + self.extra + self.parts.iter().map(|part| part.likely).sum::<Tokens>()
    }
}

impl State {
    /// Keeps the cuts of the request in flight. A host that reports nothing is taken to have been
    /// answered.
    pub(crate) fn settle(&mut self) {
        let Some(pending) = self.ledger.pending.take() else { return };
        // After a restart there are none, and each is rendered again when it is needed.
        let mut views = std::mem::take(&mut self.cache.pending_views).into_iter();
        for (reference, cut) in pending.cuts {
            self.ledger.entries[reference.index()].cut = Some(Box::new(cut));
            if let Some(view) = self.cache.message_views.get_mut(reference.index()) {
                *view = views.next();
            }
        }
        if let Some(handoff) = pending.handoff {
            self.ledger.fold(handoff);
        }
        self.ledger.prompting = pending.prompting;
    }
}
