//! Reads a trace in order, with each request whole and compared with the last accepted one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::room::Rejections;
use super::rung::rung_of;
use super::{Change, Evidence, RecordedRequest, RequestView, Sent, Table, TraceEntry, Turn};
use crate::judge::follow::{Fate, Source};
use crate::scenario::Restart;

/// Sees a trace in order.
pub trait Visitor<'a> {
    /// Everything but requests.
    fn entry(&mut self, _number: usize, _entry: &'a TraceEntry) {}
    fn request(&mut self, _view: &RequestView<'a, '_>) {}
    fn turn_ended(&mut self, _number: usize, _turn: &'a Turn) {}
}

impl<'a, F: FnMut(&RequestView<'a, '_>)> Visitor<'a> for F {
    fn request(&mut self, view: &RequestView<'a, '_>) {
        self(view);
    }
}

/// What a walk carries from one request to the next.
struct Walk<'a> {
    trace: &'a Evidence,
    /// The last accepted request.
    previous: Option<&'a RecordedRequest>,
    accepted: Vec<&'a Sent>,
    table: Table<'a>,
    rejections: Rejections,
    /// The least that a failed request has since left of each message: its fate, and its bytes.
    tried: FxHashMap<usize, (Fate, usize)>,
    is_state_lost: bool,
    is_history_changed: bool,
}

impl Evidence {
    pub fn walk<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
        let mut walk = Walk {
            trace: self,
            previous: None,
            accepted: Vec::new(),
            table: Table::empty(self),
            rejections: Rejections::new(&self.setting),
            tried: FxHashMap::default(),
            is_state_lost: false,
            is_history_changed: false,
        };
        for (turn, number) in self.turns.iter().zip(1..) {
            for entry in &turn.log {
                match entry {
                    TraceEntry::Request(request) => {
                        walk.request(number, request, visitor);
                        continue;
                    }
                    TraceEntry::Restart(Restart::LoseState) => walk.is_state_lost = true,
                    TraceEntry::HistoryChanged(_) => walk.is_history_changed = true,
                    _ => {}
                }
                visitor.entry(number, entry);
            }
            visitor.turn_ended(number, turn);
        }
    }
}

fn left_of(change: &Change) -> (Fate, usize) {
    (change.fate, change.after.map_or(0, |sent| sent.message.text().len()))
}

impl<'a> Walk<'a> {
    fn request(
        &mut self,
        number: usize,
        request: &'a RecordedRequest,
        visitor: &mut impl Visitor<'a>,
    ) {
        let (trace, turn) = (self.trace, &self.trace.turns[number - 1]);
        let (kept, replaced) = self.accepted.split_at(request.kept);
        let table = self.table.next(kept.iter().copied().chain(&request.tail));
        let view = RequestView {
            trace,
            number,
            turn,
            request,
            table: &table,
            previous: self.previous,
            previous_table: &self.table,
            kept,
            replaced,
            changes: &[],
            room: self.rejections.room(turn, request),
            is_state_lost: self.is_state_lost,
            is_history_changed: self.is_history_changed,
        };
        let mut changes = if request.is_side_request { Vec::new() } else { compare(&view) };
        for change in &mut changes {
            change.was_tried =
                self.tried.get(&change.origin).is_some_and(|&it| it <= left_of(change));
            change.rung = trace.setting.features.ladder.then(|| rung_of(&view, change)).flatten();
        }
        visitor.request(&RequestView { changes: &changes, ..view });

        self.rejections.note(turn, request);
        if request.is_side_request {
            return;
        }
        if request.reply.is_kept() {
            self.accepted.truncate(request.kept);
            self.accepted.extend(&request.tail);
            self.tried.clear();
            (self.previous, self.table) = (Some(request), table);
            (self.is_state_lost, self.is_history_changed) = (false, false);
        } else {
            let losses = changes.iter().filter(|change| change.loses() && !change.was_tried);
            self.tried.extend(losses.map(|change| (change.origin, left_of(change))));
        }
    }
}

/// The messages whose rows may differ from those of the last accepted request.
fn touched(view: &RequestView, known: usize) -> Vec<usize> {
    let mut origins = view.table.referred_otherwise(view.previous_table, known);
    origins.extend(known..view.request.history_len);
    for sent in view.replaced.iter().copied().chain(&view.request.tail) {
        origins.extend(sent.origin);
        origins.extend(sent.quotes().filter_map(|quote| match quote.source {
            Source::Message(origin) => Some(origin),
            Source::Summary(_) => None,
        }));
    }
    origins.sort_unstable();
    origins.dedup();
    origins
}

fn compare<'a>(view: &RequestView<'a, '_>) -> Vec<Change<'a>> {
    let (trace, request) = (view.trace, view.request);
    let known = view.previous.map_or(0, |previous| previous.history_len);
    let had_been_sent: FxHashSet<usize> = (view.replaced.iter())
        .take_while(|_| view.is_history_changed)
        .filter_map(|sent| Some(trace.history[sent.origin?].first))
        .collect();
    let change = |origin: usize| {
        // An edit or a stub of a message that had been left out is not new.
        let first = trace.history[origin].first;
        let is_new = origin >= known && (first >= known || had_been_sent.contains(&first));
        let now = view.table.row(origin);
        let then = if is_new { Default::default() } else { view.previous_table.row(origin) };
        let is_changed = match (then.sent, now.sent) {
            _ if is_new => !now.fate.is_intact(),
            (Some(before), Some(after)) if before.message != after.message => true,
            (Some(_), None) | (None, Some(_)) => true,
            _ => then.fate != now.fate && !then.is_doubtful && !now.is_doubtful,
        };
        is_changed.then_some(Change {
            origin,
            is_new,
            was: if is_new { Fate::Whole } else { then.fate },
            fate: now.fate,
            before: then.sent,
            after: now.sent,
            is_summarised: now.summary.is_some()
                && (now.sent.is_none() || now.fate == Fate::Summarised),
            was_tried: false,
            rung: None,
        })
    };
    let live = touched(view, known).into_iter().filter(|&origin| trace.is_live(origin, request));
    let mut changes: Vec<Change> = live.filter_map(change).collect();
    changes.sort_by_key(|change| trace.history[change.origin].place);
    changes
}
