//! Writes a trace, touching only what is new in each request.

mod exports;
mod history;
mod messages;
mod requests;
mod summaries;

use std::sync::Arc;

use overbrim_kernel::{Message, Text};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;

use self::messages::Followed;
use super::{Call, Ending, Evidence, Probe, SelfReport, Setting, Trace, TraceEntry, Turn};
use crate::judge::follow::Sources;
use crate::provider::{Counter, Limits, MessageSize};

#[derive(Debug)]
pub struct Recorder {
    trace: Evidence,
    reports: Vec<SelfReport>,
    pub counter: Counter,
    /// The origin of each message of the history, by its place, and their size together.
    live: Vec<usize>,
    live_size: MessageSize,
    system_size: MessageSize,
    schemas: MessageSize,
    prompt: usize,
    offered: u64,
    accepted: Vec<Row>,
    /// What that request held past a message that has since gone. A summariser may yet be shown it.
    sent_past_a_change: Vec<Message>,
    accepted_history_len: usize,
    /// The request that was made last: how many rows of `accepted` it keeps, and the rest.
    proposed: (usize, Vec<Row>),
    /// The texts of the history and of the model's summaries.
    pub sources: Sources,
    /// Texts that the subject wrote, by the message that each stands in place of and its fingerprint.
    followed: FxHashMap<(Option<usize>, u64), Followed>,
    /// The summaries that the subject took from tool calls, by the ids of their messages.
    summary_ids: FxHashMap<Arc<str>, usize>,
    export_names: FxHashMap<String, usize>,
    /// What the model wrote in answer to side requests, and no request has held yet.
    unsent: Vec<usize>,
    /// The fingerprints of the texts that only give back others.
    repetitions: FxHashSet<u64>,
    /// The messages that such a summary has been reported to replace.
    summarised_ids: FxHashSet<Box<str>>,
}

/// A message of a request.
#[derive(Debug)]
struct Row {
    message: Message,
    /// The request up to its end.
    size: MessageSize,
}

impl Recorder {
    pub fn new(setting: Setting, schemas: Option<&Text>) -> Self {
        let mut counter = Counter::new(&setting.provider, setting.meter);
        let mut overhead = counter.overhead(schemas);
        if let Some(schemas) = schemas.filter(|_| setting.proxy_has_window.is_some()) {
            // The proxy gets them as a tool's description, and may fairly count that with its escapes.
            let tool = json!([{ "type": "function", "name": "bash", "description": schemas }]);
            let sent = counter.overhead(Some(&tool.to_string().into()));
            (overhead.upper, overhead.generous) = (sent.upper, sent.generous);
        }
        let trace = Evidence {
            setting,
            overhead,
            schemas: schemas.cloned(),
            history: Vec::new(),
            turns: Vec::new(),
            summaries: Vec::new(),
            exports: Vec::new(),
            without_faults: None,
            origins: FxHashMap::default(),
        };
        Self {
            trace,
            reports: Vec::new(),
            counter,
            live: Vec::new(),
            live_size: MessageSize::default(),
            system_size: MessageSize::default(),
            schemas: overhead,
            prompt: usize::MAX,
            offered: 0,
            accepted: Vec::new(),
            sent_past_a_change: Vec::new(),
            accepted_history_len: 0,
            proposed: Default::default(),
            sources: Sources::default(),
            followed: FxHashMap::default(),
            summary_ids: FxHashMap::default(),
            export_names: FxHashMap::default(),
            unsent: Vec::new(),
            repetitions: FxHashSet::default(),
            summarised_ids: FxHashSet::default(),
        }
    }

    pub fn trace(&self) -> &Evidence {
        &self.trace
    }

    #[cfg(test)]
    pub fn so_far(&self) -> Trace {
        Trace { evidence: self.trace.clone(), reports: self.reports.clone() }
    }

    pub fn finish(self) -> Trace {
        Trace { evidence: self.trace, reports: self.reports }
    }

    pub fn begin_turn(&mut self, limits: Limits) {
        self.offered = limits.believed_budget();
        self.trace.turns.push(Turn {
            user: usize::MAX,
            required: self.system_size,
            limits,
            most_offered: 0,
            calls: Vec::new(),
            log: Vec::new(),
            ending: Ending::Answered,
            shortfall: None,
        });
    }

    pub fn end_turn(&mut self, ending: Ending) {
        self.turn().ending = ending;
    }

    /// The turn's ending is the harness's fault, for this cause.
    pub fn fell_short(&mut self, cause: String) {
        self.turn().shortfall = Some(cause);
    }

    /// The subject is given this budget, with the room for the schemas.
    pub fn offer(&mut self, budget: u64) {
        self.offered = budget;
        self.turn().most_offered = self.turn().most_offered.max(budget);
    }

    pub fn called_with(&mut self, budget: u64, overflowed: bool) {
        let request = self.reports.len();
        self.turn().calls.push(Call { budget, overflowed, request });
    }

    pub fn log(&mut self, entry: TraceEntry) {
        assert!(!matches!(entry, TraceEntry::Request(_)), "a request is logged with its report");
        self.turn().log.push(entry);
    }

    /// A probe that was made afterwards, of the turn with this index.
    pub fn log_probe_of(&mut self, turn: usize, probe: Probe) {
        self.trace.turns[turn].log.push(TraceEntry::Probe(probe));
    }

    fn turn(&mut self) -> &mut Turn {
        self.trace.turns.last_mut().expect("a turn is open")
    }
}
