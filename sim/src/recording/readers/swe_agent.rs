//! The trajectories of SWE-agent and mini-SWE-agent: chat messages, in which a command may be part
//! of a reply's text, and its output a user message.

use serde_json::Value;

use super::{Read, Reader};
use crate::recording::conversation::Conversation;
use crate::recording::log::{Lenient, Log};

pub(super) const READER: Reader = Reader { name: "SWE-agent trajectory", fits, read };

fn fits(log: &Log) -> bool {
    let is_command = |entry: &Value| entry.has("action") && !entry.has("tool_calls");
    log.head.has("trajectory") && log.any(|entry| entry.has("role"))
        || log.head.word("trajectory_format").starts_with("mini-swe-agent")
        || log.any(|entry| entry.has("tool_call_ids") || entry.has("agent") && is_command(entry))
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    let is_mini = log.head.has("trajectory_format");
    let mut previous = &Value::Null;
    for entry in &log.entries {
        let content = &entry["content"];
        let follows_command = previous["role"] == "assistant"
            && previous["tool_calls"].items().is_empty()
            && (is_mini || previous.has("action"));
        match entry.word("role") {
            "system" => out.message(entry),
            _ if entry["is_demo"] == true => out.context(content),
            "user" if follows_command => {
                // The command stays in the reply's text, and so is counted once.
                out.call("", "bash", &Value::Null);
                out.result("", content);
            }
            "user" if is_mini && !out.is_empty() => out.append(content),
            "tool" => {
                let id = entry.first_of(&["tool_call_id", "tool_call_ids"]).texts().next();
                out.result(id.unwrap_or_default(), content);
            }
            "exit" => {}
            _ => out.message(entry),
        }
        previous = entry;
    }
    Ok(())
}
