//! Any header or field may say who is asking, or choose the server and so the limits. The proxy cannot
//! know them all by name, so it watches for those that change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One that has changed this often as the conversation went on is a request's id or the like.
const MOST_CHANGES: u8 = 3;
/// Clients choose the names, so there is no end to them.
const MOST_NAMES: usize = 256;

/// Salted hashes of names, and of their values.
pub(crate) type Fields = BTreeMap<u64, u64>;

/// Some of the headers and fields of a conversation's last request.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Routing {
    /// A name, its last value, and how often that has changed.
    known: Vec<(u64, Option<u64>, u8)>,
    messages: usize,
}

impl Routing {
    pub fn of(fields: &Fields, messages: usize) -> Self {
        let known = fields.iter().map(|(&name, &value)| (name, Some(value), 0));
        Self { known: known.take(MOST_NAMES).collect(), messages }
    }

    pub fn differs_from(&self, fields: &Fields) -> bool {
        let has_changed = |&(name, last, changes): &(u64, Option<u64>, u8)| {
            changes < MOST_CHANGES && fields.get(&name).copied() != last
        };
        self.known.iter().any(has_changed)
            || (self.known.len() < MOST_NAMES && self.new_names(fields).next().is_some())
    }

    /// Takes in the next request. One with no more `messages` may be another client's, so what it
    /// changes is not counted.
    pub fn update(&mut self, fields: &Fields, messages: usize) {
        let new = Vec::from_iter(self.new_names(fields).map(|name| (name, None, 0)));
        self.known.extend(new);
        self.known.truncate(MOST_NAMES);
        let has_grown = messages > std::mem::replace(&mut self.messages, messages);
        for (name, last, changes) in &mut self.known {
            let value = fields.get(name).copied();
            let has_changed = std::mem::replace(last, value) != value;
            *changes = changes.saturating_add((has_changed && has_grown).into());
        }
    }

    fn new_names(&self, fields: &Fields) -> impl Iterator<Item = u64> {
        fields.keys().copied().filter(|name| self.known.iter().all(|known| known.0 != *name))
    }
}
