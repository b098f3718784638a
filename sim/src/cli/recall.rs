use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{bail, ensure};
use clap::value_parser;
use overbrim_proxy::http::Upstream;

use super::agent::{Agent, Driving};
use super::out_file::{Content, OutFile};
use super::shared::{Testing, pool};
use super::world::WorldFlags;
use super::{Status, ignored, output};
use crate::base::input::InputError;
use crate::base::parallel;
use crate::base::words::{count, size};
use crate::judge::Criteria;
use crate::judge::trace::Purpose;
use crate::judge::verdict::RunResult;
use crate::play::harness::{Files, Harness};
use crate::play::subject::SubjectDriver;
use crate::provider::Compliance;
use crate::recall::real_model::{Endpoint, KEY_VARIABLE};
use crate::recall::{self, Planted, Recall};
use crate::recording::Source;
use crate::report;
use crate::scenario::catalogue::Named;
use crate::scenario::{HostKind, Key, Plan, World};
use crate::search::Database;

const DEFAULT_WINDOW: u64 = 32_768;
/// With these, a fact may leave the history for no fault of the subject's.
const UNDOING: [Key; 4] = [Key::Rewind, Key::Edit, Key::ClearResults, Key::ClientCompacts];

/// Plant facts in a conversation, and count how many survive each window's worth of it
///
/// Exits with 1 if any kind of fact ends under --min, and with 2 if the run is inconclusive.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  overbrim recall
  overbrim recall chat.jsonl --window 32768 --subject 'python3 manager.py' --html recall.html
  overbrim recall --agent pi --agent codex
  overbrim recall --window 8192 --summariser http://127.0.0.1:8080/v1 --summariser-model local")]
pub struct Args {
    #[command(flatten)]
    conversation: Conversation,
    /// The share of each kind that must be left at the end
    #[arg(long, value_name = "SHARE", default_value = "0.9", value_parser = Criteria::parse_floor)]
    min: f64,
    /// Ask this OpenAI-compatible endpoint for the summaries, with the key in OVERBRIM_SUMMARISER_KEY
    #[arg(long, value_name = "URL", requires = "summariser_model", conflicts_with = "agent")]
    summariser: Option<Upstream>,
    /// The model to ask there
    #[arg(long, value_name = "NAME")]
    summariser_model: Option<String>,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// Write a plot, which leads from each lost fact to its request
    #[arg(long, value_name = "FILE", value_parser = Content::Page.parser())]
    html: Option<OutFile>,
    #[command(flatten)]
    testing: Testing,
    #[command(flatten)]
    world: WorldFlags,
    /// Measure this agent: a built-in preset or a preset file. Give several to compare them
    #[arg(long, value_name = "PRESET", conflicts_with_all = ["subject", "planted", "policy"], help_heading = "Whole agents")]
    agent: Vec<PathBuf>,
    /// How many agents run side by side [default: one a core]
    #[arg(long, value_name = "N", requires = "agent", help_heading = "Whole agents")]
    jobs: Option<NonZero<u8>>,
    #[command(flatten, next_help_heading = "Whole agents")]
    driving: Driving,
}

/// What the facts are planted in.
#[derive(clap::Args)]
pub struct Conversation {
    /// A scenario or, with --window, a recording [default: ordinary work, in a window of 32768]
    #[arg(value_name = "SCENARIO|RECORDING")]
    scenario: Option<PathBuf>,
    /// How many windows of conversation to play
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u8).range(1..=50))]
    rounds: u8,
    /// The same seed gives the same facts
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl Conversation {
    /// Without `has_tools`, no fact goes into a tool's result.
    pub fn planted(&self, world: &World, has_tools: bool) -> Result<Planted, InputError> {
        let rounds = self.rounds.into();
        let mut plan = self.plan(world, has_tools)?;
        plan.scenario.seed = self.seed.unwrap_or(plan.scenario.seed);
        let planted = recall::plant(plan, rounds, has_tools);
        if planted.ends.len() < rounds {
            output::note(&format!(
                "the conversation has only {}",
                count(planted.ends.len(), "round")
            ));
        }
        Ok(planted)
    }

    fn plan(&self, world: &World, has_tools: bool) -> Result<Plan, InputError> {
        let Some(path) = &self.scenario else {
            let mut scenario = recall::conversation(
                world.window.unwrap_or(DEFAULT_WINDOW),
                self.rounds.into(),
                has_tools,
            );
            scenario.check().map_err(|problem| {
                InputError::new(format!("{}; play fewer rounds", problem.message))
            })?;
            return world.plan(Named { name: "recall".into(), scenario });
        };
        let sources =
            Source::find(std::slice::from_ref(path), world, &mut |line| output::note(&line))?;
        let refuse = |message: &str| InputError::new(message).in_file(path);
        let [source] = <[Source; 1]>::try_from(sources)
            .map_err(|_| refuse("holds several scenarios; name one"))?;
        let plan = source.plan(world)?;
        match UNDOING.iter().find(|key| key.remove(&mut plan.scenario.clone())) {
            Some(key) => {
                Err(refuse(&format!("has `{key}`, which takes facts back; leave that out")))
            }
            None => Ok(plan),
        }
    }
}

