//! Writes the list that holds the history.

use std::collections::{BTreeMap, BTreeSet};

use overbrim_kernel::{Kind, Message, Role};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::citations::{CITABLE, Numbering, Sources};
use super::entry::{CACHE_MARK, Entry};
use super::{Patch, Piece};

/// An entry of the list that is sent.
struct Written<'r> {
    piece: Piece<'r>,
    /// The client's entry that it comes from.
    origin: Option<usize>,
}

impl Written<'_> {
    fn value<'v>(&'v self, parsed: &'v Value) -> &'v Value {
        match (&self.piece, self.origin) {
            (Piece::New(entry), _) => entry,
            (_, origin) => &parsed[origin.unwrap_or_default()],
        }
    }
}

impl Patch<'_> {
    pub(super) fn history<'r>(&self, raw: &'r RawValue, parsed: &Value) -> (Piece<'r>, Numbering) {
        // A history that is no list is a single prompt, which is never cut.
        let entries = serde_json::from_str::<Vec<&RawValue>>(raw.get());
        let Some(entries) = entries.ok().filter(|_| self.changes_history()) else {
            return (Piece::Kept(raw), Numbering::default());
        };
        let mut list = self.entries(&entries, parsed);
        self.move_cache_mark(&mut list, parsed);
        let sources = CITABLE.iter().filter_map(|kind| renumber_citations(kind, &mut list, parsed));
        let numbering = Numbering(sources.collect());
        if self.call.reading.request.format.relay().wants_system_ahead_of_reply() {
            list = with_system_ahead_of_replies(list, parsed);
        }
        (Piece::List(list.into_iter().map(|written| written.piece).collect()), numbering)
    }

    /// The index in the history list of the entry that holds one of the client's messages.
    fn entry_of(&self, origin: usize) -> Option<usize> {
        self.call.reading.places[origin].entry()
    }

    fn entries<'r>(&self, entries: &[&'r RawValue], parsed: &Value) -> Vec<Written<'r>> {
        let mut held = vec![Vec::new(); entries.len()];
        for origin in 0..self.sent.len() {
            if let Some(entry) = self.entry_of(origin) {
                held[entry].push(origin);
            }
        }
        // Entries that hold no message keep their places: settings, references, and all that a
        // compaction has hidden.
        let stays = |entry: &usize| {
            held[*entry].is_empty()
                && !self.call.expired.contains(entry)
                && !self.leads_to_what_is_left_out(*entry, &held)
        };
        let mut others = (0..entries.len()).filter(stays).peekable();
        let kept =
            |entry: usize| Written { piece: Piece::Kept(entries[entry]), origin: Some(entry) };
        let (relay, detached) =
            (self.call.reading.request.format.relay(), self.without_their_reasoning());
        let entry_of = |origin: Option<usize>| self.entry_of(origin?);
        // The parts of one entry are one message to the provider, and need nothing between them.
        let is_needless = |at: usize| {
            let [before, after] =
                [at.wrapping_sub(1), at + 1].map(|at| entry_of(*self.origins.get(at)?));
            self.request.messages[at].is_filler() && before.is_some() && before == after
        };
        let places = (0..self.origins.len()).filter(|&at| !is_needless(at));
        let sent: Vec<_> =
            places.map(|at| (&self.request.messages[at], self.origins[at])).collect();
        let mut list = Vec::new();
        for run in sent.chunk_by(|a, b| entry_of(a.1).is_some_and(|it| entry_of(b.1) == Some(it))) {
            let (first, origin) = run[0];
            let Some(entry) = entry_of(origin) else {
                // The kernel's own message, or else system text that has a field to itself.
                let added =
                    origin.is_none().then(|| relay.entry(first.kind().role(), first.text()));
                list.extend(added.map(|added| Written { piece: Piece::New(added), origin: None }));
                continue;
            };
            list.extend(std::iter::from_fn(|| others.next_if(|&other| other < entry)).map(kept));
            let originals = held[entry].iter().map(|&origin| &self.originals()[origin]);
            let is_detached = held[entry].iter().any(|origin| detached.contains(origin));
            if originals.eq(run.iter().map(|it| it.0)) && !is_detached {
                list.push(kept(entry));
                continue;
            }
            let mut changed = self.change(&parsed[entry], &held[entry], run);
            if is_detached {
                relay.detach_from_reasoning(&mut changed);
            }
            list.push(Written { piece: Piece::New(changed), origin: Some(entry) });
        }
        list.extend(others.map(kept));
        list
    }

    /// `entry` holds the client's messages at `held`, of which `run` is sent.
    fn change(&self, entry: &Value, held: &[usize], run: &[(&Message, Option<usize>)]) -> Value {
        let mut changed = Entry::new(self.call.reading.request.format.relay(), entry);
        for &origin in held {
            let sent = run.iter().find(|it| it.1 == Some(origin)).map(|it| it.0);
            changed.put(&self.call.reading.places[origin], &self.originals()[origin], sent);
        }
        changed.finish()
    }

    /// If an entry that goes had a cache mark, the last of the kernel's messages gets it.
    fn move_cache_mark(&self, list: &mut [Written], parsed: &Value) {
        let staying: BTreeSet<usize> = list.iter().filter_map(|written| written.origin).collect();
        let entries = parsed.as_array().into_iter().flatten().enumerate();
        let gone = entries.filter(|(at, _)| !staying.contains(at));
        let parts = gone.flat_map(|(_, entry)| entry["content"].as_array().into_iter().flatten());
        let Some(mark) = parts.filter_map(|part| part.get(CACHE_MARK)).last() else { return };
        let Some(place) = list.iter().rposition(|written| written.origin.is_none()) else { return };
        // Marks must stand in the order of their lifetimes, longest first.
        let later = list[place..].iter().filter_map(|written| written.origin);
        let is_in_order =
            later.filter_map(|at| parsed[at]["content"].as_array()).flatten().all(|part| {
                part[CACHE_MARK]["ttl"].is_null() || part[CACHE_MARK]["ttl"] == mark["ttl"]
            });
        if let Piece::New(added) = &mut list[place].piece
            && added["content"].is_string()
            && is_in_order
        {
            added["content"] =
                json!([{ "type": "text", "text": added["content"], CACHE_MARK: mark }]);
        }
    }

    /// A reference may be to reasoning, which is refused without the call or reply that it led to.
    fn leads_to_what_is_left_out(&self, entry: usize, held: &[Vec<usize>]) -> bool {
        let references = &self.call.reading.references;
        let next = (entry..held.len()).find(|next| !references.contains(next));
        next.and_then(|next| held[next].first()).is_some_and(|&origin| {
            self.sent[origin].is_none() && self.originals()[origin].kind().role() == Role::Assistant
        })
    }

    /// The model's messages that follow reasoning which is not sent.
    fn without_their_reasoning(&self) -> BTreeSet<usize> {
        let references = &self.call.reading.references;
        let mut is_lost = false;
        let follows_loss = |&origin: &usize| {
            let (original, sent) = (&self.originals()[origin], self.sent[origin]);
            let before = self.entry_of(origin).and_then(|entry| entry.checked_sub(1));
            let took_a_reference =
                sent.is_none() && before.is_some_and(|it| references.contains(&it));
            is_lost = match original.kind() {
                Kind::Reasoning(_) => sent != Some(original),
                kind => (is_lost || took_a_reference) && kind.role() == Role::Assistant,
            };
            is_lost
        };
        (0..self.sent.len()).filter(follows_loss).collect()
    }
}

fn renumber_citations(kind: &str, list: &mut [Written], parsed: &Value) -> Option<Sources> {
    let sent: BTreeMap<usize, &Value> =
        list.iter().filter_map(|it| Some((it.origin?, it.value(parsed)))).collect();
    let sources = Sources::after_losses(kind, parsed, |at| sent.get(&at).copied())?;
    for written in list {
        if let Some(changed) = sources.renumber(written.value(parsed)) {
            written.piece = Piece::New(changed);
        }
    }
    Some(sources)
}

/// Moves each system message on to the next place between a user's turn and the reply, or to the end.
fn with_system_ahead_of_replies<'r>(list: Vec<Written<'r>>, parsed: &Value) -> Vec<Written<'r>> {
    let (mut placed, mut waiting) = (Vec::new(), Vec::new());
    let mut follows_user = false;
    for written in list {
        let entry = written.value(parsed);
        let is_user = entry["role"] == "user";
        if entry["role"] == "system" {
            waiting.push(written);
            continue;
        }
        if follows_user && !is_user {
            placed.append(&mut waiting);
        }
        follows_user = is_user;
        placed.push(written);
    }
    placed.append(&mut waiting);
    placed
}
