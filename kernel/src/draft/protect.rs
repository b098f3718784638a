//! What each step must leave alone.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Draft, Item};
use crate::budget::share;
use crate::{Kind, Message, Role, Tokens};

fn is_named(patterns: &[String], kind: &Kind) -> bool {
    kind.tool().is_some_and(|tool| {
        patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
            Some(start) => tool.name.starts_with(start),
            None => *tool.name == **pattern,
        })
    })
}

/// Those that go only if the whole message does.
fn fixed_images(item: &Item) -> u64 {
    if item.original.is_none() && !item.is_required { item.view.images.into() } else { 0 }
}

/// False if the item has more than are `left`.
fn take_fixed_images(item: &Item, left: &mut u64) -> bool {
    left.checked_sub(fixed_images(item)).map(|rest| *left = rest).is_some()
}

impl Draft<'_> {
    pub fn is_kept_whole(&self, index: usize) -> bool {
        self.items[index].is_required || self.items[index].is_task
    }

    /// What a handoff's note may take before it quotes the task, with a filler on either side.
    pub fn room_for_note(&self) -> Tokens {
        self.weigh(self.bare_note) + 2 * self.filler_weight()
    }

    /// The most that may be kept whole. No rung will cut it, so it must fit beside a note.
    fn room_to_keep(&self) -> Tokens {
        self.target().min(self.budget().saturating_sub(self.room_for_note()))
    }

    /// Marks the user's earlier messages of this turn, while they fit. The first and the newest may
    /// take all the room, and the others a quarter of it.
    pub(super) fn keep_task(&mut self) {
        self.items.iter_mut().for_each(|item| item.is_task = false);
        let Some(&opening) = self.task.first() else { return };
        let task: BTreeSet<_> = self.task.iter().copied().collect();
        let is_task =
            |&index: &usize| self.items[index].reference().is_some_and(|r| task.contains(&r));
        let mut order: Vec<usize> = (0..self.items.len()).rev().filter(is_task).collect();
        order.sort_by_key(|&index| self.items[index].reference() != Some(opening));
        // What is left of one that was cut must not take the room of one that is still whole.
        if let Some(first_and_newest) = order.first_chunk_mut::<2>() {
            first_and_newest.sort_by_key(|&index| self.cut_of(&self.items[index]).is_some());
        }
        let (mut size, room) = (self.required_size(), self.room_to_keep());
        let filler = self.filler_weight();
        let places = self.room.messages.map_or(u64::MAX, |most| most / 4);
        let mut images = self.images_left_to_keep();
        for (rank, index) in order.into_iter().enumerate() {
            let item = &mut self.items[index];
            item.is_task = (rank as u64) < places
                && size + item.size + filler <= if rank < 2 { room } else { room / 4 }
                && take_fixed_images(item, &mut images);
            size += if item.is_task { item.size + filler } else { 0 };
        }
    }

    /// Marks the opening messages, from the first, while they take no more than their share.
    pub(super) fn keep_opening(&mut self) {
        let share = |limit| share(limit, self.policy.keep_opening);
        let kept = self.items.iter().filter(|item| item.is_task && !item.is_required);
        let filler = self.filler_weight();
        let kept = self.required_size() + kept.map(|item| item.size + filler).sum::<u64>();
        let mut left = share(self.budget()).min(self.room_to_keep().saturating_sub(kept));
        let places = self.room.messages.map_or(usize::MAX, |most| share(most) as usize);
        let mut images = self.images_left_to_keep();
        let entry = |item: &Item| item.reference().map(|it| self.ledger.entry(it));
        let start = self.items.iter_mut().take_while(|item| item.kind().role() != Role::Assistant);
        let opens = |item: &&mut Item| !item.is_task && entry(item).is_some_and(|it| it.opens);
        let mut opening: Vec<_> = start.filter(opens).collect();
        // One that has been cut must not take the share of one that is still whole.
        opening.sort_by_key(|item| entry(item).is_some_and(|it| it.cut.is_some()));
        for item in opening.into_iter().take(places) {
            item.is_task = item.size + filler <= left && take_fixed_images(item, &mut images);
            left -= if item.is_task { item.size + filler } else { 0 };
        }
    }

    /// How many more images that cannot be cut may be kept whole, under the provider's limit.
    fn images_left_to_keep(&self) -> u64 {
        let kept = self.items.iter().filter(|item| item.is_task).map(fixed_images).sum::<u64>();
        self.room.images.unwrap_or(u64::MAX).saturating_sub(self.required_images() + kept)
    }

    /// The index after the system text and the opening messages, among the items ahead of `first`.
    pub fn after_opening(&self, first: usize) -> usize {
        super::assemble::after_opening(&self.items[..first], self.ledger)
    }

    /// The index from which reasoning belongs to the turn in progress. Providers require it.
    pub fn start_of_open_reasoning(&self) -> usize {
        let current = self.items.iter().rposition(|item| item.reference() == self.current);
        let current = current.filter(|_| self.current.is_some()).unwrap_or(0);
        let newest = self.units().filter(|unit| self.holds_newest_results(unit)).last();
        newest.map_or(current, |unit| unit.start.min(current))
    }

    /// Whether the model has yet to answer the results in `unit`.
    pub fn holds_newest_results(&self, unit: &Range<usize>) -> bool {
        let is_input = |item: &Item| matches!(item.kind(), Kind::User | Kind::System);
        let last = &self.items[unit.end - 1];
        // The answer may have gone into a summary, which stands ahead of results that it left out.
        let mut unanswered = self.history.iter().rev().take_while(|placed| !placed.is_reply());
        matches!(last.kind(), Kind::ToolResult(_))
            && self.items[unit.end..].iter().all(is_input)
            && unanswered.any(|placed| placed.source == Some(last.source))
    }

    pub fn is_protected_tool(&self, index: usize) -> bool {
        is_named(&self.policy.protected_tools, self.items[index].kind())
    }

    /// The index from which the host's last `count` messages stand.
    pub fn start_of_last(&self, count: usize) -> usize {
        let own = (0..self.items.len()).rev().filter(|&at| self.items[at].reference().is_some());
        own.take(count).last().unwrap_or(self.items.len())
    }

    /// For each item, whether the model may compress it. Summaries themselves are `false`.
    pub fn compressible(&self) -> Vec<bool> {
        let recent_tokens = self.policy.recent_tokens.min(self.budget() / 4);
        let (mut messages, mut tokens) = (0, 0);
        let mut old = vec![true; self.items.len()];
        for (index, item) in self.items.iter().enumerate().rev() {
            if messages >= self.policy.recent_messages && tokens >= recent_tokens {
                break;
            }
            if item.reference().is_some() && !is_named(&self.policy.bulk_tools, item.kind()) {
                (messages, tokens, old[index]) = (messages + 1, tokens + item.size, false);
            }
        }
        self.without_protected(old)
    }

    /// For each item, whether a full compression of all before `end` takes it.
    pub fn compressible_before(&self, end: usize) -> Vec<bool> {
        self.without_protected((0..self.items.len()).map(|index| index < end).collect())
    }

    fn without_protected(&self, mut free: Vec<bool>) -> Vec<bool> {
        for (index, item) in self.items.iter().enumerate() {
            free[index] &= item.reference().is_some()
                && !item.is_kept_by_host
                && !self.is_kept_whole(index)
                && !self.is_protected_tool(index);
        }
        for unit in self.units() {
            if free[unit.clone()].contains(&false) || self.holds_newest_results(&unit) {
                free[unit].fill(false);
            }
        }
        free
    }

    /// The runs that stand or fall together: reasoning with what follows it, and a batch of calls
    /// with the text before it and all its results.
    pub fn units(&self) -> impl Iterator<Item = Range<usize>> {
        let mut start = 0;
        let mut open_calls = 0_usize;
        (0..self.items.len()).filter_map(move |index| {
            let kind = self.items[index].kind();
            match kind {
                Kind::ToolCall(_) => open_calls += 1,
                Kind::ToolResult(_) => open_calls = open_calls.saturating_sub(1),
                _ => {}
            }
            // Reasoning that is cut is sent as text, and is reasoning again if the cut is undone.
            let kind = self.items[index].original.map_or(kind, Message::kind);
            let joined = match (kind, self.items.get(index + 1).map(|next| next.kind())) {
                (_, None) => false,
                // The user may speak while a tool is still running.
                (_, Some(Kind::User | Kind::System)) => {
                    let mut later = self.items[index + 1..].iter().map(Item::kind);
                    let mut next = || later.find(|kind| !matches!(kind, Kind::User | Kind::System));
                    open_calls > 0 && matches!(next(), Some(Kind::ToolResult(_)))
                }
                (Kind::Reasoning(_), _)
                | (Kind::Assistant, Some(Kind::Assistant | Kind::ToolCall(_))) => true,
                _ => open_calls > 0,
            };
            if joined {
                return None;
            }
            open_calls = 0;
            Some(std::mem::replace(&mut start, index + 1)..index + 1)
        })
    }
}
