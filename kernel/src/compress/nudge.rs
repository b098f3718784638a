//! When to ask the model to compress.

use serde::{Deserialize, Serialize};

use super::ranges::{self, Range};
use crate::budget::share;
use crate::draft::Draft;
use crate::state::{NudgeHistory, Source};
use crate::{Message, Ref, Tokens};

const MAX_RANGES_LISTED: usize = 8;

/// A request to the model to compress. It is advice: the model may ignore it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Nudge {
    /// The tier of the blocks that it asks for, from 1 to 3.
    pub tier: u8,
    /// What to compress, in order.
    pub ranges: Vec<Range>,
}

impl NudgeHistory {
    pub(super) fn rejected_in(&self, turn: Option<Ref>) -> u32 {
        self.rejected.filter(|&(of, _)| Some(of) == turn).map_or(0, |(_, count)| count)
    }

    pub(super) fn reject(&mut self, turn: Option<Ref>, futile: Option<(Source, Tokens)>) {
        if let Some((start, weight)) = futile {
            self.futile.retain(|&(earlier, _)| earlier != start);
            self.futile.insert(0, (start, weight));
            self.futile.truncate(MAX_RANGES_LISTED);
            self.futile_in_a_row = self.futile_in_a_row.saturating_add(1);
        }
        self.rejected = turn.map(|of| (of, self.rejected_in(turn).saturating_add(1)));
    }
}

impl Nudge {
    /// For a context manager that makes its own.
    pub fn new(tier: u8, ranges: Vec<Range>) -> Self {
        Self { tier, ranges }
    }

    pub(crate) fn message(&self) -> Message {
        let ranges: Vec<_> = self.ranges.iter().map(|r| format!("{}-{}", r.start, r.end)).collect();
        let ranges = ranges.join(", ");
        Message::added(
            "nudge",
            format!(
                "[Context is filling up. Call the compress tool with a summary of each range that \
                 you are done with, keeping decisions, facts and paths: {ranges}]"
            ),
        )
    }
}

/// The nudge for this request, and what to remember if it is accepted. `uncut` is its size ahead
/// of the emergency rungs.
pub(crate) fn nudge(draft: &Draft, uncut: Tokens) -> (Option<Nudge>, NudgeHistory) {
    let policy = draft.policy;
    let mut history = NudgeHistory { offered: Vec::new(), ..draft.ledger.nudges.clone() };
    let fell = |&baseline: &Tokens| draft.size.saturating_add(policy.nudge_pending) < baseline;
    let baseline = history.baseline.filter(|baseline| !fell(baseline)).unwrap_or(draft.size);
    history.baseline = Some(baseline);

    let nearly = |limit| share(limit, policy.nudge_from);
    let pressed = uncut >= nearly(draft.budget())
        || draft.room.messages.is_some_and(|most| draft.messages() >= nearly(most));
    let grown = draft.size.saturating_sub(baseline) >= policy.nudge_growth;
    let gave_up = history.rejected_in(draft.current) >= policy.max_rejected_calls;
    if !(pressed || grown) || gave_up || draft.handoff.is_some() || policy.nudge_repeats == 0 {
        return (None, history);
    }
    // Once it is being ignored, the gaps double, so n requests carry about log n nudges.
    let due = history.due.saturating_add(1);
    if pressed && due > policy.nudge_repeats && !due.is_power_of_two() {
        return (None, NudgeHistory { due, ..history });
    }
    let tiers = [
        (3, ranges::of_summaries(draft, 2)),
        (2, ranges::of_summaries(draft, 1)),
        (1, ranges::of_messages(draft)),
    ];
    let pending = |ranges: &[Range]| ranges.iter().map(|range| range.tokens).sum::<Tokens>();
    let enough = |(tier, ranges): &(u8, Vec<Range>)| {
        let least =
            if *tier == 1 { policy.nudge_pending } else { share(policy.nudge_pending, 1.5) };
        !ranges.is_empty() && (pressed || pending(ranges) >= least)
    };
    let Some((tier, mut ranges)) = tiers.into_iter().filter(enough).max_by_key(|(_, r)| pending(r))
    else {
        return (None, history);
    };
    ranges.truncate(MAX_RANGES_LISTED);
    let due = if pressed { due } else { history.due };
    let ends = |range: &Range| Source::named(&range.start).zip(Source::named(&range.end));
    let offered = ranges.iter().filter_map(ends).collect();
    (
        Some(Nudge { tier, ranges }),
        NudgeHistory { due, offered, baseline: Some(draft.size), ..history },
    )
}
