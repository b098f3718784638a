//! Logs that are trees: an edit or a rewind starts a branch, and leaves the old one in the file.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::recording::log::Lenient;
use crate::recording::repairs::{Repair, Repairs};

/// Marks the path from the last entry to its root. `id` is the key of an entry's id. An entry
/// whose `parent` is null is a root, and one with none at all follows the entry before it.
pub(super) fn active(
    entries: &[&Value],
    id: &str,
    parent: impl Fn(&Value) -> Option<&Value>,
    repairs: &mut Repairs,
) -> Vec<bool> {
    // Only earlier entries can be parents, so no path is a loop.
    let (mut places, mut parents) = (BTreeMap::new(), Vec::new());
    for (place, entry) in entries.iter().enumerate() {
        let previous = place.checked_sub(1);
        parents.push(match parent(entry) {
            Some(Value::Null) => None,
            Some(Value::String(id)) => places.get(id.as_str()).copied().or_else(|| {
                repairs.note(Repair::LostParent);
                previous
            }),
            _ => previous,
        });
        places.insert(entry.word(id), place);
    }
    let mut active = vec![false; entries.len()];
    for place in std::iter::successors(entries.len().checked_sub(1), |&place| parents[place]) {
        active[place] = true;
    }
    active
}
