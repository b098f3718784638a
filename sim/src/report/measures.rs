//! What a run cost and what it kept, in figures.

use overbrim_kernel::{Event, Role};
use serde::Serialize;

use super::cost::{Billed, Prices};
use super::retention::{Facts, FactsBySource};
use crate::judge::follow::Fate;
use crate::judge::trace::{Change, Ending, Purpose, RequestView, Sent, Table, Trace, Visitor};

/// The meter is judged on requests of at least this share of the budget. On a smaller one a few
/// tokens of framing make a large error, which harms nothing.
const METERED_FROM: f64 = 0.25;

/// Of one run, or of several together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Measures {
    pub turns: u64,
    pub turns_answered: u64,
    pub requests: u64,
    pub requests_rejected: u64,
    /// Tiny requests that test whether the provider is up. They are not among `requests`.
    pub probes: u64,
    pub tokens_sent: u64,
    pub tokens_accepted: u64,
    pub tokens_cached: u64,
    /// Of the accepted tokens.
    pub cache_hit_rate: f64,
    /// Cut or dropped from the history. What a summary replaced is not counted.
    pub tokens_cut: u64,
    pub exports: u64,
    pub handoffs: u64,
    /// The largest share of the true budget that an accepted request took.
    pub peak_usage: f64,
    /// As a share of the true count. Negative where the subject read low.
    pub worst_meter_error: Option<f64>,
    /// The text of all tool results, and the most of each that an accepted request held.
    pub result_tokens: u64,
    pub result_tokens_seen: u64,
    #[serde(flatten)]
    pub facts: Facts,
    pub facts_by_source: FactsBySource,
    pub tokens_billed: Billed,
    /// In uncached input tokens.
    pub cost: f64,
}

impl Measures {
    pub fn of(trace: &Trace, prices: &Prices) -> Self {
        let mut tally = Tally {
            trace,
            measures: Self::default(),
            last: Table::empty(trace),
            seen: vec![0; trace.history.len()],
        };
        trace.walk(&mut tally);

        let mut measures = tally.measures;
        // An edit or a stub is the work of the user or the client.
        let written = trace.history.iter().enumerate().filter(|(origin, it)| it.first == *origin);
        for (origin, original) in written {
            let tokens = original.size.text_tokens;
            if original.is_result() {
                measures.result_tokens += tokens;
                measures.result_tokens_seen += tally.seen[origin].min(tokens);
            } else if original.message.kind().role() == Role::Assistant {
                measures.tokens_billed.output += tokens;
            }
        }
        let summaries = trace.summaries.iter().map(|summary| summary.size.text_tokens);
        measures.tokens_billed.output += summaries.sum::<u64>();
        let facts_by_source = FactsBySource::of(trace, &tally.last);
        let answered = trace.turns.iter().filter(|turn| turn.ending == Ending::Answered);
        Self {
            turns: trace.turns.len() as u64,
            turns_answered: answered.count() as u64,
            exports: trace.exports.len() as u64,
            facts: facts_by_source.total(),
            facts_by_source,
            cost: prices.cost(measures.tokens_billed),
            ..measures
        }
    }

    /// Counts add up. Of the peak and the meter's error, the worse is kept.
    pub fn and(self, other: Self) -> Self {
        let tokens_accepted = self.tokens_accepted + other.tokens_accepted;
        let tokens_cached = self.tokens_cached + other.tokens_cached;
        let errors = self.worst_meter_error.into_iter().chain(other.worst_meter_error);
        Self {
            turns: self.turns + other.turns,
            turns_answered: self.turns_answered + other.turns_answered,
            requests: self.requests + other.requests,
            requests_rejected: self.requests_rejected + other.requests_rejected,
            probes: self.probes + other.probes,
            tokens_sent: self.tokens_sent + other.tokens_sent,
            tokens_accepted,
            tokens_cached,
            cache_hit_rate: tokens_cached as f64 / tokens_accepted.max(1) as f64,
            tokens_cut: self.tokens_cut + other.tokens_cut,
            exports: self.exports + other.exports,
            handoffs: self.handoffs + other.handoffs,
            peak_usage: self.peak_usage.max(other.peak_usage),
            worst_meter_error: errors.max_by(|a, b| a.abs().total_cmp(&b.abs())),
            result_tokens: self.result_tokens + other.result_tokens,
            result_tokens_seen: self.result_tokens_seen + other.result_tokens_seen,
            facts: [self.facts, other.facts].into_iter().sum(),
            facts_by_source: self.facts_by_source.and(other.facts_by_source),
            tokens_billed: [self.tokens_billed, other.tokens_billed].into_iter().sum(),
            cost: self.cost + other.cost,
        }
    }

    /// `None` if no tool ran.
    pub fn share_of_results_seen(&self) -> Option<f64> {
        (self.result_tokens > 0).then(|| self.result_tokens_seen as f64 / self.result_tokens as f64)
    }
}

struct Tally<'a> {
    trace: &'a Trace,
    measures: Measures,
    /// Of the last accepted request.
    last: Table<'a>,
    /// For each message of the history, the most tokens of its text that the model has read.
    seen: Vec<u64>,
}

impl Tally<'_> {
    fn note_seen(&mut self, sent: &Sent) {
        let held =
            sent.origin.map(|origin| (origin, sent.fate)).into_iter().chain(sent.quoted_messages());
        let held: Vec<(usize, Fate)> = held.filter(|&(_, fate)| fate >= Fate::Cut).collect();
        let tokens = |origin: usize| self.trace.history[origin].size.text_tokens;
        // What is not whole shares the rest of the message.
        let whole: u64 =
            held.iter().filter(|(_, fate)| fate.is_intact()).map(|&(it, _)| tokens(it)).sum();
        let cuts = held.iter().filter(|(_, fate)| !fate.is_intact()).count() as u64;
        let share = sent.size.text_tokens.saturating_sub(whole) / cuts.max(1);
        for (origin, fate) in held {
            self.seen[origin] =
                self.seen[origin].max(if fate.is_intact() { tokens(origin) } else { share });
        }
    }
}

impl<'a> Visitor<'a> for Tally<'a> {
    fn request(&mut self, view: &RequestView<'a, '_>) {
        let request = view.request;
        let usage = request.tokens as f64 / view.turn.limits.true_budget() as f64;
        let read = self.trace.reported(request).tokens.filter(|_| usage >= METERED_FROM);
        let is_probe = request.purpose == Purpose::Probe;
        let mut own = Measures {
            requests: (!is_probe).into(),
            requests_rejected: (!is_probe && request.reply.cause().is_some()).into(),
            probes: is_probe.into(),
            tokens_sent: request.tokens,
            worst_meter_error: read.map(|read| read as f64 / request.tokens as f64 - 1.0),
            tokens_billed: Billed::of(request, view.trace.setting.provider.cache),
            ..Measures::default()
        };
        if request.reply.is_kept() {
            for sent in &request.tail {
                self.note_seen(sent);
            }
            (own.tokens_accepted, own.tokens_cached) = (request.tokens, request.cached);
            own.peak_usage = usage;
        }
        if request.reply.is_kept() && !request.is_side_request {
            let events = self.trace.reported(request).events.iter();
            own.handoffs = events.filter(|event| matches!(event, Event::Handoff(_))).count() as u64;
            let after = |change: &Change| change.after.map_or(0, |sent| sent.size.tokens);
            own.tokens_cut =
                view.losses().map(|it| view.size_before(it).tokens.saturating_sub(after(it))).sum();
            self.last = view.table.clone();
        }
        self.measures = self.measures.and(own);
    }
}
