//! The messages of one sample in Inspect's log. A call's `function` is the tool's name.

use serde_json::Value;

use super::{Read, Reader};
use crate::recording::conversation::{Conversation, file, text};
use crate::recording::log::{Lenient, Log};

pub(super) const READER: Reader = Reader { name: "Inspect messages", fits, read };

fn fits(log: &Log) -> bool {
    log.any(|entry| {
        let is_marked = matches!(entry.word("source"), "input" | "generate");
        entry.has("role") && (is_marked || entry["tool_calls"][0]["function"].is_string())
    })
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    // The log keeps long texts and images once, beside the messages.
    let resolved = |value: &Value| {
        let key = value.as_str().and_then(|it| it.strip_prefix("attachment://"));
        key.and_then(|key| log.head["attachments"].get(key)).unwrap_or(value).clone()
    };
    let part = |part: &Value| match part.word("type") {
        "" => Some(text(resolved(part))),
        "text" => Some(text(resolved(&part["text"]))),
        "reasoning" => None,
        kind @ ("image" | "audio" | "video" | "document") => {
            Some(file(kind, &resolved(&part[kind])))
        }
        _ => Some(part.clone()),
    };
    for entry in &log.entries {
        let parts = entry["content"].items();
        for thought in parts.iter().filter(|it| it["type"] == "reasoning" && it["redacted"] != true)
        {
            out.reason(&resolved(&thought["reasoning"]).text(), None);
        }
        let content = parts.iter().filter(|&it| it != "").filter_map(part).collect();
        match (entry.word("role"), entry["error"].get("message")) {
            ("tool", error) => out.result(entry.word("tool_call_id"), error.unwrap_or(&content)),
            (role, _) => out.say(role, &content),
        }
        for call in entry["tool_calls"].items() {
            let function = Some(&call["function"]).filter(|it| it.is_object()).unwrap_or(call);
            let name = function.first_of(&["function", "name"]).text();
            out.call(call.word("id"), &name, &function["arguments"]);
        }
    }
    Ok(())
}
