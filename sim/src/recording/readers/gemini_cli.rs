//! Gemini CLI's sessions, as one document or as lines that amend one another, and its checkpoints,
//! which are Gemini's own `contents`.

use overbrim_wire::Format;
use serde_json::{Map, Value, json};

use super::{Read, Reader};
use crate::recording::conversation::Conversation;
use crate::recording::log::{Lenient, Log};
use crate::recording::repairs::Repair;

pub(super) const READER: Reader = Reader { name: "Gemini CLI session", fits, read };

/// How the message starts in which Gemini CLI describes the workspace.
const SETUP: [&str; 2] = ["This is the Gemini CLI.", "<session_context>"];
const SETUP_REPLY: &str = "Got it. Thanks for the context!";

fn fits(log: &Log) -> bool {
    log.head.has("projectHash")
        || log.any(|entry| entry.has("projectHash") || entry["type"] == "gemini")
        || log.entries.first().is_some_and(|entry| is_setup(&entry["parts"]))
}

fn is_setup(parts: &Value) -> bool {
    parts.texts().any(|text| SETUP.iter().any(|start| text.trim_start().starts_with(start)))
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    let (messages, mut contents) = (current(log, out), Vec::new());
    let mut add = |role, parts: Vec<Value>| {
        contents.extend((!parts.is_empty()).then(|| json!({ "role": role, "parts": parts })));
    };
    for (place, message) in messages.iter().enumerate() {
        let said = message.first_of(&["parts", "content"]);
        match message.first_of(&["role", "type"]).as_str().unwrap_or_default() {
            "user" if is_setup(said) => out.context(&said.texts().collect::<String>().into()),
            "user" => add("user", gathered(said.items())),
            "model" | "gemini" if said.texts().eq([SETUP_REPLY]) => {
                out.repairs.note(Repair::Notice)
            }
            "model" | "gemini" => {
                add("model", reply(message, said));
                // Later versions write the results again, as the user's message.
                if !messages
                    .get(place + 1)
                    .is_some_and(|next| next["content"].items().iter().any(is_result))
                {
                    add("user", message["toolCalls"].items().iter().flat_map(result).collect());
                }
            }
            _ => out.repairs.note(Repair::Notice),
        }
    }
    let mut body = if log.head.is_object() { log.head.clone() } else { json!({}) };
    body["contents"] = contents.into();
    out.body(Format::Gemini, &body);
    Ok(())
}

fn reply(message: &Value, said: &Value) -> Vec<Value> {
    let thoughts = message["thoughts"].items().iter().map(|thought| {
        let text = format!("{}\n{}", thought.word("subject"), thought.word("description"));
        json!({ "text": text, "thought": true })
    });
    let has_calls = said.items().iter().any(|part| part.has("functionCall"));
    let calls = message["toolCalls"].items().iter().filter(|_| !has_calls);
    let calls = calls.map(|call| json!({ "functionCall": call }));
    thoughts.chain(said.items().iter().filter(|part| **part != "").cloned()).chain(calls).collect()
}

fn is_result(part: &Value) -> bool {
    part.has("functionResponse")
}

/// A call's record may list the results of its whole batch, or hold bare text.
fn result(call: &Value) -> Vec<Value> {
    let mut parts = call["result"].items().to_vec();
    parts.retain(|part| part["functionResponse"].get("id").is_none_or(|id| *id == call["id"]));
    if !parts.is_empty() && !parts.iter().any(is_result) {
        parts.insert(0, json!({ "functionResponse": { "id": call["id"], "name": call["name"] } }));
    }
    gathered(&parts)
}

/// Moves what follows a result, such as a file that was read, into it. It is no turn.
fn gathered(parts: &[Value]) -> Vec<Value> {
    let gather = |run: &[Value]| {
        let mut part = run[0].clone();
        if let Some(Value::Object(result)) = part.get_mut("functionResponse") {
            let held = run[0]["functionResponse"]["parts"].items();
            result.insert("parts".into(), [held, &run[1..]].concat().into());
        }
        part
    };
    let (before, results) = parts.split_at(parts.iter().position(is_result).unwrap_or(parts.len()));
    before.iter().cloned().chain(results.chunk_by(|_, next| !is_result(next)).map(gather)).collect()
}

/// The messages, once each line has had its say. A later one with the same id replaces the first.
fn current(log: &Log, out: &mut Conversation) -> Vec<Value> {
    let mut messages = Map::new();
    for entry in &log.entries {
        if let Some(id) = entry["$rewindTo"].as_str() {
            let kept = messages.keys().position(|key| key == id).unwrap_or(0);
            out.repairs.add(Repair::Undone, messages.len() - kept);
            messages = messages.into_iter().take(kept).collect();
        } else if let Some(patch) = entry.get("$patch") {
            for update in [patch].into_iter().chain(patch["updates"].items()) {
                if let Some(it) = messages.get_mut(update.word("id")) {
                    amend(it, update);
                }
            }
            patch["removeIds"].texts().for_each(|id| drop(messages.shift_remove(id)));
        } else {
            // A whole list is what a compaction left, so the messages before it stay.
            let listed = entry.get("$set").unwrap_or(entry)["messages"].items();
            let is_message = entry.has("type") || entry.has("role");
            out.repairs
                .add(Repair::Compaction, usize::from(!listed.is_empty() && !messages.is_empty()));
            let listed = if messages.is_empty() { listed } else { &[] };
            for message in listed.iter().chain(is_message.then_some(entry)) {
                let id =
                    message.get("id").map_or_else(|| format!("#{}", messages.len()), Lenient::text);
                messages.insert(id, message.clone());
            }
        }
    }
    messages.into_values().collect()
}

/// A patch names only the fields that change, and the calls whose fields do.
fn amend(message: &mut Value, patch: &Value) {
    let Value::Object(fields) = message else { return };
    for (key, value) in patch.as_object().into_iter().flatten() {
        match fields.get_mut(key) {
            Some(Value::Array(calls)) if key == "toolCalls" => {
                for update in value.items() {
                    match calls.iter_mut().find(|call| call["id"] == update["id"]) {
                        Some(call) => amend(call, update),
                        None => calls.push(update.clone()),
                    }
                }
            }
            _ => drop(fields.insert(key.clone(), value.clone())),
        }
    }
}
