//! Matches the host's history to the ledger, touching only what is new.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Digest, Entry, Source, State};
use crate::draft::View;
use crate::message::KERNEL_ID_PREFIX;
use crate::{BlockId, Message, Ref, Tags, Text, Tokens};

/// What can be worked out again from the ledger and the history, and so is not stored.
#[derive(Debug, Clone, Default)]
pub(crate) struct Cache {
    /// The history last seen.
    pub history: Vec<Placed>,
    /// The positions in it that are not yet known to lie behind a block that is shown earlier.
    pub unfolded: Vec<u32>,
    refs: FxHashMap<Arc<str>, Ref>,
    /// For each ref, where it last stood in the history.
    positions: Vec<u32>,
    pub message_views: Vec<Option<View>>,
    pub block_views: Vec<Option<View>>,
    /// The views of the cuts in flight, which stand if the request is accepted.
    pub pending_views: Vec<View>,
    pub schemas: Option<(Text, Tokens)>,
    /// The meter's name and the tags that the views were made with.
    pub rendering: (String, Tags),
}

#[derive(Debug, Clone)]
pub(crate) struct Placed {
    pub message: Message,
    /// `None` for a nudge that the host handed back.
    pub source: Option<Source>,
    /// The host handed back our cut in place of the original, so it cannot be cut again.
    pub frozen: bool,
}

impl Cache {
    /// Call it when a block is undone, or the history changes other than at its end.
    pub fn forget_folding(&mut self) {
        self.unfolded = (0..self.history.len() as u32).collect();
    }
}

impl State {
    /// Gives every unseen message a ref.
    pub(crate) fn align(&mut self, messages: &[Message]) {
        let known = self.cache.positions.len();
        for (index, entry) in self.ledger.entries.iter().enumerate().skip(known) {
            self.cache.refs.insert(entry.id.clone(), Ref::at(index));
        }
        self.cache.positions.resize(self.ledger.entries.len(), u32::MAX);

        let seen = self.cache.history.iter().zip(messages);
        let unchanged = seen.take_while(|(placed, message)| placed.message == **message).count();
        if unchanged < self.cache.history.len() {
            self.cache.history.truncate(unchanged);
            self.cache.forget_folding();
        }
        for message in &messages[unchanged..] {
            let placed = self.place(message);
            self.cache.unfolded.push(self.cache.history.len() as u32);
            self.cache.history.push(placed);
        }
        self.cache.message_views.resize(self.ledger.entries.len(), None);
        self.cache.block_views.resize(self.ledger.blocks.len(), None);
    }

    fn place(&mut self, message: &Message) -> Placed {
        let message = message.clone();
        if let Some(name) = message.id().strip_prefix(KERNEL_ID_PREFIX) {
            let block = name.parse::<BlockId>().ok();
            let known = block.filter(|id| id.index() < self.ledger.blocks.len());
            if known.is_some() || name == "nudge" {
                return Placed { message, source: known.map(Source::Block), frozen: true };
            }
        }
        let position = self.cache.history.len();
        let mut key = message.shared_id();
        let mut named = self.cache.refs.get(&key).copied();
        while named.is_some_and(|reference| self.is_placed(reference)) {
            key = format!("{key}#{position}").into();
            named = self.cache.refs.get(&key).copied();
        }
        let content = Digest::of(&message);
        let known = named.and_then(|reference| {
            let entry = self.ledger.entry(reference);
            let frozen = entry.cut.as_ref().is_some_and(|cut| cut.shown == content);
            (frozen || entry.content == content).then_some((reference, frozen))
        });
        // An edited message starts afresh: what was cut or exported was another text.
        let (reference, frozen) = known.unwrap_or_else(|| (self.enter(key, content), false));
        self.cache.positions[reference.index()] = position as u32;
        Placed { message, source: Some(Source::Message(reference)), frozen }
    }

    fn is_placed(&self, reference: Ref) -> bool {
        let placed = self.cache.history.get(self.cache.positions[reference.index()] as usize);
        placed.is_some_and(|placed| placed.source == Some(Source::Message(reference)))
    }

    fn enter(&mut self, id: Arc<str>, content: Digest) -> Ref {
        let reference = Ref::at(self.ledger.entries.len());
        self.cache.refs.insert(id.clone(), reference);
        self.cache.positions.push(u32::MAX);
        let entry = Entry { id, content, cut: None, block: None, export: None, gauge: None };
        self.ledger.entries.push(entry);
        reference
    }
}
