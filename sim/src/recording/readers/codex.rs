//! Codex's rollout logs: Responses items, each in an envelope, among events for the screen.

use std::collections::BTreeSet;

use overbrim_wire::Format;
use serde_json::{Value, json};

use super::{Read, Reader};
use crate::recording::conversation::Conversation;
use crate::recording::log::{Lenient, Log};
use crate::recording::repairs::Repair;

pub(super) const READER: Reader =
    Reader { name: "Codex rollout log", fits: |log| log.any(is_entry), read };

/// The first rollouts had no envelopes, and a record of state between the items.
fn is_entry(entry: &Value) -> bool {
    matches!(entry.word("type"), "session_meta" | "response_item") && entry["payload"].is_object()
        || entry["record_type"] == "state"
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    let payloads = log.entries.iter().map(|entry| &entry["payload"]);
    let echoes = payloads.filter(|payload| payload["type"] == "user_message");
    let typed: BTreeSet<_> = echoes.map(|payload| payload.word("message")).collect();
    let is_added = |text: &str| is_context(text) && !typed.contains(text);
    let is_prompt = |item: &Value| {
        let content = &item["content"];
        let added = content.texts().filter(|text| is_added(text)).count();
        item["role"] == "user" && added < content.items().len()
    };

    let (mut instructions, mut items, mut prompts) = (&Value::Null, Vec::new(), Vec::new());
    for entry in &log.entries {
        let payload = entry.get("payload").unwrap_or(entry);
        let more = match entry.word("type") {
            "session_meta" if instructions.is_null() => {
                let base = &payload["base_instructions"];
                instructions = base.get("text").unwrap_or(base);
                continue;
            }
            // With nothing before it, the compacted history is all that is left of the start.
            "compacted" if items.is_empty() && payload.has("replacement_history") => {
                payload["replacement_history"].items()
            }
            "compacted" if items.is_empty() && out.is_empty() => {
                out.say("user", &payload["message"]);
                continue;
            }
            "compacted" => {
                out.repairs.note(Repair::Compaction);
                continue;
            }
            "event_msg" if payload["type"] == "thread_rolled_back" => {
                let turns = payload["num_turns"].as_u64().unwrap_or(0) as usize;
                let first = prompts.drain(prompts.len().saturating_sub(turns)..).next();
                let undone = items.drain(first.unwrap_or(items.len())..).count();
                out.repairs.add(Repair::Undone, undone);
                continue;
            }
            kind if kind == "response_item" || !kind.is_empty() && !entry.has("payload") => {
                std::slice::from_ref(payload)
            }
            // Events repeat what the items say, and the model never sees the rest.
            _ => continue,
        };
        for item in more {
            prompts.extend(is_prompt(item).then_some(items.len()));
            items.push(item);
        }
    }

    out.instruct(instructions.as_str());
    for item in items {
        match item["role"] == "user" && !is_prompt(item) {
            true => out.context(&item["content"]),
            false => out.body(Format::Responses, &json!({ "input": [item] })),
        }
    }
    Ok(())
}

/// Codex wraps what it adds in a tag such as `<environment_context>`, and gains more of them.
fn is_context(text: &str) -> bool {
    let text = text.trim();
    let tag = text.strip_prefix('<').and_then(|rest| rest.split([' ', '>']).next());
    text.starts_with("# AGENTS.md instructions")
        || tag.is_some_and(|tag| {
            (tag.contains('_') || tag == "skill") && text.ends_with(&format!("</{tag}>"))
        })
}