/// The subject asks for its summaries, or the model obeys its nudges.
pub fn play(
    harness: &Harness,
    planted: &Planted,
    subject: &mut dyn SubjectDriver,
) -> Result<RunResult, InputError> {
    let mut plan = planted.plan.clone();
    let scenario = &mut plan.scenario;
    (scenario.twice, scenario.host.without_tools) = (false, true);
    scenario.expect = Default::default();
    if scenario.model.compress == Compliance::Ignore {
        scenario.model.compress = Compliance::Comply;
    }
    harness.play_on(HostKind::Proxy, &plan, subject)
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let world = self.world.world()?;
        let played = if self.agent.is_empty() {
            vec![self.of_subject(&world)?]
        } else {
            self.of_agents(&world)?
        };
        let (all, runs): (Vec<Recall>, Vec<RunResult>) = played.into_iter().unzip();
        let saved = self
            .html
            .as_ref()
            .map(|file| file.write(|out| report::recall::page(&all, &runs).write(out)));
        if self.json {
            output::json(&report::recall::json(&all))?;
        } else {
            output::to_stdout(|out| {
                all.iter().enumerate().try_for_each(|(at, recall)| {
                    write!(out, "{}", if at > 0 { "\n" } else { "" })?;
                    report::recall::write(out, recall, self.min)
                })
            })?;
        }
        saved.transpose()?;
        let is_under = all.iter().any(|it| !it.under(self.min).is_empty());
        if let Some(recall) = all.iter().find(|it| it.inconclusive.is_some() && !is_under) {
            bail!("the run of {} is inconclusive, and has no score", recall.subject);
        }
        Ok(Status::of(is_under))
    }

    fn of_subject(&self, world: &World) -> anyhow::Result<(Recall, RunResult)> {
        ensure!(
            self.driving == Driving::default(),
            "a flag for whole agents was given; add --agent PRESET"
        );
        let (harness, planted) =
            (self.testing.harness(Files::Memory)?, self.conversation.planted(world, true)?);
        let mut run = play(&harness, &planted, self.testing.subject()?.as_mut())?;
        if let Some((url, model)) = self.summariser.as_ref().zip(self.summariser_model.as_ref()) {
            // The run with the scripted model shows what is to come.
            let asked = run
                .trace
                .requests()
                .filter(|it| it.purpose == Purpose::Summary && it.reply.is_kept());
            let (requests, tokens) =
                asked.fold((0, 0), |(requests, tokens), it| (requests + 1, tokens + it.tokens));
            if requests == 0 {
                return Err(
                    ignored::error("--summariser", "this subject asks for no summary").into()
                );
            }
            output::note(&format!(
                "about {} of {} tokens in all will go to {url}, but for those whose replies are stored under {}/. Any key comes from {KEY_VARIABLE}",
                count(requests, "request"),
                size(tokens),
                Database::DEFAULT
            ));
            let progress = output::progress(requests as u64).with_message("summaries");
            let endpoint = Endpoint::new(url, model, Database::DEFAULT.as_ref(), progress);
            let harness = Harness { real_model: Some(Arc::new(endpoint)), ..harness };
            run = play(&harness, &planted, self.testing.subject()?.as_mut())?;
        }
        Ok((Recall::of(&run.trace, &planted), run))
    }

    fn of_agents(&self, world: &World) -> anyhow::Result<Vec<(Recall, RunResult)>> {
        let (judging, driving) = (&self.testing.judging, &self.driving);
        let options = driving.enter(judging, None)?;
        let agents =
            self.agent.iter().map(|preset| driving.agent(preset, options.clone(), judging));
        let agents = agents.collect::<anyhow::Result<Vec<Agent>>>()?;
        let play = |agent: &Agent| {
            // One that cannot be told a window is measured in its own.
            let world =
                World { window: world.window.or(agent.driver.preset.window), ..world.clone() };
            let mut trial = recall::conversation(world.window.unwrap_or(DEFAULT_WINDOW), 1, true);
            world.apply_to(&mut trial);
            trial.host.window = agent.driver.preset.window;
            let planted =
                self.conversation.planted(&world, agent.driver.measure(&trial)?.reads_files)?;
            let run = agent.replay(planted.plan.clone(), None)?.0.remove(0);
            Ok((Recall::of(&run.trace, &planted), run))
        };
        pool(self.jobs)?.install(|| parallel::try_map(&agents, play))
    }
}
