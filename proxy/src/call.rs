//! A client's request for a reply, and the requests to the upstream that are made from it.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header};
use overbrim_kernel::{Kind, Message, Model, Output, Protection, Role, Tokens};
use overbrim_wire::{ContextEdit, OutputRule, Reading, Route, Target};
use rustc_hash::FxBuildHasher;
use serde_json::{Value, json};

use crate::body;
use crate::details::Entries;

/// Stands for a window that nobody has stated yet.
pub(crate) const UNKNOWN_WINDOW: Tokens = 1 << 24;
/// The room kept for a reply whose length the client left open.
const OPEN_OUTPUT: Tokens = 256;
/// A header or a field says who is asking, or of what, if its name has one of these words...
const SECRET_WORDS: [&str; 7] =
    ["auth", "secret", "password", "credential", "jwt", "assertion", "deployment"];
/// ...or one of these endings...
const SECRET_ENDINGS: [&str; 6] = ["key", "token", "client-id", "key_id", "api_base", "-config"];
/// ...or is one of these.
const CREDENTIAL_HEADERS: [&str; 6] = [
    "anthropic-user-profile-id",
    "anthropic-workspace-id",
    "chatgpt-account-id",
    "openai-organization",
    "openai-project",
    "x-goog-user-project",
];
/// A header with one of these in its name is about the request or the program, and not who asks.
const ORDINARY_WORDS: &str = "accept|content|connection|encoding|expect|cookie|origin|referer|\
    sec-fetch|agent|stainless|beta|version|request|trace|span|b3|baggage|invocation|correlation|\
    retry|time|date|turn|window|initiator|interaction|cache";
/// Those of Azure, OpenRouter, OpenAI, xAI and DashScope.
const RETRIEVAL_FIELDS: [&str; 5] =
    ["data_sources", "plugins", "web_search_options", "search_parameters", "enable_search"];
/// These change what a chat template makes of the history.
const TEMPLATE_FIELDS: [&str; 4] =
    ["/chat_template_kwargs", "/thinking", "/reasoning", "/reasoning_effort"];
/// These vouch for the client's own body.
const BODY_HEADERS: [&str; 5] = [
    "content-length",
    "content-encoding",
    "content-digest",
    "idempotency-key",
    "x-idempotency-key",
];

/// A path at which a model is asked for a reply.
#[derive(Debug, Clone)]
pub struct Endpoint {
    pub route: Route,
    /// The path and the query.
    pub(crate) target: String,
    /// The deployment or project that stands ahead of the usual path.
    prefix: String,
}

impl Endpoint {
    pub(crate) fn find(method: &str, target: &str) -> Option<Self> {
        let (prefix, route) = Route::find_under_prefix(&Target::new(method, target))?;
        let is_for_a_reply = route.endpoint == overbrim_wire::Endpoint::Generate;
        is_for_a_reply.then(|| Self { route, target: target.into(), prefix: prefix.into() })
    }
}

pub(crate) struct Call {
    pub endpoint: Endpoint,
    headers: HeaderMap,
    /// As it came, unpacked, and parsed.
    received: Bytes,
    pub json: Bytes,
    pub body: Value,
    pub reading: Reading,
    /// Entries of the history that the model is no longer shown, and that no compaction follows.
    pub expired: BTreeSet<usize>,
}

/// A request for the upstream, at the client's own path.
#[derive(Debug, Clone)]
pub struct Outgoing {
    pub purpose: Purpose,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// Only the reply to a turn is for the client.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Turn,
    Summary,
    Probe,
}

