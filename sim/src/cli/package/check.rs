//! `check`: the scenarios that were named, then the remembered failures, and then search.

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use anyhow::ensure;
use serde_json::{Value, json};

use super::Playing;
use crate::base::input::InputError;
use crate::base::interrupt;
use crate::base::words::count;
use crate::cli::progress::Progress;
use crate::judge::verdict::nothing_was_shown;
use crate::play::subject::Launcher;
use crate::report::html::Page;
use crate::search::{Counterexample, Database, Exploration, Outcome, Search, Shard, SubjectPlayer};

const DEFAULT_CASES: u64 = 200;

#[derive(clap::Args)]
#[group(id = "check")]
pub struct Args {
    #[command(flatten)]
    playing: Playing,
    #[arg(long, value_parser = humantime::parse_duration)]
    time: Option<Duration>,
    #[arg(long, default_value = Database::DEFAULT)]
    database: PathBuf,
    #[arg(long, hide = true)]
    no_database: bool,
    /// Tells this check's remembered failures from those of others.
    #[arg(long, hide = true, default_value = "")]
    test: String,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Value> {
        let mut subject = Launcher::parent(0).subject().map_err(InputError::new)?;
        let harness = self.playing.harness(&subject)?;
        let sources = self.playing.sources(&harness)?;
        let cases = self.playing.cases.unwrap_or(match (sources.is_empty(), self.time) {
            (false, _) => 0,
            (true, None) => DEFAULT_CASES,
            (true, Some(_)) => u64::MAX,
        });
        ensure!(
            cases > 0 || !sources.is_empty(),
            "nothing would be tested; give cases or scenarios"
        );
        let progress = Progress::new(cases.saturating_add(sources.len() as u64), self.time);

        let (mut played, mut inconclusive, mut runs, mut goes_on) = (0, 0, Vec::new(), true);
        for source in sources {
            let own = harness.play_until_stuck(&source.plan(&harness.world)?, &mut subject)?;
            goes_on = progress.go_on(own.iter().any(|run| !run.violations.is_empty()));
            if !interrupt::is_raised() {
                played += 1;
                inconclusive += u64::from(own.iter().all(|run| run.inconclusive.is_some()));
                runs.extend(own);
            }
            if !goes_on {
                break;
            }
        }

        let mut notes = Vec::new();
        let note = &mut |line| notes.push(line);
        let player = &mut SubjectPlayer::new(&harness, Box::new(subject));
        let database =
            (cases > 0 && !self.no_database).then(|| Database::new(&self.database, &self.test));
        let mut found = Exploration::default();
        found.include(
            database.as_ref().map(|it| it.replay(player, note)).transpose()?.unwrap_or_default(),
        );
        // A failure that is still there is reported at once.
        if goes_on && found.failures.is_empty() {
            let search =
                Search { seed: self.playing.seed, cases, shard: Shard::default(), examples: 1 };
            found =
                search.explore_with(player, &AtomicU64::new(0), |failed| progress.go_on(failed))?;
        }
        progress.say("shrinking");
        let deadline = self.time.and_then(|time| Instant::now().checked_add(time));
        let Outcome { shrunk, examples, findings, runs: shrunk_runs } =
            Outcome::of(&found, player, deadline)?;
        if let Some(database) = database {
            database.remember(&shrunk, note);
        }

        let (cases, inconclusive) = (played + found.cases, inconclusive + found.inconclusive);
        let turns = found.turns + runs.iter().map(|run| run.trace.turns.len() as u64).sum::<u64>();
        let all = Counterexample::of_runs(&runs).into_iter().chain(examples);
        let (warnings, failures): (Vec<_>, Vec<_>) = all.partition(|it| it.is_warning);
        let (searched, report) = (count(cases as usize, "case"), Counterexample::report(&failures));
        if let Some(file) = &self.playing.html {
            runs.extend(shrunk_runs);
            file.write(|out| Page::of_findings(&searched, &findings, &runs).write(out))?;
        }
        notes.extend(nothing_was_shown(inconclusive, cases));
        let so_far = if report.is_empty() { "nothing had broken" } else { &report };
        Ok(json!({
            "cases": cases,
            "turns": turns,
            "inconclusive": inconclusive,
            "report": report,
            "warnings": Vec::from_iter(warnings.iter().map(ToString::to_string)),
            "notes": notes,
            "interrupted": format!("\noverbrim was interrupted after {searched}: {so_far}"),
        }))
    }
}
