//! Knows a conversation by its content.

use overbrim_kernel::{Kind, Message, Role};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// Stands for a message. Ids are derived from content, so equal keys mean equal text.
pub(super) type Key = u64;

pub(super) fn key(message: &Message) -> Key {
    key_of_id(message.id())
}

pub(super) fn key_of_id(id: &str) -> Key {
    xxh3_64(id.as_bytes())
}

/// A history, without its text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct MessageKeys {
    pub keys: Vec<Key>,
    /// How many of them are the system text at the start.
    system: usize,
    /// How often the model has replied.
    replies: usize,
}

/// What a new history is to a known one, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Relation {
    /// It holds most of it. The user rewound, or another client began alike: nothing tells the two
    /// apart, so the known conversation has to stay as it is.
    Branch,
    /// It holds most of it, and a next reply. The client may have changed something on the way.
    Edit,
    /// It holds all of it, and carries on.
    Sequel,
}

impl MessageKeys {
    pub fn of(messages: &[Message]) -> Self {
        let is_reply = |message: &Message| message.kind().role() == Role::Assistant;
        let runs = messages.chunk_by(|a, b| is_reply(a) == is_reply(b));
        Self {
            keys: messages.iter().map(key).collect(),
            system: messages.iter().take_while(|message| *message.kind() == Kind::System).count(),
            replies: runs.filter(|run| is_reply(&run[0])).count(),
        }
    }

    pub fn key_set(&self) -> FxHashSet<Key> {
        self.keys.iter().copied().collect()
    }

    /// Each message that stands in the place of one of `earlier`, after the one that it replaces.
    pub fn rewrites_of(&self, earlier: &Self) -> Vec<(Key, Key)> {
        let (keys, earlier_keys) = (self.key_set(), earlier.key_set());
        let pairs = earlier.keys.iter().copied().zip(self.keys.iter().copied());
        pairs.filter(|(old, new)| !keys.contains(old) && !earlier_keys.contains(new)).collect()
    }

    /// The closest of `known`, and how close it is.
    pub fn closest<'a, T>(
        &self,
        known: impl Iterator<Item = (T, &'a Self)> + Clone,
    ) -> Option<(T, Relation)> {
        let prefixes = known.clone().filter(|(_, known)| self.keys.starts_with(&known.keys));
        if let Some((found, _)) = prefixes.max_by_key(|(_, known)| known.keys.len()) {
            return Some((found, Relation::Sequel));
        }
        let keys = self.key_set();
        let related = known.filter_map(|(found, known)| {
            // Many conversations share their system text, and some clients put the time in it.
            let said = known.keys.get(known.system..)?;
            let shared = said.iter().filter(|key| keys.contains(key)).count();
            let has_next_reply = self.replies == known.replies + 1;
            let relation = if has_next_reply { Relation::Edit } else { Relation::Branch };
            (2 * shared > said.len()).then_some((found, shared, relation))
        });
        let closest = related.max_by_key(|&(_, shared, relation)| (shared, relation));
        closest.map(|(found, _, relation)| (found, relation))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `s` is system text, a digit is the model's reply, and any other letter is the user's.
    fn history_keys(letters: &str) -> MessageKeys {
        let message = |word: &str| match word.as_bytes()[0] {
            b's' => Message::new(word, Kind::System, word),
            b'0'..=b'9' => Message::new(word, Kind::Assistant, word),
            _ => Message::new(word, Kind::User, word),
        };
        MessageKeys::of(&letters.split(' ').map(message).collect::<Vec<_>>())
    }

    #[test]
    fn a_history_finds_its_conversation() {
        let known = ["s a 1 b 2 c", "s a 1 x", "s y"].map(history_keys);
        for (history, found) in [
            ("s a 1 b 2 c", Some((0, Relation::Sequel))),
            ("s a 1 x 2 c", Some((1, Relation::Sequel))),
            ("s a 1 e 2 c 3 d", Some((0, Relation::Edit))),
            ("s2 y 1 b", Some((2, Relation::Edit))),
            ("s a 1 b 2 e", Some((0, Relation::Branch))),
            ("s a 1 z", Some((1, Relation::Branch))),
            ("s z", None),
            ("s z 1 b", None),
        ] {
            assert_eq!(history_keys(history).closest(known.iter().enumerate()), found, "{history}");
        }
    }
}