impl Call {
    /// The error says why the request cannot be managed.
    pub fn read(
        endpoint: Endpoint,
        headers: &HeaderMap,
        received: &Bytes,
    ) -> Result<Self, &'static str> {
        let json =
            body::unpacked(headers, received).ok_or("its content-encoding cannot be undone")?;
        let body = body::parse_request(&json)?;
        let mut reading = endpoint.route.read(&body);
        let hidden = reading.hidden.range(reading.compacted..);
        let expired = hidden.filter_map(|&at| reading.places[at].entry()).collect();
        reading.drop_hidden();
        // A result whose call is only a reference would be taken for an orphan.
        if reading.is_partial
            || !(reading.references.is_empty() || reading.request.invalid.is_none())
        {
            return Err("some of its history is on the server");
        }
        if reading.request.messages.is_empty() {
            return Err("it has no messages");
        }
        // Its empty reply would be taken for an overflow.
        if reading.request.max_output == Some(0) || body["prompt_cache_options"]["prewarm"] == true
        {
            return Err("it asks for no output, and only warms a cache");
        }
        // The kernel never touches opening system text, and so nor a compaction or what precedes it.
        for message in &mut reading.request.messages[..reading.compacted] {
            let fixed = Message::new(message.id(), Kind::System, message.text().clone());
            *message = fixed.with_images(message.images().to_vec());
        }
        // OpenAI refuses its JSON mode where no message has that word.
        let formats = [&body["response_format"], &body["text"]["format"]];
        if formats.iter().any(|format| format["type"] == "json_object") {
            let says_json = |it: &&Message| it.text().to_ascii_lowercase().contains("json");
            let first = reading.request.messages.iter().find(says_json);
            reading.protections.extend(first.map(|it| (it.id().into(), Protection::Kept)));
        }
        let (headers, received) = (headers.clone(), received.clone());
        Ok(Self { endpoint, headers, received, json, body, reading, expired })
    }

    /// All that says who is asking, in any order.
    pub fn credential(&self) -> BTreeSet<(&str, &[u8])> {
        let headers = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        let query = self.endpoint.target.split_once('?').map_or("", |(_, query)| query);
        // A query may name its key as it likes. Gemini's `alt` only asks for a stream.
        let parameters = query.split('&').filter_map(|pair| pair.split_once('='));
        let parameters = parameters.filter(|(name, _)| *name != "alt");
        let fields = self.body.as_object().into_iter().flatten();
        let fields = fields.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)));
        let fields = fields.filter(|(name, _)| is_secret(name));
        let (mut credential, others): (BTreeSet<_>, BTreeSet<_>) =
            headers.partition(|(name, _)| is_secret(name) && !BODY_HEADERS.contains(name));
        let has_key = !credential.is_empty();
        credential.extend(parameters.chain(fields).map(|(name, value)| (name, value.as_bytes())));
        // Beside a key, cookies are mostly a load balancer's, and change with each reply.
        credential.extend(others.into_iter().filter(|it| !has_key && it.0 == header::COOKIE));
        credential
    }

    pub fn entries(&self) -> Entries<'_> {
        let Reading { request, places, .. } = &self.reading;
        let history = &self.body[request.format.profile().history];
        Entries { history, messages: &request.messages, places }
    }

    /// Limits also differ between deployments, and with a beta such as Anthropic's `context-1m`.
    pub fn model_name(&self) -> String {
        let betas = self.headers.get_all("anthropic-beta").into_iter().flat_map(|it| it.to_str());
        let is_a_window = |beta: &&str| {
            beta.strip_prefix("context-").is_some_and(|it| it.starts_with(char::is_numeric))
        };
        let beta = betas.flat_map(|list| list.split(',').map(str::trim)).find(is_a_window);
        let beta = beta.map(|beta| format!(" {beta}")).unwrap_or_default();
        format!("{}{}{beta}", self.reading.request.model, self.endpoint.prefix)
    }

    pub fn model(&self, window: Option<Tokens>) -> Model {
        let (request, name) = (&self.reading.request, self.model_name());
        let output = request.max_output.unwrap_or(OPEN_OUTPUT);
        let mut model = Model::new(name, window.unwrap_or(UNKNOWN_WINDOW), output);
        if request.format.profile().output != OutputRule::Reserved {
            model.output = Some(Output::Separate);
        }
        model
    }

    /// Whether the provider may take something out of the history, and report usage for the rest.
    pub fn allows_edits(&self) -> bool {
        let removes_nothing = ContextEdit::ClearReasoning { keep_turns: u64::MAX };
        // OpenRouter's `middle-out` is one of these.
        let has_transforms = self.body["transforms"].as_array().is_some_and(|it| !it.is_empty());
        let may_truncate = has_transforms || !self.body["truncate_prompt_tokens"].is_null();
        may_truncate || self.reading.request.edits.iter().any(|edit| *edit != removes_nothing)
    }

    /// Stands for all but the history that decides how many tokens the provider counts, such as
    /// `tool_choice`, and the `model` that a router has chosen.
    pub fn way_of_counting(&self, model: &str) -> impl Hash {
        let turn_fields = self.reading.request.format.relay().turn_fields().iter();
        let values = turn_fields.chain(&TEMPLATE_FIELDS).map(|field| self.body.pointer(field));
        (model, Vec::from_iter(values))
    }

    /// Each header and each field but the history, with a hash of its value that is not yet salted.
    pub fn named_settings(&self) -> impl Iterator<Item = (&str, u64)> {
        let history = self.reading.request.format.profile().history;
        let fields = self.body.as_object().into_iter().flatten();
        fields
            .filter(move |(name, _)| *name != history)
            .map(|(name, value)| (name.as_str(), FxBuildHasher.hash_one(value)))
            .chain(self.hashed_headers())
    }

    /// Those that may be a key, under a name that the proxy does not know.
    pub fn unknown_headers(&self) -> impl Iterator<Item = (&str, u64)> {
        let is_ordinary = |name: &str| ORDINARY_WORDS.split('|').any(|word| name.contains(word));
        self.hashed_headers().filter(move |(name, _)| !is_ordinary(name))
    }

    fn hashed_headers(&self) -> impl Iterator<Item = (&str, u64)> {
        let hash = |name| FxBuildHasher.hash_one(Vec::from_iter(self.headers.get_all(name)));
        // `Host` names the proxy, whose port may change with a restart.
        let names = self.headers.keys().filter(|name| **name != header::HOST);
        let names = names.filter(|name| !BODY_HEADERS.contains(&name.as_str()));
        names.map(move |name| (name.as_str(), hash(name)))
    }

    /// Whether the provider may add what it finds to the request, and count that in its usage.
    pub fn asks_for_retrieval(&self) -> bool {
        RETRIEVAL_FIELDS.iter().any(|field| !self.body[field].is_null())
            || self.reading.request.model.ends_with(":online")
    }

    /// Byte for byte.
    pub fn unchanged(&self) -> Outgoing {
        let mut headers = self.headers.clone();
        // The reply has to be read on its way back.
        if let Some(encodings) = headers.get_mut(header::ACCEPT_ENCODING) {
            *encodings = HeaderValue::from_static("identity");
        }
        Outgoing { purpose: Purpose::Turn, headers, body: self.received.clone() }
    }

    pub fn with_body(&self, purpose: Purpose, body: impl Into<Bytes>) -> Outgoing {
        let mut headers = self.unchanged().headers;
        for name in BODY_HEADERS {
            headers.remove(name);
        }
        // A gateway would store the reply under the client's key, and give it back as the turn's.
        let keys = self.headers.keys().filter(|name| is_a_cache_key(name.as_str()));
        keys.filter(|_| purpose != Purpose::Turn).for_each(|name| drop(headers.remove(name)));
        Outgoing { purpose, headers, body: body.into() }
    }

    /// The client's fields, with null in the place of its history.
    pub fn settings(&self) -> Value {
        let history = self.reading.request.format.profile().history;
        let fields = self.body.as_object().into_iter().flatten();
        let but_history = |(name, value): (&String, &Value)| {
            (name.clone(), if name == history { Value::Null } else { value.clone() })
        };
        fields.map(but_history).collect()
    }

    /// The proxy's own request, of one message. It has no field that the client's lacks, and is
    /// streamed if that is: some providers answer in no other way.
    pub fn asking(&self, purpose: Purpose, prompt: &str, max_output: Tokens) -> Outgoing {
        let format = self.reading.request.format;
        let (relay, mut body) = (format.relay(), self.settings());
        relay.remove_turn_fields(&mut body);
        relay.set_max_output(&mut body, max_output);
        body[format.profile().history] = json!([relay.entry(Role::User, prompt)]);
        self.with_body(purpose, body.to_string())
    }
}

fn is_a_cache_key(name: &str) -> bool {
    name.ends_with("cache-key") || name.ends_with("cache_key")
}

fn is_secret(name: &str) -> bool {
    SECRET_WORDS.iter().any(|word| name.contains(word))
        || (SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending)) && !is_a_cache_key(name))
        || CREDENTIAL_HEADERS.contains(&name)
}
