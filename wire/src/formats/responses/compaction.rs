//! Compaction items. Each carries its summary, so it outlives the server that made it.

use base64::prelude::{BASE64_STANDARD, Engine};
use overbrim_kernel::Kind;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::read::{Node, Reader};
use crate::{ContextEdit, Place};

/// What stands for `encrypted_content`.
#[derive(Serialize, Deserialize)]
struct Content {
    summary: String,
    /// The client asked for it, and chooses which of the user's messages to keep ahead of it.
    is_on_demand: bool,
}

pub const ON_DEMAND: ContextEdit =
    ContextEdit::Compact { over: None, instructions: None, then_stop: true };

pub fn item(id: &str, summary: &str, is_on_demand: bool) -> Value {
    let content = json!(Content { summary: summary.into(), is_on_demand }).to_string();
    json!({ "id": id, "type": "compaction", "encrypted_content": BASE64_STANDARD.encode(content) })
}

pub fn read(reader: &mut Reader, item: &Node) {
    let encrypted = reader.string(&item.get("encrypted_content"));
    let json = BASE64_STANDARD.decode(&encrypted).unwrap_or_default();
    let content = serde_json::from_slice::<Content>(&json).ok();
    // What `/compact` returns has the user's messages ahead of its item, and the model sees them.
    let is_pruned =
        reader.messages().iter().all(|it| matches!(it.kind(), Kind::System | Kind::User));
    if !(is_pruned && content.as_ref().is_none_or(|content| content.is_on_demand)) {
        reader.supersede();
    }
    let summary = content.map_or("(compaction)".into(), |content| content.summary);
    reader.push(Kind::User, summary, Place::whole(item));
    reader.end_compaction();
}

pub fn read_settings(reader: &mut Reader, entries: &Node) {
    for entry in entries.items() {
        match &*reader.string(&entry.get("type")) {
            "compaction" => {}
            other => reader.unsupported(&format!("context management of type `{other}`")),
        }
        let Some(threshold) = reader.number(&entry.get("compact_threshold"), 1) else {
            return reader.unsupported("compaction with no `compact_threshold`");
        };
        let edit =
            ContextEdit::Compact { over: Some(threshold), instructions: None, then_stop: false };
        reader.reading.request.edits.push(edit);
    }
}
