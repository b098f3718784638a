//! The events of OpenHands from version 1 on, and of its SDK.

use serde_json::Value;

use super::{Read, Reader};
use crate::recording::conversation::Conversation;
use crate::recording::conversation::{image, output, text};
use crate::recording::log::{Lenient, Log};
use crate::recording::repairs::Repair;

pub(super) const READER: Reader = Reader {
    name: "OpenHands events",
    fits: |log| log.any(|event| event["kind"] == "MessageEvent"),
    read,
};

fn read(log: &Log, out: &mut Conversation) -> Read {
    for event in &log.entries {
        let (id, message) = (event.word("tool_call_id"), &event["llm_message"]);
        match event.word("kind") {
            "SystemPromptEvent" => {
                let prompt = [&event["system_prompt"], &event["dynamic_context"]];
                out.instruct(prompt.into_iter().flat_map(Lenient::texts));
                out.tools(&event["tools"]);
            }
            "MessageEvent" if event["source"] == "agent" => {
                out.reason(message.word("reasoning_content"), None);
                out.say("assistant", &content(&message["content"]));
            }
            "MessageEvent" if event["source"] == "user" => {
                out.say("user", &content(&message["content"]));
                out.append(&content(&event["extended_content"]));
            }
            "MessageEvent" => out.append(&content(&message["content"])),
            "ActionEvent" => {
                out.reason(event.word("reasoning_content"), None);
                out.say("assistant", &content(&event["thought"]));
                let call = event["tool_call"].get("function").unwrap_or(&event["tool_call"]);
                out.call(
                    id,
                    event.word("tool_name"),
                    call.get("arguments").unwrap_or(&event["action"]),
                );
            }
            "ObservationEvent" => match &event["observation"] {
                seen if seen.has("content") => out.result(id, &content(&seen["content"])),
                seen => out.result(id, &output(seen.get("output").unwrap_or(seen))),
            },
            "AgentErrorEvent" | "UserRejectObservation" => {
                out.result(id, event.first_of(&["error", "rejection_reason"]));
            }
            "Condensation" => out.repairs.note(Repair::Compaction),
            // Changes of state, which the model never sees.
            _ => {}
        }
    }
    Ok(())
}

fn content(parts: &Value) -> Value {
    let images = parts.items().iter().flat_map(|part| part["image_urls"].items());
    parts.texts().map(text).chain(images.map(image)).collect()
}
