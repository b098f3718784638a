//! Anthropic's citations name a document by its place among those of the request.

use serde_json::Value;

/// For each of the client's documents, its place among those that stay.
pub(super) struct Documents(Vec<Option<usize>>);

impl Documents {
    /// `None` if all of them stay.
    pub fn after_losses(entries: &Value, stays: impl Fn(usize) -> bool) -> Option<Self> {
        let (entries, mut next) = (entries.as_array()?.iter().enumerate(), 0..);
        let holders = entries.flat_map(|(at, entry)| std::iter::repeat_n(at, count(entry)));
        let places: Vec<_> = holders.map(|at| stays(at).then(|| next.next()).flatten()).collect();
        places.contains(&None).then_some(Self(places))
    }

    /// `entry` with its citations numbered anew, if that changes it. One of a lost document goes.
    pub fn renumber(&self, entry: &Value) -> Option<Value> {
        let mut changed = entry.clone();
        for block in changed.get_mut("content")?.as_array_mut()? {
            let Some(Value::Array(citations)) = block.get_mut("citations") else { continue };
            citations.retain_mut(|citation| {
                let Some(old) = citation["document_index"].as_u64() else { return true };
                let new = self.0.get(old as usize).copied().flatten();
                citation["document_index"] = new.into();
                new.is_some()
            });
            if citations.is_empty() {
                block["citations"] = Value::Null;
            }
        }
        (changed != *entry).then_some(changed)
    }
}

/// A tool's result may hold documents too.
fn count(holder: &Value) -> usize {
    let blocks = holder["content"].as_array().into_iter().flatten();
    blocks.map(|block| usize::from(block["type"] == "document") + count(block)).sum()
}
