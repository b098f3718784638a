//! Langfuse's traces. A generation has a request and its reply, in its framework's own spelling.

use serde_json::Value;

use super::requests::Requests;
use super::{Read, Reader, otel, reply};
use crate::recording::conversation::{Conversation, output};
use crate::recording::log::{Lenient, Log};
use crate::recording::{records, refusal};

pub(super) const READER: Reader = Reader {
    name: "Langfuse trace",
    fits: |log| observations(log).any(|it| it["type"] == "GENERATION"),
    read,
};

/// A file has traces, or else just their observations.
fn observations(log: &Log) -> impl Iterator<Item = &Value> {
    log.entries.iter().flat_map(|entry| entry.get("observations").unwrap_or(entry).items())
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    let mut observations: Vec<_> = observations(log).collect();
    observations.sort_by_key(|it| it.first_of(&["startTime", "start_time"]).as_str());
    let mut requests = Requests::default();
    for observation in observations {
        let returned = unquoted(&observation["output"], out);
        match observation.word("type") {
            "TOOL" => requests.add_result(observation.word("name"), &output(&returned)),
            "GENERATION" => requests.add(request(observation)?, answer(&returned)),
            _ => {}
        }
    }
    if requests.is_empty() {
        return Err(refusal::looks_like("a Langfuse trace whose generations have no input"));
    }
    requests.finish(out);
    Ok(())
}

/// An export may have quoted a value as JSON twice.
fn unquoted(value: &Value, out: &mut Conversation) -> Value {
    let once = records::embedded(value, &mut out.repairs);
    if once.is_string() { records::embedded(&once, &mut out.repairs) } else { once }
}

fn request(generation: &Value) -> Read<Conversation> {
    let mut out = Conversation::default();
    let input = unquoted(&generation["input"], &mut out);
    let prompt = [&input, &input["prompt"], &input["contents"], &input["args"][0]];
    let prompt = prompt.into_iter().find(|it| it.is_string()).cloned();
    let mut log = Log::of(input);
    // LangChain's callback lists each tool definition as one more message.
    let is_tool = |entry: &mut Value| entry["content"]["type"] == "function";
    let tools = log.entries.extract_if(.., is_tool).map(|mut entry| entry["content"].take());
    out.tools(&tools.collect());

    if super::fits(&log) {
        log.entries.iter_mut().for_each(move_calls_out_of_content);
        super::read(&log, &mut out)?;
    } else if !otel::flattened_input(&unquoted(&generation["metadata"], &mut out), &mut out) {
        prompt.inspect(|prompt| out.say("user", prompt));
    }
    Ok(out)
}

/// Koog writes a call as the JSON text of a tool's message.
fn move_calls_out_of_content(entry: &mut Value) {
    let calls: Value = serde_json::from_str(entry.word("content")).unwrap_or_default();
    if calls[0]["function"].has("arguments") && calls[0].has("id") && !entry.has("tool_call_id") {
        *entry = serde_json::json!({ "role": "assistant", "tool_calls": calls });
    }
}

fn answer(returned: &Value) -> Conversation {
    let mut out = Conversation::default();
    if !reply::read(returned, &mut out) {
        out.say("assistant", &output(returned));
    }
    out
}
