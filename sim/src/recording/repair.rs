//! Flat messages, however untidy, to well-formed exchanges.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use overbrim_kernel::{Image, Kind, Message, Text, Tool};
use serde_json::{Value, json};

use super::repairs::{Repair, Repairs};
use crate::scenario::script::{Call, Exchange, Reasoning, Round};

const NO_OPENING: &str = "(the recording starts here)";
const NO_TEXT: &str = "(no text)";
const NO_RESULT: &str = "(no result was recorded)";
const NO_OUTPUT: &str = "(no output)";
const NO_NAME: &str = "tool";

/// Whether the user says or shows anything in `message`.
pub(super) fn is_prompt(message: &Message) -> bool {
    *message.kind() == Kind::User && !(is_blank(message.text()) && message.images().is_empty())
}

/// The system text and the exchanges of a conversation.
pub(super) fn mend(messages: &[Message], repairs: &mut Repairs) -> (Option<Text>, Vec<Exchange>) {
    let mut sorter = Sorter::new(repairs);
    messages.iter().for_each(|message| sorter.take(message));
    let Sorter { system, turns, replies, stray_images, .. } = sorter;

    let mut exchanges = turns;
    for (turn, image) in stray_images {
        exchanges[turn].images.push(image);
    }
    let mut ids = UniqueIds::new(messages);
    for reply in replies {
        exchanges[reply.turn].rounds.push(reply.into_round(&mut ids, repairs));
    }
    let is_open = |exchange: &&Exchange| exchange.rounds.last().is_none_or(|r| !r.calls.is_empty());
    repairs.add(Repair::NoClosingReply, exchanges.iter().filter(is_open).count());
    (join(&system), exchanges)
}

/// The recorded messages that make up one reply of the model.
#[derive(Default)]
struct ModelTurn<'a> {
    turn: usize,
    reasoning: Vec<&'a Message>,
    said: Vec<&'a Message>,
    calls: Vec<RecordedCall<'a>>,
    /// Whether a result has arrived, so that what the model says next is a new reply.
    answered: bool,
}

struct RecordedCall<'a> {
    tool: &'a Tool,
    /// None where only the result was recorded.
    arguments: Option<&'a Text>,
    result: Option<&'a Message>,
}

/// Sorts messages into turns and replies, and brings each result to its call.
struct Sorter<'a, 'r> {
    repairs: &'r mut Repairs,
    system: Vec<&'a Message>,
    turns: Vec<Exchange>,
    replies: Vec<ModelTurn<'a>>,
    /// Images that a script has no other place for, each with its turn.
    stray_images: Vec<(usize, Image)>,
    /// For each id, the latest reply that used it, and its calls there that still wait.
    waiting: BTreeMap<&'a str, (usize, VecDeque<usize>)>,
    /// No call of the latest reply before this one still waits.
    first_waiting: usize,
}

impl<'a, 'r> Sorter<'a, 'r> {
    fn new(repairs: &'r mut Repairs) -> Self {
        Self {
            repairs,
            system: Vec::new(),
            turns: Vec::new(),
            replies: Vec::new(),
            stray_images: Vec::new(),
            waiting: BTreeMap::new(),
            first_waiting: 0,
        }
    }

    fn take(&mut self, message: &'a Message) {
        let blank = is_blank(message.text());
        if matches!(message.kind(), Kind::System | Kind::Assistant) {
            let turn = self.turns.len().saturating_sub(1);
            self.stray_images.extend(message.images().iter().map(|&image| (turn, image)));
            self.repairs.add(Repair::ReplyImage, message.images().len());
        }
        match message.kind() {
            Kind::System if blank => {}
            Kind::System => {
                self.repairs.add(Repair::LateSystem, usize::from(!self.turns.is_empty()));
                self.system.push(message);
            }
            Kind::User => {
                let user = or_placeholder(message.text(), NO_TEXT, Repair::BlankUser, self.repairs);
                self.turns.push(Exchange {
                    user,
                    images: message.images().into(),
                    ..Exchange::default()
                });
            }
            Kind::ToolCall(tool) => self.call(tool, message.text()),
            Kind::ToolResult(tool) => self.result(tool, message),
            Kind::Reasoning(_) if blank => self.repairs.note(Repair::BlankReasoning),
            Kind::Reasoning(_) => self.reply(|r| r.calls.is_empty()).reasoning.push(message),
            _ if blank => self.repairs.note(Repair::EmptyReply),
            // A reply without calls would end the turn, so all text up to the next call is one.
            _ => self.reply(|reply| reply.calls.is_empty()).said.push(message),
        }
    }

