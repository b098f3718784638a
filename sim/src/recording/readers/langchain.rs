//! LangChain's messages, from `dumpd`, `messages_to_dict` or `model_dump`, or in a LangGraph state.

use serde_json::Value;

use super::{Read, Reader};
use crate::recording::conversation::Conversation;
use crate::recording::conversation::{file, text};
use crate::recording::log::{Lenient, Log};
use crate::recording::repairs::Repair;

pub(super) const READER: Reader = Reader {
    name: "LangChain messages",
    fits: |log| log.any(|entry| !entry.has("role") && matches!(&*kind(entry), "human" | "ai")),
    read,
};

fn fields(entry: &Value) -> &Value {
    entry.get("kwargs").or(entry.get("data")).unwrap_or(entry)
}

/// Such as `ai`, whether from a type or from a class such as `AIMessageChunk`.
fn kind(entry: &Value) -> String {
    let class = entry["id"].texts().last().filter(|_| entry.has("lc"));
    let name = class.unwrap_or(entry.word("type"));
    name.trim_end_matches("Chunk").trim_end_matches("Message").to_ascii_lowercase()
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    for entry in &log.entries {
        let message = fields(entry);
        match &*kind(entry) {
            "human" => out.say("user", &content(message)),
            "system" => out.say("system", &content(message)),
            "chat" => out.say(message.word("role"), &content(message)),
            "ai" => reply(message, out),
            "tool" | "function" => out.result(message.word("tool_call_id"), &content(message)),
            _ if entry.has("role") => out.message(entry),
            _ => out.repairs.note(Repair::Skipped),
        }
    }
    Ok(())
}

fn reply(message: &Value, out: &mut Conversation) {
    let extra = &message["additional_kwargs"];
    out.reason(extra.word("reasoning_content"), None);
    for block in message["content"].items().iter().filter(|block| block["type"] == "reasoning") {
        let texts: Vec<_> = block.first_of(&["reasoning", "summary", "text"]).texts().collect();
        out.reason(&texts.join("\n"), None);
    }
    out.say("assistant", &content(message));
    let parsed = [message["tool_calls"].items(), message["invalid_tool_calls"].items()].concat();
    let raw = extra.first_of(&["tool_calls", "function_call"]).items();
    for call in if parsed.is_empty() { raw } else { &parsed } {
        let function = call.get("function").unwrap_or(call);
        out.call(call.word("id"), function.word("name"), function.first_of(&["args", "arguments"]));
    }
}

/// Without the blocks that `reply` reads, or that repeat the message's calls.
fn content(message: &Value) -> Value {
    let Value::Array(blocks) = &message["content"] else { return message["content"].clone() };
    let part = |block: &Value| match block.word("type") {
        "reasoning" | "tool_use" | "tool_call" | "function_call" => None,
        "image" if !block.has("source") => {
            Some(file("image", block.first_of(&["base64", "data", "url"])))
        }
        _ => Some(block.as_str().map_or_else(|| block.clone(), text)),
    };
    blocks.iter().filter_map(part).collect()
}
