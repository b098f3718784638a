//! Records the history as it grows and changes.

use overbrim_kernel::{Kind, Message, Text};
use rustc_hash::FxHashSet;

use super::Recorder;
use crate::judge::follow::Source;
use crate::judge::trace::{HistoryChange, Original, TraceEntry};

impl Recorder {
    /// Adds a message to the history. One of the user's is the prompt from then on.
    pub fn remember(&mut self, message: Message) {
        let is_prompt = *message.kind() == Kind::User;
        let origin = self.put(self.live.len(), message, None);
        if is_prompt {
            let required = self.system_size + self.trace.history[origin].size;
            self.prompt = origin;
            let turn = self.turn();
            (turn.user, turn.required) = (turn.user.min(origin), required);
        }
    }

    /// The next result with this text only repeats what was said before, from an export or a block.
    pub fn expect_repetition(&mut self, text: &Text) {
        self.repetitions.insert(text.fingerprint());
        self.sources.add_repetition(text);
    }

    /// The history is now `messages`.
    pub fn rewrite(&mut self, messages: &[Message], change: HistoryChange) {
        let is_in_place = matches!(change, HistoryChange::Edit | HistoryChange::ClearResults);
        let mut gone = FxHashSet::default();
        for place in 0..self.live.len().max(messages.len()) {
            let (old, new) = (self.live.get(place).copied(), messages.get(place));
            if let Some(original) = old.map(|origin| &mut self.trace.history[origin]) {
                if Some(&original.message) == new {
                    continue;
                }
                original.left = Some((self.reports.len(), change));
                self.live_size = self.live_size - original.size;
                if original.is_system_text {
                    self.system_size = self.system_size - original.size;
                }
                gone.insert(original.message.id().to_owned());
            }
            if let Some(new) = new {
                self.put(place, new.clone(), old.filter(|_| is_in_place));
            }
        }
        self.live.truncate(messages.len());
        self.followed.clear();
        // From the first message that has gone, the next request is recognised afresh.
        if let Some(first) = self.accepted.iter().position(|row| gone.contains(row.message.id())) {
            self.sent_past_a_change.extend(self.accepted.drain(first..).map(|row| row.message));
        }
        self.sent_past_a_change.retain(|message| !gone.contains(message.id()));
        self.log(TraceEntry::HistoryChanged(change));
    }

    fn put(&mut self, place: usize, message: Message, replaces: Option<usize>) -> usize {
        let (origin, size) = (self.trace.history.len(), self.counter.size(&message));
        let history = &self.trace.history;
        let is_system_text = *message.kind() == Kind::System
            && self.live[..place].last().is_none_or(|&before| history[before].is_system_text);
        let (first, turn) = match replaces {
            Some(old) => (history[old].first, history[old].turn),
            None => (origin, self.trace.turns.len().saturating_sub(1)),
        };
        let says_the_same =
            |old: &&Original| old.is_result() || old.message.text() == message.text();
        let first_saying = replaces
            .map(|old| &history[old])
            .filter(says_the_same)
            .map_or(origin, |old| old.first_saying);
        let is_repetition = self.repetitions.contains(&message.text().fingerprint());
        let text_number = self.sources.add(message.text(), Source::Message(origin));
        self.live_size = self.live_size + size;
        if is_system_text {
            self.system_size = self.system_size + size;
        }
        self.live.splice(place..self.live.len().min(place + 1), [origin]);
        self.trace.origins.insert(message.id().into(), origin);
        self.trace.history.push(Original {
            fact: self.sources.fact_of(message.text()),
            is_traceable: self.sources.is_traceable(message.text()),
            text_number,
            message,
            size,
            place,
            turn,
            is_system_text,
            is_repetition,
            first,
            first_saying,
            left: None,
        });
        origin
    }

    /// The history as it stands.
    pub fn history(&self) -> impl Iterator<Item = &Message> {
        self.live.iter().map(|&origin| &self.trace.history[origin].message)
    }
}
