//! Records that each hold a message, such as the events of an ADK session or the rows of a table.

use std::borrow::Cow;

use serde_json::Value;

use super::{Read, Reader};
use crate::recording::conversation::Conversation;
use crate::recording::log::{Lenient, Log, list_in};
use crate::recording::repairs::{Repair, Repairs};
use crate::recording::{records, refusal};

pub(super) const READER: Reader = Reader { name: "records that each hold a message", fits, read };

fn speaker(message: &Value) -> Option<&str> {
    let of_langchain =
        Some(message.word("type")).filter(|it| matches!(*it, "human" | "ai" | "tool" | "system"));
    let has_content =
        !message.first_of(&["content", "parts", "blocks", "data", "tool_calls"]).is_null();
    // The ADK gives no role to a reply that it expects.
    let of_gemini = message["parts"].is_array().then_some("model");
    message["role"].as_str().or(of_langchain).or(of_gemini).filter(|_| has_content)
}

fn messages<'a>(record: &'a Value, repairs: &mut Repairs) -> Vec<Cow<'a, Value>> {
    let fields = record.as_object().into_iter().flat_map(|fields| fields.values());
    let parsed = fields.map(|field| match field.as_str() {
        Some(text) if text.starts_with('{') => Cow::Owned(records::embedded(field, repairs)),
        _ => Cow::Borrowed(field),
    });
    parsed.filter(|field| speaker(field).is_some()).collect()
}

fn fits(log: &Log) -> bool {
    let holds_prompt = |record: &Value| {
        let messages = messages(record, &mut Repairs::default());
        messages.iter().filter_map(|it| speaker(it)).any(|it| matches!(it, "user" | "human"))
    };
    !log.any(|record| speaker(record).is_some() || list_in(record).is_some())
        && log.any(holds_prompt)
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    let fields = log.entries.iter().filter_map(Value::as_object).flat_map(|it| it.values());
    refusal::check_calls(fields.filter(|field| speaker(field).is_none()).chain(&log.entries))?;
    let mut entries = Vec::new();
    // The pieces of a streamed reply are followed by the whole of it.
    for record in log.entries.iter().filter(|record| record["partial"] != true) {
        let held = messages(record, &mut out.repairs);
        out.repairs.add(Repair::Skipped, held.is_empty().into());
        for mut message in held.into_iter().map(Cow::into_owned) {
            if message.has("parts") && !message.has("role") {
                message["role"] = "model".into();
            }
            entries.push(message);
        }
    }
    super::read(&Log::new(Value::Null, entries), out).map(drop)
}
