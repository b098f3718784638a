//! Writes the kernel's request into the client's own body. What the kernel did not touch keeps its
//! bytes: every other field, and every entry of the history that goes as it came.

mod citations;
mod entry;
mod history;
mod review;

use std::collections::BTreeMap;

use http::HeaderValue;
use overbrim_kernel::{Message, Request, Tokens};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub use self::citations::Numbering;
use crate::call::{Call, Outgoing, Purpose};

pub(crate) struct Patch<'a> {
    call: &'a Call,
    request: &'a Request,
    /// For each message of the request, the index of the client's message that it comes from.
    origins: Vec<Option<usize>>,
    /// For each of the client's messages, what is sent of it.
    sent: Vec<Option<&'a Message>>,
}

/// How a request that is sent differs from the client's.
#[derive(Debug)]
pub struct Change {
    /// For the client and the log.
    pub line: String,
    pub numbering: Numbering,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Piece<'a> {
    Kept(&'a RawValue),
    New(Value),
    List(Vec<Piece<'a>>),
}

impl<'a> Patch<'a> {
    pub fn new(call: &'a Call, request: &'a Request) -> Self {
        let originals = &call.reading.request.messages;
        let by_id: FxHashMap<&str, usize> = originals.iter().map(Message::id).zip(0..).collect();
        let origins: Vec<_> =
            request.messages.iter().map(|it| by_id.get(it.id()).copied()).collect();
        let mut sent = vec![None; originals.len()];
        for (message, origin) in request.messages.iter().zip(&origins) {
            if let Some(origin) = *origin {
                sent[origin] = Some(message);
            }
        }
        Self { call, request, origins, sent }
    }

    /// The client's messages that are cut or left out.
    pub fn altered(&self) -> impl Iterator<Item = &'a Message> {
        let pairs = self.originals().iter().zip(&self.sent);
        pairs.filter(|&(original, sent)| *sent != Some(original)).map(|(original, _)| original)
    }

    /// The error says why the request must not be sent.
    pub fn apply(&self) -> Result<(Outgoing, Change), String> {
        let format = self.call.reading.request.format;
        let (relay, mut settings) = (format.relay(), self.call.settings());
        if let Some(tokens) = self.max_output() {
            relay.set_max_output(&mut settings, tokens);
        }
        // Anthropic takes this only with the very body that it was given for.
        settings.as_object_mut().and_then(|fields| fields.shift_remove("fallback_credit_token"));
        let header =
            self.request.drop_stale_reasoning.then(|| relay.drop_stale_reasoning(&mut settings));
        let (body, numbering) =
            self.write(&settings).map_err(|error| format!("it could not be written: {error}"))?;
        let line = review::review(self.call, &body, self.request.budget)?;
        let mut outgoing = self.call.with_body(Purpose::Turn, body);
        if let Some((name, value)) = header.flatten() {
            outgoing.headers.append(name, HeaderValue::from_static(value));
        }
        Ok((outgoing, Change { line, numbering }))
    }

    pub fn changes_history(&self) -> bool {
        self.request.messages != self.originals()
    }

    /// Where the client set no limit, the provider fits the output to the room.
    pub fn max_output(&self) -> Option<Tokens> {
        let asked = self.call.reading.request.max_output?;
        Some(self.request.max_output).filter(|&granted| granted < asked)
    }

    fn write(&self, settings: &Value) -> serde_json::Result<(Vec<u8>, Numbering)> {
        let Call { body, json, reading, .. } = self.call;
        let history = reading.request.format.profile().history;
        let raw: BTreeMap<String, &RawValue> = serde_json::from_slice(json)?;
        let mut numbering = Numbering::default();
        let pieces = settings.as_object().into_iter().flatten().map(|(name, value)| {
            let piece = match raw.get(name) {
                Some(raw) if name == history => {
                    let piece;
                    (piece, numbering) = self.history(raw, &body[name]);
                    piece
                }
                Some(raw) if body[name] == *value => Piece::Kept(raw),
                _ => Piece::New(value.clone()),
            };
            (name, piece)
        });
        let mut written = Vec::new();
        serde::Serializer::collect_map(&mut serde_json::Serializer::new(&mut written), pieces)?;
        Ok((written, numbering))
    }

    fn originals(&self) -> &'a [Message] {
        &self.call.reading.request.messages
    }
}
