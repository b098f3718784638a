//! A client that never trims, in each format, against `overbrim serve`, which refuses a body that
//! the proxy has spoilt.

use serde_json::{Value, json};

use super::{CHAT, Serving, exports, paste, post};
use crate::{Workdir, assert_has};

const WIRES: [&str; 4] = ["chat", "responses", "anthropic", "gemini"];

/// The entries of a turn in which the model thinks, speaks and makes two calls.
fn turn(wire: &str, number: usize) -> Value {
    let [user, thought, written, result] =
        [("user", 500), ("thought", 300), ("written", 400), ("result", 900)]
            .map(|(name, tokens)| paste(&format!("{name}-{number}"), tokens));
    let (a, b, arguments) =
        (format!("a{number}"), format!("b{number}"), json!({ "text": written }));
    let text = |kind: &str, text: &str| json!({ "type": kind, "text": text });
    match wire {
        "chat" => json!([
            { "role": "user", "content": [text("text", "Look."), text("text", &user)] },
            { "role": "assistant", "content": "On it.", "reasoning_content": thought, "tool_calls": [
                { "id": a, "type": "function", "function": { "name": "f", "arguments": arguments.to_string() } },
                { "id": b, "type": "custom", "custom": { "name": "g", "input": written } },
            ] },
            { "role": "tool", "tool_call_id": a, "content": result },
            { "role": "tool", "tool_call_id": b, "content": [text("text", &result), text("text", "End.")] },
            { "role": "assistant", "content": "Done." },
        ]),
        "responses" => json!([
            { "role": "user", "content": [text("input_text", "Look."), text("input_text", &user)] },
            { "type": "reasoning", "id": format!("rs_{number}"), "summary": [text("summary_text", &thought)] },
            { "type": "function_call", "call_id": a, "name": "f", "arguments": arguments.to_string() },
            { "type": "custom_tool_call", "call_id": b, "name": "g", "input": written },
            { "type": "function_call_output", "call_id": a, "output": result },
            { "type": "custom_tool_call_output", "call_id": b, "output": [text("input_text", &result)] },
            { "role": "assistant", "content": [text("output_text", "Done.")] },
        ]),
        "anthropic" => json!([
            { "role": "user", "content": [text("text", "Look."), text("text", &user)] },
            { "role": "assistant", "content": [
                { "type": "thinking", "thinking": thought, "signature": "signed" },
                { "type": "tool_use", "id": a, "name": "f", "input": arguments },
                { "type": "tool_use", "id": b, "name": "g", "input": {} },
            ] },
            { "role": "user", "content": [
                { "type": "tool_result", "tool_use_id": a, "content": result },
                { "type": "tool_result", "tool_use_id": b, "content": [text("text", &result)] },
            ] },
            { "role": "assistant", "content": "Done." },
        ]),
        _ => json!([
            { "role": "user", "parts": [{ "text": "Look." }, { "text": user }] },
            { "role": "model", "parts": [
                { "text": thought, "thought": true },
                { "functionCall": { "name": "f", "args": arguments }, "thoughtSignature": "c2lnbmVk" },
                { "functionCall": { "name": "g", "args": {} } },
            ] },
            { "role": "user", "parts": [
                { "functionResponse": { "name": "f", "response": { "output": result } } },
                { "functionResponse": { "name": "g", "response": { "lines": [result] } } },
            ] },
            { "role": "model", "parts": [{ "text": "Done." }] },
        ]),
    }
}

fn request(wire: &str, history: &[Value], stream: bool) -> (&'static str, Value) {
    let system = "Be brief.";
    match wire {
        "chat" => (CHAT, json!({ "model": wire, "messages": history, "stream": stream })),
        "responses" => (
            "/responses",
            json!({ "model": wire, "instructions": system, "input": history, "stream": stream }),
        ),
        "anthropic" => (
            "/messages",
            json!({ "model": wire, "system": system, "messages": history, "stream": stream, "max_tokens": 100 }),
        ),
        _ => (
            if stream {
                "/models/g:streamGenerateContent?alt=sse"
            } else {
                "/models/g:generateContent"
            },
            json!({ "systemInstruction": { "parts": [{ "text": system }] }, "contents": history }),
        ),
    }
}

fn converse(flags: &str, stream: bool) {
    let workdir = Workdir::new();
    let provider = Serving::start(&workdir, format!("serve --window 4000 {flags}").trim());
    let proxy = Serving::proxy(&workdir, &provider.url, "--window 32768");
    for wire in WIRES {
        let mut history = Vec::new();
        for number in 0..8 {
            let Value::Array(entries) = turn(wire, number) else { unreachable!() };
            for asked in [1, entries.len() - 1] {
                let (path, body) = request(wire, &[&history, &entries[..asked]].concat(), stream);
                let (status, reply) = post(&proxy.url, path, &body.to_string());
                let logs = workdir.read("proxy.log") + &workdir.read("serve.log");
                assert!(
                    status == 200 && !reply.contains("exceeds"),
                    "{wire} {number}: {reply}\n{logs}"
                );
            }
            history.extend(entries);
        }
    }
    let exports = exports(&workdir);
    assert_eq!(exports.len(), WIRES.len());
    for name in ["user", "thought", "written", "result"] {
        exports.iter().for_each(|export| assert_has(export, &format!("<{name}-0>")));
    }
}

#[test]
fn every_turn_is_answered_in_each_providers_own_way() {
    converse("", false);
}

#[test]
fn an_overflow_inside_a_stream_is_healed_before_the_client_sees_it() {
    converse("--overflow stream", true);
}

#[test]
fn an_overflow_with_no_reason_is_healed() {
    converse("--overflow empty --usage none", false);
}
