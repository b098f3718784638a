use serde_json::{Value, json};

use crate::recording::parse;
use crate::recording::tests::{calls, lines, outline, result, says};

const PLAIN: [&str; 3] = ["> Go", "ls#c{} = a.txt", "Done"];

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn blocks(role: &str, texts: &[&str]) -> Value {
    json!({ "role": role, "content": texts.iter().map(|it| text(it)).collect::<Value>() })
}

fn tool_use(id: &str, name: &str) -> Value {
    json!({ "type": "tool_use", "id": id, "name": name, "input": {} })
}

#[track_caller]
fn assert_read(source: impl ToString, format: &str, expected: &[&str]) {
    let transcript = parse(&source.to_string()).unwrap();
    assert_eq!((transcript.format, outline(&transcript).join("\n")), (format, expected.join("\n")));
}

#[test]
fn each_reader_finds_the_call_and_its_result() {
    let (go, done) = (says("user", "Go"), says("assistant", "Done"));
    let call = json!({ "id": "c", "name": "ls", "args": {} });
    let response = json!({ "functionResponse": { "id": "c", "name": "ls", "response": { "output": "a.txt" } } });
    let metadata = json!({ "tool_call_id": "c", "model_response": { "choices": [{ "message": calls(&[("c", "{}")]) }] } });
    let class =
        |name: &str, kwargs| json!({ "lc": 1, "id": ["langchain_core", name], "kwargs": kwargs });
    let state = json!({ "status": "completed", "input": {}, "output": "a.txt" });
    #[rustfmt::skip]
    let logs = [
        ("Gemini contents", json!([
            { "role": "user", "parts": [{ "text": "Go" }] },
            { "role": "model", "parts": [{ "functionCall": call }] },
            { "role": "user", "parts": [response] },
            { "role": "model", "parts": [{ "text": "Done" }] },
        ])),
        ("Gemini CLI session", json!({ "projectHash": "0", "messages": [
            { "type": "info", "content": "Updated" },
            { "type": "user", "content": [{ "text": "Go" }] },
            { "type": "gemini", "content": "", "toolCalls": [{ "id": "c", "name": "ls", "args": {}, "result": [response] }] },
            { "type": "gemini", "content": "Done" },
        ] })),
        ("opencode export", json!({ "info": { "revert": { "messageID": "m" } }, "messages": [
            { "info": { "role": "user" }, "parts": [text("Go"), { "type": "text", "text": "No", "ignored": true }] },
            { "info": { "role": "assistant" }, "parts": [{ "type": "tool", "callID": "c", "tool": "ls", "state": state }] },
            { "info": { "role": "user" }, "parts": [{ "type": "compaction" }] },
            { "info": { "role": "assistant", "summary": true }, "parts": [text("So far")] },
            { "info": { "role": "assistant" }, "parts": [text("Done")] },
            { "info": { "role": "user", "id": "m" }, "parts": [text("Undone")] },
        ] })),
        ("opencode export", json!({ "info": { "id": "ses_1" }, "messages": [
            { "type": "user", "text": "Go" },
            { "type": "assistant", "content": [{ "type": "tool", "id": "c", "name": "ls", "state": { "content": [text("a.txt")] } }, text("Done")] },
        ] })),
        ("OpenHands trajectory", json!([
            { "id": 0, "source": "user", "action": "message", "args": { "content": "Go" } },
            { "id": 1, "source": "environment", "observation": "agent_state_changed", "content": "" },
            { "id": 2, "source": "agent", "action": "run", "args": {}, "tool_call_metadata": metadata },
            { "id": 3, "source": "agent", "observation": "run", "content": "a.txt", "tool_call_metadata": metadata },
            { "id": 4, "source": "agent", "action": "finish", "args": { "final_thought": "Done" } },
        ])),
        ("OpenHands events", json!({ "items": [
            { "kind": "MessageEvent", "source": "user", "llm_message": go },
            { "kind": "ActionEvent", "tool_name": "ls", "tool_call_id": "c", "tool_call": { "arguments": "{}" } },
            { "kind": "ObservationEvent", "tool_call_id": "c", "observation": { "content": [text("a.txt")] } },
            { "kind": "MessageEvent", "source": "agent", "llm_message": done },
        ] })),
        ("SWE-agent trajectory", json!({ "trajectory": [], "history": [
            go, calls(&[("c", "{}")]), { "role": "tool", "content": "a.txt", "tool_call_ids": ["c"] }, done,
        ] })),
        ("LangChain messages", json!([
            class("HumanMessage", json!({ "content": "Go" })),
            class("AIMessageChunk", json!({ "content": [tool_use("c", "ls")], "tool_calls": [call] })),
            { "type": "tool", "data": { "content": "a.txt", "tool_call_id": "c" } },
            { "type": "ai", "content": "Done" },
        ])),
        ("AI SDK messages", json!([
            go,
            { "role": "assistant", "content": [{ "type": "tool-call", "toolCallId": "c", "toolName": "ls", "input": {} }] },
            { "role": "tool", "content": [{ "type": "tool-result", "toolCallId": "c", "output": { "type": "text", "value": "a.txt" } }] },
            done,
        ])),
        ("AI SDK messages", json!([
            { "role": "user", "parts": [text("Go")] },
            { "role": "assistant", "parts": [{ "type": "tool-ls", "toolCallId": "c", "input": {}, "output": "a.txt" }, { "type": "data-x" }, text("Done")] },
        ])),
        ("ATIF trajectory", json!({ "schema_version": "ATIF-v1.7", "steps": [
            { "source": "user", "message": "Go" },
            { "source": "agent", "message": "", "tool_calls": [{ "tool_call_id": "c", "function_name": "ls" }], "observation": { "results": [{ "content": "a.txt" }] } },
            { "source": "agent", "message": "Done" },
        ] })),
    ];
    for (format, log) in logs {
        assert_read(format!("{log:#}"), format, &PLAIN);
    }
}

