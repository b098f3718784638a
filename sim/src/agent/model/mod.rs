//! The scripted model behind the provider. It keeps every request that it hears.

mod settle;
mod shape;

use std::sync::{Condvar, Mutex, MutexGuard, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use overbrim_kernel::{Kind, SUMMARY_PROMPT, Text};
use overbrim_wire::{Format, ModelRequest, Stop, ToolCall, ToolChoice, ToolSpec};
pub use settle::settle;
pub use shape::Shape;

use self::shape::Guess;
use super::preset::template::fill;
use super::preset::{CallTemplate, Preset};
use super::script::{Read, Turn};
use super::{Driver, label};
use crate::judge::trace::{Purpose, RecordedReply};
use crate::provider::{Cause, Compliance, Provider, Rejection, SimulatedProvider, Summariser};
use crate::scenario::{ModelSettings, Plan};
use crate::serve::{
    Admission, Backend, CACHED_CONVERSATIONS, LogEntry, ModelReply, Outcome, example,
};

/// How often a batch of calls is made again, because its request may have been a side request.
const MAX_REPEATS: u8 = 3;
/// What the labels and a preset's format add to a summary.
const LABEL_TOKENS: u64 = 40;
/// An agent that takes no prompt while it compacts gets its summary after this long.
const LONGEST_HOLD: Duration = Duration::from_secs(3);
/// Long enough for the prompt to reach the agent first.
const HOLD_AFTER_PROMPT: Duration = Duration::from_millis(200);

/// One request, and what became of it.
#[derive(Debug, Clone)]
pub struct ReceivedRequest {
    guess: Guess,
    /// The preset or the provider knows it for a summary request.
    is_marked: bool,
    /// Known only once the conversation is over. See [`settle`].
    pub purpose: Purpose,
    pub request: ModelRequest,
    pub tokens: u64,
    pub bytes: u64,
    pub cached: u64,
    pub reply: RecordedReply,
    /// What it got of the turn's script.
    pub part: Option<Part>,
    pub calls: Vec<ToolCall>,
    /// The labelled text in its reply that would serve as a summary.
    pub summary: Option<String>,
    /// That text was stopped for length.
    pub is_cut_off: bool,
    /// The body of its rejection.
    pub error: Option<Text>,
    /// Why its format does not allow it. If its body could not be read, the request is empty.
    pub malformed: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Batch(usize),
    Reply,
}

pub struct Model {
    preset: Preset,
    provider: Provider,
    settings: ModelSettings,
    values: Vec<String>,
    /// `None` while the agent is being measured.
    shape: Option<Shape>,
    max_requests: usize,
    /// The agent's working folder, which is made once the provider has an address.
    pub work: OnceLock<String>,
    simulated: Mutex<SimulatedProvider>,
    state: Mutex<State>,
    turn_began: Condvar,
}

#[derive(Default)]
struct State {
    /// `None` while the agent obeys a command, and makes only side requests.
    turn: Option<Turn>,
    batches_made: usize,
    /// The last batch may never have been run, and no request has shown it.
    is_batch_in_doubt: bool,
    /// Of one batch, since a request was last truncated.
    repeats: u8,
    requests_left: usize,
    is_looping: bool,
    is_followed_at_once: bool,
    /// A reply is being kept back until the user has spoken again.
    is_holding: bool,
    serial: usize,
    /// The ids of the summaries that no accepted request for a turn has shown yet.
    unshown: Vec<String>,
    last_served: Option<Instant>,
    heard: Heard,
}

/// What reached the provider in one turn.
#[derive(Default)]
pub struct Heard {
    pub requests: Vec<ReceivedRequest>,
    pub log: Vec<LogEntry>,
}

/// How a turn stands.
pub struct Progress {
    pub is_looping: bool,
    /// The agent is compacting, and the user is to speak now.
    pub is_holding: bool,
    pub last_served: Option<Instant>,
}

impl ReceivedRequest {
    fn new(request: ModelRequest, guess: Guess, reply: RecordedReply) -> Self {
        Self {
            guess,
            is_marked: false,
            purpose: if guess == Guess::Side { Purpose::Side } else { Purpose::Turn },
            request,
            tokens: 0,
            bytes: 0,
            cached: 0,
            reply,
            part: None,
            calls: Vec::new(),
            summary: None,
            is_cut_off: false,
            error: None,
            malformed: None,
        }
    }

    pub fn is_side(&self) -> bool {
        self.purpose != Purpose::Turn
    }

    pub fn is_answer(&self) -> bool {
        !self.is_side() && self.part == Some(Part::Reply)
    }

    /// One that was taken for a side request got a summary in its place.
    pub fn got_the_reply(&self) -> bool {
        self.part == Some(Part::Reply) && self.guess != Guess::Side
    }

    /// Whoever notices that throws the answer away, and asks again.
    fn is_truncated(&self) -> bool {
        matches!(self.reply, RecordedReply::Truncated { .. })
    }

    /// Whether it holds anything of the reply that `earlier` got.
    fn follows(&self, earlier: &Self) -> bool {
        let is_its_call = |id: &str| earlier.calls.iter().any(|call| call.id == id);
        let mut tools = self.request.messages.iter().filter_map(|message| message.kind().tool());
        tools.any(|tool| is_its_call(&tool.call_id))
            || earlier.summary.as_deref().and_then(label::first_id).is_some_and(|id| self.shows(id))
    }

    pub fn shows(&self, id: &str) -> bool {
        place_of(&self.request, id).is_some()
    }
}

/// The message, and the place in it, of the text with this label.
fn place_of(request: &ModelRequest, id: &str) -> Option<(usize, usize)> {
    let mut messages = request.messages.iter().enumerate();
    messages.find_map(|(at, message)| Some((at, label::find(message.text(), id)?)))
}

/// A call that is not in the script, with `text` for each string that it needs.
fn side_call(serial: usize, tool: &ToolSpec, text: &str) -> ModelReply {
    let arguments = example::value(&tool.schema, text).as_object().cloned().unwrap_or_default();
    let call = ToolCall { id: format!("side_{serial}"), name: tool.name.clone(), arguments };
    ModelReply { calls: vec![call], ..ModelReply::default() }
}

fn shows_batch(request: &ModelRequest, batch: &[Read]) -> bool {
    batch.iter().any(|read| request.messages.iter().any(|it| it.text().contains(&read.file)))
}

impl Model {
    pub fn new(driver: &Driver, plan: &Plan, shape: Option<Shape>) -> Self {
        Self {
            preset: driver.preset.clone(),
            provider: plan.scenario.provider.clone(),
            settings: plan.scenario.model,
            values: plan.values.clone(),
            shape,
            max_requests: driver.options.max_requests,
            work: OnceLock::new(),
            simulated: Mutex::new(SimulatedProvider::new(CACHED_CONVERSATIONS)),
            state: Mutex::default(),
            turn_began: Condvar::new(),
        }
    }

    /// `None` is for a command, whose requests are counted with the next turn's.
    /// With `is_followed_at_once`, a side request after the answer gets no reply until the next turn.
    pub fn begin(&self, turn: Option<&Turn>, is_followed_at_once: bool) {
        let mut state = self.state();
        let faults = turn.map_or(&[][..], |turn| &turn.faults);
        self.simulated.lock().expect("no holder panics").begin_turn(faults);
        let scripted = turn.map_or(0, |turn| turn.batches.len() + 1);
        *state = State {
            turn: turn.cloned(),
            requests_left: self.max_requests + faults.len() + scripted,
            serial: state.serial,
            unshown: std::mem::take(&mut state.unshown),
            heard: std::mem::take(&mut state.heard),
            is_followed_at_once,
            ..State::default()
        };
        self.turn_began.notify_all();
    }

    pub fn is_measuring(&self) -> bool {
        self.shape.is_none()
    }

    pub fn progress(&self) -> Progress {
        let state = self.state();
        Progress {
            is_looping: state.is_looping,
            is_holding: state.is_holding,
            last_served: state.last_served,
        }
    }

    pub fn end_turn(&self) -> Heard {
        std::mem::take(&mut self.state().heard)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    fn is_marked(&self, request: &ModelRequest) -> bool {
        let system = request.messages.iter().filter(|message| *message.kind() == Kind::System);
        // The user's own words never make a summary request.
        let last = request.messages.last().filter(|message| {
            let is_prompt = |span: &label::Span| span.range.len() == message.text().trim().len();
            *message.kind() == Kind::User && !label::spans(message.text()).iter().any(is_prompt)
        });
        let marks = &self.preset.summary_marks;
        request.is_compaction
            || last.is_some_and(|last| last.text().starts_with(SUMMARY_PROMPT))
            || system.chain(last).any(|it| marks.iter().any(|mark| it.text().contains(&**mark)))
    }

    fn guess(&self, state: &State, request: &ModelRequest) -> Guess {
        let Some(turn) = &state.turn else { return Guess::Side };
        let (prompt, reply) =
            (place_of(request, turn.user.id()), place_of(request, turn.reply.id()));
        let looks_back = reply.zip(prompt).is_some_and(|(reply, prompt)| {
            prompt < reply && *request.messages[reply.0].kind() == Kind::Assistant
        });
        let is_over =
            |it: &ReceivedRequest| it.guess == Guess::Turn && it.is_answer() && !it.is_truncated();
        let shows_new_summary = state.unshown.iter().any(|id| place_of(request, id).is_some());
        let guess = |shape: &Shape| shape.guess(request, turn.user.id(), shows_new_summary);
        match self.shape.as_ref().map_or(Guess::Unsure, guess) {
            Guess::Unsure if looks_back || state.heard.requests.iter().any(is_over) => Guess::Side,
            guess => guess,
        }
    }

    /// Any side request gets a summary, since only its later use tells whether it was for one.
    fn summary(&self, serial: usize, heard: &mut ReceivedRequest) -> ModelReply {
        let request = &heard.request;
        let provider = self.provider(request.format);
        let max_tokens = provider.output_left(heard.tokens, request.max_output.unwrap_or(u64::MAX));
        let may_call = self.settings.compress == Compliance::Call
            && request.tool_choice != ToolChoice::Forbidden;
        if let Some(tool) = request.tools.first().filter(|_| may_call) {
            return side_call(serial, tool, "notes.txt");
        }
        let summariser = self.settings.summariser(
            provider.tokenizer,
            max_tokens.saturating_sub(LABEL_TOKENS),
            &self.values,
        );
        let text = summariser.write(&request.messages);
        heard.is_cut_off = summariser.stops_for_length();
        heard.summary = (!text.is_empty()).then(|| label::wrap_summary(serial, &text));
        let text = match (&self.preset.summary_format, &heard.summary) {
            (Some(format), Some(summary)) => fill(format, &[("summary", summary)]),
            (_, summary) => summary.clone().unwrap_or_default(),
        };
        let forced = request.tools.iter().find(|tool| match &request.tool_choice {
            ToolChoice::Named(name) => tool.name == *name,
            choice => *choice == ToolChoice::Any && request.tools.len() == 1,
        });
        if heard.is_cut_off {
            return ModelReply { stop: Stop::MaxOutput, ..ModelReply::text(text) };
        }
        forced.map_or_else(|| ModelReply::text(text.clone()), |tool| side_call(serial, tool, &text))
    }

    /// The next part of the turn's script.
    fn go_on(&self, state: &mut State, heard: &mut ReceivedRequest) -> ModelReply {
        let (request, is_unsure) = (&heard.request, heard.guess == Guess::Unsure);
        let turn = state.turn.as_ref().expect("a command makes only side requests");
        let reader = CallTemplate::reader(&request.tools, self.preset.tool.as_ref());
        if reader.is_some() && state.is_batch_in_doubt && state.repeats < MAX_REPEATS {
            (state.batches_made, state.repeats) = (state.batches_made - 1, state.repeats + 1);
        }
        let mut texts = Vec::new();
        if is_unsure {
            // Were this a request for a summary, the reply would have to hold `recall`'s values.
            let max_tokens = if self.values.is_empty() { 0 } else { u64::MAX };
            let brief = Summariser {
                max_tokens,
                wanted_tokens: Some(16),
                values: &self.values,
                ..Summariser::unbounded()
            };
            let shortest = brief.write(&request.messages);
            heard.summary = Some(label::wrap_summary(state.serial, &shortest));
            texts.extend(heard.summary.clone());
        }
        if let Some((batch, reader)) = turn.batches.get(state.batches_made).zip(reader) {
            let work = self.work.get().map_or(".", String::as_str);
            let call =
                |read: &Read| reader.call(&read.call_id, &[("file", &read.file), ("work", work)]);
            heard.calls = batch.iter().map(call).collect();
            heard.part = Some(Part::Batch(state.batches_made));
            state.batches_made += 1;
            state.is_batch_in_doubt = is_unsure || heard.is_truncated();
            if heard.is_truncated() {
                state.repeats = 0;
            }
        } else {
            heard.part = Some(Part::Reply);
            let reply = turn.reply.text();
            match self.preset.answer.as_ref().filter(|tool| tool.is_among(&request.tools)) {
                Some(tool) => {
                    heard.calls =
                        vec![tool.call(&format!("end_{}", state.serial), &[("reply", reply)])];
                }
                None => texts.push(reply.to_string()),
            }
        }
        let text = (!texts.is_empty()).then(|| texts.join("\n"));
        ModelReply { text, calls: heard.calls.clone(), ..ModelReply::default() }
    }
}

impl State {
    /// The calls were run if any request shows one, be it a summary request or a rejected one.
    fn look_for_batch(&mut self, request: &ModelRequest) {
        let Some(turn) = self.turn.as_ref().filter(|_| self.is_batch_in_doubt) else { return };
        if shows_batch(request, &turn.batches[self.batches_made - 1]) {
            (self.is_batch_in_doubt, self.repeats) = (false, 0);
        }
    }

    fn hear(&mut self, heard: ReceivedRequest) {
        match self.requests_left.checked_sub(1) {
            Some(left) => {
                self.requests_left = left;
                self.heard.requests.push(heard);
            }
            None => self.is_looping = true,
        }
    }
}

impl Backend for Model {
    fn provider(&self, format: Format) -> Provider {
        self.provider.clone().with_defaults_of(format)
    }

    fn simulated(&self) -> &Mutex<SimulatedProvider> {
        &self.simulated
    }

    fn complete(
        &self,
        request: &ModelRequest,
        admission: &Admission,
    ) -> Result<ModelReply, Rejection> {
        let (is_marked, mut state) = (self.is_marked(request), self.state());
        let guess = if is_marked { Guess::Side } else { self.guess(&state, request) };
        state.serial += 1;
        state.look_for_batch(request);
        let Admission { tokens, bytes, ref answer, .. } = *admission;
        let mut heard = ReceivedRequest {
            is_marked: is_marked || state.turn.is_none(),
            malformed: request.invalid.as_ref().map(|error| error.message.clone()),
            error: answer.as_ref().err().map(|rejection| rejection.body.as_str().into()),
            tokens,
            bytes,
            cached: answer.as_ref().map_or(0, |accepted| accepted.cached),
            ..ReceivedRequest::new(request.clone(), guess, RecordedReply::of(answer, tokens))
        };
        let said = answer.clone().map(|_| match guess {
            Guess::Side => self.summary(state.serial, &mut heard),
            _ => self.go_on(&mut state, &mut heard),
        });
        if guess != Guess::Side && said.is_ok() {
            state.unshown.retain(|id| !heard.shows(id));
        }
        state.unshown.extend(heard.summary.as_deref().and_then(label::first_id).map(str::to_owned));
        let is_answered = state.heard.requests.iter().any(ReceivedRequest::is_answer);
        state.hear(heard);
        if guess == Guess::Side && is_answered && state.is_followed_at_once {
            state.is_holding = true;
            drop(self.turn_began.wait_timeout_while(state, LONGEST_HOLD, |state| state.is_holding));
            thread::sleep(HOLD_AFTER_PROMPT);
        }
        said
    }

    fn log(&self, entry: &LogEntry) {
        let mut state = self.state();
        state.last_served = Some(Instant::now());
        if let Outcome::Malformed(why) = &entry.outcome {
            let reply = RecordedReply::Rejected { cause: Cause::Invalid, status: entry.status };
            let heard = ReceivedRequest::new(ModelRequest::default(), Guess::Side, reply);
            state.hear(ReceivedRequest { malformed: Some(why.clone()), ..heard });
        }
        if !state.is_looping {
            state.heard.log.push(entry.clone());
        }
    }
}
