//! ShareGPT's form for training data: who speaks is `from`, and what they say is `value`.

use super::{Read, Reader};
use crate::recording::conversation::Conversation;
use crate::recording::conversation::output;
use crate::recording::log::{Lenient, Log};
use crate::recording::records;

pub(super) const READER: Reader = Reader {
    name: "ShareGPT conversation",
    fits: |log| log.any(|entry| entry.has("from") && entry.has("value")),
    read,
};

fn read(log: &Log, out: &mut Conversation) -> Read {
    out.say("system", &log.head["system"]);
    let tools = records::embedded(&log.head["tools"], &mut out.repairs);
    out.tools(&tools);
    for entry in &log.entries {
        let value = &entry["value"];
        match &*entry.word("from").to_ascii_lowercase() {
            "human" | "user" => out.say("user", value),
            "system" => out.say("system", value),
            "function_call" => {
                for call in records::embedded(value, &mut out.repairs).items() {
                    out.call("", call.word("name"), call.get("arguments").unwrap_or(call));
                }
            }
            "observation" | "tool" | "function" | "function_response" => {
                out.result("", &output(value));
            }
            // The model goes by many names.
            _ => out.say("assistant", value),
        }
    }
    Ok(())
}
