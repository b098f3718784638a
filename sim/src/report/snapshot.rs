//! A run in a few lines, to be kept and reviewed as a diff: only what fired, on what, and sizes.

use std::collections::BTreeMap;

use super::words;
use crate::base::words::{count, size};
use crate::judge::trace::{RecordedReply, RequestView, Trace, TraceEntry, Turn};
use crate::judge::verdict::{RunResult, Violation};

/// A long run shows its first and last eventful turns. The totals cover the rest.
const FIRST_LINES: usize = 16;
const LAST_LINES: usize = 6;

/// The runs of one scenario.
pub fn render(description: &str, runs: &[RunResult]) -> String {
    let runs = runs.iter().map(|run| {
        let trace = &run.trace;
        let head = format!(
            "{}: {}, {}",
            trace.setting.host,
            run.verdict,
            count(trace.turns.len(), "turn")
        );
        let violations = run.errors_and_warnings().flat_map(Violation::with_consequences);
        let violations = violations.map(words::breach);
        let lines: Vec<String> =
            violations.chain(abridge(lines(trace))).chain([totals(trace)]).collect();
        format!("{head}\n  {}\n", lines.join("\n  "))
    });
    format!("{description}\n\n{}", runs.collect::<Vec<_>>().join("\n"))
}

fn lines(trace: &Trace) -> Vec<String> {
    let turns = trace.turns.iter().zip(losses(trace)).zip(1..);
    turns
        .flat_map(|((turn, losses), number)| {
            let lines = losses.into_iter().chain(happenings(trace, turn));
            lines.map(move |line| format!("turn {number}: {line}"))
        })
        .collect()
}

/// For each turn, what its accepted requests lost. Only a subject with our ladder tells that itself.
fn losses(trace: &Trace) -> Vec<Vec<String>> {
    let mut turns = vec![Vec::new(); trace.turns.len()];
    if trace.setting.features.ladder {
        return turns;
    }
    trace.walk(&mut |view: &RequestView| {
        let lost =
            || view.changes.iter().filter(|it| it.loses() && (it.is_new || it.before.is_some()));
        let dropped = lost().filter(|change| change.after.is_none()).count();
        let parts = [("drops", dropped), ("shortens", lost().count() - dropped)].into_iter();
        let parts = parts.filter(|part| part.1 > 0);
        let told: String =
            parts.map(|(verb, n)| format!("{verb} {}, ", count(n, "message"))).collect();
        if !told.is_empty() && view.request.reply.is_kept() && !view.request.is_side_request {
            turns[view.number - 1].push(format!("{told}sent {}", size(view.request.tokens)));
        }
    });
    turns
}

/// One line for each thing worth telling in a turn. A line that repeats is given once, with a count.
pub fn happenings(trace: &Trace, turn: &Turn) -> Vec<String> {
    let told = turn.log.iter().filter_map(|entry| match entry {
        TraceEntry::Request(request) => {
            let mut parts = words::fired(trace, request);
            let is_quiet = parts.is_empty() && request.reply == RecordedReply::Accepted;
            let reply = words::reply(request.reply).map(|reply| format!(": {reply}"));
            parts.push(format!("sent {}{}", size(request.tokens), reply.unwrap_or_default()));
            (!is_quiet).then(|| parts.join(", "))
        }
        other => words::entry(other),
    });
    let told: Vec<String> = told.chain(words::ending(&turn.ending)).collect();
    let once = |same: &[String]| {
        if same.len() == 1 { same[0].clone() } else { format!("{} (x{})", same[0], same.len()) }
    };
    told.chunk_by(PartialEq::eq).map(once).collect()
}

fn abridge(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > FIRST_LINES + LAST_LINES + 1 {
        lines.splice(FIRST_LINES..lines.len() - LAST_LINES, ["...".to_owned()]);
    }
    lines
}

fn totals(trace: &Trace) -> String {
    let marks: BTreeMap<_, _> = trace.marks();
    let counts = marks.iter().filter(|(mark, _)| **mark != crate::scenario::Mark::CacheHit);
    let counts: Vec<String> = counts.map(|(mark, count)| format!("{mark} {count}")).collect();
    let peak = trace
        .requests()
        .filter(|request| request.reply.is_kept())
        .map(|request| request.tokens)
        .max();
    let total = format!("total: {}; peak {}", counts.join(", "), size(peak.unwrap_or(0)));
    // Without the ladder's marks to count, this is what shows a change in the turns left out.
    let sent: u64 = trace.requests().map(|request| request.tokens).sum();
    if trace.setting.features.ladder { total } else { format!("{total}; {sent} tokens sent") }
}
