//! The flags of every command that drives an agent.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;

use crate::agent::{Driver, Options, Preset, isolate};
use crate::cli::judging::Judging;
use crate::cli::output;

const TURN_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REQUESTS: u16 = 100;

#[derive(clap::Args, Clone, Default, PartialEq)]
pub struct Driving {
    /// How long one of the agent's turns may take [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    turn_timeout: Option<Duration>,
    /// How many requests one turn may take beyond those in its script [default: 100]
    #[arg(long, value_name = "N")]
    max_requests: Option<u16>,
    /// Run the agent with your network, where no namespace can be had
    #[arg(long)]
    no_isolation: bool,
    /// Put this between the agent and the provider. With no agent, explore plays it by itself
    #[arg(long, value_name = "WHAT", ignore_case = true)]
    via: Option<Via>,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
pub enum Via {
    /// `overbrim proxy`, which is told the same window as the agent or the host
    Proxy,
}

/// For a command that tests a subject, or else an agent.
#[derive(clap::Args)]
#[command(next_help_heading = "Whole agents")]
pub struct AgentChoice {
    /// Test this agent in place of our kernel: a built-in preset or a preset file
    #[arg(long, value_name = "PRESET", conflicts_with_all = ["subject", "planted", "policy", "recount"])]
    agent: Option<PathBuf>,
    #[command(flatten)]
    driving: Driving,
}

/// An agent, ready to be driven.
pub struct Agent {
    pub driver: Driver,
    /// The words that name and set it up on a command line.
    preset: String,
    flags: Vec<String>,
}

impl Driving {
    /// Runs the command again in isolation, and returns only there.
    pub fn enter(&self, judging: &Judging, dump: Option<&Path>) -> anyhow::Result<Options> {
        Ok(Options {
            scratch: isolate::enter(!self.no_isolation)?,
            turn_timeout: self.turn_timeout.unwrap_or(TURN_TIMEOUT),
            max_requests: self.max_requests.unwrap_or(MAX_REQUESTS).into(),
            criteria: judging.criteria(),
            via_proxy: self.via.is_some(),
            dump: dump.map(Into::into),
            note: output::note,
        })
    }

    pub fn agent(
        &self,
        preset: &Path,
        options: Options,
        judging: &Judging,
    ) -> anyhow::Result<Agent> {
        let timeout = self.turn_timeout.map(humantime::format_duration);
        let flags = [
            ("--turn-timeout", timeout.map(|timeout| timeout.to_string())),
            ("--max-requests", self.max_requests.map(|most| most.to_string())),
            ("--via", options.via_proxy.then(|| "proxy".into())),
        ];
        let flags = flags.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?]));
        let isolation = self.no_isolation.then(|| "--no-isolation".into());
        let flags = flags.flatten().chain(isolation).chain(judging.words()).collect();
        let driver = Driver::new(Preset::load(preset)?, options);
        Ok(Agent { driver, preset: preset.display().to_string(), flags })
    }
}

impl AgentChoice {
    /// The proxy is to be played with no agent.
    pub fn is_proxy_alone(&self) -> bool {
        self.agent.is_none()
            && self.driving == Driving { via: Some(Via::Proxy), ..Driving::default() }
    }

    /// With an agent, this runs the command again in isolation, so it comes before any other work.
    pub fn enter(&self, judging: &Judging, dump: Option<&Path>) -> anyhow::Result<Option<Agent>> {
        let Self { agent: Some(preset), driving } = self else {
            let message = "a flag for whole agents was given; add --agent PRESET";
            ensure!(self.driving == Driving::default(), message);
            return Ok(None);
        };
        driving.agent(preset, driving.enter(judging, dump)?, judging).map(Some)
    }
}

impl Agent {
    /// The command that plays `file` as it is played here.
    pub fn command_to_run(&self, file: &Path) -> String {
        let words =
            ["overbrim", "agent", &self.preset, &file.display().to_string()].map(String::from);
        shell_words::join(words.iter().chain(&self.flags))
    }
}
