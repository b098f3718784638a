//! Failures that are remembered, so that the next search plays them first.
//!
//! A test has one file for each way in which it has failed, which is replaced whole. So any number
//! of processes may share the folder, and it does not grow without bound.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64;

use super::symptom::Symptom;
use super::{Failure, Player};
use crate::base::files::{keep_out_of_git, unwritable};
use crate::base::input::{self, InputError};
use crate::base::interrupt;
use crate::scenario::{Scenario, catalogue};

#[derive(Debug, Clone)]
pub struct Database {
    root: PathBuf,
    /// Of one test.
    folder: PathBuf,
}

impl Database {
    pub const DEFAULT: &str = ".overbrim";

    /// `test` is any text that tells this search from the others that share `root`.
    pub fn new(root: &Path, test: &str) -> Self {
        let words: Vec<&str> =
            test.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
        let readable = words[words.len().saturating_sub(3)..].join("-");
        let name = format!("{readable:.48}-{:08x}", xxh3_64(test.as_bytes()) as u32);
        Self { root: root.into(), folder: root.join("failures").join(name) }
    }

    /// The errors that still show. `note` is told of each entry that cannot be read.
    pub fn replay(
        &self,
        player: &mut dyn Player,
        note: &mut dyn FnMut(String),
    ) -> Result<Vec<Failure>, InputError> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let mut files: Vec<_> =
            entries.map(|it| it.path()).filter(|it| catalogue::is_scenario(it)).collect();
        files.sort();
        let mut failures = Vec::new();
        for file in files {
            let scenario = match input::read(&file).and_then(|text| Scenario::parse(&text, None)) {
                Ok(scenario) => player.adapt(scenario),
                Err(error) => {
                    note(format!(
                        "a remembered failure is damaged, and was skipped: {}",
                        error.in_file(&file)
                    ));
                    continue;
                }
            };
            // It was found under other options, such as another window.
            if !player.admits(&scenario) {
                continue;
            }
            for run in player.play(&scenario)?.into_iter().filter(|_| !interrupt::is_raised()) {
                failures.extend(run.violations.iter().map(|violation| Failure {
                    case: None,
                    symptom: Symptom::of(&run.trace, violation),
                    violation: violation.clone(),
                    scenario: scenario.clone(),
                }));
            }
        }
        Ok(failures)
    }

    /// Keeps the errors. A folder that cannot be written fails no search, and `note` is told.
    pub fn remember(&self, failures: &[Failure], note: &mut dyn FnMut(String)) {
        let mut errors = failures.iter().filter(|it| !it.violation.is_warning);
        if let Err(error) = errors.try_for_each(|failure| self.write(failure)) {
            note(format!("failures are not remembered: {}", unwritable(&self.root, &error)));
        }
    }

    fn write(&self, Failure { violation, symptom, scenario, .. }: &Failure) -> io::Result<()> {
        keep_out_of_git(&self.root)?;
        std::fs::create_dir_all(&self.folder)?;
        let scenario = Scenario { description: violation.headline(), ..scenario.clone() };
        let mut file = NamedTempFile::new_in(&self.folder)?;
        file.write_all(scenario.to_toml().as_bytes())?;
        let kind = xxh3_64(format!("{symptom:?}").as_bytes()) as u32;
        file.persist(self.folder.join(format!("{}-{kind:08x}.toml", violation.invariant)))?;
        Ok(())
    }
}
