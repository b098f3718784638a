//! What became of each message of the history in one request. Invariants, measures and reports all
//! read this, and compare no texts of their own.

use std::rc::Rc;

use bit_set::BitSet;
use rustc_hash::FxHashMap;

use super::{Evidence, Quote, Sent};
use crate::judge::follow::{Fate, Source};

#[derive(Clone)]
pub struct Table<'a> {
    trace: &'a Evidence,
    /// By origin, the message that is sent in its place.
    own: Vec<Option<&'a Sent>>,
    /// By origin, the fullest copy inside another message.
    quoted: FxHashMap<usize, &'a Quote>,
    references: Rc<References>,
}

/// What became of one message.
#[derive(Debug, Clone, Copy, Default)]
pub struct Row<'a> {
    pub fate: Fate,
    /// What is sent in its place: itself, a cut of it, or a stub.
    pub sent: Option<&'a Sent>,
    /// A summary that is sent, whose request showed it or a stub of it.
    pub summary: Option<usize>,
    /// The model can read its fact, or a whole summary that was shown the fact.
    pub has_fact: bool,
    /// Its fate rests on words that may be there by chance, or be another message's.
    pub is_doubtful: bool,
}

/// What a summary's request showed the model of one message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Covered {
    pub origin: usize,
    /// Summarised if it showed any of it. Otherwise it showed a stub, or named a file.
    pub fate: Fate,
    pub has_fact: bool,
    /// It showed some of it or a stub of it, and did not just name a file.
    pub is_shown: bool,
    /// One request showed all of it.
    pub is_intact: bool,
    /// The model read some of its text, and no other message has those words.
    pub is_surely_read: bool,
}

/// The summaries and the exports that a request holds or names, and all that lies behind them.
/// Most requests have the same as the one before.
#[derive(Default)]
struct References {
    /// Each with whether it is intact.
    summaries: Vec<(usize, bool)>,
    exports: Vec<usize>,
    /// By `first_saying`, with the summary.
    covered: Rc<[Option<(Covered, usize)>]>,
    /// The numbers of the texts in those exports, and in any that they name.
    saved: BitSet,
}

impl References {
    fn next(&self, trace: &Evidence, summaries: Vec<(usize, bool)>, exports: Vec<usize>) -> Self {
        let covered = match summaries == self.summaries {
            true => Rc::clone(&self.covered),
            false => covered_by(trace, &summaries).into(),
        };
        let mut saved = BitSet::new();
        for &index in &exports {
            saved.union_with(&trace.exports[index].texts_within_reach);
        }
        Self { summaries, exports, covered, saved }
    }
}

fn covered_by(trace: &Evidence, summaries: &[(usize, bool)]) -> Vec<Option<(Covered, usize)>> {
    let mut covered = vec![None; trace.history.len()];
    for &(summary, is_intact) in summaries {
        for &it in &trace.summaries[summary].covers {
            let it = Covered { has_fact: it.has_fact && is_intact, ..it };
            let best = covered[trace.history[it.origin].first_saying].get_or_insert((it, summary));
            let fate = it.fate.max(best.0.fate);
            if (it.is_shown, it.fate, it.has_fact) > (best.0.is_shown, best.0.fate, best.0.has_fact)
            {
                *best = (it, summary);
            }
            best.0.fate = fate;
        }
    }
    covered
}

impl<'a> Table<'a> {
    pub fn empty(trace: &'a Evidence) -> Self {
        Self { trace, own: Vec::new(), quoted: FxHashMap::default(), references: Rc::default() }
    }

    /// The table of another request of the same run.
    pub fn next(&self, messages: impl Iterator<Item = &'a Sent>) -> Self {
        let trace = self.trace;
        let mut own: Vec<Option<&Sent>> = vec![None; trace.history.len()];
        let mut quoted = FxHashMap::<usize, &Quote>::default();
        let (mut summaries, mut exports) = (Vec::new(), Vec::new());
        for sent in messages {
            if let Some(best) = sent.origin.map(|origin| &mut own[origin])
                && best.is_none_or(|best| best.fate < sent.fate)
            {
                *best = Some(sent);
            }
            let Some(added) = &sent.added else { continue };
            exports.extend(&added.exports);
            for quote in &added.quotes {
                match quote.source {
                    Source::Summary(index) => summaries.push((index, quote.fate.is_intact())),
                    Source::Message(origin) => {
                        let best = quoted.entry(origin).or_insert(quote);
                        *best = std::cmp::max_by_key(*best, quote, |it| (it.fate, it.has_fact));
                    }
                }
            }
        }
        exports.sort_unstable();
        exports.dedup();
        let References { summaries: had, exports: named, .. } = &*self.references;
        let references = match (had, named) == (&summaries, &exports) {
            true => Rc::clone(&self.references),
            false => Rc::new(self.references.next(trace, summaries, exports)),
        };
        Self { trace, own, quoted, references }
    }

