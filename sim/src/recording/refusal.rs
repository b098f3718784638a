//! What a file that cannot be read looks like, and what can be read.

use serde_json::Value;

use super::RecordingError;
use super::log::{Lenient, Log};

const READABLE: &str = "Overbrim reads the logs of aider, Claude Code, Cline, Roo, Codex, Continue, \
    Gemini CLI, Inspect, opencode, OpenHands, pi and SWE-agent; the messages of the ADK, LangChain, \
    LlamaIndex and the AI SDK; ATIF, HAR, ShareGPT, Langfuse's traces and OpenTelemetry's spans; and \
    requests or messages for OpenAI, Anthropic and Gemini, inside any JSON";

/// Keys that one of a file's entries has, and what such a file is.
const LOOKALIKES: [(&[&str], &str); 12] = [
    (
        &["ts", "say"],
        "Cline's or Roo's ui_messages.json; give the api_conversation_history.json beside it",
    ),
    (&["mapping", "title"], "a ChatGPT export"),
    (&["chat_messages"], "a Claude.ai export"),
    (
        &["display", "pastedContents"],
        "Claude Code's history of prompts; give a session under ~/.claude/projects",
    ),
    (
        &["session_id", "ts", "text"],
        "Codex's history of prompts; give a rollout under ~/.codex/sessions",
    ),
    (
        &["sessionId", "messageId", "message"],
        "Gemini CLI's logs.json; give a session under chats/ beside it",
    ),
    (
        &["sessionID", "role", "time"],
        "one piece of opencode's storage; give the output of `opencode export`",
    ),
    (&["kind", "parts"], "Pydantic AI's messages"),
    (&["type", "data", "parentId"], "a Copilot CLI session"),
    (&["requesterUsername", "requests"], "a VS Code chat export"),
    (&["jsonrpc"], "a log of JSON-RPC"),
    (&["instance_id", "model_patch"], "SWE-bench predictions; give a trajectory"),
];

/// How formats that we do not read name a call or its result, without case or punctuation.
const TOOL_KEYS: [&str; 9] = [
    "tooluses",
    "toolcall",
    "toolcalls",
    "tooluse",
    "tooluseid",
    "toolrequest",
    "toolinvocation",
    "functioncall",
    "functioncalls",
];
/// The spellings of those that the wire formats do read.
const WIRE_KEYS: [&str; 5] =
    ["tool_calls", "tool_use", "tool_use_id", "function_call", "functionCall"];

pub(super) fn looks_like(what: &str) -> RecordingError {
    RecordingError::new(format!("this looks like {what}. {READABLE}"))
}

pub(super) fn no_prompt(format: &str) -> RecordingError {
    RecordingError::new(format!("read as {format}, it has no user message. {READABLE}"))
}

/// For a file that is not JSON. Broken JSON has a better error of its own.
pub(super) fn of_text(source: &str) -> Option<RecordingError> {
    let has_line = |start: &str| source.lines().any(|line| line.trim_start().starts_with(start));
    let start = source.trim_start();
    let what = if has_line("[[step]]") {
        "a scenario; play it with `overbrim run`"
    } else if start.is_empty() || start.starts_with(['{', '[']) || has_line("{\"") {
        return None;
    } else if start.starts_with('<') {
        "HTML or XML, and is not JSON"
    } else if has_line("data: ") {
        "one streamed reply, and is not JSON"
    } else {
        "plain text or Markdown, and is not JSON"
    };
    Some(RecordingError { line: Some(1), ..looks_like(what) })
}

pub(super) fn lookalike(log: &Log) -> Option<&'static str> {
    let has_all = |keys: &[&str]| log.any(|entry| keys.iter().all(|key| entry.has(key)));
    LOOKALIKES.iter().find(|(keys, _)| has_all(keys)).map(|&(_, what)| what)
}

/// Refuses messages whose calls we would not read in full.
pub(super) fn check_calls<'a>(
    mut holders: impl Iterator<Item = &'a Value>,
) -> Result<(), RecordingError> {
    match holders.find_map(unread_call) {
        Some(key) => Err(looks_like(&format!(
            "messages whose tool calls, under `{key}`, are in a form that would be misread"
        ))),
        None => Ok(()),
    }
}

pub(super) fn of_shape(log: &Log) -> RecordingError {
    let fields = log.entries.first().unwrap_or(&log.head).as_object().into_iter().flatten();
    let keys: Vec<_> = fields.take(6).map(|(key, _)| format!("`{key:.30}`")).collect();
    looks_like(&match keys.is_empty() {
        true => "JSON with no list of messages".into(),
        false => format!("JSON with the keys {}, and no list of messages", keys.join(", ")),
    })
}

fn unread_call(holder: &Value) -> Option<&str> {
    let filled = holder.as_object()?.iter().filter(|(_, value)| !value.items().is_empty());
    let mut names = filled.map(|(key, _)| key.as_str()).chain([holder.word("type")]);
    names.find(|name| {
        let bare = name.replace(['_', '-'], "").to_ascii_lowercase();
        TOOL_KEYS.contains(&&*bare) && !WIRE_KEYS.iter().any(|key| key.eq_ignore_ascii_case(name))
    })
}
