//! What a model answered, as logs of traffic and traces keep it.

use overbrim_wire::Format;
use serde_json::{Value, json};

use super::gen_ai;
use crate::recording::conversation::Conversation;
use crate::recording::log::Lenient;

/// A provider's response, a message, or a list of calls. False if it is none of these.
pub(super) fn read(body: &Value, out: &mut Conversation) -> bool {
    // Any others in a list are further choices.
    let first = body.get(0).unwrap_or(body);
    let mut holders = [first, &body["message"], &body["choices"][0]["message"]].into_iter();
    let content = body["candidates"].get(0).unwrap_or(body).get("content");
    if let Some(message) = holders.find(|it| it.has("role")) {
        gen_ai::message(message, out);
    } else if body["output"].is_array() {
        out.body(Format::Responses, &json!({ "input": body["output"] }));
    } else if let Some(content) = content.filter(|it| it.has("parts")) {
        out.body(Format::Gemini, &json!({ "contents": content }));
    } else {
        return calls(body, out);
    }
    true
}

/// False, with nothing added, unless each item of the list names a tool.
pub(super) fn calls(list: &Value, out: &mut Conversation) -> bool {
    fn name(call: &Value) -> Option<&str> {
        call["function"]["name"].as_str().or(call.first_of(&["toolName", "tool.name"]).as_str())
    }
    let is_calls = list.get(0).is_some() && list.items().iter().all(|call| name(call).is_some());
    for call in list.items().iter().filter(|_| is_calls) {
        let arguments = call.get("function").unwrap_or(call);
        let arguments = arguments.first_of(&["arguments", "args", "input", "tool.args"]);
        let id = call.first_of(&["id", "toolCallId"]).text();
        out.call(&id, name(call).unwrap_or_default(), arguments);
    }
    is_calls
}
