//! Matches the host's history to the ledger, touching only what is new.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Digest, Entry, Source, State};
use crate::message::KERNEL_ID_PREFIX;
use crate::{BlockId, Message, Ref, Tags, Text, Tokens};

/// What can be worked out again from the ledger and the history, and so is not stored.
#[derive(Debug, Clone, Default)]
pub(crate) struct Cache {
    /// The history last seen.
    pub history: Vec<Placed>,
    refs: HashMap<Arc<str>, Ref>,
    /// For each ref, where it last stood in the history.
    positions: Vec<u32>,
    pub message_views: Vec<Option<View>>,
    pub block_views: Vec<Option<View>>,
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

/// A message as it is sent, and what the meter makes of it.
#[derive(Debug, Clone)]
pub(crate) struct View {
    pub message: Message,
    pub text_tokens: Tokens,
    /// With framing, tag, tool name and images.
    pub metered: Tokens,
    /// As `metered`, but by the estimate where the meter is rough. Usage is shared out by this.
    pub likely: Tokens,
    /// An inexact meter may read it several times too high.
    pub repetitive: bool,
    pub bytes: u64,
}

impl Cache {
    pub fn forget_view(&mut self, reference: Ref) {
        if let Some(view) = self.message_views.get_mut(reference.index()) {
            *view = None;
        }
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
        self.cache.history.truncate(unchanged);
        for message in &messages[unchanged..] {
            let placed = self.place(message);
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
        while self.cache.refs.get(&key).is_some_and(|&reference| self.is_placed(reference)) {
            key = format!("{key}#{position}").into();
        }
        let content = Digest::of(&message);
        let known = self.cache.refs.get(&key).and_then(|&reference| {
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
