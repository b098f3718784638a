use std::path::PathBuf;

use clap::value_parser;
use serde_json::json;
use textwrap::core::display_width;

use super::agent::Via;
use super::conversations::suit_to_others;
use super::shared::{Reporting, Testing};
use super::snapshots::Snapshots;
use super::{Status, output};
use crate::base::input::InputError;
use crate::base::words::{fit, plain};
use crate::report::terminal::{DIM, pad};
use crate::scenario::catalogue::{self, Named};
use crate::scenario::{MAX_WINDOW, MIN_WINDOW, Plan};

/// Play scenarios on both hosts, and check the invariants
#[derive(clap::Args)]
#[command(after_help = "Examples:
  overbrim run
  overbrim run outage/dense-spike --policy legacy
  overbrim run my-scenarios/ --json --dump out
  overbrim run my-scenarios/ --window 32768 --snapshots snapshots --accept
  overbrim run --html report.html --junit report.xml")]
pub struct Args {
    /// Scenario files or folders, or names from the catalogue [default: the whole catalogue]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Name the scenarios, and play none
    #[arg(long)]
    list: bool,
    /// Give the provider this window, in place of each scenario's own
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(MIN_WINDOW..=MAX_WINDOW))]
    window: Option<u64>,
    /// Play them through the real proxy, on each of its wires
    #[arg(long, value_name = "WHAT", ignore_case = true)]
    via: Option<Via>,
    #[command(flatten)]
    snapshots: Snapshots,
    #[command(flatten)]
    testing: Testing,
    #[command(flatten)]
    reporting: Reporting,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let mut harness = self.testing.harness(self.reporting.files())?;
        let mut scenarios = catalogue::find(&self.paths)?;
        if self.list {
            return self.list(&scenarios).map(|()| Status::Sound);
        }
        self.testing.check_via_proxy(self.via.is_some())?;
        let lacks_ladder = self.via.is_some()
            || (self.testing.subject.is_some() && !self.testing.subject()?.features().ladder);
        if self.paths.is_empty() && lacks_ladder {
            suit_to_others(&mut scenarios);
            harness.stops_when_stuck = true;
        }
        for named in scenarios.iter_mut().filter(|_| self.via.is_some()) {
            named.scenario.add_proxy();
        }
        if let Some(window) = self.window {
            scenarios = resized(scenarios, window, self.paths.is_empty())?;
        }
        let stored = self.snapshots.load(&scenarios)?;
        let runs = self
            .testing
            .play_all(&harness, scenarios, |named| Plan::new(named.name, named.scenario))?;
        let status = self.reporting.finish(&runs)?;
        Ok(if self.snapshots.differ(stored, &runs)? { Status::Broken } else { status })
    }

    fn list(&self, scenarios: &[Named]) -> anyhow::Result<()> {
        if self.reporting.json {
            let listed = scenarios.iter().map(|Named { name, scenario }| {
                json!({ "name": name, "description": scenario.description, "window": scenario.provider.window })
            });
            return output::json(&json!({ "version": 1, "scenarios": Vec::from_iter(listed) }));
        }
        let column = scenarios.iter().map(|named| display_width(&named.name)).max().unwrap_or(0);
        let room = output::width().saturating_sub(column + 2);
        output::to_stdout(|out| {
            scenarios.iter().try_for_each(|Named { name, scenario }| {
                let about =
                    fit(&plain(scenario.description.lines().next().unwrap_or_default()), room);
                writeln!(out, "{}  {DIM}{about}{DIM:#}", pad(&plain(name), column))
            })
        })
    }
}

/// A scenario that is past a limit in this window is an error, unless the user did not name it.
fn resized(scenarios: Vec<Named>, window: u64, may_skip: bool) -> Result<Vec<Named>, InputError> {
    let mut fitting = Vec::new();
    for mut named in scenarios {
        match named.scenario.resize(window).map_err(|error| error.in_file(named.name.as_ref())) {
            Ok(()) => fitting.push(named),
            Err(error) if may_skip => output::note(&format!("left out {error}")),
            Err(error) => return Err(error),
        }
    }
    Ok(fitting)
}
