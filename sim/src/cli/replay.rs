use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::value_parser;

use super::agent::AgentChoice;
use super::shared::{Reporting, Testing};
use super::{Status, output};
use crate::base::input::InputError;
use crate::provider::{Overflow, Style};
use crate::recording::Recording;
use crate::report::json;
use crate::scenario::{MAX_WINDOW, MIN_WINDOW, Plan, Scenario};
use crate::text::{MeterKind, Tokenizer};

/// Play a recorded conversation in a window of any size
///
/// Reads the logs of most coding agents, the messages of the usual libraries and providers, and
/// traces and HTTP archives. The format is told by the content.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  overbrim replay session.jsonl --window 131072
  overbrim replay chat.json --window 8192 --believed-window 32768 --meter chars/4")]
pub struct Args {
    /// The recorded conversation
    file: PathBuf,
    /// The provider's true window, in tokens
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(MIN_WINDOW..=MAX_WINDOW))]
    window: u64,
    #[command(flatten)]
    world: RecordingFlags,
    #[command(flatten)]
    testing: Testing,
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    choice: AgentChoice,
}

/// The world that a recorded conversation is played in.
#[derive(clap::Args)]
pub struct RecordingFlags {
    /// Which conversation to play, where a file has several [default: the longest]
    #[arg(long, value_name = "N")]
    conversation: Option<NonZeroUsize>,
    /// The window that the host is configured with [default: the true one]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(MIN_WINDOW..=MAX_WINDOW))]
    believed_window: Option<u64>,
    /// The output that the host requests [default: an eighth of its window, up to 4096]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MAX_WINDOW))]
    max_output: Option<u64>,
    /// How the host counts tokens
    #[arg(long, default_value = "estimate", ignore_case = true)]
    meter: MeterKind,
    /// How the provider counts tokens: o200k, cl100k, r50k, or a Hugging Face tokenizer.json
    #[arg(long, value_name = "NAME|FILE", default_value = "o200k")]
    tokenizer: Tokenizer,
    /// How the provider words an overflow
    #[arg(
        long,
        value_name = "STYLE",
        default_value = "openai",
        ignore_case = true,
        hide_possible_values = true
    )]
    overflow: Style,
}

impl RecordingFlags {
    /// The conversation in `file`, and what was repaired in it.
    pub fn plan(&self, file: &Path, window: u64) -> Result<(Plan, Vec<String>), InputError> {
        let recording = Recording::load(file, self.conversation, &mut |line| output::note(&line))?;
        let mut scenario = Scenario::new(window);
        (scenario.provider.tokenizer, scenario.provider.overflow) =
            (self.tokenizer, Overflow::Named(self.overflow));
        (scenario.host.window, scenario.host.max_output) = (self.believed_window, self.max_output);
        scenario.host.meter = self.meter;
        let repairs = recording.repairs.clone();
        Ok((recording.plan_of_file(file, scenario)?, repairs))
    }
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let agent = self.choice.enter(&self.testing.judging, self.reporting.dump.as_deref())?;
        let harness = self.testing.harness(self.reporting.files())?;
        let (plan, repairs) = self.world.plan(&self.file, self.window)?;
        if let Some(agent) = agent {
            let played = agent.replay(plan, self.reporting.dump.as_deref())?;
            return agent
                .finish(&self.reporting, played, |report| report["repairs"] = repairs.into());
        }
        let runs = self.testing.play_all(&harness, vec![plan], |plan| plan)?;
        self.reporting.finish_with(&runs, |runs| {
            let mut report = json::report(runs, &self.reporting.pricing.prices);
            report["repairs"] = repairs.into();
            report
        })
    }
}
