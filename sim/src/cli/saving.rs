//! The reports that go to files.

use quick_junit::TestCase;

use super::out_file::{Content, OutFile};
use crate::agent::diagnosis::{Diagnosis, diagnose};
use crate::base::input::InputError;
use crate::judge::verdict::RunResult;
use crate::report::cost::Prices;
use crate::report::html::Page;
use crate::report::junit;

#[derive(clap::Args)]
pub struct Saving {
    /// Write a report with charts, as one file that works offline
    #[arg(long, value_name = "FILE", value_parser = Content::Page.parser())]
    pub html: Option<OutFile>,
    /// Write JUnit XML, with a test case for each run
    #[arg(long, value_name = "FILE", value_parser = Content::Junit.parser())]
    pub junit: Option<OutFile>,
}

impl Saving {
    pub fn save_runs(&self, runs: &[RunResult], prices: &Prices) -> Result<(), InputError> {
        self.save(|| Page::of_runs(runs, prices, remark), runs.iter().map(junit::of_run))
    }

    pub fn save(
        &self,
        page: impl FnOnce() -> Page,
        cases: impl IntoIterator<Item = TestCase>,
    ) -> Result<(), InputError> {
        if let Some(file) = &self.junit {
            file.write(|out| junit::write(out, cases))?;
        }
        self.html.as_ref().map_or(Ok(()), |file| file.write(|out| page().write(out)))
    }
}

/// What an agent's user would have noticed.
fn remark(run: &RunResult) -> String {
    let found = if run.trace.setting.is_agent { diagnose(&run.trace) } else { Vec::new() };
    let told = |Diagnosis { turn, kind, message }| format!("Turn {turn}, {kind}: {message}");
    found.into_iter().map(told).collect::<Vec<_>>().join("\n")
}
