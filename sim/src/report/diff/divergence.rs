//! Where two runs of one conversation first part.

use std::mem::discriminant;

use super::Both;
use crate::judge::trace::{RecordedRequest, Trace, TraceEntry, Turn};
use crate::report::brief;

pub struct Divergence {
    pub turn: usize,
    /// How many of the turn's requests were the same.
    pub requests_alike: usize,
    /// What each run did from there, up to its next request.
    pub deeds: Both<String>,
}

impl Divergence {
    /// Only what the provider, the model or the user could see counts. A subject's readings and
    /// reasons do not.
    pub fn between(a: &Trace, b: &Trace) -> Option<Self> {
        a.turns.iter().zip(&b.turns).zip(1..).find_map(|((in_a, in_b), turn)| {
            let alike = seen(in_a).zip(seen(in_b)).take_while(|(a, b)| is_same(a, b)).count();
            let is_whole = |turn| seen(turn).count() == alike;
            let ends_alike = discriminant(&in_a.ending) == discriminant(&in_b.ending);
            (!(is_whole(in_a) && is_whole(in_b) && ends_alike)).then(|| {
                let mut deeds = [(a, in_a), (b, in_b)].map(|(trace, turn)| {
                    brief::of_next_request(trace, turn, seen(turn).skip(alike))
                });
                if deeds[0] == deeds[1] {
                    deeds[1] += ", with other text";
                }
                let requests =
                    seen(in_a).take(alike).filter(|it| matches!(it, TraceEntry::Request(_)));
                Self { turn, requests_alike: requests.count(), deeds }
            })
        })
    }
}

fn seen(turn: &Turn) -> impl Iterator<Item = &TraceEntry> {
    turn.log.iter().filter(|entry| !matches!(entry, TraceEntry::Probe(_)))
}

fn is_same(a: &TraceEntry, b: &TraceEntry) -> bool {
    match (a, b) {
        (TraceEntry::Request(a), TraceEntry::Request(b)) => is_same_request(a, b),
        (TraceEntry::Summary(a), TraceEntry::Summary(b)) => a.covered == b.covered,
        _ => discriminant(a) == discriminant(b),
    }
}

/// All earlier requests were the same, so the deltas can be compared.
fn is_same_request(a: &RecordedRequest, b: &RecordedRequest) -> bool {
    let [in_a, in_b] = [a, b].map(|request| request.tail.iter().map(|sent| &sent.message));
    (a.purpose, a.kept, a.max_output, a.reply) == (b.purpose, b.kept, b.max_output, b.reply)
        && in_a.eq(in_b)
}
