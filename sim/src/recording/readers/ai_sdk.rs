//! The AI SDK's messages: those for the model, and those for the screen, where a call holds its own
//! result. Version 4 spells some keys otherwise.

use serde_json::Value;

use super::{Read, Reader};
use crate::recording::conversation::Conversation;
use crate::recording::conversation::{file, image, output, text};
use crate::recording::log::{Lenient, Log};

pub(super) const READER: Reader = Reader { name: "AI SDK messages", fits, read };

fn fits(log: &Log) -> bool {
    let is_ours = |part: &Value| {
        let kind = part.word("type");
        kind.starts_with("tool-") || matches!(kind, "dynamic-tool" | "step-start")
    };
    let is_shown = |entry: &Value| entry.has("id") && entry["parts"][0]["type"] == "text";
    log.any(|entry| {
        entry.has("toolInvocations") || is_shown(entry) && entry["parts"][0].has("text")
    }) || log.parts().any(is_ours)
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    out.say("system", log.head.first_of(&["system", "instructions"]));
    out.tools(&log.head["tools"]);
    for entry in &log.entries {
        let parts = entry.first_of(&["parts", "content"]).items();
        match entry.word("role") {
            "assistant" | "tool" => {
                if !entry.has("parts") {
                    entry["toolInvocations"].items().iter().for_each(|call| tool(call, out));
                }
                parts.iter().for_each(|part| reply(part, out));
                out.end_batch();
            }
            role => out.say(role, &parts.iter().filter_map(content).collect()),
        }
    }
    Ok(())
}

fn reply(part: &Value, out: &mut Conversation) {
    match part.word("type") {
        "reasoning" => {
            let options = part.first_of(&["providerOptions", "providerMetadata"]);
            let signature = options["anthropic"]["signature"].as_str();
            out.reason(&part.first_of(&["text", "reasoning"]).text(), signature);
        }
        "step-start" => out.end_batch(),
        "tool-invocation" => tool(&part["toolInvocation"], out),
        "tool-result" if !part.has("state") => out.result(part.word("toolCallId"), &returned(part)),
        kind if kind.starts_with("tool-approval-") => {}
        kind if kind.starts_with("tool-") || kind == "dynamic-tool" => tool(part, out),
        _ => out.say("assistant", &content(part).into()),
    }
}

fn tool(part: &Value, out: &mut Conversation) {
    let name = part["toolName"].as_str().or(part.word("type").strip_prefix("tool-"));
    let id = part.word("toolCallId");
    out.call(id, name.unwrap_or_default(), part.first_of(&["input", "args"]));
    let result = part.first_of(&["output", "result", "errorText"]);
    if !result.is_null() {
        out.batched_result(id, &output(result));
    }
}

fn returned(part: &Value) -> Value {
    let result = part.first_of(&["output", "result"]);
    match result.word("type") {
        "content" => result["value"].items().iter().filter_map(content).collect(),
        _ if part.has("output") => output(result.get("value").unwrap_or(result)),
        _ => output(result),
    }
}

fn content(part: &Value) -> Option<Value> {
    let source = part.first_of(&["image", "data", "url"]);
    match part.word("type") {
        "" => part.as_str().map(text),
        "image" | "image-data" | "image-url" => Some(image(source)),
        "file" | "media" | "file-data" | "file-url" => {
            Some(file(&part.first_of(&["mediaType", "mimeType"]).text(), source))
        }
        // Sources and the application's own data, which are for the screen.
        kind if kind.starts_with("source") || kind.starts_with("data-") => None,
        _ => Some(part.clone()),
    }
}
