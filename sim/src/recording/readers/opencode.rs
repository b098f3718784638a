//! The output of `opencode export`. In version 1 a message is `info` and `parts`, and in version 2
//! it is flat. In both, a call holds its own result.

use serde_json::Value;

use super::{Read, Reader};
use crate::recording::conversation::Conversation;
use crate::recording::conversation::{file, output, text};
use crate::recording::log::{Lenient, Log};
use crate::recording::repairs::Repair;

pub(super) const READER: Reader = Reader { name: "opencode export", fits, read };

fn fits(log: &Log) -> bool {
    log.any(|entry| entry["info"].has("role") && entry.has("parts"))
        || log.head["info"].word("id").starts_with("ses_")
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    // What `/undo` took back stays in the session until the next prompt.
    let undone = log.head["info"]["revert"].get("messageID");
    for (place, entry) in log.entries.iter().enumerate() {
        let info = entry.get("info").unwrap_or(entry);
        if undone == Some(&info["id"]) {
            out.repairs.add(Repair::Undone, log.entries.len() - place);
            break;
        }
        let parts = entry.first_of(&["parts", "content"]).items();
        match info.first_of(&["role", "type"]).as_str().unwrap_or_default() {
            "assistant" if info["summary"] == true => out.repairs.note(Repair::Compaction),
            "compaction" => out.compaction(&entry["summary"]),
            "assistant" => parts.iter().for_each(|part| reply(part, out)),
            "user" if entry.has("parts") => user(parts, out),
            "user" => {
                let files = entry["files"].items().iter().filter_map(attachment);
                out.say("user", &[text(entry.word("text"))].into_iter().chain(files).collect());
            }
            "synthetic" | "system" => out.context(&entry["text"]),
            "shell" => out.context(
                &format!("$ {}\n{}", entry.word("command"), entry["output"].text()).into(),
            ),
            // Changes of model or agent, which the model never sees.
            _ => {}
        }
        out.end_batch();
    }
    Ok(())
}

fn user(parts: &[Value], out: &mut Conversation) {
    let sent = parts.iter().filter(|part| part["ignored"] != true);
    let content = sent.filter_map(|part| match part.word("type") {
        "text" => Some(text(part.word("text"))),
        "subtask" => Some(text(part.word("prompt"))),
        "file" => attachment(part),
        _ => None,
    });
    let content: Value = content.collect();
    if content.items().is_empty() || parts.iter().all(|part| part["synthetic"] == true) {
        out.append(&content);
    } else {
        out.say("user", &content);
    }
}

/// A text file or a folder is sent as a synthetic text beside its part.
fn attachment(part: &Value) -> Option<Value> {
    let is_text = matches!(part.word("mime"), "text/plain" | "application/x-directory");
    (!is_text).then(|| file(part.word("mime"), part.first_of(&["url", "uri", "data"])))
}

fn reply(part: &Value, out: &mut Conversation) {
    match part.word("type") {
        "text" => out.say("assistant", &part["text"]),
        "reasoning" => {
            out.reason(part.word("text"), part["metadata"]["anthropic"]["signature"].as_str());
        }
        "tool" => tool(part, out),
        "step-finish" => out.end_batch(),
        // Snapshots, patches and retries, which are for the screen.
        _ => {}
    }
}

fn tool(part: &Value, out: &mut Conversation) {
    let (id, state) = (part.first_of(&["callID", "id"]).text(), &part["state"]);
    out.call(&id, &part.first_of(&["tool", "name"]).text(), &state["input"]);
    let error = state["error"].get("message").unwrap_or(&state["error"]);
    let returned = [&state["output"], error].into_iter().filter(|value| !value.is_null());
    let more = state["content"].items().iter().chain(state["attachments"].items());
    let more =
        more.filter_map(|it| if it["type"] == "file" { attachment(it) } else { Some(it.clone()) });
    if !matches!(state.word("status"), "pending" | "running") {
        out.batched_result(&id, &returned.map(output).map(text).chain(more).collect());
    }
}
