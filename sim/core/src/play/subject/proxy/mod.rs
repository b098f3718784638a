//! Our real proxy, in this process: the client's bytes go in, and the upstream's come out.

mod client;
mod disk;
mod others;
mod upstream;

use http::{HeaderMap, HeaderValue, header};
use overbrim_kernel::{Policy, Receipt, Remedy, Usage};
use overbrim_proxy::{Disk, Effect, Ending, Exchange, Outgoing, Proxy, Purpose, Settings};
use overbrim_wire::ModelRequest;

use self::client::{Asking, Client};
use self::disk::{ROOT, SimulatedDisk};
use self::upstream::{Answer, Body};
use super::{Action, Bug, Crash, DiskEvent, Rejected, Request, Setup, SubjectDriver, Turn};
use crate::judge::Features;
use crate::judge::trace::ExportFile;
use crate::scenario::{Plan, ProxySettings, Restart, Step, Wire};
use crate::text::Canaries;

const KEY: &str = "own";
const TURNS_BETWEEN_OTHERS: usize = 3;

pub struct ProxyDriver {
    client: Client,
    settings: ProxySettings,
    bug: Option<Bug>,
    /// It is given `--window`.
    is_told_the_window: bool,
    policy: Policy,
    disk: SimulatedDisk,
    /// With the window that it was started with.
    running: Option<(Proxy, Option<u64>)>,
    starts: u32,
    /// The client's request, until the proxy has answered it.
    call: Option<Call>,
    turns: usize,
    are_others_due: bool,
    other_canaries: Canaries,
    is_disturbed: bool,
}

struct Call {
    exchange: Exchange,
    asked: Body,
    /// What the proxy sent last, and what it has already said that it does next.
    sent: ModelRequest,
    sent_a_turn: bool,
    next: Option<Effect>,
}

impl ProxyDriver {
    /// `plan` is [behind the proxy](crate::scenario::Scenario::behind_the_proxy).
    pub fn new(plan: &Plan, bug: Option<Bug>) -> Self {
        let (host, settings) =
            (&plan.scenario.host, plan.scenario.proxy.clone().unwrap_or_default());
        let ProxySettings { stream, shapes: has_shapes, .. } = settings;
        Self {
            client: Client { wire: settings.wires[0], stream, has_parts: host.parts, has_shapes },
            settings,
            bug,
            is_told_the_window: host.window.is_some(),
            policy: Policy::default(),
            disk: SimulatedDisk::default(),
            running: None,
            starts: 0,
            call: None,
            turns: 0,
            are_others_due: false,
            other_canaries: Canaries::new(plan.other_tag(), 0),
            is_disturbed: false,
        }
    }

    /// Starts the proxy again if it has died, or is to be given another window.
    fn proxy(&mut self, window: u64) -> &Proxy {
        let window = self.is_told_the_window.then_some(window);
        if self.disk.platter().has_lost_power
            || self.running.as_ref().is_some_and(|it| it.1 != window)
        {
            self.kill();
        }
        let start = || {
            self.starts += 1;
            let mut random = [0; 32];
            random[..4].copy_from_slice(&self.starts.to_le_bytes());
            let settings = Settings { window, policy: self.policy.clone(), ..Settings::default() };
            let proxy = Proxy::open("upstream", settings, Box::new(self.disk.clone()), random);
            (proxy.expect("the policy is checked, and this disk can always be read"), window)
        };
        &self.running.get_or_insert_with(start).0
    }

    fn kill(&mut self) {
        (self.call, self.running) = (None, None);
        let mut platter = self.disk.platter();
        self.is_disturbed |=
            platter.has_lost_power || std::mem::take(&mut platter.has_refused_a_write);
        platter.restart();
    }

    fn open_call(&mut self, key: &'static str, ask: &Turn) -> Option<Call> {
        let Turn { messages: history, schemas, model, .. } = *ask;
        let asking = Asking { history, schemas, model: &model.name, max_output: model.max_output };
        let (json, target) = (self.client.body(asking), self.client.target(&model.name));
        let key = if self.bug == Some(Bug::ProxyIgnoresKeys) { KEY } else { key };
        let headers =
            HeaderMap::from_iter([(header::AUTHORIZATION, HeaderValue::from_static(key))]);
        let proxy = self.proxy(model.window);
        let endpoint = proxy.endpoint("POST", &target)?;
        let asked = Body::of(endpoint.route.clone(), json);
        let exchange = proxy.begin(endpoint, &headers, &asked.bytes)?;
        let sent = ModelRequest::default();
        Some(Call { exchange, asked, sent, sent_a_turn: false, next: None })
    }

    /// A client whose proxy has died sends its request again.
    fn next_effect(&mut self, ask: &Turn) -> Result<Effect, Crash> {
        loop {
            if self.disk.platter().has_lost_power {
                self.kill();
            }
            if self.call.is_none() {
                self.call = self.open_call(KEY, ask);
            }
            let call = self.call.as_mut().ok_or(Crash("the request passed unmanaged".into()))?;
            let effect = call.next.take().unwrap_or_else(|| call.exchange.next());
            if !self.disk.platter().has_lost_power {
                return Ok(effect);
            }
        }
    }

