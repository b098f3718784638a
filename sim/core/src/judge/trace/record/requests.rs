//! Records each request as its difference from the last accepted one.

use overbrim_kernel::{Kind, Message, Role, Text};
use overbrim_wire::rules::{self, Broken};
use rustc_hash::FxHashSet;

use super::{Recorder, Row};
use crate::judge::trace::{Purpose, RecordedReply, RecordedRequest, SelfReport, Sent, TraceEntry};
use crate::provider::{RequestSize, Signatures};

impl Recorder {
    /// An agent brings its own schemas to each request.
    pub fn set_schemas(&mut self, schemas: Option<&Text>) {
        self.schemas = self.counter.overhead(schemas);
        self.trace.schemas = schemas.cloned().or(self.trace.schemas.take());
    }

    /// What an agent adds to this request, it can be expected to add to every one.
    pub fn learn_overhead(&mut self, first: &RecordedRequest) {
        let said = first.tail.iter().filter_map(|sent| Some(self.trace.history[sent.origin?].size));
        self.trace.overhead = first.size - said.sum();
    }

    /// A request, sized and compared with the last accepted one. The caller fills in the rest,
    /// and logs it before it makes another.
    pub fn request(
        &mut self,
        purpose: Purpose,
        messages: &[Message],
        max_output: u64,
    ) -> RecordedRequest {
        let pairs = self.accepted.iter().zip(messages);
        let shared = pairs.take_while(|(row, new)| row.message == **new).count();
        let mut size = self.accepted[..shared].last().map(|row| row.size).unwrap_or_default();
        let tail: Vec<Sent> =
            (shared..messages.len()).map(|place| self.follow(messages, place)).collect();
        let rows = tail.iter().map(|sent| {
            size = size + sent.size;
            Row { message: sent.message.clone(), size }
        });
        self.proposed = (shared, rows.collect());
        let size = size
            + if purpose == Purpose::Probe { self.counter.overhead(None) } else { self.schemas };
        RecordedRequest {
            number: self.reports.len(),
            purpose,
            is_side_request: false,
            is_hosts_own: false,
            history_len: self.trace.history.len(),
            history_size: self.live_size,
            prompt: self.prompt,
            kept: shared,
            tail,
            size,
            tokens: size.tokens,
            bytes: size.bytes,
            cached: 0,
            max_output,
            offered: self.offered,
            malformed: None,
            broken: broken_rule(messages, shared),
            is_as_received: None,
            missing_export: None,
            recounted: None,
            reply: RecordedReply::Accepted,
            error: None,
        }
    }

    /// The messages that the last request made cuts otherwise than the last accepted one did.
    pub fn new_cuts<'a>(&'a self, request: &'a RecordedRequest) -> impl Iterator<Item = &'a Sent> {
        let replaced = self.accepted[self.proposed.0..].iter();
        let before: FxHashSet<u64> = replaced.map(|row| row.message.text().fingerprint()).collect();
        request.tail.iter().filter(move |sent| {
            sent.origin.is_some()
                && !sent.is_intact()
                && !before.contains(&sent.message.text().fingerprint())
        })
    }

    /// Whether the last request made departs from the last accepted one before that one's end,
    /// where a nudge may have stood.
    pub fn rewrites_the_prefix(&self) -> bool {
        self.proposed.0 + 1 < self.accepted.len()
    }

    /// What the provider makes of `request`, which was the last to be made.
    pub fn load(
        &self,
        request: &RecordedRequest,
        drops_stale_reasoning: bool,
        clock: u64,
    ) -> RequestSize {
        let mut signed = request
            .tail
            .iter()
            .filter(|sent| matches!(sent.message.kind(), Kind::Reasoning(Some(_))));
        let forged = || {
            let original =
                |sent: &Sent| sent.origin.map(|origin| self.trace.history[origin].message.text());
            let edited = signed.clone().any(|sent| original(sent) != Some(sent.message.text()));
            edited.then(|| "a reasoning block does not match its signature".to_owned())
        };
        let invalid = request.broken.as_ref().map(Broken::to_string);
        RequestSize {
            lacks_tools: false,
            uncached: 0,
            tokens: request.tokens,
            bytes: request.bytes,
            images: request.size.images,
            max_output: request.max_output,
            clock,
            invalid: request.malformed.clone().or(invalid).or_else(forged),
            stale_reasoning: self.trace.setting.provider.signatures == Signatures::Prefix
                && !drops_stale_reasoning
                && signed.any(|sent| {
                    sent.origin.is_some_and(|origin| origin < self.accepted_history_len)
                }),
        }
    }

    /// The tokens of the message at `place` in the last request made.
    pub fn tokens_at(&self, place: usize) -> u64 {
        let (shared, rest) = &self.proposed;
        let up_to = |place: usize| match place.checked_sub(*shared) {
            Some(place) => rest[place].size.tokens,
            None => self.accepted[place].size.tokens,
        };
        up_to(place) - place.checked_sub(1).map_or(0, up_to)
    }

    /// Logs the last request made, with what the subject says of it.
    pub fn log_request(&mut self, request: RecordedRequest, reported: SelfReport) {
        let (shared, rest) = std::mem::take(&mut self.proposed);
        if !request.is_side_request {
            self.note_sent_summaries(&request);
        }
        if request.reply.is_kept() && !request.is_side_request {
            self.accepted.truncate(shared);
            self.accepted.extend(rest);
            self.sent_past_a_change.clear();
            self.accepted_history_len = request.history_len;
        }
        self.reports.push(reported);
        self.turn().log.push(TraceEntry::Request(Box::new(request)));
    }
}

/// No call is open at a user message, or at the reply to a batch of results. So what precedes the
/// last of those that are `kept` still holds.
fn broken_rule(messages: &[Message], kept: usize) -> Option<Broken<usize>> {
    let starts_afresh = |[before, it]: &[Message; 2]| match (before.kind(), it.kind()) {
        (Kind::ToolResult(_), kind) if kind.role() == Role::Assistant => true,
        (_, kind) => *kind == Kind::User,
    };
    let start = messages[..kept].array_windows().rposition(starts_afresh).map_or(0, |at| at + 1);
    let Broken { rule, at } = rules::check(&messages[start..]).err()?;
    Some(Broken { rule, at: start + at })
}
