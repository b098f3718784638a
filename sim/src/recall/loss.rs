//! Follows each value through the requests, to say where it was lost.

use std::collections::BTreeSet;
use std::rc::Rc;

use overbrim_kernel::Text;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::FactKind;
use super::planting::{Moment, Statement};
use crate::judge::trace::{Evidence, Purpose, RequestView};

/// Where a fact went.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    NeverShown,
    SummaryNotShown,
    LeftOut,
    DroppedAfterwards,
    Dropped,
    NeverSent,
    Unanswered,
}

impl Cause {
    /// To follow "3 facts:".
    pub fn words(self) -> &'static str {
        match self {
            Self::NeverShown => "never shown to the summariser",
            Self::SummaryNotShown => {
                "never shown to the summariser, which was not given the previous summary"
            }
            Self::LeftOut => "shown to the summariser, and left out by it",
            Self::DroppedAfterwards => "in a summary, and dropped afterwards",
            Self::Dropped => "dropped or cut, with no summary",
            Self::NeverSent => "dropped or cut before the model had seen it",
            Self::Unanswered => "in no request, since none was accepted",
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Loss {
    pub kind: FactKind,
    pub value: String,
    pub sentence: String,
    /// The round at whose end it was first missing.
    pub round: usize,
    pub cause: Cause,
    /// The request holds a value that this one replaced.
    pub is_stale: bool,
    /// The request that lost it: its turn, and its place in that turn, each from 1.
    pub turn: usize,
    pub request: usize,
}

/// The values, by their places in the plan's list, that some text holds.
type Held = BTreeSet<usize>;

/// An accepted request.
pub(super) struct Seen {
    number: usize,
    pub moment: Moment,
    /// Its place in its turn, from 1.
    nth: usize,
    pub is_turn: bool,
    held: Held,
    /// The summaries that it holds, by their places in the trace.
    summaries: Vec<usize>,
}

pub(super) struct Sightings<'a> {
    trace: &'a Evidence,
    values: &'a [String],
    pub requests: Vec<Seen>,
}

impl<'a> Sightings<'a> {
    pub fn new(trace: &'a Evidence, values: &'a [String]) -> Self {
        let mut known = FxHashMap::<u64, Rc<Held>>::default();
        let mut held_by = |text: &Text| {
            let search =
                || (0..values.len()).filter(|&at| text.contains(&values[at])).collect::<Held>();
            Rc::clone(known.entry(text.fingerprint()).or_insert_with(|| search().into()))
        };
        let mut requests = Vec::new();
        trace.walk(&mut |view: &RequestView| {
            let request = view.request;
            if !request.reply.is_kept()
                || !matches!(request.purpose, Purpose::Turn | Purpose::Summary)
            {
                return;
            }
            let mut held = Held::new();
            view.messages().for_each(|sent| held.extend(&*held_by(sent.message.text())));
            let results = trace.history[view.turn.user..request.history_len]
                .iter()
                .filter(|it| it.is_result());
            requests.push(Seen {
                number: request.number,
                moment: (view.number, results.count()),
                nth: view.turn.requests().take_while(|it| it.number <= request.number).count(),
                is_turn: request.purpose == Purpose::Turn,
                held,
                summaries: view.table.summaries().collect(),
            });
        });
        Self { trace, values, requests }
    }

    pub fn holds(&self, seen: &Seen, value: &str) -> bool {
        seen.held.iter().any(|&at| self.values[at] == value)
    }

    /// What became of a statement that `last` does not hold, and in which request.
    pub fn explain(&self, statement: &Statement, last: Option<&Seen>) -> (Cause, usize, usize) {
        let value = statement.value.as_str();
        let up_to =
            |seen: &&Seen| seen.is_turn && last.is_some_and(|last| seen.number <= last.number);
        let turns: Vec<&Seen> =
            self.requests.iter().filter(up_to).filter(|it| it.moment >= statement.moment).collect();
        let before = turns.iter().rposition(|seen| self.holds(seen, value));
        let Some(after) = turns.get(before.map_or(0, |at| at + 1)) else {
            let turn =
                last.map_or(statement.moment.0, |last| last.moment.0.max(statement.moment.0));
            return (Cause::Unanswered, turn, 1);
        };
        let before = before.map(|at| turns[at]);
        let earlier = before
            .or_else(|| self.requests.iter().rfind(|it| it.is_turn && it.number < after.number));

        // A summary may be written in the background, long before a request holds it.
        let is_between =
            |number: usize| earlier.is_none_or(|it| it.number < number) && number < after.number;
        let had = |index: &usize| earlier.is_some_and(|it| it.summaries.contains(index));
        let summaries = self.trace.summaries.iter().enumerate();
        let new = summaries.filter(|(index, it)| {
            !had(index) && (after.summaries.contains(index) || it.request.is_some_and(is_between))
        });
        let new: Vec<_> = new.map(|(_, summary)| summary).collect();
        let mut asked = self.requests.iter().filter(|seen| {
            !seen.is_turn
                && (is_between(seen.number) || new.iter().any(|it| it.request == Some(seen.number)))
        });
        let was_in_a_summary = before.is_some_and(|seen| {
            seen.summaries.iter().any(|&index| self.trace.summaries[index].text.contains(value))
        });
        let cause = if new.iter().any(|summary| summary.text.contains(value)) {
            Cause::DroppedAfterwards
        } else if asked.any(|seen| self.holds(seen, value)) {
            Cause::LeftOut
        } else {
            match (new.is_empty(), was_in_a_summary) {
                (false, true) => Cause::SummaryNotShown,
                (true, true) => Cause::DroppedAfterwards,
                _ if before.is_none() => Cause::NeverSent,
                (false, false) => Cause::NeverShown,
                (true, false) => Cause::Dropped,
            }
        };
        (cause, after.moment.0, after.nth)
    }
}
