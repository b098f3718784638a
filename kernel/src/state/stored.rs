//! The stored form of [`State`]. It is checked on the way in, so that the rest may index freely.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Cache, Ledger, Source, State};
use crate::cut::Shortening;

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.ledger.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for State {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let ledger = Ledger::deserialize(deserializer)?;
        if !ledger.is_consistent() {
            return Err(D::Error::custom(
                "the state names a message, block or export that it does not hold; restore it, \
                 or start from an empty one",
            ));
        }
        Ok(Self { ledger, cache: Cache::default() })
    }
}

impl Ledger {
    pub fn holds(&self, source: Source) -> bool {
        match source {
            Source::Message(reference) => reference.index() < self.entries.len(),
            Source::Block(id) => id.index() < self.blocks.len(),
        }
    }

    fn is_consistent(&self) -> bool {
        let holds = |source| self.holds(source);
        let has_export = |index: u32| (index as usize) < self.exports.len();
        let is_sound = |cut: &Shortening| cut.export().is_none_or(has_export);
        let entries = self.entries.iter().all(|entry| {
            entry.block.map(Source::Block).is_none_or(holds)
                && entry.export.is_none_or(has_export)
                && entry.cut.as_deref().is_none_or(is_sound)
        });
        let blocks = self.blocks.iter().enumerate().all(|(index, block)| {
            block.parent.is_none_or(|id| id.index() > index && holds(Source::Block(id)))
        });
        let pending = self.pending.as_ref().is_none_or(|pending| {
            pending.restored.iter().copied().all(holds)
                && pending.cuts.iter().all(|(at, cut)| holds(Source::Message(*at)) && is_sound(cut))
                && pending.handoff.iter().flat_map(|fold| &fold.covers).copied().all(holds)
        });
        entries && blocks && pending
    }
}
