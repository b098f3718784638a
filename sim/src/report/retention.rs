//! What became of the planted facts by the end of a run.

use std::iter::Sum;

use overbrim_kernel::Role;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::judge::trace::{Table, Trace};
use crate::scenario::FinalText;
use crate::text::Canary;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Facts {
    #[serde(rename = "facts_planted")]
    pub planted: u64,
    /// In the last accepted request.
    #[serde(rename = "facts_visible")]
    pub visible: u64,
    /// Not visible, but in an export.
    #[serde(rename = "facts_reachable")]
    pub reachable: u64,
}

/// Facts, by the kind of message that they were planted in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct FactsBySource {
    pub user: Facts,
    pub results: Facts,
    pub replies: Facts,
}

impl Facts {
    pub fn recoverable(self) -> u64 {
        self.visible + self.reachable
    }

    pub fn lost(self) -> u64 {
        self.planted - self.recoverable()
    }
}

impl Sum for Facts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            planted: a.planted + b.planted,
            visible: a.visible + b.visible,
            reachable: a.reachable + b.reachable,
        })
    }
}

impl FactsBySource {
    /// `last` is the table of the last accepted request.
    pub fn of(trace: &Trace, last: &Table) -> Self {
        // A result may quote an earlier message, whose fact it remains.
        let history = trace.history.iter().enumerate().rev();
        let origins: FxHashMap<_, _> =
            history.filter_map(|(origin, it)| Some((it.fact?, origin))).collect();
        let mut counts = Self::default();
        for FinalText { text, role } in &trace.setting.final_texts {
            let Some(canary) = Canary::fact_of(text) else { continue };
            let facts = match role {
                Role::User => &mut counts.user,
                Role::Tool => &mut counts.results,
                _ => &mut counts.replies,
            };
            facts.planted += 1;
            let Some(&origin) = origins.get(&canary) else { continue };
            let text = trace.history[origin].text_number;
            if last.row(origin).has_fact {
                facts.visible += 1;
            } else if trace.exports.iter().any(|export| export.texts.contains(text)) {
                facts.reachable += 1;
            }
        }
        counts
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            user: [self.user, other.user].into_iter().sum(),
            results: [self.results, other.results].into_iter().sum(),
            replies: [self.replies, other.replies].into_iter().sum(),
        }
    }

    pub fn named(self) -> [(&'static str, Facts); 3] {
        [("user text", self.user), ("tool results", self.results), ("replies", self.replies)]
    }

    pub fn total(self) -> Facts {
        self.named().into_iter().map(|(_, facts)| facts).sum()
    }
}
