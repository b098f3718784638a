//! Matches the host's history to the ledger, touching only what is new.

use std::sync::{Arc, OnceLock};

use memchr::memmem::Finder;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::{LedgerEntry, Source, State};

use crate::cut::Shortening;
use crate::message::{Digest, KERNEL_ID_PREFIX};
use crate::view::View;
use crate::{BlockId, Conversation, Kind, Message, Meter, Ref, Role, Tags};

/// More than the clauses of a few errors.
const MAX_UNQUOTED: usize = 16;

/// Each retry, and the plan after an export, tries many of the same cuts again.
pub(crate) type TriedCuts = FxHashMap<(Ref, Shortening), Arc<View>>;

/// What can be worked out again from the ledger and the history, and so is not stored.
#[derive(Debug, Clone, Default)]
pub(crate) struct Cache {
    /// The history last seen.
    pub history: Vec<Placed>,
    /// The positions in it that are not yet known to lie behind a block that is shown earlier.
    pub unfolded: Vec<u32>,
    /// The position of the model's first message, or of a block that may stand for it.
    first_reply: Option<usize>,
    /// By the hash of the id. Two ids with one hash would only be treated as one id that recurs.
    refs: FxHashMap<u64, Ref>,
    /// For each ref, where it last stood in the history.
    positions: Vec<u32>,
    pub message_views: Vec<OnceLock<View>>,
    pub block_views: Vec<OnceLock<View>>,
    /// The views of the cuts in flight, which stand if the request is accepted.
    pub pending_views: Vec<View>,
    pub schemas: Option<View>,
    /// The longest note that quotes nothing. It names the last export.
    pub bare_note: Option<View>,
    /// For the history last seen, until a request is accepted.
    pub tried_cuts: TriedCuts,
    /// For the words of the last few errors, how many messages of the history are known to lack them.
    unquoted: Vec<(u64, usize)>,
    /// The meter's name and the tags that the views were made with.
    rendering: (String, Tags),
}

#[derive(Debug, Clone)]
pub(crate) struct Placed {
    pub message: Message,
    /// `None` for a nudge or a filler that the host handed back.
    pub source: Option<Source>,
    /// The host handed back our cut in place of the original, so it cannot be cut again.
    pub frozen: bool,
}

impl Placed {
    pub fn is_reply(&self) -> bool {
        match self.source {
            Some(Source::Message(_)) => self.message.kind().role() == Role::Assistant,
            source => source.is_some(),
        }
    }
}

impl Cache {
    /// Call it when a block is undone, or the history changes other than at its end.
    pub fn forget_folding(&mut self) {
        self.unfolded = (0..self.history.len() as u32).collect();
    }

    /// Call it when these cuts and blocks are undone, or are in force again.
    pub fn forget_how_shown(&mut self, sources: &[Source]) {
        self.forget_views(sources);
        if sources.iter().any(|source| matches!(source, Source::Block(_))) {
            self.forget_folding();
        }
    }

    pub fn forget_views(&mut self, sources: &[Source]) {
        for source in sources {
            if let Source::Message(reference) = source {
                self.message_views.get_mut(reference.index()).map(OnceLock::take);
            }
        }
    }

    /// Whether the history, or any of `others`, holds these words of an error. A provider says the
    /// same again and again, so each message is searched for them only once.
    pub fn has_words(&mut self, words: &str, others: &[Message]) -> bool {
        let (key, finder) = (xxh3_64(words.as_bytes()), Finder::new(words));
        let holds = |message: &Message| finder.find(message.text().as_bytes()).is_some();
        let known = self.unquoted.iter().position(|&(known, _)| known == key);
        let start = known.map_or(0, |at| self.unquoted.remove(at).1);
        let lacking = self.history[start..].iter().take_while(|it| !holds(&it.message)).count();
        self.unquoted.truncate(MAX_UNQUOTED - 1);
        self.unquoted.insert(0, (key, start + lacking));
        start + lacking < self.history.len() || others.iter().any(holds)
    }

    /// Where a message stands in the history, if it does.
    pub(super) fn position(&self, reference: Ref) -> Option<usize> {
        let position = *self.positions.get(reference.index())? as usize;
        let is_there = self.history.get(position)?.source == Some(Source::Message(reference));
        is_there.then_some(position)
    }
}

fn forget_if(view: &mut OnceLock<View>, is_stale: impl FnOnce(&View) -> bool) {
    if view.get().is_some_and(is_stale) {
        view.take();
    }
}

