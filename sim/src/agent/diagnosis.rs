//! Says what a conversation came to, in the words of someone who uses the agent.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use crate::base::words::{count, plain};
use crate::judge::follow::Fate;
use crate::judge::invariants::can_fit;
use crate::judge::trace::{Ending, RequestView, Trace};
use crate::report::terminal::{BAD, GOOD, UNSURE};

/// One lost turn at the end might have been the last.
const LEAST_STUCK_TURNS: usize = 2;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Stuck,
    TurnLost,
    PromptDropped,
    PromptSummarised,
    FactLost,
    Recovered,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Diagnosis {
    /// Counting from 1.
    pub turn: usize,
    pub kind: Kind,
    pub message: String,
}

/// By turn. A conversation in which the harness fell short says nothing of the agent.
pub fn diagnose(trace: &Trace) -> Vec<Diagnosis> {
    if trace.turns.iter().any(|turn| turn.shortfall.is_some()) {
        return Vec::new();
    }
    let mut found =
        [failures(trace), recoveries(trace), prompts(trace), lost_facts(trace)].concat();
    found.sort();
    found
}

pub fn write(out: &mut dyn Write, trace: &Trace) -> io::Result<()> {
    let found = diagnose(trace);
    if !found.is_empty() {
        writeln!(out, "\n{} on {}", plain(&trace.setting.scenario), plain(&trace.setting.host))?;
    }
    found.into_iter().try_for_each(|Diagnosis { turn, kind, message }| {
        let style = match kind {
            Kind::Recovered => GOOD,
            Kind::FactLost => UNSURE,
            _ => BAD,
        };
        writeln!(out, "  turn {turn} {style}{kind}{style:#}: {message}")
    })
}

/// A turn that nobody could fit is neither lost nor stuck.
fn failures(trace: &Trace) -> Vec<Diagnosis> {
    let turns = &trace.turns;
    let answered = turns.iter().rposition(|turn| turn.ending == Ending::Answered);
    let failed =
        (1..).zip(turns).filter(|(_, it)| it.ending != Ending::Answered && can_fit(trace, it));
    let mut failed: Vec<usize> = failed.map(|(number, _)| number).collect();
    let for_good = failed.partition_point(|&number| answered.is_some_and(|at| number <= at));
    let stuck = (failed.len() - for_good >= LEAST_STUCK_TURNS).then(|| {
        let (turn, left) = (failed[for_good], failed.drain(for_good..).count());
        let message = format!("no turn is answered from here on, though {left} could fit");
        Diagnosis { turn, kind: Kind::Stuck, message }
    });
    let message = "it could fit, and got no answer";
    let lost = |turn| Diagnosis { turn, kind: Kind::TurnLost, message: message.into() };
    failed.into_iter().map(lost).chain(stuck).collect()
}

fn recoveries(trace: &Trace) -> Vec<Diagnosis> {
    let (mut found, mut rejected) = (Vec::new(), 0);
    for (number, turn) in (1..).zip(&trace.turns) {
        let causes = turn.requests().filter_map(|request| request.reply.cause());
        rejected += causes.filter(|cause| cause.is_size()).count();
        if turn.ending == Ending::Answered && rejected > 0 {
            let requests = count(std::mem::take(&mut rejected), "oversized request");
            let message = format!("answered after {requests}");
            found.push(Diagnosis { turn: number, kind: Kind::Recovered, message });
        }
    }
    found
}

/// The first request of each turn that the model had to answer without the user's words.
fn prompts(trace: &Trace) -> Vec<Diagnosis> {
    let mut found = BTreeMap::new();
    trace.walk(&mut |view: &RequestView| {
        let (kind, message) = match view.table.row(view.turn.user).fate {
            _ if !view.request.reply.is_kept() || view.request.is_side_request => return,
            Fate::Whole | Fate::Altered => return,
            Fate::Summarised => {
                (Kind::PromptSummarised, "the model got a summary in place of the prompt")
            }
            _ => (Kind::PromptDropped, "neither the model nor a summary got the whole prompt"),
        };
        found.entry(view.number).or_insert(Diagnosis {
            turn: view.number,
            kind,
            message: message.into(),
        });
    });
    found.into_values().collect()
}

/// Facts of the user's that the model was once shown, and that are gone for good.
fn lost_facts(trace: &Trace) -> Vec<Diagnosis> {
    // By the turn that told each.
    let mut gone_since: BTreeMap<usize, Option<usize>> = BTreeMap::new();
    trace.walk(&mut |view: &RequestView| {
        if view.request.reply.is_kept() && !view.request.is_side_request {
            gone_since.values_mut().for_each(|since| *since = since.or(Some(view.number)));
            let shown = (1..=view.number)
                .filter(|told| view.table.row(trace.turns[told - 1].user).has_fact);
            gone_since.extend(shown.map(|told| (told, None)));
        }
    });
    let mut lost: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    for (told, since) in gone_since.into_iter().filter_map(|(told, since)| Some((told, since?))) {
        lost.entry(since).or_default().push(format!("turn {told}"));
    }
    let diagnosis = |(turn, told): (usize, Vec<String>)| {
        let message = format!("no later request holds the fact from {}", told.join(" or "));
        Diagnosis { turn, kind: Kind::FactLost, message }
    };
    lost.into_iter().map(diagnosis).collect()
}
