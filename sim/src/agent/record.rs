//! Makes a trace of what the model heard.
//!
//! The history is what the user and the model said, and each tool result as the agent first sent
//! it, unless that was cut. All else in a request is the agent's own, and may change as the agent likes.

use overbrim_kernel::{Kind, Message, Tool};
use overbrim_wire::ToolCall;
use serde_json::Value;

use super::ending::Played;
use super::label;
use super::model::{Part, ReceivedRequest};
use super::script::{Read, Script, Turn, calls_as_text};
use crate::judge::follow::{Source, Sources, fate_in};
use crate::judge::trace::{Recorder, SelfReport, Setting, Trace};
use crate::play::subject::{PartialMessage, identify};
use crate::provider::Limits;

pub fn trace(setting: Setting, limits: Limits, script: &Script, played: &[Played]) -> Trace {
    let recorder = Recorder::new(setting, None);
    let requests = played.iter().flat_map(|turn| &turn.heard).filter(|it| !it.is_side());
    let sends_calls = !requests
        .map(|it| &it.request.messages)
        .any(|messages| (0..messages.len()).any(|at| calls_as_text(messages, at).is_some()));
    let mut writer = Writer { recorder, played, knows_overhead: false, sends_calls };
    for (turn, Played { heard, ending, shortfall, .. }) in script.turns.iter().zip(played) {
        writer.recorder.begin_turn(limits);
        writer.recorder.remember(turn.user.clone());
        let mut is_answered = false;
        for heard in heard {
            writer.request(heard);
            match heard.part.filter(|_| !heard.is_side()) {
                Some(Part::Batch(batch)) => writer.calls(heard, &turn.batches[batch]),
                Some(Part::Reply) if !std::mem::replace(&mut is_answered, true) => {
                    writer.reply(turn, heard)
                }
                _ => {}
            }
        }
        if let Some(cause) = &shortfall {
            writer.recorder.fell_short(cause.clone());
        }
        writer.recorder.end_turn(ending.clone());
    }
    writer.recorder.finish()
}

struct Writer<'a> {
    recorder: Recorder,
    played: &'a [Played],
    knows_overhead: bool,
    /// As calls, and not as the model's text.
    sends_calls: bool,
}

impl Writer<'_> {
    fn request(&mut self, heard: &ReceivedRequest) {
        let history: Vec<Message> = self.recorder.history().cloned().collect();
        let own: Vec<Message> =
            heard.request.messages.iter().map(|it| label::renamed(it, "")).collect();
        let partial: Vec<PartialMessage> = own.iter().map(PartialMessage::from).collect();
        let messages = identify(&partial, &history, &self.recorder.sources, false).unwrap_or(own);
        let max_output = heard.request.max_output.unwrap_or(0).min(u32::MAX.into());
        self.recorder.set_schemas(heard.request.schemas.as_ref());
        let mut request = self.recorder.request(heard.purpose, &messages, max_output);
        (request.tokens, request.bytes, request.cached) = (heard.tokens, heard.bytes, heard.cached);
        request.is_side_request = heard.is_side();
        (request.reply, request.malformed) = (heard.reply, heard.malformed.clone());
        if !request.is_side_request && !std::mem::replace(&mut self.knows_overhead, true) {
            self.recorder.learn_overhead(&request);
        }
        request.error = heard.error.clone();
        self.recorder.log_request(request, SelfReport::default());
        if let Some(text) = heard.summary.as_deref().filter(|_| heard.is_side()) {
            self.recorder.model_wrote(text, &messages, heard.is_cut_off);
        }
    }

    /// A reply in a tool call joins the history as that call, if the agent sends it back so.
    fn reply(&mut self, turn: &Turn, heard: &ReceivedRequest) {
        let is_sent = |call: &ToolCall| {
            self.sent().any(|(_, it)| it.kind().tool().is_some_and(|tool| *tool.call_id == call.id))
        };
        if heard.calls.iter().any(is_sent) {
            self.calls(heard, &[]);
        } else if heard.got_the_reply() {
            self.recorder.remember(turn.reply.clone());
        }
    }

    fn calls(&mut self, heard: &ReceivedRequest, reads: &[Read]) {
        let mut batch = Vec::new();
        for call @ ToolCall { id, name, arguments } in &heard.calls {
            let tool = Tool::new(name.as_str(), id.as_str());
            let is_same = |sent: &Message| {
                serde_json::from_str::<Value>(sent.text())
                    .is_ok_and(|sent| sent.as_object() == Some(arguments))
            };
            let made = Message::new("", Kind::ToolCall(tool.clone()), call.arguments_json());
            // One that the agent writes out as text is its own, like any other wording.
            if self.sends_calls {
                batch.push(self.as_first_sent(made, is_same));
            }
            let file = reads.iter().find(|read| read.call_id == *id).map(|read| &read.content);
            let file = file.cloned().unwrap_or_default();
            let result = Message::new("", Kind::ToolResult(tool), file);
            // A tool may number the lines, or quote them as JSON.
            let mut sources = Sources::default();
            sources.add(result.text(), Source::Message(0));
            let is_intact = |sent: &Message| {
                result.text().is_empty() || fate_in(sent, &result, &sources).is_intact()
            };
            batch.push(self.as_first_sent(result.clone(), is_intact));
        }
        // The order within a batch is the agent's to choose.
        batch.sort_by_key(|&(place, _)| place);
        batch.into_iter().for_each(|(_, message)| self.recorder.remember(message));
    }

    /// Every message of every request, with its place in that request.
    fn sent(&self) -> impl Iterator<Item = (usize, &Message)> {
        let requests = self.played.iter().flat_map(|turn| &turn.heard);
        requests.flat_map(|heard| heard.request.messages.iter().enumerate())
    }

    /// A call or a result, with its place in the first request that holds it. It is in the agent's
    /// words if they are `faithful`.
    fn as_first_sent(&self, own: Message, faithful: impl Fn(&Message) -> bool) -> (usize, Message) {
        let id = tool_id(own.kind());
        let sent = self
            .sent()
            .find(|(_, message)| message.kind().tool().is_some() && tool_id(message.kind()) == id);
        let message = sent.map(|(_, sent)| sent).filter(|sent| faithful(sent)).unwrap_or(&own);
        (
            sent.map_or(usize::MAX, |(place, _)| place),
            label::renamed(message, &id.unwrap_or_default()),
        )
    }
}

fn tool_id(kind: &Kind) -> Option<String> {
    kind.tool().map(|tool| format!("{} of {}", kind.label(), tool.call_id))
}
