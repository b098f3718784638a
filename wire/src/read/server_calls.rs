//! The calls that a provider makes itself. Later blocks name them by their ids, and are refused
//! without them.

use std::collections::{BTreeMap, BTreeSet};

use overbrim_kernel::Protection;

use super::{Fault, Node, Reader};

/// By a call's id, the indices of the message that holds it and of those that name it.
#[derive(Default)]
pub(super) struct ServerCalls(BTreeMap<String, BTreeSet<usize>>);

impl Reader {
    /// Call it ahead of pushing the message that `block` is a part of.
    pub(super) fn note_server_call(&mut self, block: &Node) {
        let (kind, message) = (block.word("type"), self.messages().len());
        let named = match kind {
            "tool_use" | "server_tool_use" => block.get("caller").get("tool_id"),
            _ if kind.ends_with("_tool_result") => block.get("tool_use_id"),
            _ => Node::root(&serde_json::Value::Null),
        };
        if let Some(id) = named.value.as_str() {
            match self.server_calls.0.get_mut(id) {
                Some(messages) => _ = messages.insert(message),
                None => self.invalid(block, Fault::Orphan(id)),
            }
        }
        if kind.ends_with("_tool_use") {
            self.server_calls.0.insert(block.word("id").into(), [message].into());
        }
    }

    pub(super) fn keep_named_server_calls(&mut self) {
        let spread = self.server_calls.0.values().filter(|messages| messages.len() > 1);
        for message in spread.flatten().filter_map(|&at| self.reading.request.messages.get(at)) {
            self.reading.protections.insert(message.id().into(), Protection::Kept);
        }
    }
}
