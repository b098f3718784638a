//! Writes a history as a client on each wire would send it.

use overbrim_kernel::{Image, Kind, Message, Role, Text};
use serde_json::{Value, json};

use crate::play::subject::format::{self, Chat, image, write};
use crate::scenario::Wire;

/// With `shapes`, a Responses client starts as after `/compact`: this message, and then the item.
pub const COMPACTED: [&str; 2] = ["Before the compaction, I said this.", "b3BhcXVl"];
/// With `shapes`, the name of the document that comes with the user's second message.
pub const DOCUMENT: &str = "terms.pdf";
/// With `shapes`, it stands for a setting such as a region, which must bind every request.
pub const SETTING: &str = "inference_geo";

/// A field of each entry, with the range of the history that it holds. The proxy keeps what it
/// does not know, so this shows where an entry that it sends came from. By its name it is
/// opaque, and so stays out of exports.
pub const HELD: &str = "encrypted_range";

#[derive(Debug, Clone, Copy)]
pub struct Client {
    pub wire: Wire,
    pub stream: bool,
    pub has_parts: bool,
    pub has_shapes: bool,
}

/// Each is as a client gives it to the proxy.
pub struct Asking<'a> {
    pub history: &'a [Message],
    pub schemas: Option<&'a Text>,
    pub model: &'a str,
    pub max_output: u64,
}

impl Client {
    pub fn target(self, model: &str) -> String {
        match self.wire {
            Wire::Chat => "/v1/chat/completions".into(),
            Wire::Responses => "/v1/responses".into(),
            Wire::Anthropic => "/v1/messages".into(),
            Wire::Gemini if self.stream => {
                format!("/v1beta/models/{model}:streamGenerateContent?alt=sse")
            }
            Wire::Gemini => format!("/v1beta/models/{model}:generateContent"),
        }
    }

