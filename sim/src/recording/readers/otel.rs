//! OpenTelemetry's spans or events, as OTLP JSON, or from Jaeger or a console exporter. Their
//! messages follow the GenAI conventions, or are flattened as by OpenInference and OpenLLMetry.

use serde_json::{Map, Value};

use super::requests::Requests;
use super::{Read, Reader, gen_ai, reply};
use crate::recording::conversation::{Conversation, output};
use crate::recording::log::{Lenient, Log};
use crate::recording::{records, refusal};

pub(super) const READER: Reader = Reader { name: "OpenTelemetry spans", fits, read };

const INPUT: &str = "gen_ai.input.messages";
const OPERATION: &str = "gen_ai.operation.name";
/// How the keys start of messages that are flattened, as in `gen_ai.prompt.0.role`.
const FLAT_INPUTS: [&str; 2] = ["llm.input_messages.", "gen_ai.prompt."];
const FLAT_OUTPUTS: [&str; 2] = ["llm.output_messages.", "gen_ai.completion."];
/// No message is nested deeper.
const MAX_KEY_PARTS: usize = 8;

fn fits(log: &Log) -> bool {
    log.any(|entry| {
        !entry.first_of(&["resourceSpans", "resource_spans", "resourceLogs", "batches"]).is_null()
            || entry["data"][0].has("spans")
            || entry.has("attributes")
                && !entry.first_of(&["context", "traceId", "trace_id"]).is_null()
    })
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    let mut spans = Vec::new();
    log.entries.iter().for_each(|entry| find_spans(entry, &mut spans));
    let is_tools = |span: &Value| attribute(span, OPERATION) == "execute_tool";
    // An agent's span repeats or wraps those of the model.
    let is_models = |span: &Value| {
        let operation = attribute(span, OPERATION).text();
        matches!(&*operation, "chat" | "generate_content" | "text_completion" | "call_llm" | "")
    };
    if spans.iter().any(|span| is_models(span) && has_input(span)) {
        spans.retain(|span| is_models(span) || is_tools(span));
    }
    spans.sort_by_cached_key(|span| {
        let start =
            span.first_of(&["startTimeUnixNano", "timeUnixNano", "start_time", "startTime"]).text();
        (start.len(), start)
    });

    let mut requests = Requests::default();
    for span in spans {
        if is_tools(span) {
            let result = first_attribute(span, &["gen_ai.tool.call.result", "gen_ai.output"]);
            requests.add_result(&attribute(span, "gen_ai.tool.name").text(), &output(&result));
        } else {
            requests.add(request(span)?, answer(span));
        }
    }
    if requests.is_empty() {
        return Err(refusal::looks_like(&format!(
            "OpenTelemetry data with no `{INPUT}`; record the content of messages, by the current \
             GenAI conventions"
        )));
    }
    requests.finish(out);
    Ok(())
}

fn request(span: &Value) -> Read<Conversation> {
    let mut out = Conversation::default();
    let [input, system, tools] = [INPUT, "gen_ai.system_instructions", "gen_ai.tool.definitions"]
        .map(|key| records::embedded(&attribute(span, key), &mut out.repairs));
    if !input.is_array() && !input.is_null() {
        return Err(refusal::looks_like(&format!(
            "OpenTelemetry spans whose `{INPUT}` is cut short or no list; raise the limit on the \
             length of attributes"
        )));
    }
    out.say("system", &system.items().iter().map(gen_ai::content).collect());
    out.tools(&tools);
    input.items().iter().for_each(|message| gen_ai::message(message, &mut out));
    if input.is_null() {
        flattened_input(span, &mut out);
    }
    Ok(out)
}

fn answer(span: &Value) -> Conversation {
    let mut out = Conversation::default();
    let written = first_attribute(span, &["gen_ai.output.messages", "gen_ai.output"]);
    let parsed = records::embedded(&written, &mut out.repairs);
    if !reply::read(&parsed, &mut out) && !reply::read(&unflattened(span, FLAT_OUTPUTS), &mut out) {
        out.say("assistant", &output(&attribute(span, "gen_ai.output")));
    }
    out
}

/// Adds the messages that are flattened into the attributes of `span`. False if there are none.
pub(super) fn flattened_input(span: &Value, out: &mut Conversation) -> bool {
    let messages = unflattened(span, FLAT_INPUTS);
    messages.items().iter().for_each(|message| out.message(message));
    !messages.is_null()
}

fn unflattened(span: &Value, starts: [&str; 2]) -> Value {
    let mut tree = Value::Null;
    for (key, value) in attributes(span) {
        let Some(path) = starts.iter().find_map(|start| key.strip_prefix(start)) else { continue };
        // OpenInference puts the name of its type ahead of each field.
        let steps = path
            .split('.')
            .filter(|it| !matches!(*it, "message" | "tool_call" | "message_content"));
        let mut place = &mut tree;
        for step in steps.take(MAX_KEY_PARTS) {
            if !place.is_object() {
                *place = Map::new().into();
            }
            place = &mut place[if step == "contents" { "content" } else { step }];
        }
        *place = untyped(value);
    }
    Some(with_lists(tree)).filter(|it| it[0].has("role")).unwrap_or_default()
}

/// An object whose keys are all numbers becomes a list.
fn with_lists(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    let mut fields: Vec<_> = fields.into_iter().map(|(key, it)| (key, with_lists(it))).collect();
    if !fields.iter().all(|(key, _)| key.parse::<usize>().is_ok()) {
        return fields.into_iter().collect();
    }
    fields.sort_by_key(|(key, _)| key.parse::<usize>().ok());
    fields.into_iter().map(|(_, it)| it).collect()
}

fn has_input(span: &Value) -> bool {
    attributes(span)
        .any(|(key, _)| key == INPUT || FLAT_INPUTS.iter().any(|it| key.starts_with(it)))
}

fn find_spans<'a>(value: &'a Value, spans: &mut Vec<&'a Value>) {
    if has_input(value) || attributes(value).any(|(key, _)| key == OPERATION) {
        spans.push(value);
    }
    match value {
        // A span without messages may have them in its events.
        _ if has_input(value) => {}
        Value::Array(items) => items.iter().for_each(|item| find_spans(item, spans)),
        Value::Object(fields) => fields.values().for_each(|field| find_spans(field, spans)),
        _ => {}
    }
}

/// They are an object, or a list of pairs.
fn attributes(span: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let all = span.first_of(&["attributes", "tags"]);
    let fields = all.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value));
    let pairs = all.as_array().into_iter().flatten().map(|pair| (pair.word("key"), &pair["value"]));
    fields.chain(pairs)
}

fn attribute(span: &Value, key: &str) -> Value {
    first_attribute(span, &[key])
}

fn first_attribute(span: &Value, keys: &[&str]) -> Value {
    let found = attributes(span).find(|(key, _)| keys.contains(key));
    found.map(|(_, value)| untyped(value)).unwrap_or_default()
}

/// OTLP wraps each value in an object that names its type.
fn untyped(value: &Value) -> Value {
    let Some((kind, inner)) = value.as_object().and_then(|fields| fields.iter().next()) else {
        return value.clone();
    };
    let items = inner["values"].items().iter();
    match kind.as_str() {
        "arrayValue" => items.map(untyped).collect(),
        "kvlistValue" => items.map(|pair| (pair.word("key"), untyped(&pair["value"]))).collect(),
        _ => inner.clone(),
    }
}
