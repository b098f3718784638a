//! The one runner: plays a plan through a subject, on one host, and records a trace.

mod healing;
mod history;
mod model;
mod probe;
mod send;
mod sight;
mod summary;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use overbrim_kernel::{Kind, Model, Policy, Tags};

use self::healing::Healing;
use self::history::History;
use self::model::ModelState;
use self::probe::Marked;
use crate::judge::invariants::{Invariant, needs_a_run_without_faults};
use crate::judge::trace::{Ending, Purpose, Recorder, Setting, Trace, TraceEntry};
use crate::judge::{Criteria, Features};
use crate::play::exports::Folder;
use crate::play::real_model::RealModel;
use crate::play::subject::{Crash, ProxyDriver, Setup, SubjectDriver, Turn};
use crate::provider::{Limits, Provider, SimulatedProvider};
use crate::scenario::script::{Asides, Exchange};
use crate::scenario::{FullCompression, HostKind, Key, Plan, Restart, Step, TurnOutcome, Wire};

const STUCK_TURNS: usize = 3;
/// No run goes on after so many failed turns in a row. Each would send the whole history again.
const HOPELESS_TURNS: usize = 100;

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub policy: Policy,
    pub policy_name: Option<String>,
    pub criteria: Criteria,
    pub folder: Folder,
    /// Count every request afresh with the reference tokenizer, as well.
    pub recount: bool,
    /// End the run once [`STUCK_TURNS`] turns in a row have failed.
    pub stops_when_stuck: bool,
    /// Leave out most reruns and repeated restarts in a long history.
    pub samples_probes: bool,
    /// The subject is our proxy, and its client speaks this format.
    pub wire: Option<Wire>,
    pub real_model: Option<Arc<dyn RealModel>>,
}

/// What the host knows when it asks its subject.
struct Host<'a> {
    plan: &'a Plan,
    kind: HostKind,
    setup: Setup,
    tags: Tags,
    history: History,
    limits: Limits,
    model: Model,
    healing: Healing,
    /// The tool schemas as the host's meter reads them.
    schema_tokens: u64,
}

struct Run<'a> {
    host: Host<'a>,
    subject: &'a mut dyn SubjectDriver,
    features: Features,
    options: &'a Options,
    provider: Provider,
    model_state: ModelState,
    recorder: Recorder,
    /// Virtual seconds since the start.
    clock: u64,
    simulated: SimulatedProvider,
    /// The most that the model may write in answer to the last request.
    output_left: u64,
    export_fails: bool,
    /// The subject was told so, on its way to the request that it proposed last.
    has_export_failed: bool,
    /// A restart is due, and will be compared with carrying on.
    restart_is_due: bool,
    /// The last resort or the deep cut has fired in this turn, and the host compresses after that.
    has_cut_text: bool,
    marked: Vec<Marked>,
}

/// Ends a turn early.
type TurnResult<T> = Result<T, Ending>;

impl From<Crash> for Ending {
    fn from(Crash(reason): Crash) -> Self {
        Self::Crashed(reason)
    }
}

pub fn run(
    plan: &Plan,
    kind: HostKind,
    subject: &mut dyn SubjectDriver,
    options: &Options,
) -> Trace {
    let unjudged = || Options { folder: Folder::Memory, recount: false, ..options.clone() };
    // Our kernel has no state outside a conversation, in which anything could be left behind.
    if let Some(tag) = plan.earlier_tag().filter(|_| !subject.is_ours()) {
        play(&plan.with_tag(tag), kind, subject, &unjudged());
    }
    let trace = play(plan, kind, subject, options);
    if !options.criteria.asks_for(Invariant::WindowSound) || !needs_a_run_without_faults(&trace) {
        return trace;
    }
    let mut faultless = plan.clone();
    Key::Faults.remove(&mut faultless.scenario);
    let without_faults = match options.wire {
        Some(_) => play(
            &faultless,
            kind,
            &mut ProxyDriver::new(&faultless, subject.planted_bug()),
            &unjudged(),
        ),
        None => play(&faultless, kind, subject, &unjudged()),
    };
    trace.with_run_without_faults(without_faults)
}