    pub fn body(self, Asking { history, schemas, model, max_output }: Asking) -> Value {
        let is_system_apart = matches!(self.wire, Wire::Anthropic | Wire::Gemini);
        let style =
            if is_system_apart { format::Format::Anthropic } else { format::Format::Openai };
        let chat = Chat::new(style, history);
        let system = chat.system.first().map(Message::text);
        let mut entries: Vec<Value> = match self.wire {
            Wire::Chat | Wire::Anthropic => chat.write(0, self.has_parts),
            Wire::Responses => {
                history.iter().zip(0..).flat_map(|(it, at)| self.items(it, at, history)).collect()
            }
            Wire::Gemini => chat.groups.iter().copied().map(content).collect(),
        };
        if self.wire != Wire::Responses {
            let mut end = chat.system.len();
            for (entry, group) in entries.iter_mut().zip(&chat.groups) {
                end += group.len();
                entry[HELD] = json!([end - group.len(), end]);
            }
        }
        entries.iter_mut().for_each(image::pad_all);
        entries.iter_mut().for_each(drop_breaks_between_parts);
        if self.has_shapes {
            self.add_shapes(&mut entries);
        }
        let function = json!({ "name": "bash", "description": schemas });
        let (mut body, tool) = match self.wire {
            Wire::Chat => (
                json!({ "max_tokens": max_output }),
                json!({ "type": "function", "function": function }),
            ),
            Wire::Responses => (json!({ "max_output_tokens": max_output }), function),
            Wire::Anthropic => (
                json!({ "max_tokens": max_output, "system": system }),
                json!({ "name": "bash", "description": schemas, "input_schema": {} }),
            ),
            Wire::Gemini => (
                json!({ "generationConfig": { "maxOutputTokens": max_output }, "systemInstruction": system.map(|text| json!({ "parts": [{ "text": text }] })) }),
                json!({ "functionDeclarations": [function] }),
            ),
        };
        if self.wire != Wire::Gemini {
            (body["model"], body["stream"]) = (model.into(), self.stream.into());
        }
        body["tools"] = json!(schemas.map(|_| [tool]));
        body[SETTING] = json!(self.has_shapes.then_some("eu"));
        body[self.wire.format().profile().history] = entries.into();
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|_, it| !it.is_null());
        }
        body
    }

    /// The items of Responses for the message at `place`.
    fn items(self, message: &Message, place: usize, history: &[Message]) -> Vec<Value> {
        let text = message.text();
        let parts = |kind: &str| {
            let images = message
                .images()
                .iter()
                .map(|it| json!({ "type": "input_image", "image_url": image::url(it) }));
            Value::from_iter([json!({ "type": kind, "text": text })].into_iter().chain(images))
        };
        let is_shell = |name: &str| self.has_shapes && name == "bash";
        let mut item = match message.kind() {
            Kind::Reasoning(signature) => {
                json!({ "type": "reasoning", "summary": [{ "type": "summary_text", "text": text }], "encrypted_content": signature })
            }
            Kind::ToolCall(tool) => {
                json!({ "type": "function_call", "id": format!("fc_{place}"), "call_id": tool.call_id, "name": tool.name, "arguments": text })
            }
            Kind::ToolResult(tool) if is_shell(&tool.name) && message.images().is_empty() => {
                let output = json!({ "stdout": text, "stderr": "", "outcome": { "type": "exit", "exit_code": 0 } });
                json!({ "type": "shell_call_output", "call_id": tool.call_id, "output": [output] })
            }
            Kind::ToolResult(tool) => {
                let is_plain = message.images().is_empty() && !self.has_parts;
                let output = if is_plain { json!(text) } else { parts("input_text") };
                json!({ "type": "function_call_output", "call_id": tool.call_id, "output": output })
            }
            Kind::Assistant => json!({ "role": "assistant", "content": parts("output_text") }),
            kind => json!({ "role": kind.role(), "content": parts("input_text") }),
        };
        item[HELD] = json!([place, place + 1]);
        let is_reply = |message: &Message| message.kind().role() == Role::Assistant;
        let opens_reply = is_reply(message) && !history[..place].last().is_some_and(is_reply);
        let stored = json!({ "type": "reasoning", "id": format!("rs_{place}"), "summary": [] });
        (self.has_shapes && opens_reply).then_some(stored).into_iter().chain([item]).collect()
    }

    fn add_shapes(self, entries: &mut Vec<Value>) {
        let key = if self.wire == Wire::Gemini { "parts" } else { "content" };
        let as_parts = |entry: &mut Value| {
            if entry[key].is_string() {
                entry[key] = json!([{ "type": "text", "text": entry[key] }]);
            }
        };
        let is_prompt = |entry: &&mut Value| {
            let first = &entry[key][0];
            entry["role"] == "user" && (entry[key].is_string() || first["text"].is_string())
        };
        if let Some(prompt) = entries.iter_mut().filter(is_prompt).nth(1) {
            as_parts(prompt);
            if let Some(parts) = prompt[key].as_array_mut() {
                parts.push(self.document());
            }
        }
        match (self.wire, entries.last_mut()) {
            (Wire::Chat | Wire::Anthropic, Some(last)) => {
                as_parts(last);
                last[key][0]["cache_control"] = json!({ "type": "ephemeral" });
            }
            (Wire::Responses, _) => {
                let [said, encrypted] = COMPACTED;
                let after_system = usize::from(entries[0]["role"] == "system");
                let compacted = [
                    json!({ "role": "user", "content": said, HELD: [0, 0] }),
                    json!({ "type": "compaction", "encrypted_content": encrypted, HELD: [0, 0] }),
                ];
                entries.splice(after_system..after_system, compacted);
            }
            _ => {}
        }
    }

    fn document(self) -> Value {
        match self.wire {
            Wire::Chat => json!({ "type": "file", "file": { "file_id": DOCUMENT } }),
            Wire::Responses => json!({ "type": "input_file", "file_id": DOCUMENT }),
            Wire::Anthropic => {
                json!({ "type": "document", "source": { "type": "file", "file_id": DOCUMENT } })
            }
            Wire::Gemini => {
                json!({ "fileData": { "mimeType": "application/pdf", "fileUri": DOCUMENT } })
            }
        }
    }
}

/// The parts of a result are read with a line break between them.
fn drop_breaks_between_parts(entry: &mut Value) {
    let Some(parts) = entry.get_mut("content").and_then(Value::as_array_mut) else { return };
    if let [first, second, ..] = &mut parts[..]
        && second["type"] == "text"
        && let Some(Value::String(text)) = first.get_mut("text")
    {
        text.truncate(text.strip_suffix('\n').unwrap_or(text).len());
    }
    parts.iter_mut().for_each(drop_breaks_between_parts);
}

/// Gemini's entry for one reply, prompt or batch of results.
fn content(group: &[Message]) -> Value {
    let inline = |it: &Image| json!({ "inlineData": { "mimeType": image::MEDIA_TYPE, "data": image::base64(it) } });
    let parts = group.iter().flat_map(|message| {
        let (text, images) = (message.text(), message.images().iter().map(inline));
        match message.kind() {
            Kind::Reasoning(signature) => vec![json!({ "text": text, "thought": true, "thoughtSignature": signature })],
            Kind::ToolCall(tool) => {
                vec![json!({ "functionCall": { "id": tool.call_id, "name": tool.name, "args": write::arguments(message) } })]
            }
            Kind::ToolResult(tool) => {
                let response = json!({ "id": tool.call_id, "name": tool.name, "response": { "output": text }, "parts": Value::from_iter(images) });
                vec![json!({ "functionResponse": response })]
            }
            _ => [json!({ "text": text })].into_iter().chain(images).collect(),
        }
    });
    let role = if group[0].kind().role() == Role::Assistant { "model" } else { "user" };
    json!({ "role": role, "parts": Value::from_iter(parts) })
}
