//! Cline's and Roo's `api_conversation_history.json`. Results, notices and the state of the editor
//! are all text in the user's voice, and what the user typed is between tags.

use std::collections::VecDeque;

use serde_json::Value;

use super::{Read, Reader};
use crate::recording::conversation::Conversation;
use crate::recording::conversation::text;
use crate::recording::log::{Lenient, Log};
use crate::recording::repairs::Repair;

pub(super) const READER: Reader = Reader { name: "Cline or Roo history", fits, read };

const ENVIRONMENT: &str = "<environment_details>";
const USER_TAGS: [&str; 4] = ["<task>", "<user_message>", "<feedback>", "<answer>"];
/// The tools whose result is the user's answer.
const DIALOGUE: [&str; 4] =
    ["ask_followup_question", "attempt_completion", "plan_mode_respond", "act_mode_respond"];
/// How the results start that have no heading.
const SKIPPED: [&str; 3] = ["Tool [", "Skipping tool", "Tool was interrupted"];

/// The id and tool of each call that has no result yet.
type Waiting<'a> = VecDeque<(&'a str, &'a str)>;

fn fits(log: &Log) -> bool {
    let texts = || log.entries.iter().flat_map(|entry| entry["content"].texts());
    let is_clines = |text: &str| {
        text.lines().any(|line| line.starts_with(ENVIRONMENT)) || heading(text).is_some()
    };
    texts().any(is_clines) && texts().any(|text| tag_in(text).is_some())
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    out.say("system", &log.head["system"]);
    out.tools(&log.head["tools"]);
    let mut waiting = Waiting::new();
    for entry in &log.entries {
        let blocks = entry["content"].items();
        if entry["isSummary"] == true || entry["isTruncationMarker"] == true {
            out.compaction(&entry["content"]);
        } else if entry["role"] == "user" {
            user(blocks, &mut waiting, out);
        } else if entry["role"] == "tool" {
            let id = entry.word("tool_call_id");
            let said = result(take(&mut waiting, |call| call.0 == id), blocks, out);
            prompt(said, out);
        } else if entry["role"] == "assistant" {
            let calls = blocks.iter().chain(entry["tool_calls"].items()).filter(|it| it.has("id"));
            let name = |call| Lenient::word(Value::get(call, "function").unwrap_or(call), "name");
            waiting = calls.map(|call| (call.word("id"), name(call))).collect();
            assistant(entry, out);
        } else if entry.has("role") {
            out.message(entry);
        } else {
            out.repairs.note(Repair::Skipped);
        }
    }
    Ok(())
}

fn assistant(entry: &Value, out: &mut Conversation) {
    let mut entry = entry.clone();
    if let Some(blocks) = entry["content"].as_array_mut() {
        let is_roos =
            |block: &mut Value| matches!(block.word("type"), "reasoning" | "thoughtSignature");
        blocks.extract_if(.., is_roos).for_each(|block| out.reason(block.word("text"), None));
    }
    out.message(&entry);
}

fn user<'a>(mut blocks: &'a [Value], waiting: &mut Waiting<'a>, out: &mut Conversation) {
    let (mut said, mut rest) = (Vec::new(), Vec::new());
    while let [block, later @ ..] = blocks {
        let (words, mut length) = (words(block), 1);
        if block["type"] == "tool_result" {
            let call = take(waiting, |call| call.0 == block.word("tool_use_id"));
            said.extend(result(call, block["content"].items(), out));
        } else if let Some((tool, body)) = heading(words) {
            // Older versions put the body in the block after its heading.
            length += usize::from(body.trim().is_empty() && !later.is_empty());
            // With none waiting, the call is XML in the reply's text, where it stays.
            let call = take(waiting, |call| call.1 == tool).or_else(|| waiting.pop_front());
            if call.is_none() {
                out.call("", tool, &Value::Null);
            }
            said.extend(result(call.or(Some(("", tool))), &blocks[..length], out));
        } else if !waiting.is_empty() && SKIPPED.iter().any(|start| words.starts_with(start)) {
            result(waiting.pop_front(), &blocks[..1], out);
        } else if !said.is_empty() || !words.starts_with(ENVIRONMENT) && tag_in(words).is_some() {
            said.push(block.clone());
        } else {
            rest.push(block.clone());
        }
        blocks = &blocks[length..];
    }
    match said.is_empty() {
        true => out.append(&rest.into()),
        false => prompt([rest, said].concat(), out),
    }
}

/// Adds a result, and returns what the user said in it.
fn result(call: Option<(&str, &str)>, blocks: &[Value], out: &mut Conversation) -> Vec<Value> {
    let (id, tool) = call.unwrap_or_default();
    // A file that was read may hold the tags too.
    let spoken = blocks.iter().enumerate().find_map(|(place, block)| {
        let (lead, said) = words(block).split_at(tag_in(words(block))?);
        let is_announced = lead.lines().last().is_some_and(|line| line.starts_with("The user "));
        (is_announced || DIALOGUE.contains(&tool)).then_some((place, lead, said))
    });
    let Some((place, lead, said)) = spoken else {
        out.result(id, &blocks.iter().map(as_part).collect());
        return Vec::new();
    };
    out.result(id, &blocks[..place].iter().map(as_part).chain([text(lead)]).collect());
    [&[text(said)], &blocks[place + 1..]].concat()
}

fn prompt(said: Vec<Value>, out: &mut Conversation) {
    if !said.is_empty() {
        out.say("user", &said.iter().map(as_part).collect());
    }
}

/// The tool and the body of `[read_file for 'a.txt'] Result: ...`.
fn heading(words: &str) -> Option<(&str, &str)> {
    let (title, body) = words.strip_prefix('[')?.split_once("] Result:")?;
    let tool = title.split(' ').next()?;
    tool.starts_with(char::is_lowercase).then_some((tool, body))
}

fn take<'a>(
    waiting: &mut Waiting<'a>,
    is_wanted: impl Fn(&(&str, &str)) -> bool,
) -> Option<(&'a str, &'a str)> {
    waiting.remove(waiting.iter().position(is_wanted)?)
}

fn tag_in(words: &str) -> Option<usize> {
    USER_TAGS.iter().filter_map(|tag| words.find(tag)).min()
}

fn words(block: &Value) -> &str {
    block.texts().next().unwrap_or_default()
}

fn as_part(block: &Value) -> Value {
    if block.is_string() { text(block.clone()) } else { block.clone() }
}
