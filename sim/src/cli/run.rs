use std::path::PathBuf;

use super::Status;
use super::shared::{Reporting, Testing};
use crate::plan::Plan;
use crate::scenario::catalogue;

/// Play scenarios on both hosts, and check the invariants
#[derive(clap::Args)]
#[command(after_help = "Examples:
  overbrim run
  overbrim run outage/dense-spike --policy legacy
  overbrim run my-scenarios/ --json --dump out
  overbrim run --html report.html --junit report.xml")]
pub struct Args {
    /// Scenario files or folders, or names from the catalogue [default: the whole catalogue]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    testing: Testing,
    #[command(flatten)]
    reporting: Reporting,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let harness = self.testing.harness(self.reporting.files())?;
        let scenarios = catalogue::find(&self.paths)?;
        let runs = self
            .testing
            .play_all(&harness, scenarios, |named| Plan::new(named.name, named.scenario))?;
        self.reporting.finish(&runs)
    }
}
