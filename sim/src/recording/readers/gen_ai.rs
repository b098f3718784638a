//! Messages as OpenTelemetry's GenAI conventions spell them: a role, and typed parts.

use serde_json::Value;

use super::{Read, Reader, llamaindex};
use crate::recording::conversation::{Conversation, file, output, text};
use crate::recording::log::{Lenient, Log};

pub(super) const READER: Reader = Reader { name: "OpenTelemetry's GenAI messages", fits, read };

fn fits(log: &Log) -> bool {
    let is_ours = |part: &Value| match part.word("type") {
        "text" => part.has("content"),
        kind => matches!(kind, "tool_call" | "tool_call_response"),
    };
    log.any(|entry| entry.has("role") && entry["parts"].items().iter().any(is_ours))
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    log.entries.iter().for_each(|entry| message(entry, out));
    Ok(())
}

/// One without parts is read as OpenAI's, wherever it keeps its calls.
pub(super) fn message(message: &Value, out: &mut Conversation) {
    let Some(parts) = message["parts"].as_array() else { return llamaindex::message(message, out) };
    let is_content = |part: &Value| {
        !matches!(part.word("type"), "tool_call" | "tool_call_response" | "reasoning" | "thinking")
    };
    for run in parts.chunk_by(|a, b| is_content(a) && is_content(b)) {
        let (part, id) = (&run[0], run[0].word("id"));
        match part.word("type") {
            "tool_call" => out.call(id, part.word("name"), &part["arguments"]),
            "tool_call_response" => out.result(id, &output(part.first_of(&["response", "result"]))),
            "reasoning" | "thinking" => out.reason(part.word("content"), None),
            _ => out.say(message.word("role"), &run.iter().map(content).collect()),
        }
    }
}

pub(super) fn content(part: &Value) -> Value {
    match part.word("type") {
        "blob" | "uri" | "file" => file(
            &part.first_of(&["modality", "mime_type"]).text(),
            part.first_of(&["content", "uri"]),
        ),
        _ => text(part.get("content").unwrap_or(part).text()),
    }
}
