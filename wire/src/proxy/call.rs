//! A client's request for a reply, and the requests to the upstream that are made from it.

use std::collections::BTreeSet;

use axum::body::Bytes;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, header};
use overbrim_kernel::{Model, Output, Role, Tokens};
use serde_json::{Value, json};

use super::relay::routing;
use crate::{Format, OutputRule, Reading, Route};

/// Stands for a window that nobody has stated yet.
const UNKNOWN_WINDOW: Tokens = 1 << 24;
/// The room kept for a reply whose length the client left open.
const OPEN_OUTPUT: Tokens = 256;

pub(super) struct Call<'a> {
    pub head: &'a Parts,
    pub format: Format,
    /// As it came, unpacked, and parsed.
    received: Bytes,
    pub json: Bytes,
    pub body: Value,
    pub reading: Reading,
    /// Entries of the history that a provider's own compaction hides from the model.
    pub hidden: BTreeSet<usize>,
}

/// A request for the upstream.
pub(super) struct Outgoing {
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl<'a> Call<'a> {
    /// `None` unless the body holds a whole history. Asking for no output only warms a cache, and
    /// its empty reply would be taken for an overflow.
    pub fn read(route: &Route, head: &'a Parts, received: Bytes, json: Bytes) -> Option<Self> {
        let body: Value = serde_json::from_slice(&json).ok().filter(Value::is_object)?;
        let mut reading = route.read(&body);
        let hidden = reading.hidden.iter().filter_map(|&at| reading.places[at].entry()).collect();
        reading.drop_hidden();
        // A result whose call is only a reference would be taken for an orphan.
        let is_paired = reading.references.is_empty() || reading.request.invalid.is_none();
        let is_whole = !reading.is_partial && is_paired && !reading.request.messages.is_empty();
        (is_whole && reading.request.max_output != Some(0)).then_some(Self {
            head,
            format: route.format,
            received,
            json,
            body,
            reading,
            hidden,
        })
    }

    pub fn model(&self, window: Option<Tokens>) -> Model {
        let request = &self.reading.request;
        let output = request.max_output.unwrap_or(OPEN_OUTPUT);
        let mut model = Model::new(&*request.model, window.unwrap_or(UNKNOWN_WINDOW), output);
        if self.format.profile().output != OutputRule::Reserved {
            model.output = Some(Output::Separate);
        }
        model
    }

    /// Byte for byte.
    pub fn unchanged(&self) -> Outgoing {
        let mut headers = self.head.headers.clone();
        // The reply has to be read on its way back.
        if let Some(encodings) = headers.get_mut(header::ACCEPT_ENCODING) {
            *encodings = HeaderValue::from_static("identity");
        }
        Outgoing { headers, body: self.received.clone() }
    }

    /// The client's headers, less those that vouch for its own body.
    pub fn headers_for_another_body(&self) -> HeaderMap {
        let mut headers = self.unchanged().headers;
        for name in ["content-length", "content-encoding", "idempotency-key"] {
            headers.remove(name);
        }
        headers
    }

    /// A request of one message. It is streamed if the client's is: some providers answer in no
    /// other way.
    pub fn asking(&self, prompt: &str, max_output: Tokens) -> Outgoing {
        let (relay, mut body) = (self.format.relay(), routing(&self.body));
        body[self.format.profile().history] = json!([relay.entry(Role::User, prompt)]);
        relay.set_max_output(&mut body, &self.body, max_output);
        Outgoing { headers: self.headers_for_another_body(), body: body.to_string().into() }
    }
}
