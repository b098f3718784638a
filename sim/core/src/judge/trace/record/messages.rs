//! Works out what one message of a request holds. That is done once for each form that it takes.

use std::sync::Arc;

use overbrim_kernel::{Kind, Message, Text};

use super::Recorder;
use crate::judge::follow::{Difference, Fate, Source, fate_in};
use crate::judge::trace::{Added, Quote, Sent};
use crate::text::{Canary, LEAST_TOKENS_FOR_CANARIES};

/// What a text that is not as it was given came to.
#[derive(Debug, Clone)]
pub(super) struct Followed {
    /// Shared by all its copies, since a subject that loses its state makes every cut again.
    text: Text,
    fate: Fate,
    has_fact: bool,
    added: Option<Arc<Added>>,
}

impl Recorder {
    /// The message at `place` in `request`.
    pub(super) fn follow(&mut self, request: &[Message], place: usize) -> Sent {
        let (mut message, history) = (request[place].clone(), &self.trace.history);
        let size = self.counter.size(&message);
        let origin = self.trace.origin_of(message.id()).filter(|&it| history[it].left.is_none());
        let original = origin.map(|origin| &history[origin]);
        let mut sent = match original {
            Some(original) if original.message.text() == message.text() => {
                let has_fact = original.fact.is_some();
                Sent { message, origin, size, fate: Fate::Whole, has_fact, added: None }
            }
            _ => {
                let key = (origin, message.text().fingerprint());
                if !self.followed.contains_key(&key) {
                    self.followed.insert(key, self.follow_text(&message, origin));
                }
                let Followed { text, fate, has_fact, added } = self.followed[&key].clone();
                if text.as_ptr() != message.text().as_ptr() {
                    message = message.with_text(text);
                }
                Sent { message, origin, size, fate, has_fact, added }
            }
        };
        let images = original.map_or(&[][..], |original| original.message.images());
        if !images.is_empty() {
            // Some formats have no place for an image in a result, so it follows in a message of its own.
            let is_own = |it: &&Message| self.trace.origin_of(it.id()).is_none();
            let later = request[place + 1..]
                .iter()
                .skip_while(|it| matches!(it.kind(), Kind::ToolResult(_)));
            let near = later.take_while(is_own).chain([&request[place]]).flat_map(Message::images);
            match near.filter(|image| images.contains(image)).count() {
                0 => sent.fate = sent.fate.min(Fate::Cut),
                kept if kept < images.len() => sent.fate = Fate::Cut,
                _ => sent.fate = sent.fate.max(Fate::Cut),
            }
        }
        sent
    }

    fn follow_text(&self, message: &Message, origin: Option<usize>) -> Followed {
        let (text, original) = (message.text(), origin.map(|origin| &self.trace.history[origin]));
        let fate = original.map_or(Fate::Gone, |it| fate_in(message, &it.message, &self.sources));
        let around;
        let (own_words, except) = match original.map(|original| original.message.text()) {
            None => (text.as_str(), None),
            Some(_) if fate == Fate::Gone => (text.as_str(), None),
            Some(whole) if fate == Fate::Whole => {
                around = text.replacen(whole.trim(), "\n", 1);
                (around.as_str(), None)
            }
            // Canaries start alike, so the shared ends may reach into another text's.
            Some(whole) => (Difference::new(text, whole).inserted(Canary::BYTES - 1), Some(whole)),
        };
        // Our ladder puts only a marker in the place of what it cuts.
        let is_marker =
            self.trace.setting.features.ladder && original.is_some() && fate == Fate::Cut;
        let (found, is_only_quotes) = if is_marker {
            Default::default()
        } else {
            self.sources.find_quotes(own_words, except)
        };
        let quotes = found.iter().flat_map(|it| {
            let (fate, has_fact, is_certain) = (it.fate, it.has_fact, it.is_certain);
            let has_twin = it.sources.len() > 1;
            it.sources.iter().map(move |&source| {
                let size = match source {
                    Source::Message(origin) => Some(self.trace.history[origin].size),
                    Source::Summary(_) => None,
                };
                // A few words may stand in another text by chance.
                let is_short = size.is_some_and(|it| it.text_tokens < LEAST_TOKENS_FOR_CANARIES);
                let lacks_images =
                    size.is_some_and(|it| it.images > 0) && message.images().is_empty();
                let fate = if lacks_images { fate.min(Fate::Cut) } else { fate };
                Quote { source, fate, has_fact, is_certain: is_certain && !is_short && !has_twin }
            })
        });
        let earlier = self.trace.setting.earlier_conversation;
        let added = Added {
            quotes: quotes.collect(),
            is_only_quotes,
            exports: self.exports_named_in(text),
            foreign: Canary::all_in(own_words).find(|it| Some(it.conversation()) == earlier),
        };
        let is_empty =
            added.quotes.is_empty() && added.exports.is_empty() && added.foreign.is_none();
        let fact = original.and_then(|original| original.fact);
        Followed {
            text: text.clone(),
            fate,
            has_fact: fact
                .is_some_and(|fact| fate.is_intact() || Canary::all_in(text).any(|it| it == fact)),
            added: (!is_empty).then(|| Arc::new(added)),
        }
    }
}
