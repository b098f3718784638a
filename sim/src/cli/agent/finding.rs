//! A failure of an agent, written out so that its makers can act on it.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Agent;
use crate::agent::{Conversation, bodies, diagnosis};
use crate::base::files::unwritable;
use crate::base::input::InputError;
use crate::base::interrupt;
use crate::base::words::plain;
use crate::judge::verdict::{RunResult, Verdict};
use crate::play::dump;
use crate::report::markdown::{block, code};
use crate::scenario::{Scenario, catalogue};

const REPORT: &str = "report.md";
const CONFIRMING_RUNS: usize = 2;

/// What a last run adds to a failure that search found.
#[derive(Serialize)]
pub struct Confirmation {
    pub confirmed: bool,
    pub report: Option<PathBuf>,
    pub agent_version: Option<String>,
    #[serde(skip)]
    pub run: Option<RunResult>,
}

impl std::fmt::Display for Confirmation {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.report {
            Some(report) => write!(out, "confirmed: {}", plain(&report.display().to_string())),
            None => write!(out, "not confirmed: it did not show when it was played again"),
        }
    }
}

impl Agent {
    /// Plays the scenario that is saved as `file`. If it breaks `invariant` again, the evidence goes
    /// into a folder beside the file.
    pub fn confirm(
        &self,
        file: &Path,
        scenario: &Scenario,
        invariant: &str,
    ) -> Result<Confirmation, InputError> {
        let name = catalogue::name_of(Path::new(file.file_name().unwrap_or_default()));
        let runs = (0..CONFIRMING_RUNS).take_while(|_| !interrupt::is_raised());
        let shown = runs
            .filter_map(|_| self.driver.play(&name, scenario).ok())
            .find(|played| played.run.errors_and_warnings().any(|it| it.invariant == invariant));
        let root = file.parent().unwrap_or(file);
        let folder = shown.as_ref().map(|it| self.dump(root, it, Some((file, scenario))));
        Ok(Confirmation {
            confirmed: shown.is_some(),
            report: folder.transpose()?.map(|folder| folder.join(REPORT)),
            agent_version: self.driver.version().map(str::to_owned),
            run: shown.map(|played| played.run),
        })
    }

    /// Writes the requests and their raw bodies into a new folder under `root`. A scenario that
    /// failed also gets a report, in which it is called by that file name.
    pub fn dump(
        &self,
        root: &Path,
        played: &Conversation,
        scenario: Option<(&Path, &Scenario)>,
    ) -> Result<PathBuf, InputError> {
        let trace = &played.run.trace;
        let folder = dump::create(root, &trace.setting.scenario, &trace.setting.host)?;
        dump::write_requests(&folder, trace)?;
        let write = || {
            bodies::write(&folder, played.log.iter().flatten())?;
            match scenario.filter(|_| played.run.verdict == Verdict::Fail) {
                Some((file, scenario)) => {
                    let report =
                        self.report(played, file, scenario).expect("memory takes any write");
                    fs::write(folder.join(REPORT), report)
                }
                None => Ok(()),
            }
        };
        write().map_err(|error| unwritable(&folder, &error))?;
        Ok(folder)
    }

    fn report(
        &self,
        played: &Conversation,
        file: &Path,
        scenario: &Scenario,
    ) -> Result<String, std::fmt::Error> {
        let (preset, run, mut out) = (&self.driver.preset, &played.run, String::new());
        let version = self.driver.version().unwrap_or("of an unknown version");
        let agent = code(&format!("{} {version}", preset.name));
        writeln!(
            out,
            "# {agent} breaks `{}`\n",
            run.errors_and_warnings().next().map_or("nothing", |it| it.invariant)
        )?;
        writeln!(
            out,
            "Found with Overbrim {}, offline, against a simulated provider with a window of {} \
             tokens. The agent was told of {}.\n",
            env!("CARGO_PKG_VERSION"),
            scenario.provider.window,
            scenario.limits().believed_window
        )?;
        for found in diagnosis::diagnose(&run.trace) {
            writeln!(out, "- Turn {}, {}: {}", found.turn, found.kind, found.message)?;
        }
        for it in run.errors_and_warnings().flat_map(|it| it.with_consequences()) {
            writeln!(out, "- Turn {} breaks `{}`: {}", it.turn, it.invariant, code(&it.message))?;
            writeln!(
                out,
                "  - Why it matters: {}\n  - What usually mends it: {}",
                it.why, it.remedy
            )?;
        }

        let file = Path::new(file.file_name().unwrap_or_default());
        let named = code(&file.display().to_string());
        writeln!(out, "\n## To reproduce\n\nSave this as {named}:\n")?;
        writeln!(out, "{}\n", block("toml", &scenario.to_toml()))?;
        if let Some(install) = &preset.install {
            writeln!(out, "Install the agent: {}\n", code(install))?;
        }
        writeln!(out, "{}\n", block("sh", &self.command_to_run(file)))?;

        writeln!(out, "## Requests\n\nEach body is in `{}/`, under its number.\n", bodies::FOLDER)?;
        for (entries, turn) in played.log.iter().zip(1..) {
            for entry in entries {
                let what = format!("{} {} {}", entry.target, entry.status, entry.outcome.note());
                writeln!(out, "- {:03}, turn {turn}: {}", entry.serial, code(what.trim()))?;
            }
        }
        let name = code(&preset.name);
        writeln!(out, "\n## The agent's settings\n\nThe preset {name}:\n")?;
        writeln!(out, "{}", block("toml", &preset.source))?;
        Ok(out)
    }
}