    /// The turn's latest reply if `goes_on` says so, or else a new one.
    fn reply(&mut self, goes_on: fn(&ModelTurn) -> bool) -> &mut ModelTurn<'a> {
        if self.turns.is_empty() {
            self.repairs.note(Repair::NoOpening);
            self.turns.push(Exchange { user: NO_OPENING.into(), ..Exchange::default() });
        }
        let turn = self.turns.len() - 1;
        if !self.replies.last().is_some_and(|reply| reply.turn == turn && goes_on(reply)) {
            self.replies.push(ModelTurn { turn, ..ModelTurn::default() });
            self.first_waiting = 0;
        }
        self.replies.last_mut().expect("there was one, or one was added")
    }

    fn call(&mut self, tool: &'a Tool, arguments: &'a Text) {
        let calls = &mut self.reply(|reply| !reply.answered).calls;
        let call = calls.len();
        calls.push(RecordedCall { tool, arguments: Some(arguments), result: None });
        let latest = self.replies.len() - 1;
        let (reply, calls) = self.waiting.entry(&tool.call_id).or_default();
        if *reply != latest {
            *reply = latest;
            calls.clear();
        }
        calls.push_back(call);
    }

    fn result(&mut self, tool: &'a Tool, result: &'a Message) {
        let Some((place, call)) = self.find_call(&tool.call_id) else {
            let reply = self.reply(|_| true);
            reply.answered = true;
            return reply.calls.push(RecordedCall { tool, arguments: None, result: Some(result) });
        };
        let is_latest = place + 1 == self.replies.len();
        let reply = &mut self.replies[place];
        if !is_latest || reply.turn + 1 != self.turns.len() {
            self.repairs.note(Repair::LateResult);
        }
        reply.answered = true;
        reply.calls[call].result = Some(result);
    }

    /// The reply and the call that a result answers. With no id, that is the next one that waits.
    fn find_call(&mut self, id: &str) -> Option<(usize, usize)> {
        if is_blank(id) {
            let calls = &self.replies.last()?.calls;
            while calls.get(self.first_waiting)?.result.is_some() {
                self.first_waiting += 1;
            }
            return Some((self.replies.len() - 1, self.first_waiting));
        }
        let (reply, waiting) = self.waiting.get_mut(id)?;
        let calls = &self.replies[*reply].calls;
        let mut waiting = std::iter::from_fn(|| waiting.pop_front());
        Some((*reply, waiting.find(|&call| calls[call].result.is_none())?))
    }
}

impl ModelTurn<'_> {
    fn into_round(self, ids: &mut UniqueIds, repairs: &mut Repairs) -> Round {
        repairs.add(Repair::SplitReply, self.said.len().saturating_sub(1));
        if self.said.is_empty() && self.calls.is_empty() {
            repairs.note(Repair::OnlyReasoning);
            return Round { say: join(&self.reasoning), ..Round::default() };
        }
        let signature = self.reasoning.iter().find_map(|message| match message.kind() {
            Kind::Reasoning(signature) => signature.clone(),
            _ => None,
        });
        Round {
            reasoning: join(&self.reasoning).map(|text| Reasoning { text, signature }),
            say: join(&self.said),
            calls: self.calls.into_iter().map(|call| call.mend(ids, repairs)).collect(),
        }
    }
}

impl RecordedCall<'_> {
    fn mend(self, ids: &mut UniqueIds, repairs: &mut Repairs) -> Call {
        let Tool { name, call_id, .. } = self.tool;
        // A call that is made up whole counts as one repair.
        let mut uncounted = Repairs::default();
        repairs.add(Repair::NoCall, usize::from(self.arguments.is_none()));
        let of_call = if self.arguments.is_some() { &mut *repairs } else { &mut uncounted };
        of_call.add(Repair::NoName, usize::from(is_blank(name)));
        let id = ids.claim(call_id, of_call);
        let args = self.arguments.map_or_else(|| "{}".into(), |text| as_object(text, of_call));

        let recorded = self.result.map(|result| {
            let text = or_placeholder(result.text(), NO_OUTPUT, Repair::EmptyResult, repairs);
            (text, result.images().into())
        });
        repairs.add(Repair::NoResult, usize::from(recorded.is_none()));
        let (result, images) = recorded.unwrap_or_else(|| (NO_RESULT.into(), Vec::new()));
        let name = if is_blank(name) { NO_NAME.into() } else { name.clone() };
        Call { name, id, args, result, images }
    }
}

/// Lets the first call with an id keep it, and makes up ids that the log has nowhere.
struct UniqueIds {
    /// Each recorded id, and whether a call has claimed it.
    claimed: BTreeMap<Arc<str>, bool>,
    made_up: usize,
}

impl UniqueIds {
    fn new(messages: &[Message]) -> Self {
        let tools = messages.iter().filter_map(|message| message.kind().tool());
        Self { claimed: tools.map(|tool| (tool.call_id.clone(), false)).collect(), made_up: 0 }
    }

    fn claim(&mut self, id: &Arc<str>, repairs: &mut Repairs) -> Arc<str> {
        if is_blank(id) {
            repairs.note(Repair::NoId);
        } else if self.claimed.insert(id.clone(), true) == Some(true) {
            repairs.note(Repair::ReusedId);
        } else {
            return id.clone();
        }
        loop {
            self.made_up += 1;
            let id = format!("call_{}", self.made_up);
            if !self.claimed.contains_key(id.as_str()) {
                return id.into();
            }
        }
    }
}

fn as_object(arguments: &Text, repairs: &mut Repairs) -> Text {
    let mended = super::records::replace_lone_surrogates(arguments, repairs);
    if matches!(serde_json::from_str(&mended), Ok(Value::Object(_))) {
        return (*mended).into();
    }
    repairs.note(Repair::Arguments);
    let object = if is_blank(arguments) { json!({}) } else { json!({ "input": arguments }) };
    object.to_string().into()
}

fn or_placeholder(text: &Text, placeholder: &str, repair: Repair, repairs: &mut Repairs) -> Text {
    if !is_blank(text) {
        return text.clone();
    }
    repairs.note(repair);
    placeholder.into()
}

fn join(messages: &[&Message]) -> Option<Text> {
    let texts: Vec<_> = messages.iter().map(|message| message.text().as_str()).collect();
    (!texts.is_empty()).then(|| texts.join("\n\n").into())
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}
