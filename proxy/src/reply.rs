//! Works out what the upstream's reply means, as its bytes come.

use std::time::Duration;

use http::{HeaderMap, StatusCode, header};
use overbrim_kernel::{Diagnosis, ErrorKind, Usage, classify};
use overbrim_wire::{Relay, Seen, unpack};
use serde_json::Value;

use crate::body::parse;

/// Of a longer reply, the rest passes unread.
const MAX_READ_BYTES: usize = 32 << 20;
/// The kernel knows this way of overflowing in these words, whatever format it came in.
const LENGTH_STOP: &str = r#"{"choices":[{"message":{"content":""},"finish_reason":"length"}]}"#;

const REASONING_TAGS: [(&str, &str); 9] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
];

/// What became of a request.
#[derive(Debug, Clone)]
pub enum Verdict {
    Answered(Answer),
    Rejected(Complaint),
    /// No reply came, for this reason.
    Lost(String),
}

impl Verdict {
    pub(crate) fn is_length_stop_without_usage(&self) -> bool {
        matches!(self, Self::Rejected(it) if !it.has_usage && it.body == LENGTH_STOP)
    }

    /// A throttle or an outage says nothing of the request.
    pub(crate) fn may_pass(&self) -> bool {
        let Self::Rejected(Complaint { status, diagnosis, .. }) = self else {
            return matches!(self, Self::Lost(_));
        };
        let is_for_its_size = diagnosis.over_allowance || *status == 413;
        matches!(diagnosis.kind, ErrorKind::RateLimit | ErrorKind::Other) && !is_for_its_size
    }
}

/// An error, or a reply with no output.
#[derive(Debug, Clone)]
pub struct Complaint {
    pub(crate) status: u16,
    pub(crate) body: String,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) diagnosis: Diagnosis,
    has_usage: bool,
}

impl Complaint {
    pub(crate) fn is_overflow(&self) -> bool {
        self.diagnosis.kind == ErrorKind::Overflow
    }

