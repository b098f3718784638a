use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use anyhow::ensure;
use serde_json::json;

use super::Status;
use super::judging::{Generating, Judging};
use crate::base::input::InputError;
use crate::play::harness::Harness;
use crate::play::subject::Launcher;
use crate::scenario::catalogue::{self, Named};
use crate::scenario::{Plan, Scenario};
use crate::search::{Counterexample, Search, Shard, SubjectPlayer};

const DEFAULT_CASES: u64 = 200;

/// What `check` of the Python and JavaScript packages runs. The subject is the caller, on stdin
/// and stdout, and the last line is {"op": "done"} with the report
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    /// How many cases to generate [default: 200, or none with --scenarios]
    #[arg(long, value_name = "N")]
    cases: Option<u64>,
    /// The same seed gives the same cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// A file, a folder, a name from the catalogue, or several lines of TOML
    #[arg(long, value_name = "SCENARIO")]
    scenarios: Vec<PathBuf>,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    generating: Generating,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let scenarios = self.scenarios()?;
        let cases = self.cases.unwrap_or(if scenarios.is_empty() { DEFAULT_CASES } else { 0 });
        ensure!(
            cases > 0 || !scenarios.is_empty(),
            "nothing would be tested; give cases or scenarios"
        );
        let mut subject = Launcher::parent().map_err(InputError::new)?;
        let Generating { mut without, with } = self.generating;
        without.extend(subject.keys_that_it_cannot_meet());
        let harness =
            Harness { criteria: self.judging.criteria(), without, with, ..Harness::default() };

        let (played, mut runs) = (scenarios.len() as u64, Vec::new());
        for Named { name, scenario } in scenarios {
            runs.extend(harness.play_until_stuck(&Plan::new(name, scenario), &mut subject)?);
        }
        let player = &mut SubjectPlayer::new(&harness, Box::new(subject));
        let search = Search { seed: self.seed, cases, shard: Shard::default(), examples: 1 };
        let found = search.explore_with(player, &AtomicU64::new(0), |_| true)?;

        let turns = found.turns + runs.iter().map(|run| run.trace.turns.len() as u64).sum::<u64>();
        let mut all = Counterexample::of_runs(&runs);
        all.extend(Counterexample::of_search(&found, player)?);
        let (warnings, failures): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.is_warning);
        let report = Counterexample::report(&failures);
        let warnings: Vec<String> = warnings.iter().map(ToString::to_string).collect();
        let done = json!({ "op": "done", "cases": played + cases, "turns": turns, "report": report, "warnings": warnings });
        writeln!(io::stdout(), "{done}")?;
        Ok(Status::of(!failures.is_empty()))
    }

    fn scenarios(&self) -> Result<Vec<Named>, InputError> {
        let (texts, paths): (Vec<PathBuf>, _) =
            self.scenarios.iter().cloned().partition(|it| it.to_string_lossy().contains('\n'));
        let mut scenarios = if paths.is_empty() { Vec::new() } else { catalogue::find(&paths)? };
        for (text, number) in texts.iter().zip(1..) {
            let name = format!("scenario {number}");
            let parsed = Scenario::parse(&text.to_string_lossy(), Some(".".as_ref()));
            scenarios.push(Named { scenario: parsed.map_err(|e| e.in_file(name.as_ref()))?, name });
        }
        Ok(scenarios)
    }
}
