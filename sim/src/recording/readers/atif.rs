//! The Agent Trajectory Interchange Format: steps, each with its calls and what they returned.

use serde_json::Value;

use super::{Read, Reader};
use crate::recording::conversation::Conversation;
use crate::recording::log::{Lenient, Log};
use crate::recording::repairs::Repair;

pub(super) const READER: Reader = Reader {
    name: "ATIF trajectory",
    fits: |log| {
        log.any(|step| step.has("step_id") && step.has("source"))
            || log.head.word("schema_version").starts_with("ATIF")
    },
    read,
};

fn read(log: &Log, out: &mut Conversation) -> Read {
    out.tools(&log.head["agent"]["tool_definitions"]);
    for step in &log.entries {
        let (message, results) = (&step["message"], step["observation"]["results"].items());
        match step.word("source") {
            _ if step["extra"]["is_sidechain"] == true => out.repairs.note(Repair::SubAgent),
            "user" => out.say("user", message),
            "agent" => agent(step, results, out),
            _ if out.is_empty() => out.say("system", message),
            _ if step["extra"].has("context_management") => out.repairs.note(Repair::Compaction),
            _ => {
                out.append(message);
                results.iter().for_each(|result| out.append(&result["content"]));
            }
        }
    }
    Ok(())
}

fn agent(step: &Value, results: &[Value], out: &mut Conversation) {
    out.reason(step.word("reasoning_content"), None);
    out.say("assistant", &step["message"]);
    let calls = step["tool_calls"].items();
    for call in calls {
        out.call(call.word("tool_call_id"), call.word("function_name"), &call["arguments"]);
    }
    // A result need not name its call, and an agent whose commands are text has no calls.
    let (named, unnamed): (Vec<_>, Vec<_>) =
        results.iter().partition(|it| it.has("source_call_id"));
    for (place, result) in named.into_iter().chain(unnamed).enumerate() {
        match place < calls.len().max(1) {
            true => out.result(result.word("source_call_id"), &result["content"]),
            false => out.append(&result["content"]),
        }
    }
}
