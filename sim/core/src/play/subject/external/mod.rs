//! A subject in another process, behind the JSON-lines protocol.

mod adapters;
mod launcher;
mod peer;
mod reply;
mod unicode;

use std::sync::Arc;

pub use adapters::Script;
pub use launcher::Launcher;
use overbrim_kernel::{Message, Receipt, Remedy, Usage};
pub use peer::ask_parent;
use serde_json::value::RawValue;

use self::peer::Peer;
use super::protocol::{Ends, Feature, Fields, Messages, Op, RequestLine, shared_start};
use super::{Action, Block, Crash, Declined, Setup, Span, SubjectDriver, Turn};
use crate::judge::Features;
use crate::judge::trace::Purpose;
use crate::play::subject::format::{Chat, Format};
use crate::scenario::Key;

pub struct External {
    launcher: Arc<Launcher>,
    /// `None` after a crash, until the next request starts another.
    peer: Option<Peer>,
    name: String,
    features: Vec<Feature>,
    format: Option<Format>,
    setup: Option<Setup>,
    conversation: Conversation,
}

struct Conversation {
    /// `None` while a subject with `memory` holds it.
    state: Option<Box<RawValue>>,
    /// Under `memory`, the last messages that went each way.
    told: Vec<Message>,
    shown: Vec<Message>,
}

impl Conversation {
    fn resuming(state: Option<Box<RawValue>>) -> Self {
        let state = state.or_else(|| Some(RawValue::NULL.to_owned()));
        Self { state, told: Vec::new(), shown: Vec::new() }
    }
}

impl External {
    /// The scenario keys for which its format has no place.
    pub fn keys_that_it_cannot_meet(&self) -> &'static [Key] {
        match self.format {
            Some(Format::Openai) => &[Key::Reasoning, Key::ToolImages],
            Some(Format::Anthropic) => &[Key::System],
            _ => &[],
        }
    }

    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// What every op about the conversation carries.
    fn about<'a>(&self, op: Op, ask: &Turn<'a>) -> RequestLine<'a> {
        let (is_ladder, heals) = (self.has(Feature::Ladder), self.has(Feature::Heal));
        let purpose = if ask.is_full_compression { Purpose::Summary } else { Purpose::Turn };
        RequestLine {
            op,
            budget: Some(ask.budget),
            last_input_tokens: Some(ask.last_input_tokens),
            overflowed: Some(ask.overflowed),
            schema_tokens: Some(ask.schema_tokens),
            messages: Some(Messages::Ours(ask.messages)),
            model: heals.then_some(ask.model),
            schemas: ask.schemas.filter(|_| heals),
            purpose: is_ladder.then_some(purpose),
            tags: self.has(Feature::Compress).then_some(ask.tags),
            export_failure: ask.exported.and_then(Result::err),
            ..RequestLine::default()
        }
    }

    /// System text that the format keeps apart goes with the first message, and off the budget.
    fn in_format<'a>(
        &self,
        request: RequestLine<'a>,
        chat: &Chat,
        told: Option<&[Message]>,
    ) -> RequestLine<'a> {
        let kept = told.map(|told| chat.shared_start(told));
        let texts: Vec<&str> = chat.system.iter().map(|message| message.text().as_str()).collect();
        let tokenizer = self.setup.as_ref().map(|setup| setup.tokenizer).unwrap_or_default();
        let taken: u64 = texts.iter().map(|text| tokenizer.count(text)).sum();
        RequestLine {
            budget: request.budget.map(|budget| budget.saturating_sub(taken).max(1)),
            system: (kept.unwrap_or(0) == 0 && !texts.is_empty()).then(|| texts.join("\n\n")),
            kept,
            messages: Some(Messages::Theirs(chat.write(
                kept.unwrap_or(0),
                self.setup.as_ref().is_some_and(|setup| setup.has_parts),
            ))),
            ..request
        }
    }

    /// One exchange. If anything is amiss, the process is ended.
    fn call<T>(
        &mut self,
        request: RequestLine,
        read: impl FnOnce(&reply::ReplyLine) -> Result<T, String>,
    ) -> Result<T, Crash> {
        let mut peer = match self.peer.take() {
            Some(peer) => peer,
            None => self.launcher.start()?.0,
        };
        let lasts = request.rehearse.is_none();
        let remembers = self.has(Feature::Memory) && lasts;
        let op = request.op;
        let history = match request.messages {
            Some(Messages::Ours(history)) => Some(history),
            _ => None,
        };
        let chat = self.format.zip(history).map(|(format, history)| Chat::new(format, history));
        let told = remembers.then_some(&self.conversation.told[..]);
        let request = match (&chat, history) {
            (Some(chat), _) => self.in_format(request, chat, told),
            (None, Some(history)) => {
                let kept = told.map(|told| shared_start(history, told));
                let messages = Some(Messages::Ours(&history[kept.unwrap_or(0)..]));
                RequestLine { kept, messages, ..request }
            }
            (None, None) => request,
        };
        let setup = self.setup.as_ref().filter(|_| self.has(Feature::Ladder));
        let request = RequestLine {
            features: Some(&self.features[..]).filter(|features| !features.is_empty()),
            policy: setup.map(|setup| &setup.policy),
            meter: setup.map(|setup| setup.meter),
            tokenizer: setup.map(|setup| setup.tokenizer),
            state: self.conversation.state.as_deref(),
            ..request
        };
        let (value, state) = peer.exchange(&request, |mut fields: Fields, bad_bytes| {
            let shown = (remembers && chat.is_none()).then_some(&self.conversation.shown[..]);
            let chat = chat.as_ref();
            let value = read(&reply::ReplyLine { fields: &fields, bad_bytes, shown, chat })?;
            Ok((value, fields.take("state")))
        })?;
        self.peer = Some(peer);

        let conversation = &mut self.conversation;
        if let Some(history) = history.filter(|_| remembers) {
            let kept = shared_start(history, &conversation.told);
            conversation.told.truncate(kept);
            conversation.told.extend_from_slice(&history[kept..]);
        }
        if remembers && op != Op::State {
            conversation.state = None;
        } else if lasts && state.is_some() {
            conversation.state = state;
        }
        Ok(value)
    }
}