#[test]
fn a_command_in_a_replys_text_is_a_call() {
    let expected = ["> Go", "Run ls | bash#call_1{} = a.txt"];
    let (go, seen) = (says("user", "Go"), says("user", "a.txt"));
    let acts = json!({ "role": "assistant", "content": "Run ls", "action": "ls" });
    assert_read(
        json!({ "trajectory": [], "history": [go, acts, seen] }),
        "SWE-agent trajectory",
        &expected,
    );
    let shared = json!([{ "conversations": [
        { "from": "human", "value": "Go" },
        { "from": "gpt", "value": "Run ls" },
        { "from": "function_call", "value": r#"{"name": "bash", "arguments": {}}"# },
        { "from": "observation", "value": "a.txt" },
    ] }]);
    assert_read(shared, "ShareGPT conversation", &expected);
}

#[test]
fn claude_code_keeps_parallel_calls_and_drops_other_branches() {
    let entry = |id: &str, parent: &str, role: &str, reply: Option<&str>, block: Value| {
        let message = json!({ "id": reply, "content": [block] });
        json!({ "type": role, "uuid": id, "parentUuid": (!parent.is_empty()).then_some(parent), "message": message })
    };
    let answer = |id: &str| json!({ "type": "tool_result", "tool_use_id": id, "content": id });
    let with = |mut entry: Value, key: &str| {
        entry[key] = true.into();
        entry
    };
    let log = json!([
        entry("1", "", "user", None, text("Go")),
        entry("2", "1", "assistant", Some("m"), tool_use("a", "ls")),
        entry("3", "2", "user", None, answer("a")),
        entry("4", "2", "assistant", Some("m"), tool_use("b", "ls")),
        entry("5", "4", "user", None, answer("b")),
        with(entry("6", "5", "user", None, text("A skill")), "isMeta"),
        entry("7", "6", "user", None, text("Rewound")),
        { "type": "system", "uuid": "8", "parentUuid": null, "logicalParentUuid": "6" },
        with(entry("9", "8", "user", None, text("So far")), "isCompactSummary"),
        entry("10", "9", "assistant", Some("n"), text("Done")),
        entry("11", "10", "user", None, text("<command-name>/cost</command-name>")),
        entry("12", "11", "user", None, text("More")),
        with(entry("13", "", "user", None, text("An errand")), "isSidechain"),
    ]);
    let expected = [
        "> Go",
        "ls#a{} = a | ls#b{} = b\nA skill",
        "Done",
        "> <command-name>/cost</command-name>\nMore",
    ];
    assert_read(lines(&log), "Claude Code session", &expected);
}

#[test]
fn in_cline_only_what_the_user_typed_is_a_turn() {
    const EDITOR: &str = "<environment_details>";
    let log = json!([
        blocks("user", &["<task>Go</task>", EDITOR]),
        says("assistant", "<read_file/>"),
        blocks("user", &["[read_file for 'a'] Result:", "<task>in a file</task>", EDITOR]),
        says("assistant", "Hm"),
        blocks("user", &["[ERROR] Use a tool"]),
        { "role": "assistant", "content": [tool_use("q", "ask_followup_question")] },
        blocks("user", &["[ask_followup_question for 'Which?'] Result:\n<answer>Red</answer>", EDITOR]),
        { "role": "assistant", "content": "So far", "isSummary": true },
    ]);
    let expected = [
        "> <task>Go</task>\n<environment_details>",
        "<read_file/> | read_file#call_1{} = [read_file for 'a'] Result:\n<task>in a file</task>",
        "<environment_details>\n[ERROR] Use a tool",
        "Hm | ask_followup_question#q{} = [ask_followup_question for 'Which?'] Result:\n",
        "> <answer>Red</answer>\n<environment_details>",
    ];
    assert_read(log, "Cline or Roo history", &expected);
}

#[test]
fn codex_rolls_back_the_users_turns_and_not_its_own_context() {
    let item = |payload: Value| json!({ "type": "response_item", "payload": payload });
    let event = |payload: Value| json!({ "type": "event_msg", "payload": payload });
    let log = json!([
        item(says("user", "<user_instructions></user_instructions>")),
        item(says("user", "Go")),
        item(says("assistant", "Done")),
        item(says("user", "Oops")),
        item(says("user", "<turn_aborted></turn_aborted>")),
        event(json!({ "type": "thread_rolled_back", "num_turns": 1 })),
        item(says("user", "<my_tag></my_tag>")),
        event(json!({ "type": "user_message", "message": "<my_tag></my_tag>" })),
    ]);
    let expected = ["> <user_instructions></user_instructions>\nGo", "Done", "> <my_tag></my_tag>"];
    assert_read(lines(&log), "Codex rollout log", &expected);
}

#[test]
fn pi_applies_its_edits_and_sections() {
    let entry =
        |id: &str, message: Value| json!({ "type": "message", "id": id, "message": message });
    let tools = json!([{ "name": "ls" }, { "name": "rm" }]);
    let log = json!([
        entry("s", json!({ "role": "system", "sections": { "a": "Be brief.", "b": "Be rude." }, "toolsAdded": tools })),
        entry("1", says("user", "Oops")),
        entry("2", says("assistant", "What?")),
        entry("3", says("user", "Stay")),
        entry("t", json!({ "role": "system", "sections": { "b": null }, "toolsRemoved": [{ "name": "rm" }] })),
        { "type": "context_edit", "targetId": "1", "replacement": null },
        { "type": "context_edit", "targetId": "3", "replacement": { "content": "Go" } },
    ]);
    assert_read(lines(&log), "pi session log", &["> Go"]);
    let read = parse(&lines(&log)).unwrap();
    assert_eq!(
        (read.system.as_deref(), read.schemas.as_deref()),
        (Some("Be brief."), Some(r#"[{"name":"ls"}]"#))
    );
}

#[test]
fn gemini_cli_lines_amend_one_another() {
    let log = json!([
        { "sessionId": "s", "projectHash": "0", "messages": [] },
        { "$set": { "messages": [{ "id": "0", "type": "user", "content": "<session_context>" }] } },
        { "id": "1", "type": "user", "content": "Go" },
        { "id": "2", "type": "gemini", "content": "Hm" },
        { "id": "2", "type": "gemini", "content": "", "toolCalls": [{ "id": "c", "name": "ls" }] },
        { "$patch": { "id": "2", "toolCalls": [{ "id": "c", "result": "a.txt" }] } },
        { "id": "3", "type": "user", "content": "Oops" },
        { "$rewindTo": "3" },
    ]);
    let expected = ["> <session_context>\nGo", "ls#c{} = \na.txt"];
    assert_read(lines(&log), "Gemini CLI session", &expected);
}

#[test]
fn traffic_gives_the_history_as_it_was_before_the_agent_cut_it() {
    let (rules, go, done) =
        (says("system", "Be brief."), says("user", "Go"), says("assistant", "Done"));
    let (call, seen) = (calls(&[("c", "{}")]), result("c", "a.txt"));
    let requests = [
        json!([rules, go]),
        json!([says("system", "Write a title."), go]),
        json!([rules, go, call, seen]),
        json!([rules, go, call, seen]),
        json!([rules, call, result("c", "(cleared)"), done, go]),
    ];
    let expected = [&PLAIN[..], &["> Go", "Done"]].concat();

    let reply =
        json!({ "content": { "text": json!({ "choices": [{ "message": done }] }).to_string() } });
    let entries = requests.each_ref().map(|messages| {
        let body = json!({ "messages": messages }).to_string();
        json!({ "request": { "url": "/v1/chat/completions", "postData": { "text": body } }, "response": reply })
    });
    assert_read(json!({ "log": { "entries": entries } }), "HTTP archive", &expected);

    let reply = json!([{ "role": "assistant", "parts": [{ "type": "text", "content": "Done" }] }]);
    let spans = requests.map(|messages| {
        let attributes = json!({ "gen_ai.input.messages": messages.to_string(), "gen_ai.output.messages": reply });
        format!("{:#}\n", json!({ "context": {}, "attributes": attributes }))
    });
    assert_read(spans.concat(), "OpenTelemetry spans", &expected);
}

#[test]
fn calls_are_found_where_other_frameworks_keep_them() {
    let (go, done) = (says("user", "Go"), says("assistant", "Done"));
    let call = json!({ "id": "c", "function": { "name": "ls", "arguments": "{}" } });
    let blocks = |role: &str, text: &str, aside: Value| json!({ "role": role, "blocks": [{ "block_type": "text", "text": text }], "additional_kwargs": aside });
    let event = |role: &str, part: Value| json!({ "author": "a", "content": { "role": role, "parts": [part] } });
    let row = |message: &Value| json!({ "id": 1, "message_data": message.to_string() });
    let response = json!({ "id": "c", "name": "ls", "response": { "output": "a.txt" } });
    #[rustfmt::skip]
    let logs = [
        ("Inspect messages", json!({ "attachments": { "9": "a.txt" }, "messages": [
            go,
            { "role": "assistant", "content": "", "tool_calls": [{ "id": "c", "function": "ls", "arguments": {} }] },
            { "role": "tool", "tool_call_id": "c", "content": "attachment://9" },
            done,
        ] })),
        ("LlamaIndex messages", json!({ "store": { "me": [
            blocks("user", "Go", json!({})),
            blocks("assistant", "", json!({ "tool_calls": [call] })),
            blocks("tool", "a.txt", json!({ "tool_call_id": "c" })),
            blocks("assistant", "Done", json!({})),
        ] } })),
        ("Continue session", json!({ "sessionId": "s", "history": [
            { "message": go },
            { "message": says("assistant", ""), "toolCallStates": [{ "toolCall": call, "output": [{ "content": "a.txt" }] }] },
            { "message": done },
        ] })),
        ("records that each hold a message", json!({ "events": [
            event("user", json!({ "text": "Go" })),
            event("model", json!({ "function_call": { "id": "c", "name": "ls", "args": {} } })),
            event("user", json!({ "function_response": response })),
            { "partial": true, "content": { "role": "model", "parts": [{ "text": "Do" }] } },
            event("model", json!({ "text": "Done" })),
        ] })),
        ("records that each hold a message", [&go, &calls(&[("c", "{}")]), &result("c", "a.txt"), &done].map(row).into()),
    ];
    for (format, log) in logs {
        assert_read(log, format, &PLAIN);
    }
}

#[test]
fn a_trace_may_give_only_what_is_new_in_each_request() {
    let (go, call) =
        (json!([says("user", "Go")]), json!([{ "id": "c", "tool.name": "ls", "tool.args": "{}" }]));
    let observation = |kind: &str, input: &Value, output: &Value| json!({ "type": kind, "name": "ls", "input": input.to_string(), "output": output.to_string() });
    let trace = json!({ "trace": {}, "observations": [
        observation("GENERATION", &go, &call),
        observation("TOOL", &json!({}), &"a.txt".into()),
        observation("GENERATION", &Value::Null, &"Done".into()),
    ] });
    assert_read(trace, "Langfuse trace", &PLAIN);

    let span = |attributes: Value| json!({ "context": {}, "attributes": attributes });
    #[rustfmt::skip]
    let spans = json!({ "spans": [
        span(json!({ "gen_ai.operation.name": "call_llm", "gen_ai.input.messages": go.to_string(), "gen_ai.output": call.to_string() })),
        span(json!({ "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "ls", "gen_ai.output": "a.txt" })),
        span(json!({ "gen_ai.operation.name": "call_llm", "gen_ai.output": "Done" })),
    ] });
    assert_read(spans, "OpenTelemetry spans", &PLAIN);
}

#[test]
fn messages_that_are_flattened_into_attributes_are_put_together() {
    let call = "llm.input_messages.9.message.tool_calls.0.tool_call";
    let attributes = json!({
        "llm.input_messages.10.message.role": "tool",
        "llm.input_messages.10.message.tool_call_id": "c",
        "llm.input_messages.10.message.content": "a.txt",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": "Go",
        "llm.input_messages.9.message.role": "assistant",
        format!("{call}.id"): "c",
        format!("{call}.function.name"): "ls",
        format!("{call}.function.arguments"): "{}",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": "Done",
    });
    assert_read(
        json!([{ "context": {}, "attributes": attributes }]),
        "OpenTelemetry spans",
        &PLAIN,
    );
}

#[test]
fn aider_gives_its_last_session() {
    let log = "# aider chat started at 1\n#### Old  \n# aider chat started at 2\n> Aider  \n\
               #### /add a  \n> Added  \n#### Go  \n#### now  \n\nDone\n#### A heading\n\
               # aider chat started at 3\n";
    for log in [log, &log.replace('\n', "\r\n")] {
        assert_read(log, "aider chat history", &["> Go\nnow", "Done\n#### A heading"]);
    }
}

#[test]
fn anything_else_is_refused_with_what_it_looks_like() {
    let converse = json!([{ "role": "assistant", "content": [{ "toolUse": { "name": "ls" } }] }, says("user", "Go")]);
    for (source, what) in [
        (
            json!([{ "ts": 1, "type": "say", "say": "text", "text": "Go" }]).to_string(),
            "ui_messages.json",
        ),
        (json!([{ "mapping": {}, "title": "a" }]).to_string(), "ChatGPT"),
        (converse.to_string(), "`toolUse`"),
        (json!({ "log": { "entries": [] } }).to_string(), "HTTP archive"),
        (json!({ "resourceSpans": [] }).to_string(), "no `gen_ai.input.messages`"),
        (json!({ "name": "x" }).to_string(), "the keys `name`"),
        ("[provider]\nwindow = 1\n[[step]]".into(), "a scenario"),
        ("User: Go".into(), "plain text"),
    ] {
        let error = parse(&source).unwrap_err().message;
        assert!(error.contains(what) && error.contains("Overbrim reads"), "{error}");
    }
}
