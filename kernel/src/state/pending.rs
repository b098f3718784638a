//! The request in flight, and the failures before it. Its cuts are kept only if the provider takes
//! it, so a request that fails loses nothing.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::{Fold, Ledger, NudgeHistory, Source, State};
use crate::cut::Shortening;
use crate::heal::{Retry, Sent};
use crate::message::Digest;
use crate::{Conversation, Ref};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Pending {
    /// Versions 1 and 2 of the state measured it otherwise, so theirs have none.
    #[serde(rename = "request")]
    pub sent: Option<Sent>,
    /// The cuts and notes that it takes back.
    #[serde(default)]
    pub restored: Vec<Source>,
    pub cuts: Vec<(Ref, Shortening)>,
    pub handoff: Option<Fold>,
    #[serde(alias = "prompting")]
    pub nudges: NudgeHistory,
}

/// The tries at answering one message.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Attempt {
    model: String,
    /// The length of the history, and its last message.
    answering: (usize, Digest),
    pub retry: Retry,
    pub waits: u8,
    /// The request whose failure a probe is to explain.
    pub failed_request: Option<Sent>,
}

impl Attempt {
    pub fn probing_for(&self) -> Option<Sent> {
        self.failed_request.clone()
    }
}

impl Ledger {
    /// A host may give up on a request without a word. What was too large then still is.
    pub fn begin_attempt(&mut self, Conversation { messages, model, .. }: &Conversation) {
        let answering = (messages.len(), messages.last().map(Digest::of).unwrap_or_default());
        if (&self.attempt.model, self.attempt.answering) != (&model.name, answering) {
            let attempt = Attempt { model: model.name.clone(), answering, ..Attempt::default() };
            let mut abandoned = std::mem::replace(&mut self.attempt, attempt);
            // A host that streams cannot take a truncated answer back. Only its next request can
            // be shortened, so the ceiling must last until then.
            abandoned.retry.is_particular &= self.usage.truncated_to.is_none();
            if let Some(limits) = self.limits.get_mut(&abandoned.model) {
                limits.learn(&abandoned.retry);
            }
        }
    }
}

impl State {
    /// Keeps the cuts of the request in flight. A host that reports nothing is taken to have been
    /// answered.
    pub(crate) fn settle(&mut self) {
        let Some(pending) = self.ledger.pending.take() else { return };
        self.restore(&pending.restored);
        let Self { ledger, cache } = self;
        cache.tried_cuts.clear();
        // After a restart there are none, and each is rendered again when it is needed.
        let mut views = std::mem::take(&mut cache.pending_views).into_iter();
        for (reference, cut) in pending.cuts {
            ledger.entries[reference.index()].cut = Some(Box::new(cut));
            if let Some(view) = cache.message_views.get_mut(reference.index()) {
                *view = views.next().map(OnceLock::from).unwrap_or_default();
            }
        }
        if let Some(handoff) = pending.handoff {
            cache.forget_views(&handoff.covers);
            ledger.fold(handoff);
        }
        ledger.nudges = pending.nudges;
        let Attempt { retry, .. } = std::mem::take(&mut ledger.attempt);
        if let Some(sent) = pending.sent {
            ledger.limits_mut(&sent.model).learn(&retry);
            // The room that its cuts were made for: from before it disproves a limit.
            ledger.cut_for = ledger.lasting_limits(&sent.model);
            ledger.accepted_under = ledger.cut_for.zip(retry.ceiling, u64::min);
            ledger.limits_mut(&sent.model).accepted(&sent);
        }
    }

    /// Shows these messages whole again, and takes back these handoffs.
    pub(crate) fn restore(&mut self, sources: &[Source]) {
        for &source in sources {
            match source {
                Source::Message(reference) => {
                    let entry = &mut self.ledger.entries[reference.index()];
                    entry.cut = None;
                    if entry.block.take().is_some() {
                        self.cache.forget_folding();
                    }
                }
                Source::Block(id) => {
                    let marked = (0..self.ledger.blocks.len()).map(|index| index == id.index());
                    self.ledger.dissolve(marked.collect());
                }
            }
        }
        self.cache.forget_how_shown(sources);
    }

    /// Goes back to the ledger as it was before these were `restored`.
    pub(crate) fn go_back_to(&mut self, ledger: Ledger, restored: &[Source]) {
        self.ledger = ledger;
        self.cache.forget_how_shown(restored);
    }
}
