//! `--baseline`: the failures of an earlier report, which a project has yet to mend.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::terminal::inline;
use crate::base::input::{self, InputError};
use crate::judge::verdict::{RunResult, Verdict};

#[derive(Debug, Clone)]
pub struct Baseline(BTreeSet<Failure>);

/// Its turn and its words are no part of it, since they move with any change of size.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Failure {
    scenario: String,
    host: String,
    invariant: String,
}

#[derive(Serialize)]
pub struct Comparison {
    pub new: Vec<Failure>,
    pub known: Vec<Failure>,
    /// Those of the baseline that a conclusive run no longer shows.
    pub mended: Vec<Failure>,
}

#[derive(Deserialize)]
struct Report {
    version: u32,
    runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    scenario: String,
    host: String,
    violations: Vec<Violation>,
}

#[derive(Deserialize)]
struct Violation {
    invariant: String,
}

impl Baseline {
    pub fn load(path: &Path) -> Result<Self, InputError> {
        let refused = |why: String| {
            InputError::new(format!("{why}; give a report that --json wrote")).in_file(path)
        };
        let report: Report = serde_json::from_str(&input::read(path)?)
            .map_err(|error| refused(format!("is no report: {error}")))?;
        if report.version != 1 {
            return Err(refused(format!("is of version {}, not 1", report.version)));
        }
        let failures = report.runs.iter().flat_map(|Run { scenario, host, violations }| {
            violations.iter().map(|it| Failure::new(scenario, host, &it.invariant))
        });
        Ok(Self(failures.collect()))
    }

    pub fn compare(&self, runs: &[RunResult]) -> Comparison {
        let (mut now, mut judged) = (BTreeSet::new(), BTreeSet::new());
        // An error that has become a warning, or follows from another, is not mended.
        let mut lingering = BTreeSet::new();
        for run in runs.iter().filter(|run| run.verdict != Verdict::Inconclusive) {
            let (scenario, host) = (&run.trace.setting.scenario, &run.trace.setting.host);
            now.extend(run.violations.iter().map(|it| Failure::new(scenario, host, it.invariant)));
            let all = run.errors_and_warnings().flat_map(|it| it.with_consequences());
            lingering.extend(all.map(|it| Failure::new(scenario, host, it.invariant)));
            judged.insert((scenario, host));
        }
        let gone =
            self.0.difference(&lingering).filter(|it| judged.contains(&(&it.scenario, &it.host)));
        Comparison {
            new: now.difference(&self.0).cloned().collect(),
            known: now.intersection(&self.0).cloned().collect(),
            mended: gone.cloned().collect(),
        }
    }
}

impl Failure {
    fn new(scenario: &str, host: &str, invariant: &str) -> Self {
        Self { scenario: scenario.into(), host: host.into(), invariant: invariant.into() }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [new, known, mended] = [&self.new, &self.known, &self.mended].map(Vec::len);
        writeln!(out, "\nagainst the baseline: {new} new, {known} known, {mended} mended")?;
        for (label, failures) in [("new", &self.new), ("mended", &self.mended)] {
            for Failure { scenario, host, invariant } in failures {
                writeln!(
                    out,
                    "  {label}: {}",
                    inline(&format!("{invariant} in {scenario} on {host}"))
                )?;
            }
        }
        Ok(())
    }
}
