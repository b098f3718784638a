//! Turns what the proxy sends into what the simulated provider takes, and its answers into bytes.

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use overbrim_kernel::{Kind, LAST_RESORT_MARKER, Message, SUMMARY_HEADER};
use overbrim_proxy::{Exchange, ReplyReader};
use overbrim_wire::{ApiError, ModelRequest, Reading, Reply, Route, Stop, Usage};
use serde_json::Value;

use super::client::{COMPACTED, Client, DOCUMENT, SETTING};
use super::disk::ROOT;
use crate::play::subject::{Crash, PartialMessage, TurnInput, identify};

const HANDOFF_NOTE: &str = "[Fresh context";

/// A request, as it is written and as the provider reads it.
pub struct Body {
    route: Route,
    pub bytes: Bytes,
    pub json: Value,
    pub reading: Reading,
}

impl Body {
    pub fn of(route: Route, json: Value) -> Self {
        let bytes = serde_json::to_vec(&json).expect("a value can be written").into();
        Self { bytes, reading: route.read(&json), json, route }
    }

    /// `None` if these are the same bytes.
    pub fn changed_to(&self, bytes: &Bytes) -> Option<Self> {
        (*bytes != self.bytes).then(|| {
            let json = serde_json::from_slice(bytes).unwrap_or_default();
            let (route, bytes) = (self.route.clone(), bytes.clone());
            Self { bytes, reading: route.read(&json), json, route }
        })
    }

    fn has(&self, text: &str) -> bool {
        memchr::memmem::find(&self.bytes, text.as_bytes()).is_some()
    }
}

