//! Reads requests.

use overbrim_kernel::{Kind, Protection};
use serde_json::json;

use super::{LEAST_OUTPUT, compaction, state};
use crate::read::{Fault, Node, Reader, Run, Shape};
use crate::{ApiError, ContextEdit, Endpoint, Place, ToolSpec};

const ROLES: &[&str] = &["system", "developer", "user", "assistant"];
const INPUT_PARTS: &[&str] =
    &["input_text", "input_image", "input_file", "input_audio", "input_video_reference"];
const OUTPUT_PARTS: &[&str] = &["output_text", "refusal"];
/// The items that a refusal names. Those of built-in tools are taken too.
const ITEMS: &[&str] = &["message", "reasoning", "function_call", "function_call_output"];
const ECHOED: &[&str] = &[
    "previous_response_id",
    "instructions",
    "max_output_tokens",
    "metadata",
    "store",
    "truncation",
];

pub fn request(reader: &mut Reader, body: &Node) {
    settings(reader, body);
    reader.reading.is_partial = state::is_partial(body.value);

    let instructions = body.get("instructions");
    reader.optional(&instructions, Shape::String);
    if !instructions.is_absent() && instructions.value != "" {
        reader.push(Kind::System, instructions.text(), Place::new(&instructions, &instructions));
    }

    let input = body.get("input");
    if input.value.is_string() {
        return reader.push(Kind::User, input.text(), Place::new(&input, &input));
    }
    let is_optional =
        reader.reading.request.endpoint == Endpoint::Count || !body.get("prompt").is_absent();
    if input.is_absent() && is_optional {
        return;
    }
    reader.require_items(&input);
    let mut items = input.items().peekable();
    while let Some(entry) = items.next() {
        reader.require(&entry, Shape::Object);
        if entry.word("type") == "reasoning" && !items.peek().is_some_and(is_from_model) {
            let message = format!(
                "Item '{}' of type 'reasoning' was provided without its required following item.",
                entry.word("id")
            );
            reader.refuse(ApiError::new(400, message).with_param("input"));
        }
        if entry.word("type") == "compaction_trigger" && items.peek().is_some() {
            reader
                .fault(&entry, Fault::Rule("A 'compaction_trigger' must be the final input item."));
        }
        item(reader, &entry);
    }
}

fn settings(reader: &mut Reader, body: &Node) {
    let endpoint = reader.reading.request.endpoint;
    if endpoint != Endpoint::Count {
        reader.model_and_stream(body);
    }
    reader.reading.request.max_output =
        reader.number(&body.get("max_output_tokens"), LEAST_OUTPUT as i64);
    reader.tools(&body.get("tools"), function);
    reader.tool_choice(&body.get("tool_choice"));
    let format = body.get("text").get("format");
    reader.output_format(&format, &format.get("schema"));

    let truncation = body.get("truncation");
    if !truncation.is_absent() && reader.keyword(&truncation, &["auto", "disabled"]) == "auto" {
        reader.reading.request.edits.push(ContextEdit::Truncate);
    }
    compaction::read_settings(reader, &body.get("context_management"));
    if endpoint == Endpoint::Compact {
        reader.reading.request.edits.push(compaction::ON_DEMAND);
        reader.reading.request.stream = false;
    }

    reader.optional(&body.get("previous_response_id"), Shape::String);
    let echoed = &mut reader.reading.request.echoed;
    echoed
        .extend(ECHOED.iter().filter_map(|&key| Some((key.into(), body.value.get(key)?.clone()))));
    echoed.extend(
        state::conversation_id(body.value).map(|id| ("conversation".into(), json!({ "id": id }))),
    );

    let cache = body.get("prompt_cache_options");
    reader.unsupported_unless(&cache.get("mode"), &[json!("implicit")]);
    reader.unsupported_unless(
        &body.get("image").get("context_compression"),
        &[json!("auto"), json!("disabled")],
    );
    for node in [body.get("background"), body.get("prompt"), cache.get("prewarm")] {
        reader.unsupported_unless(&node, &[]);
    }
}

fn function(reader: &mut Reader, tool: &Node) -> Option<ToolSpec> {
    if tool.word("type") == "mcp" && tool.value["defer_loading"] != true {
        reader.unsupported("the tools of a remote MCP server");
    }
    matches!(tool.word("type"), "function" | "")
        .then(|| reader.function(tool, &tool.get("parameters")))
}

fn is_from_model(item: &Node) -> bool {
    let kind = item.word("type");
    item.word("role") == "assistant"
        || matches!(kind, "reasoning" | "program" | "compaction" | "mcp_approval_request")
        || super::items::is_reference(item.value)
        || kind.ends_with("_call")
}

