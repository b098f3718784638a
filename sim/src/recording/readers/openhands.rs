//! OpenHands' trajectories before version 1: a list of actions and observations.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Read, Reader};
use crate::recording::conversation::Conversation;
use crate::recording::conversation::{image, output, text};
use crate::recording::log::{Lenient, Log};
use crate::recording::repairs::Repair;

pub(super) const READER: Reader = Reader { name: "OpenHands trajectory", fits, read };

/// The actions that drive the agent, and are no calls of the model's.
const CONTROL: [&str; 4] = ["change_agent_state", "recall", "condensation_request", "null"];

/// Early evaluations list each action with its observation, as a pair.
fn events(log: &Log) -> impl Iterator<Item = &Value> {
    log.entries.iter().flat_map(Lenient::items)
}

fn fits(log: &Log) -> bool {
    events(log).any(|event| event.has("source") && event.has("action") && event["args"].is_object())
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    let mut called = BTreeSet::new();
    for event in events(log) {
        let (args, is_agents) = (&event["args"], event["source"] == "agent");
        match event.word("action") {
            "" => observation(event, &called, out),
            "system" => {
                out.say("system", &args["content"]);
                out.tools(&args["tools"]);
            }
            "message" if is_agents => out.say("assistant", &args["content"]),
            "message" => {
                let images =
                    args.first_of(&["image_urls", "images_urls"]).items().iter().map(image);
                out.say("user", &[text(args.word("content"))].into_iter().chain(images).collect());
            }
            "finish" if is_agents => {
                out.say("assistant", &args["thought"]);
                out.say("assistant", &args["final_thought"]);
            }
            "condensation" => out.repairs.note(Repair::Compaction),
            action if CONTROL.contains(&action) => {}
            _ if is_agents => {
                call(event, &called, out);
                called.insert(event["id"].text());
                called.extend(event["tool_call_metadata"]["tool_call_id"].as_str().map(Into::into));
            }
            _ => out.context(&args["command"]),
        }
    }
    Ok(())
}

/// Each action of a reply carries the whole of it, so the first adds it.
fn call(event: &Value, called: &BTreeSet<String>, out: &mut Conversation) {
    let metadata = &event["tool_call_metadata"];
    let reply = &metadata["model_response"]["choices"][0]["message"];
    if reply["tool_calls"].items().is_empty() {
        let mut args = event["args"].clone();
        out.say("assistant", &args.get_mut("thought").map(Value::take).unwrap_or_default());
        out.call(&call_id(event, "id"), event.word("action"), &args);
    } else if !called.contains(reply["tool_calls"][0].word("id"))
        || reply["tool_calls"][0]["id"] == metadata["tool_call_id"]
    {
        out.message(reply);
    }
}

fn observation(event: &Value, called: &BTreeSet<String>, out: &mut Conversation) {
    let id = call_id(event, "cause");
    match event.word("observation") {
        _ if called.contains(&id) => out.result(&id, &output(&event["content"])),
        "" | "null" | "agent_state_changed" => {}
        "condense" => out.repairs.note(Repair::Compaction),
        "recall" => out.append(&output(&event["extras"])),
        _ => out.append(&output(&event["content"])),
    }
}

/// Without function calling, the action's own number stands for it, under `key`.
fn call_id(event: &Value, key: &str) -> String {
    event["tool_call_metadata"].get("tool_call_id").unwrap_or(&event[key]).text()
}