/// What the provider answers.
pub enum Answer<'a> {
    Text { text: &'a str, is_cut_off: bool, input_tokens: Option<u64> },
    Error { status: u16, body: &'a str },
}

/// The messages of a turn, each with the id of its original in the history.
pub fn messages(
    client: Client,
    sent: &ModelRequest,
    ask: &TurnInput,
) -> Result<Vec<Message>, Crash> {
    let said = sent.messages.iter().skip_while(|message| *message.kind() == Kind::System);
    let compacted: Vec<&Message> = said.take(2).collect();
    let is_compacted = |message: &&Message| {
        client.has_shapes
            && compacted[0].text().as_str() == COMPACTED[0]
            && compacted.contains(message)
    };
    let sent = sent.messages.iter().filter(|it| !is_compacted(it));
    let sent: Vec<_> = sent.flat_map(|it| apart_from_cut_reasoning(it, ask.messages)).collect();
    let ahead_of_own = sent.iter().position(is_proxys_own).unwrap_or(usize::MAX);
    let mut opening = ask.messages[..ahead_of_own.min(ask.messages.len())].iter();
    let partial = |message: &Message| {
        // The document is no part of the history.
        let text = message.text().strip_suffix("\n(attachment)").unwrap_or(message.text());
        let is_same = |it: &&Message| it.kind() == message.kind() && it.text().as_str() == text;
        let original = opening.next().filter(is_same);
        if original.is_none() {
            opening = [].iter();
        }
        let read = Message::new(original.map_or("", Message::id), message.kind().clone(), text);
        PartialMessage::from(&read.with_images(message.images().to_vec()))
            .with_images_of_its_original()
    };
    let clients: Vec<_> = sent.iter().filter(|it| !is_proxys_own(it)).map(partial).collect();
    let mut clients =
        identify(&clients, ask.messages, ask.sources, false).map_err(Crash)?.into_iter();
    let in_order = sent.iter().filter_map(|message| match is_proxys_own(message) {
        true => Some(Message::new("", message.kind().clone(), message.text().clone())),
        false => clients.next(),
    });
    Ok(in_order.collect())
}

/// Reasoning that is cut becomes a marker, which Gemini reads as one text with the reply after it.
fn apart_from_cut_reasoning(message: &Message, history: &[Message]) -> Vec<Message> {
    let is_reply = |text: &str| {
        text.contains(LAST_RESORT_MARKER) || history.iter().any(|it| it.text().as_str() == text)
    };
    let parts = message.text().split_once('\n').filter(|(first, rest)| {
        *message.kind() == Kind::Assistant
            && first.starts_with(LAST_RESORT_MARKER)
            && is_reply(rest)
    });
    match parts {
        Some((marker, reply)) => {
            [marker, reply].map(|it| Message::new("", Kind::Assistant, it)).into()
        }
        None => vec![message.clone()],
    }
}

/// A prompt may open with the words of a summary or a note, but names no export there.
fn is_proxys_own(message: &Message) -> bool {
    let first_line = message.text().lines().next().unwrap_or_default();
    [SUMMARY_HEADER, HANDOFF_NOTE].iter().any(|start| first_line.starts_with(start))
        && first_line.contains(ROOT)
        && !first_line.contains(LAST_RESORT_MARKER)
}

/// A rule of the provider's that `sent` breaks and the client's request did not.
pub fn new_fault(asked: &Reading, sent: &Reading) -> Option<String> {
    let fault = |reading: &Reading| reading.fault.clone().or(reading.request.invalid.clone());
    fault(sent).filter(|_| fault(asked).is_none()).map(|error| error.message)
}

/// What `sent` lacks that is no text, and that the proxy has to keep.
pub fn lost_shape(asked: &Body, sent: &Body, is_turn: bool) -> Option<String> {
    if sent.json[SETTING] != asked.json[SETTING] {
        return Some(format!("the client's `{SETTING}` is not sent"));
    }
    let mut fields = sent.json.as_object().into_iter().flatten().map(|(name, _)| name);
    if let Some(added) = fields.find(|&name| name != "thinking" && asked.json.get(name).is_none()) {
        return Some(format!("it has `{added}`, which the client did not use"));
    }
    let may_go = if sent.has(HANDOFF_NOTE) { &[DOCUMENT, "cache_control"][..] } else { &[] };
    let kept =
        [DOCUMENT, "cache_control"].into_iter().chain(COMPACTED).filter(|it| !may_go.contains(it));
    let lost = kept.filter(|_| is_turn).find(|it| asked.has(it) && !sent.has(it))?;
    Some(format!("the client's `{lost}` is not sent"))
}

/// Feeds the proxy the reply to `request`, as far as its shell would before the client gets any.
/// Gives whether the client is already receiving it.
pub fn reply(exchange: &mut Exchange, request: &ModelRequest, answer: Answer) -> bool {
    let (status, pieces) = written(request, answer);
    let status = StatusCode::from_u16(status).expect("a scenario's status is checked");
    let mut reader: ReplyReader = exchange.reader(status, &HeaderMap::new());
    let mut is_released = false;
    for piece in pieces {
        reader.feed(piece.as_bytes());
        is_released |= reader.is_due_to_the_client();
    }
    reader.end();
    exchange.replied(reader.verdict());
    is_released
}

fn written(request: &ModelRequest, answer: Answer) -> (u16, Vec<String>) {
    let (format, request) =
        (request.format, &ModelRequest { include_usage: true, ..request.clone() });
    let reply = |text: &str, stop, usage| {
        let reply = Reply {
            text: (!text.is_empty()).then(|| text.into()),
            stop,
            usage,
            ..Reply::default()
        };
        match request.stream {
            true => format.reply_events(request, &reply).iter().map(ToString::to_string).collect(),
            false => vec![format.reply_body(request, &reply).to_string()],
        }
    };
    match answer {
        Answer::Text { text, is_cut_off, input_tokens } => {
            let usage = input_tokens.map(|input| Usage { input, output: 1, ..Usage::default() });
            (200, reply(text, if is_cut_off { Stop::MaxOutput } else { Stop::Done }, usage))
        }
        // The provider words these for one format, and here they are needed in each.
        Answer::Error { status: 200, body } if body.contains("finish_reason") => {
            (200, reply("", Stop::MaxOutput, None))
        }
        Answer::Error { status: 200, body } if body.starts_with("event: error") => {
            let error = ApiError::new(400, overbrim_wire::Format::Responses.overflow(0, 0, 0))
                .with_code("context_length_exceeded");
            (200, format.error_events(request, &error, 0).iter().map(ToString::to_string).collect())
        }
        Answer::Error { status, body } => (status, vec![body.into()]),
    }
}
