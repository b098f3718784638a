//! Drives a whole agent against the provider over HTTP, and judges it by the requests that it sends.
//!
//! `measure` learns the agent's habits, `fit` sizes a scenario for them and `script` labels it.
//! `session` speaks the user's part and `model` the model's. Afterwards `ending` says how each turn
//! ended, and `record` makes a trace of what the model heard.

pub mod bodies;
pub mod diagnosis;
mod ending;
mod fit;
pub mod isolate;
mod label;
mod measure;
mod model;
mod preset;
mod record;
mod script;
mod session;
mod version;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
pub use fit::DEFAULT_WINDOW;
pub use measure::Measure;
use overbrim_kernel::{Policy, Role};
use overbrim_proxy::{Settings, http};
pub use preset::Preset;
pub use script::leave_out_unstaged;

use self::ending::Played;
use self::measure::SetUp;
use self::model::Model;
use self::script::Script;
use self::session::{Session, Stop, Workspace};
use crate::base::words::count;
use crate::judge::trace::Setting;
use crate::judge::verdict::{InForce, RunResult};
use crate::judge::{Criteria, Features};
use crate::provider::Limits;
use crate::scenario::{Plan, Scenario};
use crate::serve::{self, LogEntry};
use crate::text::MeterKind;

const NO_FOLDER: &str = "no folder for the agent; point TMPDIR at a writable one";

/// What the user chose for every conversation.
#[derive(Clone)]
pub struct Options {
    /// Each conversation gets a folder in this one.
    pub scratch: PathBuf,
    pub turn_timeout: Duration,
    /// In one turn, beyond those that its script needs.
    pub max_requests: usize,
    pub criteria: Criteria,
    /// Our proxy stands between the agent and the provider.
    pub via_proxy: bool,
    /// Where the requests of the trial turns are written.
    pub dump: Option<PathBuf>,
    /// Hears what was measured, and how each conversation ended.
    pub note: fn(&str),
}

/// Taken once, by whichever thread needs it first.
type Trial = OnceLock<Result<Measure, String>>;

/// Holds conversations with one agent, from any number of threads.
pub struct Driver {
    pub preset: Preset,
    pub options: Options,
    measures: Mutex<BTreeMap<SetUp, Arc<Trial>>>,
    version: OnceLock<String>,
}

/// A conversation, judged.
pub struct Conversation {
    pub run: RunResult,
    pub measure: Measure,
    /// For each turn, the HTTP requests and their responses.
    pub log: Vec<Vec<LogEntry>>,
}

impl Driver {
    pub fn new(preset: Preset, options: Options) -> Self {
        Self { preset, options, measures: Mutex::default(), version: OnceLock::new() }
    }

    /// Scenarios that set the agent up alike share one trial.
    pub fn measure(&self, scenario: &Scenario) -> anyhow::Result<Measure> {
        let mut measures = self.measures.lock().expect("no holder panics");
        let measure = Arc::clone(measures.entry(SetUp::of(scenario)).or_default());
        drop(measures);
        let take = || Measure::take(self, scenario).map_err(|error| format!("{error:#}"));
        measure.get_or_init(take).clone().map_err(|error| anyhow!(error))
    }

    /// Plays `scenario` at sizes that suit the agent.
    pub fn play(&self, name: &str, scenario: &Scenario) -> anyhow::Result<Conversation> {
        let fitted = self.measure(scenario)?.fit(scenario).with_context(|| name.to_owned())?;
        self.play_as_planned(&Plan::new(name, fitted))
    }

    pub fn play_as_planned(&self, plan: &Plan) -> anyhow::Result<Conversation> {
        let provider = &plan.scenario.provider;
        let (measure, told) = (self.measure(&plan.scenario)?, plan.scenario.limits());
        let script = Script::new(plan, measure.reads_files);
        let start = Instant::now();
        let model = Model::new(self, plan, Some(measure.shape.clone()));
        let played = self.converse(&script, model, &told)?;
        let setting = Setting {
            policy_name: None,
            scenario: plan.name.clone(),
            host: self.preset.name.clone(),
            subject: self.preset.name.clone(),
            features: Features::default(),
            is_agent: true,
            is_behind_proxy: self.options.via_proxy,
            proxy_has_window: None,
            criteria: self.options.criteria.clone().under(&plan.scenario),
            policy: Policy::default(),
            provider: provider.clone().with_defaults_of(measure.format),
            // An agent may fairly act on this reading, which most of them use.
            meter: MeterKind::CharsOverFour,
            final_texts: plan
                .final_texts()
                .into_iter()
                .filter(|text| measure.reads_files || text.role != Role::Tool)
                .collect(),
            earlier_conversation: None,
        };
        setting.criteria.check_only(setting.features)?;
        let limits = measure.limits(&plan.scenario);
        let run =
            RunResult::new(record::trace(setting, limits, &script, &played), plan, InForce::None);
        let (name, via) =
            (&self.preset.name, if self.options.via_proxy { " behind the proxy" } else { "" });
        let what = if plan.name.is_empty() { "a generated case" } else { &plan.name };
        let turns = count(played.len(), "turn");
        (self.options.note)(&format!(
            "{name}{via} played {what}: {turns} in {:.0?}",
            start.elapsed()
        ));
        Ok(Conversation { run, measure, log: played.into_iter().map(|turn| turn.log).collect() })
    }

    fn converse(
        &self,
        script: &Script,
        model: Model,
        told: &Limits,
    ) -> anyhow::Result<Vec<Played>> {
        let model = Arc::new(model);
        let server = serve::start(0, model.clone()).context("the provider could not start")?;
        let scratch = &self.options.scratch;
        let state = tempfile::tempdir_in(scratch).context(NO_FOLDER)?;
        // An agent is measured by itself, or a cut of the proxy's would be taken for its own.
        let proxy = (self.options.via_proxy && !model.is_measuring()).then(|| {
            let upstream = server.base_url().parse().expect("it is an HTTP URL");
            let window = Some(told.believed_window);
            http::Server::start(
                upstream,
                0,
                state.path(),
                Settings { window, ..Settings::default() },
            )
        });
        let proxy = proxy.transpose().context("the proxy could not start")?;
        let base_url = proxy.as_ref().unwrap_or(&server).base_url();
        let workspace =
            Workspace::create(&self.preset, scratch, &base_url, told).context(NO_FOLDER)?;
        workspace.stock(script).context(NO_FOLDER)?;
        model.work.get_or_init(|| workspace.work().display().to_string());
        let mut session = Session::new(self, &workspace, &model);
        let mut turns = Vec::new();
        for (at, turn) in script.turns.iter().enumerate() {
            let is_followed_at_once =
                script.turns.get(at + 1).is_some_and(|next| next.is_impatient);
            let is_hurried = is_followed_at_once || turn.is_impatient;
            let mut say = |text: &str, turn| {
                model.begin(turn, is_followed_at_once);
                session.say(text, is_hurried)
            };
            let command = self.preset.compact.as_ref().filter(|_| turn.compacts_first);
            let stop = match command.map(|command| say(command, None)).transpose()? {
                Some(stop) if stop.is_final() => stop,
                _ => say(turn.user.text(), Some(turn))?,
            };
            let is_final = Stop::is_final(&stop);
            turns.push((stop, model.end_turn()));
            if is_final {
                break;
            }
        }
        Ok(ending::conclude(self, script, turns))
    }
}