impl SubjectDriver for External {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn features(&self) -> Features {
        Features::declared(&self.features)
    }

    fn begin(&mut self, setup: &Setup) -> Result<(), Crash> {
        (self.setup, self.conversation) = (Some(setup.clone()), Conversation::resuming(None));
        Ok(())
    }

    fn turn(&mut self, ask: &Turn) -> Result<Action, Crash> {
        let features = self.features();
        let request = RequestLine {
            exported: ask.exported.and_then(Result::ok),
            summary: ask.summary.and_then(Result::ok),
            summary_failure: ask.summary.and_then(Result::err),
            ..self.about(Op::Turn, ask)
        };
        let action = self.call(request, |reply| reply.action(features, ask))?;
        if let Action::Send(proposal) = &action
            && self.has(Feature::Memory)
        {
            self.conversation.shown.clone_from(&proposal.messages);
        }
        Ok(action)
    }

    fn rehearse(&mut self, ask: &Turn) -> Result<Action, Crash> {
        let (features, request) =
            (self.features(), RequestLine { rehearse: Some(true), ..self.about(Op::Turn, ask) });
        self.call(request, |reply| reply.action(features, ask))
    }

    fn restart(&mut self) -> Result<(), Crash> {
        if self.conversation.state.is_none() {
            self.call(RequestLine { op: Op::State, ..RequestLine::default() }, |_| Ok(()))?;
        }
        self.conversation = Conversation::resuming(self.conversation.state.take());
        self.peer = None;
        Ok(())
    }

    fn page(&mut self, ask: &Turn, text: &str, offset: usize) -> Result<usize, Crash> {
        let about = self.about(Op::Page, ask);
        let request =
            RequestLine { messages: None, text: Some(text), offset: Some(offset), ..about };
        self.call(request, |reply| reply.fields.need("end"))
    }

    fn accepted(&mut self, usage: Option<Usage>) -> Result<Receipt, Crash> {
        let request = RequestLine { op: Op::Accepted, usage, ..RequestLine::default() };
        self.call(request, |reply| Ok(reply.fields.get("receipt")?.unwrap_or(Receipt::Whole)))
    }

    fn rejected(&mut self, status: u16, body: &str) -> Result<Remedy, Crash> {
        let (status, body) = (Some(status), Some(body));
        let request = RequestLine { op: Op::Rejected, status, body, ..RequestLine::default() };
        self.call(request, |reply| reply.fields.need("remedy"))
    }

    fn compress(
        &mut self,
        ask: &Turn,
        span: &Span,
        text: &str,
    ) -> Result<Result<Block, Declined>, Crash> {
        let range = match span.clone() {
            Span::Range { refs: [start, end], ids: [start_id, end_id] } => {
                Some(Ends { start, end, start_id, end_id })
            }
            Span::All => None,
        };
        let request = RequestLine { range, summary: Some(text), ..self.about(Op::Compress, ask) };
        self.call(request, |reply| {
            if let Some(reason) = reply.words("declined")? {
                let is_final = reply.fields.get("final")?.unwrap_or(false);
                return Ok(Err(Declined { reason, is_final }));
            }
            reply.fields.need("block").map(Ok)
        })
    }

    fn decompress(&mut self, ask: &Turn, id: &str) -> Result<Option<String>, Crash> {
        let request = RequestLine { id: Some(id), ..self.about(Op::Decompress, ask) };
        self.call(request, |reply| reply.words("text"))
    }
}

impl Drop for External {
    fn drop(&mut self) {
        if let Some(peer) = self.peer.take() {
            self.launcher.give_back(peer);
        }
    }
}
