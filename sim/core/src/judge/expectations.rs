//! What a scenario's `[expect]` section asks for, beside the invariants.

use crate::judge::trace::{Purpose, RequestView, Trace};
use crate::judge::violation::Violation;
use crate::scenario::Plan;

/// Which of a scenario's expectations bind a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InForce {
    /// Our kernel, under the scenario's own policy.
    All,
    /// Our kernel, under another policy, which may well reach other rungs.
    Outcomes,
    /// Somebody else's.
    None,
}

pub fn unmet(trace: &Trace, plan: &Plan, in_force: InForce) -> Vec<Violation> {
    let outcomes = (in_force != InForce::None).then(|| unmet_outcome(trace, plan));
    let marks = (in_force == InForce::All).then(|| unmet_marks(trace, plan));
    let unmet = outcomes.flatten().into_iter().chain(marks.into_iter().flatten());
    unmet.chain(unkept(trace, plan)).collect()
}

/// The texts of `expect.keeps` that the last request lacks.
fn unkept(trace: &Trace, plan: &Plan) -> Vec<Violation> {
    let mut missing: Vec<&String> = plan.scenario.expect.keeps.iter().collect();
    if missing.is_empty() || trace.turns.len() < plan.turns.len() {
        return Vec::new();
    }
    let last =
        trace.requests().filter(|it| !it.is_side_request && it.purpose == Purpose::Turn).last();
    let request = last.map(|last| last.number);
    trace.walk(&mut |view: &RequestView| {
        if Some(view.request.number) == request {
            missing.retain(|text| {
                !view.messages().any(|sent| sent.message.text().contains(text.as_str()))
            });
        }
    });
    let unkept = |text| {
        Violation::unexpected(
            trace.turns.len(),
            format!("the last request does not hold \"{text:.80}\""),
        )
    };
    missing.into_iter().map(|text| Violation { request, ..unkept(text) }).collect()
}

fn unmet_outcome(trace: &Trace, plan: &Plan) -> Option<Violation> {
    trace.turns.iter().zip(&plan.turns).zip(1..).find_map(|((turn, (step, _)), number)| {
        let expected = plan.scenario.steps[*step].outcome.or(plan.scenario.expect.outcome)?;
        let outcome = turn.ending.outcome();
        let message = || format!("the turn should end as {expected}, and ended as {outcome}");
        (outcome != expected).then(|| Violation::unexpected(number, message()))
    })
}

fn unmet_marks(trace: &Trace, plan: &Plan) -> Vec<Violation> {
    let expect = &plan.scenario.expect;
    if expect.reaches.is_empty() && expect.avoids.is_empty() && expect.at_most.is_empty() {
        return Vec::new();
    }
    let marks = trace.marks();
    let missed = expect.reaches.iter().filter(|mark| !marks.contains_key(mark));
    let limits = expect.avoids.iter().map(|mark| (mark, &0)).chain(&expect.at_most);
    let exceeded = limits.filter_map(|(mark, most)| {
        let count = marks.get(mark).filter(|&count| count > most)?;
        Some(format!("`{mark}` was reached {count} times, and {most} are allowed"))
    });
    let messages = missed.map(|mark| format!("`{mark}` was never reached")).chain(exceeded);
    messages.map(|message| Violation::unexpected(trace.turns.len(), message)).collect()
}