impl State {
    /// Gives every unseen message a ref, and forgets those that are gone.
    pub(crate) fn align(&mut self, conversation: &Conversation, meter: &dyn Meter) {
        let known = self.ledger.entries.len();
        let only_grew = self.place_all(conversation.messages);
        if self.ledger.entries.len() > known
            && let Some(limits) = self.ledger.limits.get_mut(&conversation.model.name)
        {
            limits.lift_expired_guess();
        }
        if !only_grew && self.forget_stale(known) {
            // The counts of what is unchanged still hold.
            let Cache { mut message_views, schemas, rendering, .. } =
                std::mem::take(&mut self.cache);
            message_views.truncate(self.ledger.entries.len());
            for (view, entry) in message_views.iter_mut().zip(&self.ledger.entries) {
                let shown = entry.cut.as_ref().map_or(entry.content, |cut| cut.shown);
                forget_if(view, |view| Digest::of(&view.message) != shown);
            }
            self.cache = Cache { message_views, schemas, rendering, ..Cache::default() };
            self.place_all(conversation.messages);
        }
        self.use_meter(conversation, meter);
        self.cache.message_views.resize_with(self.ledger.entries.len(), OnceLock::new);
        self.cache.block_views.resize_with(self.ledger.blocks.len(), OnceLock::new);
    }

    /// Forgets what was counted with another meter or measured on another model.
    fn use_meter(&mut self, conversation: &Conversation, meter: &dyn Meter) {
        let Self { ledger, cache } = self;
        let (model, name) = (conversation.model.name.as_str(), meter.name());
        if (ledger.measured_with.0.as_str(), ledger.measured_with.1.as_str()) != (model, name) {
            (ledger.measured_with, ledger.usage) =
                ((model.into(), name.into()), Default::default());
        }
        if (cache.rendering.0.as_str(), cache.rendering.1) != (name, conversation.tags) {
            cache.rendering = (name.into(), conversation.tags);
            cache.message_views.clear();
            cache.block_views.clear();
            cache.tried_cuts.clear();
            (cache.schemas, cache.bare_note) = (None, None);
        }
    }

    /// True if the history is known to have only grown.
    fn place_all(&mut self, messages: &[Message]) -> bool {
        self.cache.refs.reserve(messages.len().saturating_sub(self.cache.refs.len()));
        let entries = self.ledger.entries.iter().enumerate().skip(self.cache.positions.len());
        for (index, entry) in entries.filter(|(_, entry)| !entry.content.is_none()) {
            self.cache.refs.insert(xxh3_64(entry.id.as_bytes()), Ref::at(index));
        }
        self.cache.positions.resize(self.ledger.entries.len(), u32::MAX);

        let seen = self.cache.history.iter().zip(messages);
        let unchanged = seen.take_while(|(placed, message)| placed.message == **message).count();
        let only_grew = unchanged > 0 && unchanged == self.cache.history.len();
        if !only_grew || unchanged < messages.len() {
            self.cache.tried_cuts.clear();
        }
        if !only_grew {
            self.cache.history.truncate(unchanged);
            self.cache.unquoted.clear();
            self.cache.first_reply.take_if(|position| *position >= unchanged);
            self.cache.forget_folding();
        }
        for message in &messages[unchanged..] {
            let placed = self.place(message);
            if placed.is_reply() {
                self.cache.first_reply.get_or_insert(self.cache.history.len());
            }
            self.cache.unfolded.push(self.cache.history.len() as u32);
            self.cache.history.push(placed);
        }
        only_grew
    }

    fn place(&mut self, message: &Message) -> Placed {
        let message = message.clone();
        if let Some(name) = message.id().strip_prefix(KERNEL_ID_PREFIX) {
            let block = name.parse::<BlockId>().ok();
            let known = block.filter(|&id| self.ledger.has_block(id));
            let id = message.id();
            if known.is_some() || id == Message::NUDGE_ID || message.is_filler() {
                return Placed { message, source: known.map(Source::Block), frozen: true };
            }
        }
        let position = self.cache.history.len();
        let mut key = message.shared_id();
        let mut named = self.cache.refs.get(&xxh3_64(key.as_bytes())).copied();
        while named.is_some_and(|reference| self.cache.position(reference).is_some()) {
            key = format!("{key}#{position}").into();
            named = self.cache.refs.get(&xxh3_64(key.as_bytes())).copied();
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
        // A digest leaves out a tool's name and a signature, which must be sent as they now are.
        if let Some(view) = self.cache.message_views.get_mut(reference.index()) {
            forget_if(view, |view| view.message.kind() != message.kind());
        }
        if *message.kind() == Kind::User {
            self.note_interruption(reference);
            self.ledger.entries[reference.index()].opens |= self.cache.first_reply.is_none();
        }
        Placed { message, source: Some(Source::Message(reference)), frozen }
    }

    fn note_interruption(&mut self, user: Ref) {
        let earlier = self.cache.history.iter().filter(|placed| placed.source.is_some());
        let last = earlier.map(|placed| placed.message.kind()).rfind(|it| **it != Kind::System);
        let interrupts = &mut self.ledger.entries[user.index()].interrupts;
        match last {
            Some(Kind::ToolCall(_) | Kind::ToolResult(_)) => *interrupts = true,
            Some(Kind::User) => {}
            _ => *interrupts = false,
        }
    }

    fn enter(&mut self, id: Arc<str>, content: Digest) -> Ref {
        let reference = Ref::at(self.ledger.entries.len());
        self.cache.refs.insert(xxh3_64(id.as_bytes()), reference);
        self.cache.positions.push(u32::MAX);
        self.ledger.entries.push(LedgerEntry { id, content, ..LedgerEntry::default() });
        reference
    }
}
