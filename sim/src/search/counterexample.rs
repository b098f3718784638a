//! Failures as a test in the user's own repository shows them.

use std::fmt;
use std::time::Instant;

use super::{Exploration, Failure, Player};
use crate::base::input::InputError;
use crate::base::interrupt;
use crate::base::words::{count, plain};
use crate::judge::verdict::{RunResult, Violation};
use crate::report::finding;
use crate::report::html::Finding;

const ADVICE_WIDTH: usize = 88;

/// An invariant that broke, and the conversation that shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counterexample {
    /// Its id, such as `well-formed`.
    pub invariant: &'static str,
    /// Counting from 1.
    pub turn: usize,
    /// What happened.
    pub message: String,
    /// The shrunk scenario as TOML, if search found it.
    pub toml: Option<String>,
    /// It is waste or a matter of taste, and fails no test.
    pub is_warning: bool,
    /// The name of a scenario, or how many generated cases broke it.
    place: String,
    /// Why it matters, and what usually mends it.
    advice: [&'static str; 2],
    moment: String,
    details: Vec<String>,
}

impl Counterexample {
    fn new(violation: &Violation, run: Option<&RunResult>, place: String) -> Self {
        Self {
            invariant: violation.invariant,
            turn: violation.turn,
            message: violation.message.clone(),
            toml: None,
            place,
            advice: [violation.why, violation.remedy],
            is_warning: violation.is_warning,
            moment: run.map_or(format!("turn {}", violation.turn), |run| {
                finding::moment(&run.trace, violation)
            }),
            details: run.map(|run| finding::details(&run.trace, violation)).unwrap_or_default(),
        }
    }

    /// One for each scenario and invariant, whichever host shows it first.
    pub(crate) fn of_runs(runs: &[RunResult]) -> Vec<Self> {
        let mut found: Vec<Self> = Vec::new();
        for run in runs {
            let name = &run.trace.setting.scenario;
            for violation in run.errors_and_warnings() {
                let is_same = |seen: &Self| {
                    (seen.invariant, seen.is_warning, &seen.place)
                        == (violation.invariant, violation.is_warning, name)
                };
                if !found.iter().any(is_same) {
                    found.push(Self::new(violation, Some(run), name.clone()));
                }
            }
        }
        found
    }

    /// The text of a failed assertion, or of a warning. Empty if there are none.
    pub(crate) fn report(all: &[Self]) -> String {
        let mut ids: Vec<&str> = all.iter().map(|example| example.invariant).collect();
        ids.sort_unstable();
        ids.dedup();
        let verb = if all.iter().all(|it| it.is_warning) { "gave a warning" } else { "broke" };
        let head = format!("{} {verb}: {}\n", count(ids.len(), "invariant"), ids.join(", "));
        let examples = all.iter().map(|example| format!("\n{example}"));
        (!all.is_empty()).then_some(head).into_iter().chain(examples).collect()
    }
}

/// The failures of a search, shrunk and ready to be shown.
#[derive(Default)]
pub struct Outcome {
    pub shrunk: Vec<Failure>,
    pub examples: Vec<Counterexample>,
    /// For a page.
    pub findings: Vec<Finding>,
    pub runs: Vec<RunResult>,
}

impl Outcome {
    pub fn of(
        found: &Exploration,
        player: &mut dyn Player,
        deadline: Option<Instant>,
    ) -> Result<Self, InputError> {
        let mut outcome = Self::default();
        for (failure, number) in found.examples().zip(1..) {
            let failure = failure.shrunk(player, deadline)?;
            let Failure { case, violation, scenario, .. } = &failure;
            let is_it =
                |it: &Violation| (it.invariant, it.turn) == (violation.invariant, violation.turn);
            let mut runs = player.play(scenario)?.into_iter().filter(|_| !interrupt::is_raised());
            let run = runs.find(|run| run.errors_and_warnings().any(is_it));
            let (cases, toml) = (found.cases_like(violation), scenario.to_toml());
            let place = case.map_or("a remembered case".into(), |_| count(cases as usize, "case"));
            let example = Counterexample::new(violation, run.as_ref(), place);
            outcome.examples.push(Counterexample { toml: Some(toml.clone()), ..example });
            let (invariant, file) =
                (violation.invariant, format!("{}-{number}", violation.invariant));
            outcome.runs.extend(run.map(|run| RunResult { trace: run.trace.named(&file), ..run }));
            let (scenario_name, command) = (file.clone(), String::new());
            outcome.findings.push(Finding {
                invariant,
                cases,
                scenario: scenario_name,
                file,
                toml,
                command,
            });
            outcome.shrunk.push(failure);
        }
        Ok(outcome)
    }
}

/// All but the scenario is written as its comments, so that the whole can be saved as a file.
impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { invariant, message, toml, is_warning, place, advice, moment, details, .. } =
            self;
        let told = plain(&format!("{invariant}: {message} ({moment})")).into_owned();
        let verb = if *is_warning { "gave this warning" } else { "broke" };
        let advice = plain(&format!("It {verb} in {place}. {}", advice.join(" "))).into_owned();
        let advice = textwrap::fill(&advice, ADVICE_WIDTH);
        let details = details.iter().map(String::as_str);
        for line in told.lines().chain(details).chain([""]).chain(advice.lines()) {
            writeln!(f, "{}", format!("# {line}").trim_end())?;
        }
        toml.iter().try_for_each(|toml| write!(f, "# The smallest conversation:\n\n{toml}"))
    }
}
