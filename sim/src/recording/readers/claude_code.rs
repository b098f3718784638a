//! Claude Code's sessions: a tree of entries, with one for each block of an Anthropic message.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::branch;
use super::{Read, Reader};
use crate::recording::conversation::Conversation;
use crate::recording::log::{Lenient, Log};
use crate::recording::repairs::{Repair, Repairs};

pub(super) const READER: Reader =
    Reader { name: "Claude Code session", fits: |log| log.any(is_message), read };

/// How the texts start that Claude Code writes in the user's voice.
const CONTEXT: [&str; 6] = [
    "<command-name>",
    "<local-command-",
    "<bash-",
    "<system-reminder>",
    "<task-notification>",
    "[Request interrupted by user",
];

fn is_message(entry: &Value) -> bool {
    matches!(entry.word("type"), "user" | "assistant") && entry["message"].has("content")
}

fn read(log: &Log, out: &mut Conversation) -> Read {
    for entry in played(main_thread(log, &mut out.repairs), &mut out.repairs) {
        let (role, content) = (entry.word("type"), &entry["message"]["content"]);
        if entry["attachment"]["type"] == "queued_command" {
            out.context(&entry["attachment"]["prompt"]);
        } else if !is_message(entry) {
            // Progress, hooks and notices, which are for the screen.
        } else if entry["isCompactSummary"] == true && !out.is_empty() {
            out.repairs.note(Repair::Compaction);
        } else if entry["message"]["model"] == "<synthetic>" {
            out.repairs.note(Repair::Notice);
        } else if role == "assistant" {
            out.say(role, content);
        } else {
            user(entry, out);
        }
    }
    Ok(())
}

fn user(entry: &Value, out: &mut Conversation) {
    let blocks = entry["message"]["content"].items().iter().cloned();
    let (results, said): (Vec<_>, Vec<_>) = blocks.partition(|it| it["type"] == "tool_result");
    results.iter().for_each(|result| out.result(result.word("tool_use_id"), &result["content"]));
    let said = if results.is_empty() { &entry["message"]["content"] } else { &said.into() };
    let is_context = |text: &str| CONTEXT.iter().any(|start| text.trim_start().starts_with(start));
    let is_typed = said.texts().next().is_none() || !said.texts().all(is_context);
    if is_typed && results.is_empty() && entry["isMeta"] != true {
        out.say("user", said);
    } else {
        out.context(said);
    }
}

/// The entries of the tree, each once and up to the last message, without those of sub-agents. A
/// sub-agent's own file has no others.
fn main_thread<'a>(log: &'a Log, repairs: &mut Repairs) -> Vec<&'a Value> {
    let is_aside = |entry: &Value| entry["isSidechain"] == true || entry.has("parent_tool_use_id");
    let has_main = log.any(|entry| is_message(entry) && !is_aside(entry));
    let (mut entries, mut seen) = (Vec::new(), BTreeSet::new());
    for entry in &log.entries {
        if has_main && is_aside(entry) {
            repairs.add(Repair::SubAgent, usize::from(is_message(entry)));
        } else if entry["uuid"].as_str().map_or(is_message(entry), |id| seen.insert(id)) {
            entries.push(entry);
        }
    }
    entries.truncate(entries.iter().rposition(|entry| is_message(entry)).map_or(0, |at| at + 1));
    entries
}

/// The last branch. Parallel calls fork the tree too, so it takes in every block of its replies
/// and every result of their calls, with the blocks of each reply side by side.
fn played<'a>(entries: Vec<&'a Value>, repairs: &mut Repairs) -> Vec<&'a Value> {
    let is_tree = entries.iter().any(|entry| entry.has("parentUuid"));
    let active = branch::active(
        &entries,
        "uuid",
        |entry| is_tree.then(|| entry.first_of(&["parentUuid", "logicalParentUuid"])),
        repairs,
    );
    let reply = |entry: &'a Value| entry["message"]["id"].as_str();
    let entries = || entries.iter().copied().zip(&active);
    let replies: BTreeSet<_> = entries().filter(|it| *it.1).filter_map(|it| reply(it.0)).collect();
    let (mut played, mut starts, mut calls) = (Vec::new(), BTreeMap::new(), BTreeSet::new());
    for (place, (entry, &is_active)) in entries().enumerate() {
        let blocks = entry["message"]["content"].items();
        let answers = blocks.iter().any(|block| calls.remove(&block["tool_use_id"].as_str()));
        if is_active || answers || reply(entry).is_some_and(|id| replies.contains(id)) {
            calls.extend(blocks.iter().filter_map(|block| block["id"].as_str()).map(Some));
            let start = reply(entry).map_or(place, |id| *starts.entry(id).or_insert(place));
            played.push((start, entry));
        } else {
            repairs.add(Repair::OffBranch, usize::from(is_message(entry)));
        }
    }
    played.sort_by_key(|&(start, _)| start);
    played.into_iter().map(|(_, entry)| entry).collect()
}
