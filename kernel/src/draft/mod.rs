//! The request being put together. Nothing in it reaches the ledger until the provider accepts.

mod assemble;
mod cutting;
mod view;

pub(crate) use cutting::Proposal;
pub(crate) use view::{FRAMING_TOKENS, View};

use crate::budget::share;
use crate::cut::Shortening;
use crate::heal::Room;
use crate::state::{Fold, Ledger, Placed, Source};
use crate::{Accuracy, Event, Kind, Message, Meter, Policy, Ref, Tags, Tokens};

pub(crate) struct Draft<'a> {
    pub policy: &'a Policy,
    pub meter: &'a dyn Meter,
    pub ledger: &'a Ledger,
    pub history: &'a [Placed],
    pub room: Room,
    tags: Tags,
    pub items: Vec<Item<'a>>,
    /// The index of the last user message.
    pub current: Option<usize>,
    /// Schemas and priming: as metered, in bytes, and as weighed.
    pub overhead: (Tokens, u64, Tokens),
    /// The weight of the items and the overhead.
    pub size: Tokens,
    /// What corrections have added to the reading of text.
    added_to_text: Tokens,
    /// The weight of a nudge or instruction that will be appended.
    pub appended: Tokens,
    pub events: Vec<Event>,
    pub handoff: Option<Fold>,
    pub saving: Saving,
    /// Whether a cut relies on an export that is not yet written.
    pub needs_export: bool,
}

/// Whether originals can be put in an export.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Saving {
    Possible,
    /// The export failed, and the policy cuts anyway.
    Waived,
    /// The export failed, and the policy cuts nothing.
    Blocked,
}

pub(crate) struct Item<'a> {
    pub source: Source,
    /// `None` for a summary, and where the host kept only our cut.
    pub original: Option<&'a Message>,
    pub view: View,
    pub size: Tokens,
    /// A cut made in this draft.
    pub new_cut: Option<Box<Shortening>>,
}

impl Item<'_> {
    pub fn kind(&self) -> &Kind {
        self.view.message.kind()
    }

    pub fn reference(&self) -> Option<Ref> {
        match self.source {
            Source::Message(reference) => Some(reference),
            Source::Block(_) => None,
        }
    }
}

impl Draft<'_> {
    /// Weighs everything afresh, as after a change of room.
    pub fn reweigh(&mut self) {
        let (metered, bytes, _) = self.overhead;
        let calibration = &self.ledger.calibration;
        self.overhead.2 =
            self.room.weigh(calibration.correct(calibration.overhead, metered, false), bytes);
        self.size = self.overhead.2;
        self.added_to_text = self.overhead.2.saturating_sub(metered);
        for index in 0..self.items.len() {
            let item = &self.items[index];
            let size = self.weigh(Some(item.source), &item.view);
            if !item.view.has_images {
                self.added_to_text += size.saturating_sub(item.view.metered);
            }
            self.items[index].size = size;
            self.size += size;
        }
    }

    pub fn weigh(&self, source: Option<Source>, view: &View) -> Tokens {
        self.room.weigh(self.corrected(source, view), view.bytes)
    }

    fn corrected(&self, source: Option<Source>, view: &View) -> Tokens {
        let gauge = source.and_then(|source| self.ledger.gauge(source));
        self.ledger.calibration.correct(gauge, view.metered, view.has_images)
    }

    /// The request in tokens alone, which under a byte limit is less than its weight.
    pub fn tokens(&self, appended: Option<&View>) -> Tokens {
        if !self.room.limits_bytes() {
            return self.size + self.appended;
        }
        let calibration = &self.ledger.calibration;
        let items = self.items.iter().map(|item| self.corrected(Some(item.source), &item.view));
        calibration.correct(calibration.overhead, self.overhead.0, false)
            + items.chain(appended.map(|view| self.corrected(None, view))).sum::<Tokens>()
    }

    pub fn current_ref(&self) -> Option<Ref> {
        self.items[self.current?].reference()
    }

    pub fn budget(&self) -> Tokens {
        self.room.budget.tokens
    }

    pub fn is_emergency(&self) -> bool {
        self.size >= self.trigger()
    }

    pub fn trigger(&self) -> Tokens {
        share(self.budget(), self.policy.trigger)
    }

    pub fn target(&self) -> Tokens {
        share(self.budget(), self.policy.trigger * self.policy.target_ratio)
    }

    /// What must still go to reach the target.
    pub fn excess(&self) -> Tokens {
        (self.size + self.appended).saturating_sub(self.target())
    }

    /// A guess is provisional, so it does not move the cap.
    pub fn cap(&self) -> Option<Tokens> {
        self.policy.cap.under(self.room.budget.firm())
    }

    /// The floor, with a margin for what the meter may over-read.
    pub fn floor(&self) -> Tokens {
        let floor = (self.budget() as f64 * self.policy.floor).ceil() as Tokens;
        // A provider may charge no framing. The rest is only likely, so it leaves room to cut.
        let (framing, doubt) = match self.meter.accuracy() {
            Accuracy::Exact => {
                (FRAMING_TOKENS * (self.items.len() as Tokens + 1), self.added_to_text)
            }
            _ => (0, share(floor, 0.35)),
        };
        floor + (framing + doubt).min(self.target().saturating_sub(floor) / 2).max(framing)
    }
}