fn item(reader: &mut Reader, item: &Node) {
    let call_id = item.get("call_id");
    match item.word("type") {
        _ if super::items::is_reference(item.value) => {
            reader.reading.references.extend(Place::whole(item).entry());
            reader.reading.skipped += 1;
        }
        "message" | "" => {
            let role = reader.keyword(&item.get("role"), ROLES);
            reader.present(&item.get("content"));
            let parts = if role == "assistant" { OUTPUT_PARTS } else { INPUT_PARTS };
            reader.message(item, &role, parts);
        }
        "reasoning" => {
            let (summary, content) = (item.get("summary"), item.get("content"));
            reader.require(&summary, Shape::Array);
            let text =
                |part: Node| if part.value.is_object() { part.get("text") } else { part }.text();
            let texts: Vec<_> = summary.items().chain(content.items()).map(text).collect();
            let (text, encrypted) = (texts.join("\n"), item.word("encrypted_content"));
            // With nothing but an id, it names reasoning that the provider has stored.
            if text.is_empty() && encrypted.is_empty() {
                reader.reading.references.extend(Place::whole(item).entry());
            }
            reader.reasoning(text, encrypted, item);
        }
        "function_call" => {
            let (id, name) = (reader.string(&call_id), reader.string(&item.get("name")));
            reader.require(&item.get("arguments"), Shape::String);
            reader.call(item, name, id, &item.get("arguments"));
        }
        "custom_tool_call" => {
            let (id, name) = (reader.string(&call_id), reader.string(&item.get("name")));
            reader.require(&item.get("input"), Shape::String);
            reader.free_call(item, name, id, &item.value["input"]);
        }
        "function_call_output" | "custom_tool_call_output" => {
            let (id, output) = (reader.string(&call_id), item.get("output"));
            reader.present(&output);
            reader.output(item, id, &output, INPUT_PARTS);
        }
        "additional_tools" => reader.tools(&item.get("tools"), function),
        "compaction" | "compaction_summary" => compaction::read(reader, item),
        "compaction_trigger" => {
            reader.reading.request.edits.insert(0, compaction::ON_DEMAND);
            reader.reading.skipped += 1;
        }
        "mcp_list_tools" => {
            reader.reading.request.other_text += &item.get("tools").text();
            reader.reading.skipped += 1;
        }
        "configuration_update"
        | "reasoning_deadline"
        | "current_time_reminder"
        | "mcp_approval_request"
        | "mcp_approval_response" => reader.reading.skipped += 1,
        kind => built_in_tool(reader, kind, item),
    }
}

/// Shell, patch, search and the like, whose items differ only in what they name their fields.
fn built_in_tool(reader: &mut Reader, kind: &str, item: &Node) {
    let id = item.first_of(&["call_id", "id"]).text();
    let output = item.first_of(&["output", "tools", "result", "results", "outputs"]);
    let is_hosted = item.get("call_id").is_absent() || item.word("execution") == "server";
    if let Some(name) = kind.strip_suffix("_call").or((kind == "program").then_some(kind)) {
        let action = item.first_of(&["action", "operation", "arguments", "queries", "code"]);
        if kind == "image_generation_call" {
            reader.unsupported("generated images");
            reader.push(Kind::Assistant, format!("({name})"), Place::whole(item));
        } else if is_hosted {
            // The provider ran it, so the client owes no result.
            let parts = [format!("({name})"), action.text(), output.readable()];
            reader.push(Kind::Assistant, parts.join(" ").trim_end(), Place::whole(item));
        } else if action.value.is_object() {
            reader.call(item, name.into(), id, &action);
        } else {
            reader.free_call(item, name.into(), id, action.value);
        }
        // Only the provider knows which changes to such an item it would take.
        reader.protect_last(Protection::Uncut);
    } else if kind.ends_with("_output") {
        for tool in item.get("tools").items() {
            let loaded = function(reader, &tool);
            reader.reading.request.tools.extend(loaded);
        }
        // The model would lose these tools with the item that loaded them.
        let loads_tools = item.get("tools").items().next().is_some();
        if is_hosted && !reader.is_open(&id) {
            reader.push(Kind::Assistant, output.readable(), Place::whole(item));
            return reader.protect_last(if loads_tools {
                Protection::Kept
            } else {
                Protection::Uncut
            });
        }
        let mut run = Run::default();
        match output.value["image_url"].as_str() {
            Some(url) => reader.image(&mut run, &output, url),
            None if kind == "shell_call_output" && output.value[0]["stdout"].is_string() => {
                let streams = output.items().flat_map(|it| [it.get("stdout"), it.get("stderr")]);
                streams.filter(|stream| !stream.text().is_empty()).for_each(|it| run.text(&it));
            }
            None => run.text(&output),
        }
        run.has_stray = !output.value.is_string() && kind != "shell_call_output";
        reader.result(item, id, run);
        if loads_tools {
            reader.protect_last(Protection::Kept);
        }
    } else {
        reader.keyword(&item.get("type"), ITEMS);
        reader.unknown_entry(item);
    }
}
