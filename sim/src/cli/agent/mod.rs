mod driving;
mod finding;
pub mod scoreboard;
mod table;

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use clap::value_parser;
pub use driving::{Agent, AgentChoice, Driving, Via};
pub use finding::Confirmation;
use serde_json::{Value, json};

use super::judging::Judging;
use super::shared::{Reporting, pool};
use super::{Status, output};
use crate::agent::{self, Conversation, DEFAULT_WINDOW, Measure, Preset, diagnosis};
use crate::base::parallel;
use crate::judge::verdict::RunResult;
use crate::report::cost::Prices;
use crate::report::json;
use crate::report::terminal::{DIM, GOOD};
use crate::scenario::catalogue::{self, Named};
use crate::scenario::{MAX_WINDOW, MIN_WINDOW, Plan, Scenario, World};
use crate::search::AgentPlayer;
use crate::text::Tokenizer;

/// The folder of the catalogue that is played by default.
const BUILT_IN: &str = "agent/";

/// How long an agent is searched, or a failure of its shrunk, unless the user says otherwise.
pub const SEARCH_TIME: Duration = Duration::from_secs(300);

/// Drive a real agent against the simulated provider, and judge the requests that it sends
///
/// The agent runs with a temporary HOME and folder, a clean environment, a dummy key, and no
/// network but loopback.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  overbrim agent --list
  overbrim agent pi --via proxy
  overbrim agent codex agent/paste --window 131072
  overbrim agent my-agent.toml my-scenarios/ --dump out --baseline known.json")]
pub struct Args {
    /// A built-in preset or a preset file
    #[arg(required_unless_present = "list")]
    preset: Option<PathBuf>,
    /// Scenario files or folders, or names from the catalogue [default: those under agent/]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// List the built-in presets, and which of their agents are installed
    #[arg(long, conflicts_with = "preset")]
    list: bool,
    /// Play every scenario in a window of this many tokens
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(MIN_WINDOW..=MAX_WINDOW))]
    window: Option<u64>,
    /// How the provider counts: o200k, cl100k, r50k, or a Hugging Face tokenizer.json [default: each scenario's]
    #[arg(long, value_name = "NAME|FILE")]
    tokenizer: Option<Tokenizer>,
    /// How many conversations run side by side [default: one a core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<u8>>,
    #[command(flatten)]
    driving: Driving,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    reporting: Reporting,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let Some(preset) = &self.preset else { return list(self.reporting.json) };
        let dump = self.reporting.dump.as_deref();
        let agent =
            self.driving.agent(preset, self.driving.enter(&self.judging, dump)?, &self.judging)?;
        let mut scenarios = agent.scenarios(&self.paths, self.window)?;
        let world = World { tokenizer: self.tokenizer, ..World::default() };
        scenarios.iter_mut().for_each(|named| world.apply_to(&mut named.scenario));
        let played = pool(self.jobs)?.install(|| agent.play_all(&scenarios, dump))?;
        agent.finish(&self.reporting, played, |_| {})
    }
}

impl Agent {
    fn scenarios(&self, paths: &[PathBuf], window: Option<u64>) -> anyhow::Result<Vec<Named>> {
        let mut scenarios = catalogue::find(paths)?;
        scenarios.retain(|named| !paths.is_empty() || named.name.starts_with(BUILT_IN));
        for Named { name, scenario } in &mut scenarios {
            self.stage(name, scenario, window)?;
        }
        Ok(scenarios)
    }

    pub(super) fn stage(
        &self,
        name: &str,
        scenario: &mut Scenario,
        window: Option<u64>,
    ) -> anyhow::Result<()> {
        self.driver.preset.resize(scenario, window).with_context(|| name.to_owned())?;
        let left_out = agent::leave_out_unstaged(scenario, &self.driver.preset).join(", ");
        if !left_out.is_empty() {
            output::note(&format!("{name}: not staged for a whole agent: {left_out}"));
        }
        Ok(())
    }