    pub fn row(&self, origin: usize) -> Row<'a> {
        let sent = self.own.get(origin).copied().flatten();
        if let Some(Sent { fate, has_fact, .. }) = sent.filter(|sent| sent.fate.is_intact()) {
            return Row { fate: *fate, sent, has_fact: *has_fact, ..Row::default() };
        }
        let (quote, covered) = (self.quoted.get(&origin), self.covered(origin));
        let behind = covered.map_or(Fate::Gone, |(it, _)| it.fate);
        let behind = behind.max(if self.is_saved(origin) { Fate::Saved } else { Fate::Gone });
        let without_quote = behind.max(sent.map_or(Fate::Gone, |sent| sent.fate));
        // A few words of it in a note say less than a summary does, and prove nothing by chance.
        let quote_counts = |quote: &&&Quote| match quote.fate.is_intact() {
            true => quote.is_certain || without_quote == Fate::Gone,
            false => without_quote < Fate::Summarised,
        };
        let decisive = quote.filter(quote_counts);
        Row {
            fate: decisive.map_or(without_quote, |quote| quote.fate),
            sent,
            summary: covered.filter(|(it, _)| it.is_shown).map(|&(_, summary)| summary),
            has_fact: sent.is_some_and(|sent| sent.has_fact)
                || quote.is_some_and(|quote| quote.has_fact)
                || covered.is_some_and(|(it, _)| it.has_fact),
            is_doubtful: decisive.is_some_and(|quote| !quote.is_certain),
        }
    }

    /// Whether a summary that is sent read this very message, and not just words like its.
    pub fn is_surely_summarised(&self, origin: usize) -> bool {
        self.covered(origin).is_some_and(|(it, _)| it.is_surely_read)
    }

    fn covered(&self, origin: usize) -> Option<&(Covered, usize)> {
        self.references.covered.get(self.trace.history[origin].first_saying)?.as_ref()
    }

    /// An export that holds a result serves for the stub that the client put in its place.
    fn is_saved(&self, origin: usize) -> bool {
        let (history, saved) = (&self.trace.history, &self.references.saved);
        let holds = |version: usize| saved.contains(history[version].text_number);
        let first = history[origin].first_saying;
        holds(origin) || (first != origin && holds(first))
    }

    /// The summaries that the request holds any of.
    pub fn summaries(&self) -> impl Iterator<Item = usize> + Clone {
        self.references.summaries.iter().map(|&(summary, _)| summary)
    }

    /// What a summary stands for, if this is the table of its request.
    pub(super) fn covers(&self) -> Vec<Covered> {
        let covered = (0..self.own.len()).filter_map(|origin| {
            let Row { fate, sent, summary, has_fact, is_doubtful } = self.row(origin);
            let earlier = self.covered(origin);
            let is_intact = fate.is_intact() || earlier.is_some_and(|(it, _)| it.is_intact);
            let is_surely_read = (fate >= Fate::Cut && !is_doubtful)
                || self.quoted.get(&origin).is_some_and(|quote| quote.is_certain)
                || earlier.is_some_and(|(it, _)| it.is_surely_read);
            let is_shown = fate >= Fate::Summarised || sent.is_some() || summary.is_some();
            (is_shown || fate == Fate::Saved).then_some(Covered {
                is_shown,
                is_surely_read,
                origin,
                fate: fate.min(Fate::Summarised),
                has_fact,
                is_intact,
            })
        });
        covered.collect()
    }

    /// The messages among the first `count` for which the summaries and exports of the two requests
    /// do not stand alike.
    pub(super) fn referred_otherwise(&self, other: &Self, count: usize) -> Vec<usize> {
        let (own, others) = (&self.references, &other.references);
        let is_saved_alike = own.exports == others.exports;
        let is_covered_alike = Rc::ptr_eq(&own.covered, &others.covered);
        if is_saved_alike && is_covered_alike {
            return Vec::new();
        }
        let differs = |&origin: &usize| {
            (!is_saved_alike && self.is_saved(origin) != other.is_saved(origin))
                || (!is_covered_alike && self.covered(origin) != other.covered(origin))
        };
        (0..count).filter(differs).collect()
    }
}
