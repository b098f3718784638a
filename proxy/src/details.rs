//! What an entry of the history holds besides the text of its messages: attachments, links,
//! citations, an exit code, the speaker's name. The kernel never sees these, so the proxy saves them itself.

use std::collections::{BTreeMap, BTreeSet};

use overbrim_kernel::{Export, Message};
use overbrim_wire::{Place, is_credential, is_pixels, unsigned_link};
use serde_json::{Map, Value};

/// These fields give an entry its shape, or can be read only by the provider.
const SHAPE: [&str; 7] =
    ["type", "role", "status", "cache_control", "signature", "thoughtSignature", "detail"];

/// A request's body, with the messages that were read from it.
#[derive(Clone, Copy)]
pub(crate) struct Entries<'a> {
    pub history: &'a Value,
    pub messages: &'a [Message],
    pub places: &'a [Place],
}

impl Entries<'_> {
    /// For each wanted message, by its id, the other values of its entry, by their JSON pointers.
    /// With them go those of the entries just ahead that hold no message, such as an approval.
    pub fn details(self, is_wanted: impl Fn(&Message) -> bool) -> BTreeMap<String, Value> {
        let Some(first) = self.messages.iter().position(&is_wanted) else { return BTreeMap::new() };
        // Mostly only the newest are wanted, so this starts in the entry before the first of them.
        let own = self.places[first].entry();
        let is_earlier = |place: &Place| place.entry().is_some_and(|it| Some(it) != own);
        let start = self.places[..first].iter().rposition(is_earlier).unwrap_or(0);
        let placed: Vec<_> = self.messages.iter().zip(self.places).skip(start).collect();
        let (mut found, mut next_entry) = (BTreeMap::new(), 0);
        for held in placed.chunk_by(|a, b| a.1.entry() == b.1.entry()) {
            let Some(entry) = held[0].1.entry() else { continue };
            let without_messages = std::mem::replace(&mut next_entry, entry + 1)..entry;
            let mut wanted = held.iter().filter(|(message, _)| is_wanted(message)).peekable();
            if wanted.peek().is_none() {
                continue;
            }
            let mut details = Map::new();
            for ahead in without_messages {
                let mut pointer = format!("{} ahead", entry - ahead);
                gather(&self.history[ahead], &mut pointer, &[], &mut details);
            }
            gather(&self.history[entry], &mut String::new(), held, &mut details);
            let ids = wanted.map(|(message, _)| message.id().to_owned());
            found
                .extend(ids.filter(|_| !details.is_empty()).map(|id| (id, details.clone().into())));
        }
        found
    }
}

fn gather(
    value: &Value,
    pointer: &mut String,
    held: &[(&Message, &Place)],
    details: &mut Map<String, Value>,
) {
    if held.iter().flat_map(|(_, place)| &place.texts).any(|it| within_entry(it) == pointer) {
        return;
    }
    let mut descend = |step: &dyn std::fmt::Display, inner| {
        let length = pointer.len();
        *pointer += &format!("/{step}");
        gather(inner, pointer, held, details);
        pointer.truncate(length);
    };
    match value {
        Value::Object(fields) => (fields.iter())
            .filter(|(name, _)| !SHAPE.contains(&name.as_str()) && !name.starts_with("encrypted_"))
            // An id that stands alone refers to something, such as a spoken reply.
            .filter(|(name, _)| {
                *name != "id" || !["type", "role", "name"].iter().any(|it| fields.contains_key(*it))
            })
            .filter(|(name, _)| !is_credential(fields, name))
            .for_each(|(name, inner)| descend(name, inner)),
        Value::Array(items) => items.iter().enumerate().for_each(|(at, inner)| descend(&at, inner)),
        Value::String(text) if is_known(text, pointer, held) || is_pixels(text) => {}
        Value::String(text) if let Some(link) = unsigned_link(text) => {
            details.insert(pointer.clone(), link.into());
        }
        Value::Null | Value::Bool(false) => {}
        _ => drop(details.insert(pointer.clone(), value.clone())),
    }
}

/// An export has this already, or else it is an image's pixels, which no export has.
fn is_known(text: &str, pointer: &str, held: &[(&Message, &Place)]) -> bool {
    held.iter().any(|(message, place)| {
        let is_of_an_image = place.images.iter().any(|it| pointer.starts_with(within_entry(it)));
        let is_inline = text.starts_with("data:") || pointer.ends_with("/data");
        let tool = message.kind().tool();
        message.text().as_str() == text
            || tool.is_some_and(|tool| *tool.name == *text || *tool.call_id == *text)
            || (is_of_an_image && is_inline)
    })
}

/// `/messages/3/content/0` becomes `/content/0`.
pub(crate) fn within_entry(pointer: &str) -> &str {
    pointer.match_indices('/').nth(2).map_or("", |(at, _)| &pointer[at..])
}

/// The export, and after it the details of the messages that it holds. JSON has no line that could
/// close its fence.
pub(crate) fn with_details(
    export: &Export,
    history: &[Message],
    details: &BTreeMap<String, Value>,
) -> String {
    let (mut markdown, mut last) = (export.markdown().to_owned(), None);
    let exported: BTreeSet<&str> = export.message_ids().collect();
    for (message, number) in history.iter().zip(1..).filter(|(it, _)| exported.contains(it.id())) {
        // The messages of one entry have the same.
        let own = details.get(message.id());
        if let Some(details) = own.filter(|_| own != last) {
            markdown += &format!("\n## Sent with message {number}\n\n```json\n{details:#}\n```\n");
        }
        last = own;
    }
    markdown
}
