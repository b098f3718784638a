//! Reads what a request asks the server to do to its history.

use crate::read::{Fault, Node, Reader, Shape};
use crate::{ClearToolUses, ContextEdit, Endpoint, Trigger};

pub const CLEAR_THINKING: &str = "clear_thinking_20251015";
pub const CLEAR_TOOL_USES: &str = "clear_tool_uses_20250919";
const COMPACT: &str = "compact_20260112";

pub fn read(reader: &mut Reader, body: &Node) {
    let (management, on_demand) = (body.get("context_management"), body.get("compaction"));
    reader.optional(&management, Shape::Object);
    reader.optional(&management.get("edits"), Shape::Array);
    for edit in management.get("edits").items() {
        let edit = match &*reader.string(&edit.get("type")) {
            CLEAR_THINKING => clear_thinking(reader, &edit),
            CLEAR_TOOL_USES => clear_tool_uses(reader, &edit),
            COMPACT => ContextEdit::Compact {
                over: Some(figure(reader, &edit, "trigger").unwrap_or(150_000)),
                instructions: instructions(&edit),
                then_stop: reader.flag(&edit.get("pause_after_compaction")),
            },
            other => return reader.unsupported(&format!("the context edit `{other}`")),
        };
        reader.reading.request.edits.push(edit);
    }
    if !on_demand.is_absent() && reader.reading.request.endpoint != Endpoint::Count {
        reader.keyword(&on_demand.get("type"), &["summarize"]);
        if !management.is_absent() {
            reader.fault(&on_demand, Fault::Rule("cannot be combined with `context_management`"));
        }
        let instructions = instructions(&on_demand);
        let edit = ContextEdit::Compact { over: None, instructions, then_stop: true };
        reader.reading.request.edits.push(edit);
    }
}

fn clear_thinking(reader: &mut Reader, edit: &Node) -> ContextEdit {
    let keep = edit.get("keep");
    let keep_turns = match keep.value == "all" || keep.word("type") == "all" {
        true => u64::MAX,
        false => reader.number(&keep.get("value"), 1).unwrap_or(1),
    };
    ContextEdit::ClearReasoning { keep_turns }
}

fn clear_tool_uses(reader: &mut Reader, edit: &Node) -> ContextEdit {
    let (threshold, inputs) = (figure(reader, edit, "trigger"), edit.get("clear_tool_inputs"));
    ContextEdit::ClearToolUses(ClearToolUses {
        trigger: match (edit.get("trigger").word("type"), threshold) {
            ("tool_uses", Some(uses)) => Trigger::ToolUses(uses),
            (_, tokens) => Trigger::Tokens(tokens.unwrap_or(100_000)),
        },
        keep: figure(reader, edit, "keep").unwrap_or(3),
        least_tokens: figure(reader, edit, "clear_at_least").unwrap_or(0),
        excluded_tools: edit.get("exclude_tools").strings(),
        arguments_of: match inputs.value.as_bool() {
            Some(all) => (!all).then(Vec::new),
            None => Some(inputs.strings()),
        },
    })
}

/// The number in a setting such as `{"type": "input_tokens", "value": 5}`.
fn figure(reader: &mut Reader, edit: &Node, key: &'static str) -> Option<u64> {
    reader.optional(&edit.get(key), Shape::Object);
    reader.number(&edit.get(key).get("value"), 0)
}

fn instructions(edit: &Node) -> Option<String> {
    Some(edit.word("instructions")).filter(|text| !text.trim().is_empty()).map(str::to_owned)
}
