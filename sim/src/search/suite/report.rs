//! What a [`Suite`](super::Suite) found.

use std::fmt;

use crate::base::input::InputError;
use crate::judge::verdict::{RunResult, nothing_was_shown};
use crate::report::cost::Prices;
use crate::report::{snapshot, table};
use crate::search::{Counterexample, Exploration};

const TABLE_WIDTH: usize = 100;

/// The outcome of some scenarios, or of a search. It displays as the text of a failed test.
#[derive(Debug, Clone)]
#[must_use = "a report fails no test by itself; call `assert_passed`, or look at it"]
pub struct Report {
    failures: Vec<Counterexample>,
    warnings: Vec<Counterexample>,
    inconclusive: u64,
    /// What else the user should hear of, though it fails nothing.
    notes: Vec<String>,
    text: String,
    snapshot: String,
}

/// A scenario that cannot be read or played, with its file, its line and the remedy.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(super) InputError);

impl Report {
    /// Each scenario comes with its description.
    pub(super) fn of_scenarios(played: Vec<(String, Vec<RunResult>)>) -> Self {
        let stories = played.iter().map(|(description, runs)| {
            let name = runs.first().map_or("", |run| &run.trace.setting.scenario);
            format!("== {name}\n{}", snapshot::render(description, runs))
        });
        let snapshot = stories.collect::<Vec<_>>().join("\n");
        let runs: Vec<RunResult> = played.into_iter().flat_map(|(_, runs)| runs).collect();
        let mut table = Vec::new();
        table::write(&mut table, &runs, &Prices::default(), TABLE_WIDTH)
            .expect("memory takes any write");
        let text = anstream::adapter::strip_str(&String::from_utf8_lossy(&table)).to_string();
        let (warnings, failures) =
            Counterexample::of_runs(&runs).into_iter().partition(|it| it.is_warning);
        let inconclusive = runs.iter().filter(|run| run.inconclusive.is_some()).count() as u64;
        let notes = Vec::from_iter(nothing_was_shown(inconclusive, runs.len() as u64));
        Self { failures, warnings, inconclusive, notes, text, snapshot }
    }

    pub(super) fn of_search(
        examples: Vec<Counterexample>,
        found: &Exploration,
        mut notes: Vec<String>,
    ) -> Self {
        let (warnings, failures): (Vec<_>, Vec<_>) =
            examples.into_iter().partition(|it| it.is_warning);
        let text = [&failures, &warnings].map(|each| Counterexample::report(each)).join("\n");
        let text = text.trim_start().to_owned();
        let inconclusive = found.inconclusive;
        notes.extend(nothing_was_shown(inconclusive, found.cases));
        Self { failures, warnings, inconclusive, notes, snapshot: text.clone(), text }
    }

    /// There was no error. There may be warnings.
    pub fn passed(&self) -> bool {
        self.failures.is_empty()
    }

    /// Each invariant that broke, with its conversation.
    pub fn failures(&self) -> &[Counterexample] {
        &self.failures
    }

    /// Each invariant that gave a warning, with its conversation.
    pub fn warnings(&self) -> &[Counterexample] {
        &self.warnings
    }

    /// How many runs show nothing, mostly because they never came near the window.
    pub fn inconclusive(&self) -> u64 {
        self.inconclusive
    }

    /// What happened, in a few lines a scenario that are the same on any machine. It is made for
    /// `insta::assert_snapshot!`. Of a search, it is the shrunk failures.
    pub fn snapshot(&self) -> &str {
        &self.snapshot
    }

    /// Prints any warnings, which `cargo test -- --nocapture` shows.
    ///
    /// # Panics
    /// With this report, if an invariant broke.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "\n{self}");
        eprint!("{}", Counterexample::report(&self.warnings));
        self.notes.iter().for_each(|note| eprintln!("{note}"));
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