    fn propose(&mut self, outgoing: &Outgoing, ask: &Turn) -> Result<Request, Crash> {
        let call = self.call.as_mut().expect("a request is open");
        let is_turn = outgoing.purpose == Purpose::Turn;
        let changed = call.asked.changed_to(&outgoing.body);
        let (is_as_received, sent) = (changed.is_none(), changed.as_ref().unwrap_or(&call.asked));
        let request = &sent.reading.request;
        let mut proposal = Request {
            max_output: request.max_output,
            is_probe: outgoing.purpose == Purpose::Probe,
            is_as_received: Some(is_as_received),
            // Only Anthropic binds reasoning to what precedes it.
            drop_stale_reasoning: self.client.wire != Wire::Anthropic
                || sent.json["thinking"]["block_binding"].is_object(),
            ..Request::default()
        };
        proposal.messages = match (is_as_received, is_turn) {
            (true, _) => ask.messages.to_vec(),
            (_, true) => upstream::messages(sent, ask)?,
            (_, false) => request.messages.clone(),
        };
        if !is_as_received {
            proposal.malformed = upstream::new_fault(&call.asked.reading, &sent.reading)
                .or_else(|| upstream::lost_shape(&call.asked, sent, is_turn));
            let texts = proposal.messages.iter().filter(|_| is_turn).map(|message| message.text());
            let mut named = texts
                .flat_map(|text| text.split(ROOT).skip(1))
                .filter_map(|rest| rest.split_inclusive(".md").next());
            proposal.missing_export = named
                .find(|path| path.ends_with(".md") && self.disk.size(path).is_none())
                .map(str::to_owned);
        }
        (call.sent, call.sent_a_turn) = (request.clone(), is_turn);
        Ok(proposal)
    }

    /// Gives what the proxy does next, or `None` if the client is already receiving the reply.
    fn answer(&mut self, answer: Answer) -> Option<&Effect> {
        let call = self.call.as_mut()?;
        let is_released = upstream::reply(&mut call.exchange, &call.sent, answer);
        (!(is_released && call.sent_a_turn)).then(|| &*call.next.insert(call.exchange.next()))
    }
}

impl SubjectDriver for ProxyDriver {
    fn name(&self) -> String {
        "overbrim proxy".into()
    }

    fn features(&self) -> Features {
        Features { export: true, heal: true, ..Features::default() }
    }

    fn is_ours(&self) -> bool {
        true
    }

    fn planted_bug(&self) -> Option<Bug> {
        self.bug
    }

    fn stage(&mut self, step: &Step) {
        self.call = None;
        self.turns += 1;
        self.are_others_due = self.turns.is_multiple_of(TURNS_BETWEEN_OTHERS);
        if step.restart == Some(Restart::KeepState) {
            self.kill();
        }
        // Each model has a conversation of its own, whose cuts differ.
        self.is_disturbed |= step.switch.is_some();
        self.disk.platter().is_full = step.export_fails;
    }

    fn disk_events(&mut self) -> Vec<DiskEvent> {
        let event = |export: Option<(String, String)>| match export {
            Some((name, content)) => {
                DiskEvent::Exported(ExportFile { name, is_private: true, content: content.into() })
            }
            None => DiskEvent::ExportFailed,
        };
        let disturbed = std::mem::take(&mut self.is_disturbed).then_some(DiskEvent::Disturbed);
        self.disk.platter().exports.drain(..).map(event).chain(disturbed).collect()
    }

    /// Later in a conversation, the user clears the folder while the proxy runs.
    fn begin(&mut self, setup: &Setup) -> Result<(), Crash> {
        if self.bug != Some(Bug::ProxyCutsWhatFits) {
            self.policy = setup.policy.clone();
        }
        let mut platter = self.disk.platter();
        platter.clear();
        platter.fatal_writes.clone_from(&self.settings.kills);
        Ok(())
    }

    fn turn(&mut self, ask: &Turn) -> Result<Action, Crash> {
        if let Some(summary) = ask.summary {
            self.answer(match summary {
                Ok(text) => Answer::Text { text, is_cut_off: false, input_tokens: None },
                Err(Rejected { cut_off: Some(text), .. }) => {
                    Answer::Text { text, is_cut_off: true, input_tokens: None }
                }
                Err(Rejected { status, body, .. }) => Answer::Error { status: *status, body },
            });
        }
        if std::mem::take(&mut self.are_others_due) {
            for other in self.settings.others.clone() {
                self.let_other_ask(other, ask);
            }
        }
        let outgoing = match self.next_effect(ask)? {
            Effect::Send(outgoing) => outgoing,
            Effect::PassOn(ending) => {
                self.call = None;
                return Ok(match ending {
                    Ending::CannotFit(reason) => Action::CannotFit(reason),
                    Ending::Failed(reason) => Action::Refuse(reason),
                    Ending::Answered | Ending::MayPass => unreachable!("these end a call at once"),
                });
            }
        };
        let proposal = self.propose(&outgoing, ask)?;
        Ok(if outgoing.purpose == Purpose::Summary {
            Action::SummariseWith(proposal)
        } else {
            Action::Send(proposal)
        })
    }

    fn accepted(&mut self, usage: Option<Usage>) -> Result<Receipt, Crash> {
        let answer = Answer::Text {
            text: "Done.",
            is_cut_off: false,
            input_tokens: usage.and_then(Usage::input),
        };
        if let None | Some(Effect::PassOn(Ending::Answered)) = self.answer(answer) {
            self.call = None;
            return Ok(Receipt::Whole);
        }
        Ok(Receipt::Truncated)
    }

    /// Where the error may pass, the client waits and asks again.
    fn rejected(&mut self, status: u16, body: &str) -> Result<Remedy, Crash> {
        if let None | Some(Effect::PassOn(Ending::MayPass | Ending::Answered)) =
            self.answer(Answer::Error { status, body })
        {
            self.call = None;
            return Ok(Remedy::Wait);
        }
        Ok(Remedy::Retry)
    }
}
