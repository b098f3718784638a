//! Any header or field may choose the server or the plan, and so the limits. The proxy cannot know
//! them all by name, so it takes a refusal to hold only while they stay as they were.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One that has changed this often, and got the same refusal, is a request's id or the like.
const MOST_CHANGES: u8 = 3;
/// Clients choose the names, so there is no end to them.
const MOST_NAMES: usize = 256;

/// By salted hashes of their names: the same of the last value, and how often that has changed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Routing(Vec<(u64, Option<u64>, u8)>);

impl Routing {
    pub fn of(settings: &BTreeMap<u64, u64>) -> Self {
        let known = settings.iter().map(|(&name, &value)| (name, Some(value), 0));
        Self(known.take(MOST_NAMES).collect())
    }

    /// Takes in the next request's settings. True if they may lead to other limits.
    pub fn update(&mut self, mut settings: BTreeMap<u64, u64>) -> bool {
        let mut may_differ = false;
        for (name, last, changes) in &mut self.0 {
            let value = settings.remove(name);
            if std::mem::replace(last, value) != value && *changes < MOST_CHANGES {
                (may_differ, *changes) = (true, *changes + 1);
            }
        }
        let known = self.0.len();
        self.0.extend(settings.into_iter().map(|(name, value)| (name, Some(value), 1)));
        self.0.truncate(MOST_NAMES);
        may_differ || self.0.len() > known
    }
}
