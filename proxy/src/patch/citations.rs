//! Anthropic's citations name their source by its place among those of the request.

use serde_json::Value;

/// The types of block that can be cited. Each is numbered apart, in the field `TYPE_index`.
pub(super) const CITABLE: [&str; 2] = ["document", "search_result"];

/// How the sources of a request that was sent are numbered, where that differs from the client's.
#[derive(Debug, Clone, Default)]
pub struct Numbering(pub(super) Vec<Sources>);

impl Numbering {
    pub fn is_the_clients(&self) -> bool {
        self.0.is_empty()
    }

    /// A whole reply, or whole lines of a stream, with the client's own numbers in its citations.
    pub fn restore(&self, reply: &[u8]) -> Vec<u8> {
        let restored = |json: &[u8]| {
            let mut value = serde_json::from_slice(json).ok()?;
            self.restore_in(&mut value).then(|| value.to_string())
        };
        if let Some(whole) = restored(reply) {
            return whole.into();
        }
        let line = |line: &[u8]| match line.strip_prefix(b"data:").and_then(restored) {
            Some(event) => format!("data: {event}\n").into(),
            None => line.to_vec(),
        };
        reply.split_inclusive(|&byte| byte == b'\n').flat_map(line).collect()
    }

    /// Whether `value` held a citation to change.
    fn restore_in(&self, value: &mut Value) -> bool {
        let (is_citation, mut is_changed) = (value["cited_text"].is_string(), false);
        for Sources { field, places } in self.0.iter().filter(|_| is_citation) {
            let sent = value[field].as_u64().map(|sent| sent as usize);
            if let Some(own) = places.iter().position(|&place| place.is_some() && place == sent) {
                (value[field], is_changed) = (own.into(), true);
            }
        }
        let inner: Vec<&mut Value> = match value {
            Value::Array(items) => items.iter_mut().collect(),
            Value::Object(fields) => fields.values_mut().collect(),
            _ => Vec::new(),
        };
        inner.into_iter().fold(is_changed, |any, inner| self.restore_in(inner) | any)
    }
}

#[derive(Debug, Clone)]
pub(super) struct Sources {
    field: String,
    /// For each of the client's, its place among those that stay.
    places: Vec<Option<usize>>,
}

impl Sources {
    /// `sent` gives an entry as it is sent, if it is. `None` if all of this type stay.
    pub fn after_losses<'v>(
        kind: &str,
        entries: &Value,
        sent: impl Fn(usize) -> Option<&'v Value>,
    ) -> Option<Self> {
        let (mut places, mut next) = (Vec::new(), 0..);
        for (at, entry) in entries.as_array()?.iter().enumerate() {
            let staying = sent(at).map(|entry| blocks(kind, entry)).unwrap_or_default();
            let place = |block| staying.contains(&block).then(|| next.next()).flatten();
            places.extend(blocks(kind, entry).into_iter().map(place));
        }
        places.contains(&None).then(|| Self { field: format!("{kind}_index"), places })
    }

    /// `entry` with its citations numbered anew, if that changes it. One whose source went goes too.
    pub fn renumber(&self, entry: &Value) -> Option<Value> {
        let mut changed = entry.clone();
        for block in changed.get_mut("content")?.as_array_mut()? {
            let Some(Value::Array(citations)) = block.get_mut("citations") else { continue };
            citations.retain_mut(|citation| {
                let Some(old) = citation[&self.field].as_u64() else { return true };
                let new = self.places.get(old as usize).copied().flatten();
                citation[&self.field] = new.into();
                new.is_some()
            });
            if citations.is_empty() {
                block["citations"] = Value::Null;
            }
        }
        (changed != *entry).then_some(changed)
    }
}

/// A tool's result may hold them too.
fn blocks<'v>(kind: &str, holder: &'v Value) -> Vec<&'v Value> {
    let inner = holder["content"].as_array().into_iter().flatten();
    inner.flat_map(|it| if it["type"] == kind { vec![it] } else { blocks(kind, it) }).collect()
}