fn play(plan: &Plan, kind: HostKind, subject: &mut dyn SubjectDriver, options: &Options) -> Trace {
    let scenario = &plan.scenario;
    let (provider, meter, mut features) =
        (scenario.provider.clone(), scenario.host.meter, subject.features());
    features.compress &= !(scenario.host.without_tools && subject.is_ours());
    let setting = Setting {
        scenario: plan.name.clone(),
        host: options.wire.map_or(kind.into(), <&str>::from).to_owned(),
        proxy_has_window: options.wire.map(|_| scenario.host.window.is_some()),
        subject: subject.name(),
        features,
        is_agent: false,
        is_behind_proxy: false,
        criteria: options.criteria.clone(),
        policy: options.policy.clone(),
        policy_name: options.policy_name.clone(),
        provider: provider.clone(),
        meter,
        final_texts: plan.final_texts(),
        earlier_conversation: match options.wire.is_some() {
            true => Some(plan.other_tag()),
            false => plan.earlier_tag().filter(|_| !subject.is_ours()),
        },
    };
    let recorder = Recorder::new(setting, plan.schemas.as_ref());
    let limits = scenario.limits();
    let host = Host {
        plan,
        kind,
        setup: Setup {
            policy: options.policy.clone(),
            meter,
            tokenizer: provider.tokenizer,
            has_parts: scenario.host.parts,
            is_without_tools: scenario.host.without_tools,
        },
        tags: match kind {
            _ if scenario.host.without_tools && subject.is_ours() => Tags::None,
            HostKind::Proxy => Tags::Text,
            HostKind::Extension => Tags::All,
        },
        history: History::new(kind),
        limits,
        model: scenario.model_under(&limits),
        healing: Healing::default(),
        schema_tokens: recorder.trace().overhead.metered,
    };
    let mut run = Run {
        host,
        subject,
        features,
        options,
        provider,
        model_state: ModelState::default(),
        recorder,
        clock: 0,
        simulated: SimulatedProvider::new(1),
        output_left: 0,
        export_fails: false,
        has_export_failed: false,
        restart_is_due: false,
        has_cut_text: false,
        marked: Vec::new(),
    };
    if let Some(system) = &plan.system {
        run.say(Kind::System, system.clone(), &[]);
    }
    for (step, exchange) in &plan.turns {
        let played = catch_unwind(AssertUnwindSafe(|| run.turn(&scenario.steps[*step], exchange)));
        let ending =
            played.unwrap_or_else(|panic| Err(Ending::Crashed(panic_message(&*panic)))).err();
        let has_crashed = ending.as_ref().is_some_and(Ending::is_crash);
        run.recorder.end_turn(ending.unwrap_or(Ending::Answered));
        let turns = run.recorder.trace().turns.iter().rev();
        let failed = turns.take_while(|turn| turn.ending.outcome() == TurnOutcome::Failed).count();
        let patience = if options.stops_when_stuck { STUCK_TURNS } else { HOPELESS_TURNS };
        if has_crashed || failed == patience {
            break;
        }
    }
    // A panic on its own output is no worse than any other answer that cannot be compared.
    drop(catch_unwind(AssertUnwindSafe(|| run.rerun_marked())));
    run.recorder.finish()
}

fn panic_message(panic: &(dyn std::any::Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    format!("panicked: {}", text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message"))
}

impl Host<'_> {
    fn ask<'a>(&'a self, purpose: Purpose, recorder: &'a Recorder) -> Turn<'a> {
        Turn {
            sources: &recorder.sources,
            is_full_compression: purpose == Purpose::Summary,
            policy: &self.setup.policy,
            meter: (self.setup.meter, self.setup.tokenizer),
            messages: self.history.messages(),
            schemas: self.plan.schemas.as_ref(),
            model: &self.model,
            tags: self.tags,
            summary: None,
            exported: None,
            budget: self.healing.budget(&self.limits).saturating_sub(self.schema_tokens).max(1),
            schema_tokens: self.schema_tokens,
            last_input_tokens: self.healing.last_input_tokens,
            overflowed: self.healing.overflowed,
        }
    }
}

impl Run<'_> {
    fn turn(&mut self, step: &Step, exchange: &Exchange) -> TurnResult<()> {
        let operated = self.stage(step, &exchange.asides);
        // The user speaks whatever became of the operator's step.
        self.say(Kind::User, exchange.user.clone(), &exchange.images);
        operated?;
        self.prelude(step)?;
        let mut interjection = exchange.asides.interjection.clone();
        for round in &exchange.rounds {
            self.answer()?;
            self.reply(round);
            if let Some(text) = interjection.take() {
                self.say(Kind::User, text, &[]);
                self.recorder.log(TraceEntry::Interjection);
            }
        }
        if exchange.rounds.last().is_none_or(|round| !round.calls.is_empty()) {
            self.answer()?;
            self.say(Kind::Assistant, "Done.".into(), &[]);
        }
        if self.has_cut_text {
            self.compress_all(FullCompression::CutFirst)?;
        }
        Ok(())
    }

    /// Opens the turn, and plays what precedes the user's message.
    fn stage(&mut self, step: &Step, asides: &Asides) -> TurnResult<()> {
        let scenario = &self.host.plan.scenario;
        if let Some(switch) = step.switch {
            self.provider.window = switch.window;
            self.host.limits = scenario.limits_at(switch.window, switch.belief);
            self.host.model = scenario.model_under(&self.host.limits);
            self.host.healing = Healing::default();
        }
        self.recorder.begin_turn(self.host.limits);
        self.clock += 60;
        self.simulated.begin_turn(&step.faults);
        self.export_fails = step.export_fails;
        self.subject.stage(step);
        if step.switch.is_some() {
            self.recorder.log(TraceEntry::Switch);
        }
        self.has_cut_text = false;
        self.change_history(step, asides);
        let number = self.recorder.trace().turns.len();
        let is_first = self.host.history.messages().iter().all(|it| *it.kind() == Kind::System);
        self.host.history.open_turn(number);
        if let Some(text) = &asides.system {
            self.say(Kind::System, text.clone(), &[]);
            self.recorder.log(TraceEntry::SystemMessage);
        }
        if number == 1 || step.restart == Some(Restart::LoseState) {
            self.host.healing = Healing::default();
            self.model_state.forget_blocks();
            self.subject.begin(&self.host.setup)?;
        }
        let is_probe = step.restart == Some(Restart::KeepState) && self.features.restart;
        if let Some(restart) = step.restart.filter(|_| !(is_probe && self.skips_restart(number))) {
            self.restart_is_due = is_probe;
            self.recorder.log(TraceEntry::Restart(restart));
        }
        step.full_compression.filter(|_| !is_first).map_or(Ok(()), |order| self.compress_all(order))
    }
}
