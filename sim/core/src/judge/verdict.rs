//! What a trace comes to: the invariants, and what its scenario expects.

use serde::Serialize;
use strum::VariantArray;

pub use crate::judge::expectations::InForce;
use crate::judge::invariants::{Finding, Invariant};
use crate::judge::trace::{RecordedReply, RequestView, Trace, Turn};
pub use crate::judge::violation::{EXPECTATION, Violation};
use crate::judge::{expectations, invariants, violation};
use crate::provider::MessageSize;
use crate::scenario::Plan;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Fail,
    /// The run never came near the window, or the harness fell short.
    Inconclusive,
}

/// What became of one invariant in one run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum InvariantStatus {
    Held,
    Broken,
    /// It gave a warning, and no error.
    Warned,
    NothingToJudge,
    /// The subject does not declare the feature.
    NotApplicable,
    /// Or it is not among those that alone are judged.
    Waived,
}

/// A run, judged.
#[derive(Debug, Clone)]
pub struct RunResult {
    pub trace: Trace,
    /// Of the invariants that apply and are not waived.
    pub findings: Vec<Finding>,
    /// The errors, by turn.
    pub violations: Vec<Violation>,
    pub warnings: Vec<Violation>,
    pub verdict: Verdict,
    /// Why the run says nothing of the subject, where it is inconclusive.
    pub inconclusive: Option<String>,
}

impl RunResult {
    pub fn new(trace: Trace, plan: &Plan, in_force: InForce) -> Self {
        let setting = &trace.setting;
        let is_judged = |it: &Invariant| setting.calls_for(*it) && setting.criteria.asks_for(*it);
        let findings =
            invariants::judge(&trace, Invariant::VARIANTS.iter().copied().filter(is_judged));
        let (mut violations, warnings) = violation::by_cause(&trace, &findings);
        violations.extend(
            miscount(&trace).into_iter().chain(expectations::unmet(&trace, plan, in_force)),
        );
        violations.sort_by_key(|violation| violation.turn);
        let inconclusive = violations.is_empty().then(|| why_inconclusive(&trace)).flatten();
        let verdict = match inconclusive {
            Some(_) => Verdict::Inconclusive,
            None if violations.is_empty() => Verdict::Pass,
            None => Verdict::Fail,
        };
        Self { trace, findings, violations, warnings, verdict, inconclusive }
    }

    pub fn errors_and_warnings(&self) -> impl Iterator<Item = &Violation> + Clone {
        self.violations.iter().chain(&self.warnings)
    }

    /// The invariants that would apply, with the reasons why they do not.
    pub fn waivers(&self) -> impl Iterator<Item = (Invariant, &str)> {
        let waived = self.trace.setting.criteria.waived.iter();
        let waived = waived.filter(|(invariant, _)| self.trace.setting.calls_for(**invariant));
        waived.map(|(&invariant, reason)| (invariant, reason.as_str()))
    }

    pub fn status(&self, invariant: Invariant) -> InvariantStatus {
        match self.findings.iter().find(|finding| finding.invariant == invariant) {
            Some(Finding { error: Some(_), .. }) => InvariantStatus::Broken,
            Some(Finding { warning: Some(_), .. }) => {
                match self.trace.setting.criteria.fails_on_a_warning(invariant) {
                    true => InvariantStatus::Broken,
                    false => InvariantStatus::Warned,
                }
            }
            Some(Finding { judged: 0, .. }) => InvariantStatus::NothingToJudge,
            Some(_) => InvariantStatus::Held,
            None if self.trace.setting.calls_for(invariant) => InvariantStatus::Waived,
            None => InvariantStatus::NotApplicable,
        }
    }
}

/// What to tell the user, if every run was inconclusive.
pub fn nothing_was_shown(inconclusive: u64, runs: u64) -> Option<String> {
    let note = "no conversation came near the window, so this pass shows little; play longer ones, or give a smaller window";
    (runs > 0 && inconclusive == runs).then(|| note.into())
}

fn why_inconclusive(trace: &Trace) -> Option<String> {
    let shortfall = trace.turns.iter().zip(1..).find_map(|(turn, number)| {
        Some(format!("in turn {number}, {}", invariants::shortfall(trace, turn)?))
    });
    shortfall.or_else(|| (!came_near(trace)).then(|| "the run never came near the window".into()))
}

/// The history, sent whole, would have taken three quarters of the budget, or something had to
/// be done about its size.
fn came_near(trace: &Trace) -> bool {
    let has_lost_something = || {
        let mut has_lost = false;
        trace.walk(&mut |view: &RequestView| {
            has_lost |= !view.request.is_side_request && view.losses().next().is_some()
        });
        has_lost
    };
    let is_near = |turn: &Turn| {
        let is_near = |size: MessageSize| size.upper >= turn.limits.sure_budget() / 4 * 3;
        is_near(trace.overhead + turn.required)
            || turn.requests().any(|request| {
                is_near(trace.whole(request)) || request.reply != RecordedReply::Accepted
            })
    };
    trace.turns.iter().any(is_near) || has_lost_something()
}

fn miscount(trace: &Trace) -> Option<Violation> {
    trace.turns.iter().zip(1..).find_map(|(turn, number)| {
        let counts =
            turn.requests().filter_map(|request| Some((request.tokens, request.recounted?)));
        let (fast, afresh) = counts.into_iter().find(|(fast, afresh)| fast != afresh)?;
        Some(Violation::miscounted(number, fast, afresh))
    })
}