    /// A server whose requests share one cache, as llama.cpp's do, fails like this when others have
    /// filled it. So a failure of its own that gives no figure is tested, like one that gives no reason.
    pub(crate) fn may_be_shared_room(&self) -> bool {
        let figure = self.diagnosis.window.or(self.diagnosis.prompt_tokens);
        self.status >= 500 && self.is_overflow() && figure.is_none()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Answer {
    pub(crate) text: String,
    pub(crate) usage: Option<Usage>,
    pub(crate) output_tokens: u64,
    pub(crate) model: String,
    pub(crate) is_unedited: bool,
    pub(crate) has_server_call: bool,
    /// Why its text is not all that the model had to say.
    pub(crate) shortfall: Option<String>,
}

/// Some servers leave the model's reasoning at the start of its text, between tags.
pub(crate) fn after_reasoning(text: &str) -> &str {
    let after = |(start, end): (&str, &str)| {
        let rest = text.trim_start().strip_prefix(start)?;
        Some(rest.split_once(end).map_or("", |(_, said)| said))
    };
    // A chat template may have written the opening tag itself.
    let after_end = || {
        let (ahead, said) = text.split_once("</think>")?;
        let is_quoted = ahead.contains("<think>") || ahead.ends_with(['`', '"', '\'']);
        (!is_quoted).then_some(said)
    };
    REASONING_TAGS.into_iter().find_map(after).or_else(after_end).unwrap_or(text)
}

pub struct ReplyReader {
    relay: &'static dyn Relay,
    status: StatusCode,
    retry_after: Option<Duration>,
    encoding: Option<String>,
    is_stream: bool,
    /// All that has come, until there is output in it. Then only the end of a line.
    unread: Vec<u8>,
    /// Where in that the line starts that is not yet whole.
    line_start: usize,
    read_bytes: usize,
    seen: Seen,
}

impl ReplyReader {
    pub(crate) fn new(
        relay: &'static dyn Relay,
        wants_stream: bool,
        status: StatusCode,
        headers: &HeaderMap,
    ) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let has_events =
            header(header::CONTENT_TYPE).is_some_and(|it| it.starts_with("text/event-stream"));
        // The client does the waiting, so a date need only be known for a request to wait.
        let seconds = header(header::RETRY_AFTER).map(|it| it.trim().parse().unwrap_or(1));
        Self {
            relay,
            status,
            retry_after: seconds.map(Duration::from_secs),
            encoding: header(header::CONTENT_ENCODING)
                .filter(|&it| it != "identity")
                .map(str::to_owned),
            is_stream: status.is_success() && (wants_stream || has_events),
            unread: Vec::new(),
            line_start: 0,
            read_bytes: 0,
            seen: Seen::default(),
        }
    }

    pub fn is_stream(&self) -> bool {
        self.is_stream
    }

    /// Nothing more is to be learned from it.
    pub fn is_over(&self) -> bool {
        self.seen.is_over
    }

    /// The client is not to be kept waiting for the rest: it is a stream that has output, or it is
    /// too long to hold.
    pub fn is_due_to_the_client(&self) -> bool {
        (self.is_stream && self.seen.has_output) || self.read_bytes > MAX_READ_BYTES
    }

    pub fn feed(&mut self, chunk: &[u8]) {
        self.read_bytes += chunk.len();
        if self.read_bytes > MAX_READ_BYTES {
            (self.seen.has_output, self.unread, self.line_start) = (true, Vec::new(), 0);
            return;
        }
        self.unread.extend_from_slice(chunk);
        if self.is_stream && self.encoding.is_none() {
            self.watch_lines();
        }
    }

    /// Whatever was asked for, the reply may be a stream, one piece of JSON, or a list of events.
    pub fn end(&mut self) {
        if let Some(encoding) = self.encoding.take() {
            match unpack(&encoding, &self.unread, MAX_READ_BYTES) {
                Ok(unpacked) => self.unread = unpacked,
                Err(_) => (self.unread, self.seen.has_output) = (Vec::new(), true),
            }
        }
        if self.status.is_success() {
            match parse(&self.unread) {
                Some(Value::Array(events)) => {
                    events.iter().for_each(|event| self.relay.observe(event, &mut self.seen));
                }
                Some(whole) => self.relay.observe(&whole, &mut self.seen),
                None => {
                    self.unread.push(b'\n');
                    self.watch_lines();
                }
            }
        }
        self.seen.is_over = true;
    }

    /// Providers write each event's data on one line.
    fn watch_lines(&mut self) {
        while let Some(length) = memchr::memchr(b'\n', &self.unread[self.line_start..]) {
            let line = &self.unread[self.line_start..][..length];
            self.line_start += length + 1;
            let Some(data) = line.strip_prefix(b"data:") else { continue };
            match parse(data) {
                Some(event) => self.relay.observe(&event, &mut self.seen),
                None if data.trim_ascii() == b"[DONE]" => self.seen.is_over = true,
                None => self.seen.has_output = true,
            }
        }
        if self.seen.has_output {
            self.unread.drain(..std::mem::take(&mut self.line_start));
        }
    }

    /// By what has come so far.
    pub fn verdict(&self) -> Verdict {
        let (seen, status, retry_after) = (&self.seen, self.status.as_u16(), self.retry_after);
        let has_usage = seen.usage.and_then(Usage::input).is_some();
        let rejected = |body: &str| {
            let (diagnosis, body) = (classify(status, body), body.into());
            Verdict::Rejected(Complaint { status, body, retry_after, diagnosis, has_usage })
        };
        match &seen.error {
            _ if !self.status.is_success() => rejected(&String::from_utf8_lossy(&self.unread)),
            _ if seen.has_output => Verdict::Answered(self.answer()),
            Some(error) => rejected(error),
            None if seen.stopped_for_length() => rejected(LENGTH_STOP),
            None if seen.is_over && self.read_bytes == 0 => rejected(""),
            None => Verdict::Answered(self.answer()),
        }
    }

    fn answer(&self) -> Answer {
        let Seen { text, usage, model, is_unedited, error, stop, has_call, .. } = &self.seen;
        let shortfall = match stop {
            _ if error.is_some() => Some("an error broke the reply off".into()),
            _ if *has_call => Some("the model called a tool".into()),
            None => Some("the reply did not say that it was finished".into()),
            Some(_) if self.seen.ended_normally() => None,
            Some(reason) => {
                Some(format!("the reply stopped with {:.40}", reason.escape_debug().to_string()))
            }
        };
        let (text, model) = (text.clone(), model.clone());
        Answer {
            text,
            model,
            usage: *usage,
            output_tokens: self.seen.output_tokens,
            is_unedited: *is_unedited,
            has_server_call: self.seen.has_server_call,
            shortfall,
        }
    }
}