    /// For generated cases.
    pub(super) fn player_in(&self, own: &World) -> anyhow::Result<AgentPlayer<'_>> {
        let mut world =
            Scenario { steps: vec![Default::default()], ..Scenario::new(DEFAULT_WINDOW) };
        world.provider.output = overbrim_kernel::Output::Separate;
        own.apply_to(&mut world);
        self.driver.preset.resize(&mut world, own.window)?;
        AgentPlayer::new(&self.driver, &world)
    }

    /// Plays a recording as it is.
    pub(super) fn replay(
        &self,
        mut plan: Plan,
        dump: Option<&Path>,
    ) -> anyhow::Result<(Vec<RunResult>, Vec<Measure>)> {
        let host = &mut plan.scenario.host;
        host.window = self.driver.preset.window.or(host.window);
        let played = self.driver.play_as_planned(&plan)?;
        dump.map(|root| self.dump(root, &played, None)).transpose()?;
        Ok((vec![played.run], vec![played.measure]))
    }

    /// On each thread of the current pool.
    fn play_all(
        &self,
        scenarios: &[Named],
        dump: Option<&Path>,
    ) -> anyhow::Result<(Vec<RunResult>, Vec<Measure>)> {
        let played = parallel::try_map(scenarios, |Named { name, scenario }| {
            let played = self.driver.play(name, scenario)?;
            if let Some(root) = dump {
                self.dump(root, &played, Some(("scenario.toml".as_ref(), scenario)))?;
            }
            let Conversation { run, measure, .. } = played;
            anyhow::Ok((run, measure))
        })?;
        Ok(played.into_iter().unzip())
    }

    /// The `--json` report of `run`, with what is known of the agent.
    fn json(&self, runs: &[RunResult], measures: &[Measure], prices: &Prices) -> Value {
        let (mut report, preset) = (json::report(runs, prices), &self.driver.preset);
        report["agent"] = json!({ "name": preset.name, "version": self.driver.version() });
        report["via"] = json!(self.driver.options.via_proxy.then_some("proxy"));
        for (at, run) in runs.iter().enumerate() {
            report["runs"][at]["diagnosis"] = json!(diagnosis::diagnose(&run.trace));
            report["runs"][at]["measured"] = json!(measures[at]);
        }
        report
    }

    /// `add` may add to the JSON.
    pub(super) fn finish(
        &self,
        reporting: &Reporting,
        (runs, measures): (Vec<RunResult>, Vec<Measure>),
        add: impl FnOnce(&mut Value),
    ) -> anyhow::Result<Status> {
        let status = reporting.finish_with(&runs, |runs| {
            let mut report = self.json(runs, &measures, &reporting.pricing.prices);
            add(&mut report);
            report
        })?;
        if !reporting.json {
            output::to_stdout(|out| {
                runs.iter().try_for_each(|run| diagnosis::write(out, &run.trace))
            })?;
        }
        Ok(status)
    }
}

fn list(as_json: bool) -> anyhow::Result<Status> {
    let presets: Vec<(bool, Preset)> =
        Preset::built_in().map(|it| (it.is_installed(), it)).collect();
    if as_json {
        let rows = presets.iter().map(|(is_installed, Preset { name, install, .. })| {
            json!({ "name": name, "installed": is_installed, "install": install })
        });
        output::json(&json!({ "version": 1, "presets": rows.collect::<Value>() }))?;
    } else {
        output::to_stdout(|out| {
            presets.iter().try_for_each(|(is_installed, Preset { name, install, .. })| {
                let install = install.as_deref().unwrap_or_default();
                match is_installed {
                    true => writeln!(out, "{name:14} {GOOD}installed{GOOD:#}"),
                    false => writeln!(out, "{name:14} missing    {DIM}{install}{DIM:#}"),
                }
            })
        })?;
    }
    Ok(Status::Sound)
}
