use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::bail;
use clap::value_parser;
use serde_json::json;

use super::agent::{Agent, AgentChoice, SEARCH_TIME};
use super::out_file::{Content, OutFile};
use super::replay::RecordingFlags;
use super::shared::Testing;
use super::{Status, output};
use crate::base::input::InputError;
use crate::base::words::count;
use crate::base::{input, interrupt};
use crate::judge::invariants::Invariant;
use crate::judge::verdict::{EXPECTATION, RunResult, Violation};
use crate::play::harness::{Files, Harness};
use crate::recording;
use crate::scenario::catalogue::Named;
use crate::scenario::{MAX_WINDOW, MIN_WINDOW, Plan, Scenario, catalogue, stand_ins};
use crate::search::{self, AgentPlayer, Player};

/// Print the smallest scenario that breaks the same invariant
///
/// A recording becomes a scenario that holds none of its words, and so is safe to share.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  overbrim shrink outage/decompress-burst --policy legacy
  overbrim shrink big.toml --invariant floor --out small.toml
  overbrim shrink session.jsonl --window 32768 --policy legacy --out bug.toml
  overbrim shrink big.toml --agent pi --out small.toml
  overbrim shrink --fuzz-input fuzz/artifacts/conversation/crash-1a2b > crash.toml")]
