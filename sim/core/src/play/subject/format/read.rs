//! Reads a message of any of the formats. No key means one thing in one and another in the next.

use overbrim_kernel::{Image, Message, Role};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{image, write};
use crate::play::subject::identify::PartialMessage;

pub struct Reader<'a> {
    history: &'a [&'a [Message]],
    /// The history's calls by their ids, once they are needed.
    calls: Option<FxHashMap<&'a str, Vec<&'a Message>>>,
}

/// A text and the images that go with it.
#[derive(Default)]
struct Content {
    text: String,
    images: Vec<Image>,
}

impl<'a> Reader<'a> {
    pub fn new(history: &'a [&'a [Message]]) -> Self {
        Self { history, calls: None }
    }

    pub fn message(&mut self, message: &Value) -> Result<Vec<PartialMessage>, String> {
        let role = match message["role"].as_str() {
            Some("system" | "developer") => Role::System,
            Some("user") => Role::User,
            Some("assistant") => Role::Assistant,
            Some("tool") => Role::Tool,
            Some(other) => return Err(format!("has the role `{other}`, which no provider takes")),
            None => return Err("is not an object with a `role`".into()),
        };
        let content = &message["content"];
        let mut read = match role {
            Role::System => vec![Content::of(content).said_by(role)],
            Role::Tool if message["tool_call_id"].is_string() => {
                vec![Content::of(content).result_of(&message["tool_call_id"])]
            }
            _ => self.parts(role, message),
        };
        // The parts of a reply are several of our messages, and its one id names only the first.
        if let ([only], false) = (&mut read[..], role == Role::Assistant) {
            only["id"] = message["id"].clone();
        }
        let partial = |value| serde_json::from_value(value).map_err(|e| format!("is amiss: {e}"));
        read.into_iter().map(partial).collect()
    }

    /// Each text is a message of ours, so that messages that were merged are still known.
    fn parts(&mut self, role: Role, message: &Value) -> Vec<Value> {
        let reasoning = message["reasoning_content"].as_str();
        let mut read: Vec<Value> =
            reasoning.map(|text| thought(&text.into())).into_iter().collect();
        let mut open = Content::default();
        for part in parts_of(&message["content"]) {
            let whole = match part["type"].as_str() {
                Some("thinking" | "reasoning") => {
                    Some(thought(first_of(part, &["thinking", "reasoning", "text"])))
                }
                Some("tool_use" | "tool_call" | "tool-call") => Some(self.call(part)),
                Some("tool_result" | "tool-result") => {
                    let output = part.pointer("/output/value").unwrap_or(&part["content"]);
                    Some(
                        Content::of(output)
                            .result_of(first_of(part, &["tool_use_id", "toolCallId"])),
                    )
                }
                _ => None,
            };
            if !open.text.is_empty() && (whole.is_some() || text_of(part).is_some()) {
                read.push(std::mem::take(&mut open).said_by(role));
            }
            match whole {
                Some(whole) => read.push(whole),
                None => open.add(part),
            }
        }
        let calls = parts_of(&message["tool_calls"]);
        let is_blank = open.text.is_empty() && open.images.is_empty();
        if !is_blank || (read.is_empty() && calls.is_empty()) {
            read.push(open.said_by(role));
        }
        read.extend(calls.iter().map(|call| self.call(call)));
        read
    }

    fn call(&mut self, call: &Value) -> Value {
        let id = first_of(call, &["id", "toolCallId"]);
        let inner = call.get("function").unwrap_or(call);
        let text = match &inner["arguments"] {
            Value::String(text) => text.clone(),
            _ => self.as_written(id, first_of(inner, &["input", "args", "arguments"])),
        };
        let name = first_of(inner, &["name", "toolName"]);
        json!({ "role": Role::Assistant, "kind": "tool_call", "text": text, "tool_name": name, "tool_call_id": id })
    }

    /// Arguments that only went through a parser have not been changed.
    fn as_written(&mut self, id: &Value, arguments: &Value) -> String {
        let calls = self.calls.get_or_insert_with(|| {
            let mut calls = FxHashMap::<_, Vec<_>>::default();
            for message in self.history.iter().copied().flatten() {
                if let (Role::Assistant, Some(tool)) =
                    (message.kind().role(), message.kind().tool())
                {
                    calls.entry(&*tool.call_id).or_default().push(message);
                }
            }
            calls
        });
        let mut same_id = id.as_str().and_then(|id| calls.get(id)).into_iter().flatten();
        let original = same_id.rfind(|call| write::arguments(call) == *arguments);
        original.map_or_else(|| arguments.to_string(), |call| call.text().as_str().to_owned())
    }
}

impl Content {
    fn of(content: &Value) -> Self {
        let mut whole = Self::default();
        parts_of(content).iter().for_each(|part| whole.add(part));
        whole
    }

    fn add(&mut self, part: &Value) {
        if let Some(text) = text_of(part) {
            self.text += text;
        } else if let Some(image) = image::found_in(part) {
            self.images.push(image);
        } else {
            // Whatever it is, it takes room.
            self.text += &part.to_string();
        }
    }

    fn said_by(self, role: Role) -> Value {
        json!({ "role": role, "kind": "text", "text": self.text, "images": self.images })
    }

    fn result_of(self, call_id: &Value) -> Value {
        let mut result = self.said_by(Role::Tool);
        (result["kind"], result["tool_call_id"]) = ("tool_result".into(), call_id.clone());
        result
    }
}

fn thought(text: &Value) -> Value {
    json!({ "role": Role::Assistant, "kind": "reasoning", "text": text })
}

fn parts_of(content: &Value) -> &[Value] {
    match content {
        Value::Null => &[],
        Value::Array(parts) => parts,
        one => std::slice::from_ref(one),
    }
}

fn text_of(part: &Value) -> Option<&str> {
    part.as_str().or_else(|| part["text"].as_str().filter(|_| part["type"] == "text"))
}

fn first_of<'a>(object: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().find_map(|key| object.get(key)).unwrap_or(&Value::Null)
}
