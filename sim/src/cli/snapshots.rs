//! `run --snapshots`: what each scenario did last time, kept in the user's repository.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use similar::TextDiff;

use super::output;
use crate::base::files::unwritable;
use crate::base::input::{self, InputError};
use crate::base::words::count;
use crate::judge::verdict::RunResult;
use crate::report::snapshot;
use crate::scenario::catalogue::Named;

/// Between two such lines stands what insta calls metadata, so either tool reads the other's files.
const FENCE: &str = "---\n";
const VERSION: &str = "version: 1";

#[derive(clap::Args)]
pub struct Snapshots {
    /// Compare what happened with the snapshots in this folder, and fail on a difference
    #[arg(long, value_name = "DIR")]
    snapshots: Option<PathBuf>,
    /// Write the snapshots that are new or differ
    #[arg(long, requires = "snapshots")]
    accept: bool,
}

/// A scenario's snapshot, before it is played.
pub struct Stored {
    file: PathBuf,
    text: Option<String>,
    name: String,
    description: String,
}

impl Snapshots {
    pub fn load(&self, scenarios: &[Named]) -> Result<Vec<Stored>, InputError> {
        let Some(folder) = &self.snapshots else { return Ok(Vec::new()) };
        let mut taken = BTreeSet::new();
        let stored = scenarios.iter().map(|Named { name, scenario }| {
            let stem = name.replace(['/', '\\'], ".");
            let file = folder.join(format!("{}.snap", stem.trim_start_matches('.')));
            if !taken.insert(file.to_string_lossy().to_lowercase()) {
                let message = format!("would serve two scenarios; rename {name}, or name it once");
                return Err(InputError::new(message).in_file(&file));
            }
            let text = file.exists().then(|| read(&file)).transpose()?;
            Ok(Stored { file, text, name: name.clone(), description: scenario.description.clone() })
        });
        stored.collect()
    }

    /// Whether any is left that is new or differs. `runs` are in the order of the scenarios.
    pub fn differ(&self, stored: Vec<Stored>, mut runs: &[RunResult]) -> Result<bool, InputError> {
        let mut changed = 0;
        for Stored { file, text, name, description } in stored {
            let own;
            (own, runs) = runs
                .split_at(runs.iter().take_while(|run| run.trace.setting.scenario == name).count());
            let now = tidy(&snapshot::render(&description, own));
            if text.as_ref() == Some(&now) {
                continue;
            }
            changed += 1;
            let name = file.display().to_string();
            if self.accept {
                let written = file.parent().map_or(Ok(()), std::fs::create_dir_all);
                let content = format!("{FENCE}{VERSION}\n{FENCE}{now}");
                written
                    .and_then(|()| std::fs::write(&file, content))
                    .map_err(|e| unwritable(&file, &e))?;
            } else if let Some(text) = text {
                let diff = TextDiff::from_lines(&text, &now);
                output::note(&diff.unified_diff().header(&name, "now").to_string());
            } else {
                output::note(&format!("{name}: there is no such snapshot yet"));
            }
        }
        match (count(changed, "snapshot"), self.accept) {
            _ if changed == 0 => {}
            (snapshots, true) => output::note(&format!("{snapshots} written")),
            (snapshots, false) => {
                output::note(&format!(
                    "{snapshots} new or changed; if that is right, add --accept"
                ));
            }
        }
        Ok(changed > 0 && !self.accept)
    }
}

fn read(file: &Path) -> Result<String, InputError> {
    let text = tidy(&input::read(file)?);
    let parts = text.strip_prefix(FENCE).and_then(|rest| rest.split_once(FENCE));
    let (metadata, story) = parts.unwrap_or(("", &text));
    match metadata.lines().find(|line| line.starts_with("version:") && *line != VERSION) {
        Some(other) => {
            Err(InputError::new(format!("has {other}, and this release reads {VERSION}; upgrade"))
                .in_file(file))
        }
        None => Ok(tidy(story)),
    }
}

/// Without what editors and git do to line ends.
fn tidy(text: &str) -> String {
    text.trim().lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}