pub struct Args {
    /// A failing scenario or, with --window, recording
    file: PathBuf,
    /// FILE is an input of the `conversation` fuzz target or, with --via proxy, of `proxy`
    #[arg(long)]
    fuzz_input: bool,
    /// The invariant to keep broken [default: the first that breaks]
    #[arg(long, value_name = "ID", ignore_case = true)]
    invariant: Option<Invariant>,
    /// Write the scenario to this file instead of stdout
    #[arg(long, value_name = "FILE", value_parser = Content::Scenario.parser())]
    out: Option<OutFile>,
    /// Stop after this long, with the smallest so far [default: 5m for an agent]
    #[arg(long, value_parser = humantime::parse_duration)]
    time: Option<Duration>,
    /// Print JSON instead of TOML
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    testing: Testing,
    /// The provider's true window, in tokens
    #[arg(
        long,
        value_name = "N",
        value_parser = value_parser!(u64).range(MIN_WINDOW..=MAX_WINDOW),
        conflicts_with = "fuzz_input",
        help_heading = "For recordings"
    )]
    window: Option<u64>,
    #[command(flatten, next_help_heading = "For recordings")]
    world: RecordingFlags,
    #[command(flatten)]
    choice: AgentChoice,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let is_via_proxy = self.choice.is_proxy_alone();
        self.testing.check_via_proxy(is_via_proxy)?;
        let agent =
            if is_via_proxy { None } else { self.choice.enter(&self.testing.judging, None)? };
        let harness = self.testing.harness(Files::Memory)?;
        let invariant = self.invariant.map(Invariant::id);
        let (mut scenario, invariant) = match self.window {
            Some(window) => self.stand_in(&harness, agent.as_ref(), window, invariant)?,
            None => (self.scenario()?, invariant),
        };
        if is_via_proxy {
            scenario.add_proxy();
        }
        interrupt::catch()?;
        std::panic::set_hook(Box::new(|_| {}));
        let mut player: Box<dyn Player> = match &agent {
            Some(agent) => {
                agent.stage(&self.file.display().to_string(), &mut scenario, None)?;
                Box::new(AgentPlayer::new(&agent.driver, &scenario)?)
            }
            None => Box::new(self.testing.player(&harness)?),
        };
        let time = self.time.or(agent.as_ref().map(|_| SEARCH_TIME));
        let deadline = time.and_then(|time| Instant::now().checked_add(time));
        let (scenario, violation) = match first_broken(player.play(&scenario)?, invariant) {
            Some(violation) => {
                let steps = scenario.steps.len();
                let (mut scenario, violation) =
                    search::shrink(player.as_mut(), scenario, violation, deadline)?;
                output::note(&format!(
                    "from {} to {}, breaking {} at turn {}",
                    count(steps, "step"),
                    scenario.steps.len(),
                    violation.invariant,
                    violation.turn
                ));
                scenario.description = violation.headline();
                (scenario, Some(violation))
            }
            None => {
                let what = self
                    .invariant
                    .map_or("nothing".into(), |invariant| format!("no `{}`", invariant.id()));
                output::note(&format!(
                    "{} breaks {what}, so it is left as it is; check --policy and --subject",
                    self.file.display()
                ));
                (scenario, None)
            }
        };
        let toml = scenario.to_toml();
        if let Some(file) = &self.out {
            file.write(|out| out.write_all(toml.as_bytes()))?;
        }
        let steps = scenario.steps.len();
        let mut report =
            json!({ "version": 1, "violation": violation, "steps": steps, "scenario": toml });
        if let (Some(agent), Some(file), Some(violation)) = (&agent, &self.out, &violation) {
            let last = agent.confirm(file.path(), &scenario, violation.invariant)?;
            output::note(&last.to_string());
            (report["confirmed"], report["report"]) = (json!(last.confirmed), json!(last.report));
        }
        if self.json {
            output::json(&report)?;
        } else if self.out.is_none() {
            output::to_stdout(|out| out.write_all(toml.as_bytes()))?;
        }
        Ok(Status::of(violation.is_some_and(|it| !it.is_warning)))
    }

    fn scenario(&self) -> anyhow::Result<Scenario> {
        if self.fuzz_input {
            let bytes = input::read_bytes(&self.file)?;
            return Ok(match self.choice.is_proxy_alone() {
                true => search::for_proxy_from_bytes(&bytes, Default::default()),
                false => search::from_fuzz_input(&bytes),
            });
        }
        let refused = |message: &str| InputError::new(message).in_file(&self.file);
        let found = catalogue::find(std::slice::from_ref(&self.file)).map_err(|error| {
            let is_recording = recording::is_recording(&self.file) && self.file.is_file();
            if is_recording { refused("is a recording; add --window N") } else { error }
        })?;
        let [named] = <[Named; 1]>::try_from(found)
            .map_err(|_| refused("holds several scenarios; name one"))?;
        Ok(named.scenario)
    }

    /// A scenario without the recording's words, and the invariant that both break.
    fn stand_in(
        &self,
        harness: &Harness,
        agent: Option<&Agent>,
        window: u64,
        wanted: Option<&'static str>,
    ) -> anyhow::Result<(Scenario, Option<&'static str>)> {
        let (mut recording, _) = self.world.plan(&self.file, window)?;
        let mut subject = self.testing.subject()?;
        let mut play = |plan: &Plan, wanted| {
            let runs = match agent {
                Some(agent) => agent.replay(plan.clone(), None)?.0,
                None => harness.play_until_stuck(plan, subject.as_mut())?,
            };
            anyhow::Ok(first_broken(runs, wanted))
        };
        let broken = play(&recording, wanted)?;
        recording.turns.truncate(broken.as_ref().map_or(usize::MAX, |broken| broken.turn));
        let invariant = broken.map(|broken| broken.invariant);
        for scenario in stand_ins(&recording) {
            let found = play(&Plan::new("", scenario.clone()), invariant.or(wanted))?;
            if found.is_some() == invariant.is_some() {
                let description = "Breaks nothing: it has the sizes of a sound recording".into();
                let scenario =
                    if found.is_some() { scenario } else { Scenario { description, ..scenario } };
                return Ok((scenario, invariant.or(wanted)));
            }
        }
        let message = match invariant {
            Some(invariant) => format!(
                "breaks {invariant}, and no scenario of the same sizes does, so the failure may \
                 lie in its words; look at the requests with `overbrim replay --dump DIR`"
            ),
            None => "breaks nothing in this window; check --window, --policy and --subject".into(),
        };
        bail!(InputError::new(message).in_file(&self.file))
    }
}

/// Of the invariant that is `wanted`, or of any. An expectation counts only if nothing else broke.
fn first_broken(runs: Vec<RunResult>, wanted: Option<&str>) -> Option<Violation> {
    let violations =
        runs.into_iter().flat_map(|run| run.violations.into_iter().chain(run.warnings));
    violations
        .filter(|violation| wanted.is_none_or(|wanted| wanted == violation.invariant))
        .min_by_key(|violation| {
            (violation.is_warning, violation.invariant == EXPECTATION, violation.turn)
        })
}
