//! pi's session logs: a tree of entries, whose messages are close to Anthropic's.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::branch;
use super::{Read, Reader};
use crate::recording::conversation::Conversation;
use crate::recording::log::{Lenient, Log};
use crate::recording::repairs::Repair;

pub(super) const READER: Reader =
    Reader { name: "pi session log", fits: |log| log.any(is_message), read };

/// Also true of pi's messages where they are saved without their entries.
fn is_message(entry: &Value) -> bool {
    entry["type"] == "message" && entry["message"].is_object() || entry["role"] == "toolResult"
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    let all: Vec<_> = log.entries.iter().collect();
    let mut active =
        branch::active(&all, "id", |it| it.get("parentId"), &mut out.repairs).into_iter();
    let (entries, left): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|_| active.next() == Some(true));
    out.repairs.add(Repair::OffBranch, left.into_iter().filter(|entry| is_message(entry)).count());

    let edits = entries.iter().filter(|entry| entry["type"] == "context_edit");
    let edits: BTreeMap<_, _> = edits.map(|it| (it.word("targetId"), &it["replacement"])).collect();
    let (mut prompt, mut lost_opening) = (Prompt::default(), false);
    for entry in entries {
        let message = entry.get("message").unwrap_or(entry);
        let role = match entry.word("type") {
            "message" | "" => message.word("role").to_ascii_lowercase(),
            kind => kind.into(),
        };
        let edited = edits.get(entry.word("id")).copied();
        let content = &edited.unwrap_or(message)["content"];
        // Replies to an opening prompt that was taken out go with it.
        let is_orphan =
            lost_opening && out.is_empty() && matches!(&*role, "assistant" | "toolresult");
        if edited.is_some_and(Value::is_null) || is_orphan {
            lost_opening |= role == "user";
            out.repairs.note(Repair::Undone);
        } else if role == "system" {
            out.say("system", content);
            prompt.update(message);
        } else {
            speak(&role, message, content, out);
        }
    }
    out.instruct(prompt.sections.values().filter_map(Value::as_str));
    out.tools(&prompt.tools.into_values().collect());
    Ok(())
}

fn speak(role: &str, message: &Value, content: &Value, out: &mut Conversation) {
    // pi sends the model whatever it adds to a conversation as a user message.
    let mut inject = |content: &Value| {
        out.repairs.note(Repair::Injected);
        out.say("user", content);
    };
    match role {
        "custom" if !message.has("role") => {}
        "custom" | "custom_message" | "hookmessage" => inject(content),
        "branch_summary" | "branchsummary" | "compactionsummary" => inject(&message["summary"]),
        "bashexecution" if message["excludeFromContext"] == true => {
            out.repairs.note(Repair::Withheld);
        }
        "bashexecution" => {
            inject(&format!("$ {}\n{}", message.word("command"), message.word("output")).into());
        }
        "compaction" => out.compaction(&message["summary"]),
        "toolresult" => out.result(message.word("toolCallId"), content),
        "assistant" => {
            out.repairs.add(Repair::EmptyReply, usize::from(content.items().is_empty()));
            content.items().iter().for_each(|block| reply(block, out));
        }
        _ if message.has("role") => out.say(role, content),
        // Settings, labels and the state of extensions, which the model never sees.
        _ => {}
    }
}

fn reply(block: &Value, out: &mut Conversation) {
    match block.word("type") {
        "toolCall" => out.call(block.word("id"), block.word("name"), &block["arguments"]),
        "thinking" => out.reason(block.word("thinking"), block["thinkingSignature"].as_str()),
        _ => out.say("assistant", block),
    }
}

/// System messages set or remove named sections and tools. The last state is played throughout.
#[derive(Default)]
struct Prompt {
    sections: Map<String, Value>,
    tools: Map<String, Value>,
}

impl Prompt {
    fn update(&mut self, message: &Value) {
        self.sections.extend(message["sections"].as_object().cloned().unwrap_or_default());
        for tool in message["toolsRemoved"].items() {
            self.tools.shift_remove(tool.word("name"));
        }
        let added = message["toolsAdded"].items().iter();
        self.tools.extend(added.map(|tool| (tool.word("name").into(), tool.clone())));
    }
}
