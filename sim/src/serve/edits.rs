//! What a provider does to a history when it is asked to: clearing, truncating and compacting.

use std::collections::{BTreeMap, BTreeSet};

use overbrim_kernel::{ContentIds, Kind, Message};
use overbrim_wire::{ClearToolUses, Cleared, ModelRequest, ToolChoice, Trigger};

use super::admission::RequestCounter;

const CLEARED_RESULT: &str = "[Tool result cleared]";
const SUMMARY_PROMPT: &str =
    "Summarise the conversation so far, so that the work can go on from the summary alone.";

pub fn clear_reasoning(
    request: &mut ModelRequest,
    counter: &mut RequestCounter,
    keep_turns: u64,
) -> Option<Cleared> {
    // A turn runs from one message of the user to the next, through any calls.
    let mut turns = vec![Vec::new()];
    for (index, message) in request.messages.iter().enumerate() {
        match message.kind() {
            Kind::User => turns.push(Vec::new()),
            Kind::Reasoning(_) => turns.last_mut()?.push(index),
            _ => {}
        }
    }
    turns.retain(|turn| !turn.is_empty());
    turns.truncate((turns.len() as u64).saturating_sub(keep_turns) as usize);
    let (old, sizes) = (BTreeSet::from_iter(turns.concat()), counter.count(request).messages);
    request.remove(&old);
    let tokens = old.iter().map(|&index| sizes[index]).sum();
    (!old.is_empty()).then_some(Cleared::Reasoning { turns: turns.len() as u64, tokens })
}

pub fn clear_tool_uses(
    request: &mut ModelRequest,
    counter: &mut RequestCounter,
    edit: &ClearToolUses,
) -> Option<Cleared> {
    let (mut calls, mut uses) = (BTreeMap::new(), Vec::new());
    for (index, message) in request.messages.iter().enumerate() {
        match message.kind() {
            Kind::ToolCall(tool) => drop(calls.insert(&tool.call_id, index)),
            Kind::ToolResult(tool) => {
                uses.extend(
                    calls.get(&tool.call_id).map(|&call| (tool.name.to_string(), call, index)),
                );
            }
            _ => {}
        }
    }
    let before = counter.count(request).tokens();
    let is_due = match edit.trigger {
        Trigger::Tokens(most) => before > most,
        Trigger::ToolUses(most) => uses.len() as u64 > most,
    };
    uses.truncate((uses.len() as u64).saturating_sub(edit.keep) as usize);
    uses.retain(|(name, ..)| is_due && !edit.excluded_tools.contains(name));

    let mut edited = request.clone();
    let mut replace = |index: usize, text| {
        edited.messages[index] =
            request.messages[index].clone().with_text(text).with_images(Vec::new());
    };
    for (name, call, result) in &uses {
        replace(*result, CLEARED_RESULT);
        if edit.arguments_of.as_ref().is_none_or(|names| names.contains(name)) {
            replace(*call, "{}");
        }
    }
    let tokens = before.saturating_sub(counter.count(&edited).tokens());
    if uses.is_empty() || tokens < edit.least_tokens {
        return None;
    }
    *request = edited;
    Some(Cleared::ToolUses { uses: uses.len() as u64, tokens })
}

/// Drops the fewest old messages that bring a request within `budget`, or none if that cannot be
/// done. System text stays, and so does a call with its result and reasoning with what it led to.
pub fn truncate(request: &mut ModelRequest, counter: &mut RequestCounter, budget: u64) {
    let counted = counter.count(request);
    let (mut tokens, mut open_calls, mut after_reasoning) = (counted.tokens(), 0_i64, false);
    let mut dropped = BTreeSet::new();
    for (index, message) in request.messages.iter().enumerate() {
        if tokens <= budget && open_calls == 0 && !after_reasoning {
            return request.remove(&dropped);
        }
        match message.kind() {
            Kind::System => continue,
            Kind::ToolCall(_) => open_calls += 1,
            Kind::ToolResult(_) => open_calls -= 1,
            _ => {}
        }
        after_reasoning = matches!(message.kind(), Kind::Reasoning(_));
        tokens -= counted.messages[index];
        dropped.insert(index);
    }
}

/// What the provider asks its model, in order to compact `request`.
pub fn summary_request(request: &ModelRequest, instructions: Option<&str>) -> ModelRequest {
    let mut asking = ModelRequest {
        is_compaction: true,
        tool_choice: ToolChoice::Forbidden,
        output_schema: None,
        max_output: None,
        stop_sequences: Vec::new(),
        ..request.clone()
    };
    asking.messages.push(Message::new(
        "compaction",
        Kind::User,
        instructions.unwrap_or(SUMMARY_PROMPT),
    ));
    asking
}

/// Leaves the system text at the start, and the summary.
pub fn compact(request: &mut ModelRequest, summary: &str) {
    let system = request.messages.iter().take_while(|it| *it.kind() == Kind::System).count();
    request.remove(&(system..request.messages.len()).collect());
    let id = ContentIds::default().next(&Kind::User, &summary.into());
    request.messages.push(Message::new(id, Kind::User, summary));
}
