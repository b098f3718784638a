//! Writes the messages of one reply, prompt or batch of results as one message of a format.

use overbrim_kernel::{Image, Kind, Message, Role, Tool};
use serde_json::{Value, json};

use super::Format::{self, AiSdk, Anthropic, Langchain, Openai};
use super::image::{self, MEDIA_TYPE};

/// With `has_parts`, a text is a list of parts wherever the format allows one.
pub fn message(format: Format, group: &[Message], has_parts: bool) -> Value {
    let first = &group[0];
    let mut message = match (first.kind().role(), format) {
        (Role::Assistant, _) => reply(format, group, has_parts),
        (Role::Tool, Anthropic | AiSdk) => {
            let results = group.iter().filter_map(|m| {
                Some(result(format, content(format, m, has_parts), m.kind().tool()?))
            });
            let role = if format == AiSdk { Role::Tool } else { Role::User };
            json!({ "role": role, "content": Value::from_iter(results) })
        }
        // Anthropic's messages have no such role.
        (Role::System, Anthropic) => json!({ "role": Role::User, "content": first.text() }),
        (role, _) => {
            json!({ "role": role, "content": content(format, first, has_parts && role != Role::System) })
        }
    };
    if let (Kind::ToolResult(tool), Openai | Langchain) = (first.kind(), format) {
        message["tool_call_id"] = json!(tool.call_id);
        if format == Langchain {
            message["name"] = json!(tool.name);
        }
    }
    if format == Langchain {
        message["id"] = first.id().into();
    }
    message
}

/// A call's arguments, for the formats that hold them as an object.
pub fn arguments(call: &Message) -> Value {
    let parsed = serde_json::from_str(call.text()).map(Value::Object);
    parsed.unwrap_or_else(|_| json!({ "input": call.text() }))
}

fn reply(format: Format, group: &[Message], has_parts: bool) -> Value {
    let mut message = json!({ "role": Role::Assistant, "content": null });
    let (mut parts, mut calls) = (Vec::new(), Vec::new());
    for said in group {
        let text = said.text();
        match (said.kind(), format) {
            (Kind::Reasoning(_), Openai) => message["reasoning_content"] = json!(text),
            (Kind::Reasoning(signature), _) => {
                parts.push(reasoning(format, text, signature.as_deref()))
            }
            (Kind::ToolCall(tool), Openai | Langchain) => calls.push(call(format, said, tool)),
            (Kind::ToolCall(tool), _) => parts.push(call(format, said, tool)),
            _ => parts.push(json!({ "type": "text", "text": text })),
        }
    }
    message["content"] = match &mut parts[..] {
        [] if format == Openai => Value::Null,
        [] => "".into(),
        [part] if part["type"] == "text" && !has_parts => part["text"].take(),
        _ => parts.into(),
    };
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

fn reasoning(format: Format, text: &str, signature: Option<&str>) -> Value {
    let signed = json!({ "signature": signature.unwrap_or_default() });
    match format {
        Anthropic => {
            json!({ "type": "thinking", "thinking": text, "signature": signed["signature"] })
        }
        AiSdk => {
            json!({ "type": "reasoning", "text": text, "providerOptions": { "anthropic": signed } })
        }
        Openai | Langchain => json!({ "type": "reasoning", "reasoning": text, "extras": signed }),
    }
}

fn call(format: Format, call: &Message, Tool { name, call_id: id, .. }: &Tool) -> Value {
    match format {
        Openai => {
            let function = json!({ "name": name, "arguments": call.text() });
            json!({ "id": id, "type": "function", "function": function })
        }
        Anthropic => {
            json!({ "type": "tool_use", "id": id, "name": name, "input": arguments(call) })
        }
        Langchain => {
            json!({ "type": "tool_call", "id": id, "name": name, "args": arguments(call) })
        }
        AiSdk => {
            json!({ "type": "tool-call", "toolCallId": id, "toolName": name, "input": arguments(call) })
        }
    }
}

fn result(format: Format, content: Value, Tool { name, call_id: id, .. }: &Tool) -> Value {
    if format == Anthropic {
        return json!({ "type": "tool_result", "tool_use_id": id, "content": content });
    }
    let output =
        json!({ "type": if content.is_string() { "text" } else { "content" }, "value": content });
    json!({ "type": "tool-result", "toolCallId": id, "toolName": name, "output": output })
}

fn content(format: Format, message: &Message, has_parts: bool) -> Value {
    let part = |image: &Image| match (format, message.kind()) {
        (Openai | Langchain, _) => {
            json!({ "type": "image_url", "image_url": { "url": image::url(image) } })
        }
        (Anthropic, _) => {
            let source =
                json!({ "type": "base64", "media_type": MEDIA_TYPE, "data": image::base64(image) });
            json!({ "type": "image", "source": source })
        }
        (AiSdk, Kind::ToolResult(_)) => {
            json!({ "type": "image-data", "data": image::base64(image), "mediaType": MEDIA_TYPE })
        }
        (AiSdk, _) => {
            json!({ "type": "image", "image": image::url(image), "mediaType": MEDIA_TYPE })
        }
    };
    let text = message.text().as_str();
    if message.images().is_empty() && !has_parts {
        return json!(text);
    }
    // Tools often return several blocks.
    let half = text.ceil_char_boundary(text.len() / 2);
    let split = text[half..].find('\n').map(|at| text.split_at(half + at + 1));
    let split = split.filter(|(a, b)| {
        has_parts
            && message.kind().role() == Role::Tool
            && [a, b].iter().all(|it| !it.trim().is_empty())
    });
    let texts = split.map_or(vec![text], |(first, second)| vec![first, second]);
    let texts = texts.into_iter().map(|text| json!({ "type": "text", "text": text }));
    texts.chain(message.images().iter().map(part)).collect()
}
