//! Turns what the proxy sends into what the simulated provider takes, and its answers into bytes.

use http::{HeaderMap, StatusCode};
use overbrim_kernel::{Kind, Message, SUMMARY_HEADER};
use overbrim_proxy::{Exchange, ReplyReader};
use overbrim_wire::{ApiError, ModelRequest, Reading, Reply, Stop, Usage};
use serde_json::Value;

use super::client::{COMPACTED, Client, DOCUMENT, SETTING};
use super::disk::ROOT;
use crate::play::subject::{Crash, PartialMessage, TurnInput, identify};

const HANDOFF_NOTE: &str = "[Fresh context";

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
    let mut opening = ask.messages.iter();
    let partial = |message: &Message| {
        // The document is no part of the history.
        let text = message.text().strip_suffix("\n(attachment)").unwrap_or(message.text());
        let is_same = |it: &&Message| it.kind() == message.kind() && it.text().as_str() == text;
        let original = opening.next().filter(is_same);
        if original.is_none() {
            opening = [].iter();
        }
        // A prompt may open with the words of a summary, but names no export.
        let is_proxys_own = text.starts_with(SUMMARY_HEADER)
            && text.lines().next().is_some_and(|it| it.contains(ROOT));
        let id = original.map_or(if is_proxys_own { "own" } else { "" }, Message::id);
        let read =
            Message::new(id, message.kind().clone(), text).with_images(message.images().to_vec());
        PartialMessage::from(&read).with_images_of_its_original()
    };
    let sent: Vec<_> = sent.messages.iter().filter(|it| !is_compacted(it)).map(partial).collect();
    identify(&sent, ask.messages, ask.sources, false).map_err(Crash)
}

/// A rule of the provider's that `sent` breaks and the client's request did not.
pub fn new_fault(asked: &Reading, sent: &Reading) -> Option<String> {
    let fault = |reading: &Reading| reading.fault.clone().or(reading.request.invalid.clone());
    fault(sent).filter(|_| fault(asked).is_none()).map(|error| error.message)
}

/// What `sent` lacks that is no text, and that the proxy has to keep.
pub fn lost_shape(asked: &Value, sent: &Value, is_turn: bool) -> Option<String> {
    if sent[SETTING] != asked[SETTING] {
        return Some(format!("the client's `{SETTING}` is not sent"));
    }
    let fields = |body: &Value| {
        Vec::from_iter(body.as_object().into_iter().flatten().map(|it| it.0.clone()))
    };
    if let Some(added) =
        fields(sent).into_iter().find(|name| name != "thinking" && !fields(asked).contains(name))
    {
        return Some(format!("it has `{added}`, which the client did not use"));
    }
    let [asked, sent] = [asked, sent].map(Value::to_string);
    let may_go = if sent.contains(HANDOFF_NOTE) { &[DOCUMENT, "cache_control"][..] } else { &[] };
    let kept =
        [DOCUMENT, "cache_control"].into_iter().chain(COMPACTED).filter(|it| !may_go.contains(it));
    let lost = kept.filter(|_| is_turn).find(|it| asked.contains(it) && !sent.contains(it))?;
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
