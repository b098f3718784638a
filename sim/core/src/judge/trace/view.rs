//! One request in its context, and how it differs from the last accepted one.

use std::ops::Range;

use overbrim_kernel::{Cut, Kind, Role, Rung};
use rustc_hash::FxHashSet;

use super::{Evidence, RecordedRequest, Sent, Table, TrustedBudget, Turn};
use crate::judge::follow::Fate;
use crate::provider::MessageSize;

#[derive(Clone, Copy)]
pub struct RequestView<'a, 'walk> {
    pub trace: &'a Evidence,
    /// Of the turn, counting from 1.
    pub number: usize,
    pub turn: &'a Turn,
    pub request: &'a RecordedRequest,
    pub table: &'walk Table<'a>,
    /// The last accepted request.
    pub previous: Option<&'a RecordedRequest>,
    pub previous_table: &'walk Table<'a>,
    /// The start that the two share.
    pub kept: &'walk [&'a Sent],
    /// What followed that in the last accepted request.
    pub replaced: &'walk [&'a Sent],
    /// The rows that differ between the two tables, in the order of the history.
    pub changes: &'walk [Change<'a>],
    pub room: TrustedBudget,
    /// Since the last accepted request, the subject has lost its state...
    pub is_state_lost: bool,
    /// ...or the history was changed, and not just added to.
    pub is_history_changed: bool,
}

/// A message of the history that is not sent as it was last time or, if it is new, not sent intact.
#[derive(Debug, Clone, Copy)]
pub struct Change<'a> {
    pub origin: usize,
    /// No accepted request could have held it yet.
    pub is_new: bool,
    /// Whole, if it is new.
    pub was: Fate,
    pub fate: Fate,
    /// What was sent in its place, and what is now.
    pub before: Option<&'a Sent>,
    pub after: Option<&'a Sent>,
    /// A summary has taken its place, or the place of its stub.
    pub is_summarised: bool,
    /// A request that then failed had already lost as much of it.
    pub was_tried: bool,
    /// For a subject with our ladder.
    pub rung: Option<Rung>,
}

impl<'a> RequestView<'a, '_> {
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &'a Sent> + Clone {
        self.kept.iter().copied().chain(&self.request.tail)
    }

    /// What the model could see before and cannot now, with no summary to stand for it.
    /// Providers themselves drop the reasoning of finished turns, so that is no loss.
    pub fn losses(&self) -> impl DoubleEndedIterator<Item = &Change<'a>> + Clone {
        self.changes
            .iter()
            .filter(|it| it.loses() && !it.is_summarised && !self.is_spent_reasoning(it))
    }

    /// Whether any of these cuts takes out an image or reasoning, neither of which can be cut in part.
    pub fn any_went_whole<'c>(&self, cuts: impl Iterator<Item = &'c Cut>) -> bool {
        let ids: FxHashSet<&str> =
            cuts.filter(|it| it.rung != Rung::Cap).map(|it| &*it.id).collect();
        let cut = self.messages().filter(|sent| ids.contains(sent.message.id()));
        let mut originals = cut.filter_map(|sent| Some(&self.trace.history[sent.origin?]));
        originals.any(|it| it.size.images > 0 || matches!(it.message.kind(), Kind::Reasoning(_)))
    }

    /// Whether the model has read earlier parts of the conversation back into it.
    pub fn has_read_back(&self) -> bool {
        self.trace.live_at(self.request).any(|(_, it)| it.is_repetition)
    }

    fn is_spent_reasoning(&self, change: &Change) -> bool {
        let kind = self.trace.history[change.origin].message.kind();
        matches!(kind, Kind::Reasoning(_)) && change.origin < self.turn.user
    }

    /// The size that a message had before this request changed it. A summary had the size of those
    /// that it stood for.
    pub fn size_before(&self, change: &Change) -> MessageSize {
        match change.before {
            Some(before) => before.size,
            None if change.is_new => self.trace.history[change.origin].size,
            None => MessageSize::default(),
        }
    }

    /// What these changes took out of the request.
    pub fn size_freed<'c>(&self, changes: impl Iterator<Item = &'c Change<'c>>) -> MessageSize {
        changes
            .map(|it| self.size_before(it) - it.after.map(|sent| sent.size).unwrap_or_default())
            .sum()
    }

    /// The size that the request would have, had it not made these losses, and had it kept the
    /// subject's own messages and old reasoning.
    pub fn size_without<'c>(&self, losses: impl Iterator<Item = &'c Change<'c>>) -> MessageSize {
        let lost = self.size_freed(losses.filter(|it| !self.is_spent_reasoning(it)));
        let reasoning = self.changes.iter().filter(|it| it.loses() && self.is_spent_reasoning(it));
        let own = self.request.tail.iter().filter(|sent| sent.origin.is_none());
        let still: FxHashSet<u64> = own.map(|sent| sent.message.text().fingerprint()).collect();
        let is_gone = |sent: &&&Sent| {
            sent.origin.is_none() && !still.contains(&sent.message.text().fingerprint())
        };
        self.request.size
            + lost
            + self.size_freed(reasoning)
            + self.replaced.iter().filter(is_gone).map(|sent| sent.size).sum()
    }

    /// The model's newest reply in this turn: its reasoning, its words and its calls.
    pub fn newest_reply(&self) -> Range<usize> {
        let is_reply =
            |&origin: &usize| self.trace.history[origin].message.kind().role() == Role::Assistant;
        let start = self.turn.user;
        let end = (start..self.request.history_len).rfind(is_reply).map_or(start, |last| last + 1);
        (start..end).rfind(|origin| !is_reply(origin)).map_or(start, |before| before + 1)..end
    }
}

impl Change<'_> {
    /// The model sees less of it than before.
    pub fn loses(&self) -> bool {
        match (self.before, self.after) {
            _ if self.fate.is_intact() => false,
            _ if self.was.is_intact() => true,
            (Some(before), Some(after)) => size(after) < size(before),
            (Some(_), None) => true,
            (None, _) => self.was >= Fate::Summarised && self.fate < Fate::Summarised,
        }
    }

    /// What had been taken out of its place is there again.
    pub fn regains(&self) -> bool {
        match (self.before, self.after) {
            (_, None) => false,
            (None, Some(_)) => !self.is_new,
            (Some(before), Some(after)) => {
                !before.is_intact() && (after.is_intact() || size(after) > size(before))
            }
        }
    }

    /// What was done to it, for a sentence such as "#3 was dropped".
    pub fn deed(&self) -> &'static str {
        match (self.fate, self.after) {
            (Fate::Summarised, _) => "summarised",
            (Fate::Gone | Fate::Saved, Some(_)) => "replaced by a stub",
            (Fate::Gone | Fate::Saved, None) => "dropped",
            _ => "cut",
        }
    }
}

fn size(sent: &Sent) -> (usize, u64) {
    (sent.message.images().len(), sent.size.metered)
}
