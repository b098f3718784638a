//! Turns what the proxy sends into what the simulated provider takes, and its answers into bytes.

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use overbrim_kernel::{Kind, LAST_RESORT_MARKER, Message};
use overbrim_proxy::{Exchange, ReplyReader};
use overbrim_wire::{ApiError, ModelRequest, Place, Reading, Reply, Route, Stop, Usage};
use serde::Deserialize;
use serde_json::Value;

use super::client::{COMPACTED, DOCUMENT, HELD, SETTING};
use crate::play::subject::{Crash, PartialMessage, Turn, identify};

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
pub fn messages(sent: &Body, ask: &Turn) -> Result<Vec<Message>, Crash> {
    let Reading { request, places, .. } = &sent.reading;
    let entries = &sent.json[request.format.profile().history];
    let placed = Vec::from_iter(request.messages.iter().zip(places.iter().map(Place::entry)));
    let mut messages = Vec::new();
    for run in placed.chunk_by(|a, b| a.1 == b.1) {
        let held = match run[0].1 {
            Some(entry) => <(usize, usize)>::deserialize(&entries[entry][HELD]).ok(),
            // System text that stands beside the history.
            None => {
                Some((0, ask.messages.iter().take_while(|it| *it.kind() == Kind::System).count()))
            }
        };
        let read = run.iter().map(|it| it.0);
        match held.map(|(start, end)| &ask.messages[start..end]) {
            None => messages
                .extend(read.map(|it| Message::new("", it.kind().clone(), it.text().clone()))),
            // A compaction is no part of the history.
            Some([]) => {}
            Some(originals) => messages.extend(identify_among(read, originals, ask)?),
        }
    }
    Ok(messages)
}

/// `read` is what is left of an entry that held `originals`.
fn identify_among<'a>(
    read: impl Iterator<Item = &'a Message>,
    originals: &[Message],
    ask: &Turn,
) -> Result<Vec<Message>, Crash> {
    let mut read = Vec::from_iter(read.cloned());
    let marker = take_cut_reasoning(&mut read, originals);
    let originals = &originals[usize::from(marker.is_some())..];
    let partial = |(at, message): (usize, &Message)| {
        // The document is no part of the history.
        let text = message.text().strip_suffix("\n(attachment)").unwrap_or(message.text());
        let id = if read.len() == originals.len() { originals[at].id() } else { "" };
        let read = Message::new(id, message.kind().clone(), text);
        PartialMessage::from(&read.with_images(message.images().to_vec()))
            .with_images_of_its_original()
    };
    let partials = Vec::from_iter(read.iter().enumerate().map(partial));
    let identified = identify(&partials, originals, ask.sources, false).map_err(Crash)?;
    Ok(marker.into_iter().chain(identified).collect())
}

/// What is left of reasoning that was cut has no signature, and is no second reply in its entry.
/// Some formats read it as one text with the reply.
fn take_cut_reasoning(read: &mut Vec<Message>, originals: &[Message]) -> Option<Message> {
    let ([reasoning, next, ..], first) = (originals, read.first()?) else { return None };
    // Otherwise the reasoning went whole, and it is the reply that was cut.
    let stands_for_it =
        read.len() == originals.len() || first.text().contains(&format!("]\n{}", next.text()));
    let is_cut = matches!(reasoning.kind(), Kind::Reasoning(_))
        && (stands_for_it || first.text().matches(LAST_RESORT_MARKER).count() > 1)
        && first.text().contains(LAST_RESORT_MARKER)
        && [reasoning, next].iter().all(|original| original.text() != first.text());
    let first = is_cut.then(|| read.remove(0))?;
    let is_joined = *first.kind() == Kind::Assistant && *next.kind() == Kind::Assistant;
    let (left, reply) = match first.text().split_once('\n') {
        Some((left, reply)) if is_joined && left.starts_with(LAST_RESORT_MARKER) => {
            (left, Some(reply))
        }
        _ => (first.text().as_str(), None),
    };
    read.splice(..0, reply.map(|reply| Message::new("", Kind::Assistant, reply)));
    Some(Message::new("", Kind::Reasoning(None), left))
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
