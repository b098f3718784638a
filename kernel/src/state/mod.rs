//! What the kernel remembers of one conversation.

mod align;
mod blocks;
mod forget;
mod pending;
mod stored;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use align::{Cache, Placed, TriedCuts};
pub(crate) use blocks::{Block, BlockKind, Fold, Span};
use pending::Attempt;
pub(crate) use pending::Pending;

use crate::cut::Shortening;
use crate::heal::{Axis, Load, UsageCheck};
use crate::message::Digest;
use crate::version::Version;
use crate::{BlockId, Budget, Limits, Model, Ref, Tokens};

/// What the kernel remembers of one conversation: refs, cuts, summaries, exports and learned
/// limits. It holds no message text, beyond summaries and the task that a handoff's note quotes.
/// It follows the history: what rests on a message that is edited or removed is forgotten.
///
/// Store it with serde between requests. Its form is private, but it carries a version, and every
/// later release reads it.
#[derive(Debug, Clone, Default)]
pub struct State {
    pub(crate) ledger: Ledger,
    pub(crate) cache: Cache,
}

/// The stored part of [`State`].
/// What earlier versions had learned of limits was stored under other keys, and is passed over.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(expecting = "the kernel's state")]
pub(crate) struct Ledger {
    version: Version<3>,
    /// Indexed by [`Ref`].
    pub entries: Vec<LedgerEntry>,
    /// Indexed by [`BlockId`]. A parent always comes after its children.
    pub blocks: Vec<Block>,
    /// Paths, oldest first.
    pub exports: Vec<Arc<str>>,
    /// By the model's name.
    #[serde(default)]
    limits: BTreeMap<String, Limits>,
    /// The model and the meter that `usage` was taken with.
    #[serde(default)]
    measured_with: (String, String),
    #[serde(default)]
    pub usage: UsageCheck,
    /// The limits that the stored cuts and handoffs were made for.
    #[serde(default)]
    pub cut_for: Load,
    /// The same, with the ceiling that the last accepted request was retried under.
    #[serde(default)]
    pub accepted_under: Load,
    #[serde(default)]
    pub attempt: Attempt,
    #[serde(rename = "prompting")]
    pub nudges: NudgeHistory,
    #[serde(rename = "in_flight", alias = "pending")]
    pub pending: Option<Pending>,
}

/// A message. One that has left the history is empty, and only holds its ref's place.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LedgerEntry {
    #[serde(skip_serializing_if = "str::is_empty")]
    pub id: Arc<str>,
    #[serde(skip_serializing_if = "Digest::is_none")]
    pub content: Digest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut: Option<Box<Shortening>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<BlockId>,
    /// Index of the first export that holds the original.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub export: Option<u32>,
    /// Its first and last line there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<(u32, u32)>,
    #[serde(rename = "left", skip_serializing_if = "std::ops::Not::not")]
    pub was_handed_off: bool,
    /// The user said it in the middle of a turn. The calls that show so may not be handed back.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub interrupts: bool,
    /// The user said it ahead of the first reply. What shows so may not be handed back either.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub opens: bool,
}

/// Where a part of a request comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Source {
    Message(Ref),
    Block(BlockId),
}

/// How the model has been answering nudges.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct NudgeHistory {
    /// Requests on which a nudge was due since the last compression.
    pub due: u32,
    /// The size from which growth is measured.
    pub baseline: Option<Tokens>,
    /// Compress calls rejected during the turn of this user message.
    pub rejected: Option<(Ref, u32)>,
    /// The ends of the ranges that the last request offered.
    #[serde(default)]
    pub offered: Vec<(Source, Source)>,
    /// The start and the weight of each range whose summary was no shorter.
    #[serde(default)]
    pub futile: Vec<(Source, Tokens)>,
    /// How many summaries were no shorter, since the last that was.
    #[serde(default)]
    pub futile_in_a_row: u8,
}

impl Source {
    pub fn named(name: &str) -> Option<Self> {
        name.parse().map(Self::Message).or_else(|_| name.parse().map(Self::Block)).ok()
    }

    pub fn mixed_with(self, word: u64) -> u64 {
        let name = match self {
            Self::Message(reference) => reference.number(),
            Self::Block(id) => !id.number(),
        };
        (word.rotate_left(23) ^ u64::from(name)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}

impl State {
    /// What this conversation has learned about `model`, for others to start from.
    pub fn limits(&self, model: &Model) -> Limits {
        self.ledger.limits(model)
    }

    /// Goes by `limits` for `model` from now on. The rejections of the turn in progress still count.
    pub fn set_limits(&mut self, model: &Model, limits: Limits) {
        *self.ledger.limits_mut(model) = limits;
    }
}

impl Ledger {
    /// With nothing but what is known of how the provider counts.
    pub fn afresh(&self) -> Self {
        let (measured_with, usage) = (self.measured_with.clone(), self.usage.clone());
        let mut fresh = Self { measured_with, usage, ..Self::default() };
        fresh.usage.forget_last();
        for (model, limits) in &self.limits {
            fresh.limits.entry(model.clone()).or_default().ratio = limits.ratio;
        }
        fresh
    }

    pub fn entry(&self, reference: Ref) -> &LedgerEntry {
        &self.entries[reference.index()]
    }

    pub fn is_exported(&self, source: Source) -> bool {
        match source {
            Source::Message(reference) => self.entry(reference).export.is_some(),
            // Only a summary holds anything to save.
            Source::Block(id) => {
                self.block(id).exported || !matches!(self.block(id).kind, BlockKind::Summary { .. })
            }
        }
    }

    /// What the guess that stands and the retries so far allow.
    pub fn ceiling(&self, model: &Model) -> Load {
        self.limits(model).standing_guess().zip(self.attempt.retry.ceiling, u64::min)
    }

    /// The limits on input that outlast a request, with tokens for weight. What was cut comes back
    /// when they rise.
    pub fn lasting_limits(&self, model: &Model) -> Load {
        let stated = Load::only(Axis::Weight, self.room(model).without_guess());
        self.limits(model).standing_guess().with(Axis::Output, u64::MAX).zip(stated, u64::min)
    }

    pub fn room(&self, model: &Model) -> Budget {
        self.limits(model).budget(model, self.ceiling(model))
    }

    pub fn limits(&self, model: &Model) -> Limits {
        self.limits.get(&model.name).cloned().unwrap_or_default()
    }

    pub fn limits_mut(&mut self, model: &Model) -> &mut Limits {
        self.limits.entry(model.name.clone()).or_default()
    }
}
