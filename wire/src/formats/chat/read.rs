//! Reads requests.

use overbrim_kernel::Kind;
use serde_json::json;

use crate::read::{Fault, Node, Path, Reader, Shape};

const ROLES: &[&str] = &["system", "developer", "user", "assistant", "tool", "function"];
const USER_PARTS: &[&str] = &["text", "image_url", "input_audio", "file"];
const ASSISTANT_PARTS: &[&str] = &["text", "refusal"];
const TEXT_PARTS: &[&str] = &["text"];

pub fn request(reader: &mut Reader, body: &Node) {
    settings(reader, body);
    let messages = body.get("messages");
    reader.require_items(&messages);
    // A call in the older `function_call` form has no id, so it is named after its place.
    let mut last_reply = Path::default();
    for message in messages.items() {
        reader.require(&message, Shape::Object);
        let role = reader.keyword(&message.get("role"), ROLES);
        let content = message.get("content");
        if matches!(&*role, "system" | "developer" | "user" | "assistant") {
            reader.reading.request.other_text += message.word("name");
        }
        match &*role {
            "assistant" | "ai" | "model" => {
                last_reply = message.path.clone();
                assistant(reader, &message);
            }
            "function" => reader.output(&message, last_reply.to_string(), &content, TEXT_PARTS),
            "tool" => {
                reader.require(&message.get("tool_call_id"), Shape::String);
                reader.present(&content);
                reader.message(&message, &role, TEXT_PARTS);
            }
            _ => {
                reader.close_batch();
                reader.present(&content);
                let parts = if role == "user" { USER_PARTS } else { TEXT_PARTS };
                reader.message(&message, &role, parts);
            }
        }
    }
}

fn settings(reader: &mut Reader, body: &Node) {
    reader.model_and_stream(body);
    let max_output = body.first_of(&["max_completion_tokens", "max_tokens"]);
    reader.reading.request.max_output = reader.number(&max_output, 1);
    reader.reading.request.stop_sequences = body.get("stop").strings();
    let options = body.get("stream_options");
    reader.optional(&options, Shape::Object);
    reader.reading.request.include_usage = reader.flag(&options.get("include_usage"));
    if !options.is_absent() && !reader.reading.request.stream {
        let rule = "The 'stream_options' parameter is only allowed when 'stream' is enabled.";
        reader.fault(&options, Fault::Rule(rule));
    }
    reader.tools(&body.get("tools"), |reader, tool| {
        let function = tool.get("function");
        (tool.word("type") != "custom")
            .then(|| reader.function(&function, &function.get("parameters")))
    });
    reader.tools(&body.get("functions"), |reader, function| {
        Some(reader.function(function, &function.get("parameters")))
    });
    reader.tool_choice(&body.first_of(&["tool_choice", "function_call"]));
    let format = body.get("response_format");
    reader.output_format(&format, &format.get("json_schema").get("schema"));

    reader.unsupported_unless(&body.get("n"), &[json!(1)]);
    reader.unsupported_unless(&body.get("modalities"), &[json!(["text"])]);
    for key in ["audio", "logprobs", "web_search_options"] {
        reader.unsupported_unless(&body.get(key), &[]);
    }
}

fn assistant(reader: &mut Reader, message: &Node) {
    reader.close_batch();
    // Not OpenAI's own fields, but most compatible servers take one of them.
    let reasoning = message.first_of(&["reasoning_content", "reasoning"]);
    reader.reasoning(reasoning.text(), "", &reasoning);
    let audio = message.get("audio");
    reader.unsupported_unless(&audio, &[]);

    let (calls, function_call) = (message.get("tool_calls"), message.get("function_call"));
    let makes_calls = calls.items().next().is_some() || !function_call.is_absent();
    let content = message.first_of(&["content", "refusal", "text", "parts"]);
    if !makes_calls && audio.is_absent() {
        reader.present(&content);
    }
    let is_blank = |part: Node| part.value.as_str().is_some_and(|text| text.trim().is_empty());
    if !makes_calls || !content.items().all(is_blank) {
        reader.content(Kind::Assistant, &content, ASSISTANT_PARTS);
    }

    if !calls.is_absent() {
        reader.require_items(&calls);
    }
    for call in calls.items() {
        reader.require(&call, Shape::Object);
        if !call.value.is_object() {
            reader.unknown_entry(&call);
            continue;
        }
        let id = reader.string(&call.get("id"));
        if reader.keyword(&call.get("type"), &["function", "custom"]) == "custom" {
            let (custom, input) = (call.get("custom"), call.get("custom").get("input"));
            let name = reader.string(&custom.get("name"));
            reader.require(&input, Shape::String);
            reader.free_call(&call, name, id, input.value);
        } else {
            let nested = call.get("function");
            reader.require(&nested, Shape::Object);
            function(reader, &call, if nested.is_absent() { &call } else { &nested }, id);
        }
    }
    if !function_call.is_absent() {
        function(reader, &function_call, &function_call, message.path.to_string());
    }
}

fn function(reader: &mut Reader, call: &Node, function: &Node, id: String) {
    let name = reader.string(&function.get("name"));
    let arguments = function.first_of(&["arguments", "args"]);
    reader.require(&arguments, Shape::String);
    reader.call(call, name, id, &arguments);
}
