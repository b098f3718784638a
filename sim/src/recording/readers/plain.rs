//! A request's body in one of the wire formats, or just its messages.

use overbrim_wire::Format;
use serde_json::{Value, json};

use super::Read;
use crate::recording::conversation::Conversation;
use crate::recording::log::{Lenient, Log};
use crate::recording::refusal;

pub(super) fn fits(log: &Log) -> bool {
    let is_message = |entry: &Value| {
        entry.has("role") && !entry.has("message") || entry.word("type").contains("_call")
    };
    let has_content = |entry: &Value| !entry.first_of(&["content", "parts", "text"]).is_null();
    log.any(|entry| is_message(entry) && has_content(entry)) || lone_prompt(log).is_some()
}

/// A request for Responses whose input is one text.
fn lone_prompt(log: &Log) -> Option<&Value> {
    let body = log.entries.first().filter(|_| log.list.is_none())?;
    (body["input"].is_string() && body.first_of(&["type", "role"]).is_null()).then_some(body)
}

pub(super) fn read(log: &Log, out: &mut Conversation) -> Read<&'static str> {
    if let Some(body) = lone_prompt(log) {
        out.body(Format::Responses, body);
        return Ok(name(Format::Responses));
    }
    refusal::check_calls(log.entries.iter().chain(log.parts()))?;
    let format = format(log);
    let mut body = if log.head.is_object() { log.head.clone() } else { json!({}) };
    // Each format reads only its own key for the instructions that stand outside the history.
    if format != Format::Anthropic {
        out.say("system", &body["system"]);
    }
    body[format.profile().history] = log.entries.clone().into();
    out.body(format, &body);
    Ok(name(format))
}

fn name(format: Format) -> &'static str {
    match format {
        Format::Chat => "OpenAI chat messages",
        Format::Responses => "OpenAI Responses items",
        Format::Anthropic => "Anthropic Messages",
        Format::Gemini => "Gemini contents",
    }
}

/// Plain text reads alike in every format, so only what is peculiar to one decides.
fn format(log: &Log) -> Format {
    let has_part = |types: &[&str]| log.parts().any(|part| types.contains(&part.word("type")));
    let is_chat =
        |entry: &Value| !entry.first_of(&["tool_calls", "tool_call_id", "function_call"]).is_null();
    let is_item = |entry: &Value| {
        let kind = entry.word("type");
        kind == "reasoning" || kind.ends_with("_call") || kind.ends_with("_call_output")
    };

    if log.any(is_chat) {
        Format::Chat
    } else if log.any(|entry| entry.has("parts"))
        && !log.any(|entry| entry.has("content"))
        && !log.parts().any(|part| part.has("type"))
    {
        Format::Gemini
    } else if log.head.get("input").is_some_and(Value::is_null)
        || log.any(is_item)
        || has_part(&["input_text", "output_text"])
    {
        Format::Responses
    } else if log.head.has("system")
        || log.head["tools"][0].has("input_schema")
        || has_part(&["tool_use", "tool_result", "thinking", "redacted_thinking", "image"])
    {
        Format::Anthropic
    } else {
        Format::Chat
    }
}
