//! LlamaIndex's messages: OpenAI's, but with `blocks` for content and calls in `additional_kwargs`.

use serde_json::Value;

use super::{Read, Reader};
use crate::recording::conversation::{Conversation, file, image, text};
use crate::recording::log::{Lenient, Log};

pub(super) const READER: Reader = Reader { name: "LlamaIndex messages", fits, read };

const KEPT_ASIDE: [&str; 2] = ["tool_calls", "tool_call_id"];

fn fits(log: &Log) -> bool {
    log.any(|entry| {
        let is_aside = KEPT_ASIDE.iter().any(|key| entry["additional_kwargs"].has(key));
        entry.has("role") && (is_aside || entry["blocks"][0].has("block_type"))
    })
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    log.entries.iter().for_each(|entry| message(entry, out));
    Ok(())
}

pub(super) fn message(entry: &Value, out: &mut Conversation) {
    if !entry.is_object() {
        return out.message(entry);
    }
    let (mut message, blocks) = (entry.clone(), entry["blocks"].items());
    let of_type = |kind: &'static str| blocks.iter().filter(move |it| it["block_type"] == kind);
    // A call that is a block is also kept aside.
    let has_call_blocks = of_type("tool_call").next().is_some();
    for key in KEPT_ASIDE.into_iter().filter(|key| !entry.has(key) && !has_call_blocks) {
        message[key] = entry["additional_kwargs"][key].clone();
    }
    if !blocks.is_empty() {
        message["content"] = blocks.iter().filter_map(content).collect();
    }
    of_type("thinking").for_each(|block| out.reason(block.word("content"), None));
    if !has_call_blocks || !message["content"].items().is_empty() {
        out.message(&message);
    }
    for block in of_type("tool_call") {
        out.call(block.word("tool_call_id"), block.word("tool_name"), &block["tool_kwargs"]);
    }
}

fn content(block: &Value) -> Option<Value> {
    match block.word("block_type") {
        "thinking" | "tool_call" | "cache" => None,
        "text" => Some(text(block.word("text"))),
        "image" => Some(image(block.first_of(&["image", "url", "path"]))),
        "audio" | "video" | "document" => Some(file("", block)),
        _ => Some(block.clone()),
    }
}
