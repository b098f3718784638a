//! Continue's sessions. Each item has a message, the files that went with it, and its calls.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Read, Reader};
use crate::recording::conversation::{Conversation, image, text};
use crate::recording::log::{Lenient, Log};
use crate::recording::repairs::Repair;

pub(super) const READER: Reader = Reader { name: "Continue session", fits, read };

fn fits(log: &Log) -> bool {
    log.any(|item| {
        item["message"].has("role") && (item.has("contextItems") || log.head.has("sessionId"))
    })
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    // The editor also saves a result as a message of its own, and the command line does not.
    let answered: BTreeSet<&str> =
        log.entries.iter().filter_map(|item| item["message"]["toolCallId"].as_str()).collect();
    for item in &log.entries {
        let message = &item["message"];
        let content: Value = message["content"].items().iter().filter_map(part).collect();
        match message.word("role") {
            "thinking" => out.reason(&content.texts().collect::<String>(), None),
            "tool" => out.result(message.word("toolCallId"), &content),
            "assistant" => {
                out.reason(item["reasoning"].word("text"), None);
                out.say("assistant", &content);
                calls(item, &answered, out);
            }
            role => {
                out.context(&contents(&item["contextItems"]));
                out.say(role, &content);
            }
        }
        out.repairs.add(Repair::Compaction, item.has("conversationSummary").into());
    }
    Ok(())
}

fn calls(item: &Value, answered: &BTreeSet<&str>, out: &mut Conversation) {
    let states = item.first_of(&["toolCallStates", "toolCallState"]).items();
    for state in if states.is_empty() { item["message"]["toolCalls"].items() } else { states } {
        let call = state.get("toolCall").unwrap_or(state);
        let (id, function) = (call.word("id"), &call["function"]);
        out.call(id, function.word("name"), &function["arguments"]);
        if state.has("output") && !answered.contains(id) {
            out.batched_result(id, &contents(&state["output"]));
        }
    }
    out.end_batch();
}

fn contents(items: &Value) -> Value {
    items.items().iter().map(|item| text(item.get("content").unwrap_or(item).text())).collect()
}

fn part(part: &Value) -> Option<Value> {
    match part.as_str() {
        Some("") => None,
        Some(words) => Some(text(words)),
        None if part["type"] == "imageUrl" => Some(image(&part["imageUrl"])),
        None => Some(part.clone()),
    }
}
