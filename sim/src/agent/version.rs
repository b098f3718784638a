//! Whether an agent is installed, and in which version.

use std::env;
use std::path::Path;
use std::time::Duration;

use super::session::Workspace;
use super::{Driver, Preset};
use crate::base::process::Process;
use crate::scenario::Scenario;

/// That one of these is there says nothing of the library that a preset needs.
const INTERPRETERS: [&str; 2] = ["python3", "node"];
const TIMEOUT: Duration = Duration::from_secs(60);

impl Driver {
    /// As the agent gave it over the Agent Client Protocol, or as the preset's command prints it.
    pub fn version(&self) -> Option<&str> {
        if self.version.get().is_none() {
            let _ = self.version.set(self.preset.ask_version(&self.options.scratch)?);
        }
        self.version.get().map(String::as_str)
    }
}

impl Preset {
    /// This runs no agent, so it needs no isolation: a library's version is read from its metadata.
    pub fn is_installed(&self) -> bool {
        let program = self.command[0].0.as_str();
        let path = env::var_os("PATH").unwrap_or_default();
        env::split_paths(&path).any(|folder| folder.join(program).is_file())
            && (!INTERPRETERS.contains(&program) || self.ask_version(&env::temp_dir()).is_some())
    }

    fn ask_version(&self, scratch: &Path) -> Option<String> {
        let words = self.version_command.as_ref()?;
        let limits = Scenario::new(super::fit::DEFAULT_WINDOW).limits();
        let workspace = Workspace::create(self, scratch, "", &limits).ok()?;
        let mut process = Process::spawn(workspace.command(words, "")).ok()?;
        process.close_stdin();
        let line = process.line(TIMEOUT).ok()?;
        let line = String::from_utf8_lossy(&line);
        let number =
            line.split_whitespace().find(|word| word.contains(|c: char| c.is_ascii_digit()));
        Some(number.unwrap_or(line.trim()).to_owned())
    }
}
