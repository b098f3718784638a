//! The user's side: hands the agent each prompt, and waits until it has settled.

mod editor;
mod workspace;

use std::io::ErrorKind;
use std::sync::mpsc::RecvTimeoutError;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
pub use workspace::Workspace;

use self::editor::{Editor, Event};
use super::Driver;
use super::model::Model;
use super::preset::template::{PROMPT, Template, fill_json};
use super::preset::{Dialogue, Pattern, Turns};
use crate::base::interrupt;
use crate::base::process::Process;

const POLL: Duration = Duration::from_millis(10);
/// After a prompt's response, for the side requests that some agents send then.
const EDITOR_QUIET: Duration = Duration::from_millis(50);
/// A compaction may start only after the agent says that it is idle, or that line may be the last turn's.
const HURRIED_QUIET: Duration = Duration::from_millis(600);

pub struct Session<'a> {
    driver: &'a Driver,
    workspace: &'a Workspace<'a>,
    model: &'a Model,
    /// The one that serves the whole session, or the last turn's.
    process: Option<Process>,
    editor: Option<Editor>,
}

/// Why the wait for a turn ended. Each text ends with what the agent said of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stop {
    /// The agent is ready for the next prompt.
    Settled(String),
    /// The process for this turn ended with an error.
    Failed(String),
    /// The session is gone.
    Exited(String),
    TimedOut(String),
    Looping,
    /// The system does not pass on an argument as long as the prompt.
    PromptTooLong,
}

impl Stop {
    /// Whether the conversation ends here.
    pub fn is_final(&self) -> bool {
        !matches!(self, Self::Settled(_) | Self::Failed(_))
    }
}

impl<'a> Session<'a> {
    pub fn new(driver: &'a Driver, workspace: &'a Workspace, model: &'a Model) -> Self {
        Self { driver, workspace, model, process: None, editor: None }
    }

    /// `is_hurried` says that this prompt or the next comes while the agent may be compacting.
    pub fn say(&mut self, prompt: &str, is_hurried: bool) -> anyhow::Result<Stop> {
        let preset = &self.driver.preset;
        let words = match (&preset.turns, &self.process) {
            (Turns::Processes(resume), Some(_)) => resume,
            _ => &preset.command,
        };
        let running = self.process.take().filter(|_| !matches!(preset.turns, Turns::Processes(_)));
        let spawn = || Process::spawn(self.workspace.command(words, prompt));
        let mut process = match running.map_or_else(spawn, Ok) {
            Ok(process) => process,
            Err(error) if error.kind() == ErrorKind::ArgumentListTooLong => {
                return Ok(Stop::PromptTooLong);
            }
            Err(error) => bail!("`{}` cannot be started: {error}\n{}", words[0].0, preset.remedy()),
        };
        match &preset.turns {
            Turns::Processes(_) => {
                if !words.iter().any(Template::holds_prompt) {
                    process.send(prompt.into());
                }
                process.close_stdin();
            }
            Turns::Session(Dialogue { send, .. }) => {
                process
                    .send(format!("{}\n", fill_json(send.get_ref(), &[(PROMPT, prompt)])).into());
            }
            Turns::AgentClientProtocol => {
                self.editor
                    .get_or_insert_with(|| Editor::new(self.workspace.work()))
                    .prompt(prompt);
            }
        }
        let stop = self.wait(&mut process, is_hurried);
        self.process = Some(process);
        stop
    }

    fn wait(&mut self, process: &mut Process, is_hurried: bool) -> anyhow::Result<Stop> {
        let (preset, turn_timeout) = (&self.driver.preset, self.driver.options.turn_timeout);
        let (start, mut idle) = (Instant::now(), None);
        let quiet = match &preset.turns {
            Turns::Session(dialogue) => Duration::from_millis(dialogue.quiet_ms.into()),
            _ => EDITOR_QUIET,
        };
        let quiet = if is_hurried { quiet.max(HURRIED_QUIET) } else { quiet };
        while start.elapsed() < turn_timeout {
            ensure!(!interrupt::is_raised(), "interrupted");
            let read = process.line(POLL);
            if read == Err(RecvTimeoutError::Disconnected) {
                thread::sleep(POLL);
            }
            let line = read.as_deref().ok().map(String::from_utf8_lossy);
            let progress = self.model.progress();
            if progress.is_looping {
                return Ok(Stop::Looping);
            }
            if let (Turns::Session(dialogue), Some(line)) = (&preset.turns, &line) {
                let json = serde_json::from_str(line).unwrap_or_default();
                let is = |patterns: &[Pattern]| patterns.iter().any(|it| it.matches(line, &json));
                if is(dialogue.idle.get_ref()) {
                    idle = Some((Instant::now(), String::new()));
                } else if is(&dialogue.busy) {
                    idle = None;
                }
            }
            let send = |line| process.send(format!("{line}\n").into());
            match self.editor.as_mut().and_then(|editor| editor.step(line.as_deref(), send)) {
                Some(Event::Version(version)) => drop(self.driver.version.set(version)),
                Some(Event::Stopped(how)) => {
                    idle = Some((Instant::now(), format!(" ({how:.300})")))
                }
                Some(Event::Failed(why)) => {
                    let why = format!("the Agent Client Protocol failed: {why:.500}");
                    return Ok(Stop::Exited(process.kill_because(why)));
                }
                None => {}
            }
            // An editor cannot send a prompt until the last one has its response.
            if progress.is_holding && (idle.is_some() || matches!(preset.turns, Turns::Session(_)))
            {
                return Ok(Stop::Settled(String::new()));
            }
            if let Some((since, how)) = &idle {
                if progress.last_served.map_or(*since, |at| at.max(*since)).elapsed() >= quiet {
                    return Ok(Stop::Settled(how.clone()));
                }
            } else if let Some(status) = process.status().filter(|_| line.is_none()) {
                let ended = process.kill_because(format!("it ended with {status}"));
                return Ok(match preset.turns {
                    Turns::Processes(_) if status.success() => Stop::Settled(format!("; {ended}")),
                    Turns::Processes(_) => Stop::Failed(format!("; {ended}")),
                    _ => Stop::Exited(format!("the agent exited: {ended}")),
                });
            }
        }
        Ok(Stop::TimedOut(process.kill_because(format!(
            "the turn had not settled after {}; if the agent is only slow, raise --turn-timeout",
            humantime::format_duration(turn_timeout)
        ))))
    }
}
