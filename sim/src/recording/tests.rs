use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{Recording, parse, parse_one};

/// One line a user message, and one a reply.
pub(super) fn outline(recording: &Recording) -> Vec<String> {
    let mut lines = Vec::new();
    for exchange in &recording.exchanges {
        lines.push(format!("> {}", exchange.user));
        for round in &exchange.rounds {
            let reasoning = round.reasoning.iter().map(|reasoning| format!("~{}~", reasoning.text));
            let say = round.say.iter().map(ToString::to_string);
            let calls = round
                .calls
                .iter()
                .map(|call| format!("{}#{}{} = {}", call.name, call.id, call.args, call.result));
            lines.push(reasoning.chain(say).chain(calls).collect::<Vec<_>>().join(" | "));
        }
    }
    lines
}

pub(super) fn lines(records: &Value) -> String {
    records.as_array().unwrap().iter().map(|record| format!("{record}\n")).collect()
}

pub(super) fn says(role: &str, text: &str) -> Value {
    json!({ "role": role, "content": text })
}

pub(super) fn calls(calls: &[(&str, &str)]) -> Value {
    let call = |(id, arguments): &(&str, &str)| json!({ "id": id, "function": { "name": "ls", "arguments": arguments } });
    json!({ "role": "assistant", "tool_calls": calls.iter().map(call).collect::<Value>() })
}

pub(super) fn result(id: &str, text: &str) -> Value {
    json!({ "role": "tool", "tool_call_id": id, "content": text })
}

#[test]
fn every_format_gives_the_same_exchanges() {
    let (go, done) = (says("user", "Go"), says("assistant", "Done"));
    let chat = json!([go, calls(&[("c", "{}")]), result("c", "a.txt"), done]);
    let items = json!([
        go,
        { "type": "function_call", "call_id": "c", "name": "ls", "arguments": "{}" },
        { "type": "function_call_output", "call_id": "c", "output": "a.txt" },
        done,
    ]);
    let anthropic = json!([
        go,
        { "role": "assistant", "content": [{ "type": "tool_use", "id": "c", "name": "ls", "input": {} }] },
        { "role": "user", "content": [{ "type": "tool_result", "tool_use_id": "c", "content": "a.txt" }] },
        done,
    ]);
    let pi = json!([
        go,
        { "role": "assistant", "content": [{ "type": "toolCall", "id": "c", "name": "ls", "arguments": {} }] },
        { "role": "toolResult", "toolCallId": "c", "content": [{ "type": "text", "text": "a.txt" }] },
        done,
    ]);
    let wrap = |entries: &Value, kind: &str, key: &str| {
        let entries = entries.as_array().unwrap().iter();
        lines(&entries.map(|entry| json!({ "type": kind, key: entry })).collect())
    };
    for (format, source) in [
        ("OpenAI chat messages", format!("{chat:#}")),
        ("OpenAI chat messages", json!({ "messages": chat }).to_string()),
        ("OpenAI chat messages", lines(&chat)),
        ("OpenAI Responses items", items.to_string()),
        ("OpenAI Responses items", json!({ "input": items }).to_string()),
        ("Anthropic Messages", json!({ "messages": anthropic }).to_string()),
        ("pi session log", wrap(&pi, "message", "message")),
        ("Codex rollout log", wrap(&items, "response_item", "payload")),
    ] {
        let saved = format!("\u{feff}\n{source}\n").replace('\n', "\r\n \r\n");
        let saved = saved.replace(r#""user""#, r#""USER""#).replace("assistant", "Assistant");
        for recording in [parse(&source).unwrap(), parse(&saved).unwrap()] {
            assert_eq!(recording.format, format);
            assert_eq!(outline(&recording), ["> Go", "ls#c{} = a.txt", "Done"], "{format}");
            assert_eq!(recording.repairs, [""; 0], "{format}");
        }
    }
}

#[test]
fn an_untidy_log_is_mended_and_each_repair_counted() {
    let log = json!([
        says("system", "Be brief."),
        says("assistant", "Hello"),
        says("user", "One"),
        says("user", "Two"),
        calls(&[("c", "{}"), ("c", "[1"), ("call_1", "")]),
        result("c", "first"),
        result("c", " "),
        result("gone", "orphan"),
        says("system", "Be kind."),
        says("assistant", ""),
        calls(&[("late", "{}")]),
        says("user", "Three"),
        result("late", "at last"),
        says("assistant", "A"),
        says("assistant", "B"),
    ]);
    let recording = parse(&log.to_string()).unwrap();
    assert_eq!(recording.system.as_deref(), Some("Be brief.\n\nBe kind."));
    let batch = [
        "ls#c{} = first",
        r#"ls#call_2{"input":"[1"} = (no output)"#,
        "ls#call_1{} = (no result was recorded)",
        "tool#gone{} = orphan",
    ];
    let expected = [
        "> (the recording starts here)",
        "Hello",
        "> One",
        "> Two",
        &batch.join(" | "),
        "ls#late{} = at last",
        "> Three",
        "A\n\nB",
    ];
    assert_eq!(outline(&recording), expected);
    let repairs = [
        "1 system message came in mid-conversation: moved to the system text",
        "1 conversation did not start with the user: added a placeholder",
        "1 reply had no content: left out",
        "1 reply directly followed another: joined to it",
        "2 turns had no closing reply: the model will supply one",
        "1 call reused an id: renamed",
        "2 calls had arguments that were no JSON object: wrapped in one",
        "1 call had no result: added a placeholder",
        "1 result had no call: added a placeholder",
        "1 result came late: moved next to the call",
        "1 result had no text: added a placeholder",
    ];
    assert_eq!(recording.repairs, repairs);
}

#[test]
fn a_reused_id_is_answered_in_its_latest_reply() {
    let call = calls(&[("c", "{}")]);
    let log = json!([says("user", "A"), call, says("user", "B"), call, result("c", "yes")]);
    let expected = ["> A", "ls#c{} = (no result was recorded)", "> B", "ls#call_1{} = yes"];
    assert_eq!(outline(&parse(&log.to_string()).unwrap()), expected);
}

#[test]
fn only_lone_surrogates_are_replaced() {
    let source = r#"{"role": "user", "content": "\ud83d\ud83d\ude00 \\ud83d \ude00"}"#;
    let recording = parse(source).unwrap();
    assert_eq!(outline(&recording), ["> \u{fffd}😀 \\ud83d \u{fffd}"]);
    assert!(recording.repairs[0].starts_with("2 characters had half a surrogate pair"));
}

#[test]
fn a_pi_tree_is_followed_from_its_last_entry() {
    let entry = |id: &str, parent: Option<&str>, message: Value| json!({ "type": "message", "id": id, "parentId": parent, "message": message });
    let shell = |hidden| json!({ "role": "bashExecution", "command": "pwd", "output": "/", "excludeFromContext": hidden });
    let log = json!([
        { "type": "session", "id": "s" },
        entry("a", None, says("user", "Go")),
        entry("b", Some("a"), says("assistant", "Abandoned")),
        entry("c", Some("a"), says("assistant", "Kept")),
        { "type": "compaction", "id": "d", "parentId": "c", "summary": "So far" },
        entry("e", Some("d"), shell(false)),
        entry("f", Some("e"), shell(true)),
        { "type": "custom_message", "id": "g", "parentId": "f", "content": "Note" },
        { "type": "label", "id": "h", "parentId": "h" },
    ]);
    let recording = parse(&lines(&log)).unwrap();
    assert_eq!(outline(&recording), ["> Go", "Kept", "> $ pwd\n/", "> Note"]);
    assert!(recording.repairs.contains(&"1 message lay on abandoned branches: left out".into()));
}

#[test]
fn a_codex_log_gives_its_instructions_and_each_message_once() {
    let log = json!([
        { "type": "session_meta", "payload": { "base_instructions": { "text": "Be brief." } } },
        { "type": "response_item", "payload": says("user", "Go") },
        { "type": "event_msg", "payload": { "type": "user_message", "message": "Go" } },
        { "type": "response_item", "payload": { "type": "reasoning", "summary": [{ "text": "Hm" }] } },
        { "type": "response_item", "payload": says("assistant", "Done") },
        { "type": "compacted", "payload": { "replacement_history": [says("user", "Go")] } },
    ]);
    let recording = parse(&lines(&log)).unwrap();
    assert_eq!(recording.system.as_deref(), Some("Be brief."));
    assert_eq!(outline(&recording), ["> Go", "~Hm~ | Done"]);
}

#[test]
fn a_broken_file_is_refused_with_its_line() {
    let go = says("user", "Go");
    let body = json!({ "messages": [go] });
    for (source, line, cause) in [
        (format!("{go}\n\n{{\"role\": \"us"), Some(3), "cut off"),
        (format!("{go}\n{{\"role\":\n{go}"), Some(2), "cut off"),
        (format!("{{\"role\": \"us\n{go}\n{go}"), Some(1), "cut off"),
        (format!("{go}\r\nhello\r\n{go}"), Some(2), "not JSON"),
        (format!("[\n{go},\n{go}\n"), Some(3), "cut off"),
        (format!("[\n{go}\n{go}\n]"), Some(3), "not JSON"),
        ("[".repeat(100_000), Some(1), "not JSON"),
        (format!("{go}\n{body}"), Some(2), "a file of its own"),
        (json!([says("assistant", "Hi"), says("user", " ")]).to_string(), None, "no user message"),
        (r#"{"name": "x"}"#.into(), None, "no list of messages"),
        ("\u{feff}\n".into(), None, "empty"),
    ] {
        let error = parse(&source).unwrap_err();
        assert!(error.line == line && error.message.contains(cause), "{error}");
    }
}

#[test]
fn of_several_conversations_the_longest_is_played_unless_another_is_named() {
    let (short, long) =
        (json!([says("user", "One")]), json!([says("user", "Two"), says("assistant", "Yes")]));
    let store = json!({ "chats": [{ "log": short }, { "log": long.to_string() }] }).to_string();
    let read = |number| parse_one(&store, std::num::NonZero::new(number));
    let longest = read(0).unwrap();
    assert_eq!(outline(&longest), ["> Two", "Yes"]);
    assert!(longest.origin.starts_with(", at /chats/1/log: conversation 2 of 2, the longest"));
    assert_eq!(outline(&read(1).unwrap()), ["> One"]);
    assert!(read(3).unwrap_err().message.contains("from 1 to 2"));
    let on_lines = parse(&lines(&json!([{ "messages": long }, { "messages": short }]))).unwrap();
    assert!(on_lines.origin.starts_with(", at line 1/messages"));
}

#[test]
fn a_store_may_be_one_string_and_a_record_may_hold_a_whole_turn() {
    let store = json!({ "store": { "me": [says("user", "Go")] } }).to_string();
    assert_eq!(outline(&parse(&Value::from(store).to_string()).unwrap()), ["> Go"]);

    let (asked, told) = (json!([{ "text": "Go" }]), json!([{ "text": "Done" }]));
    let mut turn =
        json!({ "asked": { "role": "user", "parts": asked }, "told": { "parts": told } });
    assert_eq!(outline(&parse(&json!([turn]).to_string()).unwrap()), ["> Go", "Done"]);
    turn["between"] = json!({ "tool_uses": [{ "name": "ls" }] });
    assert!(parse(&json!([turn]).to_string()).unwrap_err().message.contains("`tool_uses`"));
}

#[test]
fn arguments_that_were_not_found_are_counted() {
    let call = json!({ "id": "c", "function": { "name": "ls", "given": { "path": "." } } });
    let log = json!([says("user", "Go"), { "role": "assistant", "tool_calls": [call] }]);
    assert!(
        parse(&log.to_string()).unwrap().repairs.join("\n").contains("1 call had no arguments")
    );
}

fn assert_well_formed(recording: &Recording) {
    let filled = |text: &str| assert!(!text.trim().is_empty());
    let mut ids = BTreeSet::new();
    for exchange in &recording.exchanges {
        filled(&exchange.user);
        assert!(exchange.rounds.iter().rev().skip(1).all(|round| !round.calls.is_empty()));
        for round in &exchange.rounds {
            assert!(round.say.is_some() || !round.calls.is_empty());
            if let Some(say) = &round.say {
                filled(say);
            }
            if let Some(reasoning) = &round.reasoning {
                filled(&reasoning.text);
            }
            for call in &round.calls {
                [&*call.name, &call.id, &call.result].into_iter().for_each(filled);
                assert!(ids.insert(&call.id));
                assert!(serde_json::from_str::<Value>(&call.args).unwrap().is_object());
            }
        }
    }
}

/// Any JSON, made of the keys and keywords that the readers look for.
fn lookalike() -> impl Strategy<Value = Value> {
    let word = |words: &'static str| prop::sample::select(words.split(' ').collect::<Vec<_>>());
    let values = word(
        "user assistant tool toolResult bashExecution message response_item compacted text image \
         thinking tool_use toolCall tool_result reasoning function_call function_call_output  c gemini \
         model human ai agent tool-call context_edit event_msg thread_rolled_back MessageEvent \
         <environment_details> <task>",
    );
    let keys = word(
        "role role type type content content message payload text id parentId call_id input \
         tool_calls tool_call_id function arguments summary output source parts info state args action \
         blocks block_type contextItems observations attributes \
         uuid parentUuid toolCalls result functionResponse $patch $set from value tool_call_ids",
    );
    let leaf = prop_oneof![8 => values.prop_map(Value::from), 1 => any::<Option<u8>>().prop_map(Value::from)];
    leaf.prop_recursive(4, 64, 6, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            3 => prop::collection::vec((keys.clone(), inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn messages_in_any_order_are_mended_and_lose_no_text(
        picks in prop::collection::vec((0..7, prop::sample::select(&["", "a", "call_1"][..]), any::<bool>()), 0..30),
    ) {
        let (mut log, mut texts) = (Vec::new(), Vec::new());
        for (place, (kind, id, blank)) in picks.into_iter().enumerate() {
            let text = if blank { String::new() } else { format!("<{place}>") };
            log.push(match kind {
                0 => calls(&[(id, &text)]),
                1 | 2 => result(id, &text),
                3 => json!({ "role": "assistant", "reasoning_content": text }),
                _ => says(["user", "assistant", "system"][kind as usize - 4], &text),
            });
            texts.push(text);
        }
        log.push(says("user", "Go"));
        let recording = parse(&Value::from(log).to_string()).unwrap();
        assert_well_formed(&recording);
        let kept = format!("{recording:?}");
        prop_assert!(texts.iter().all(|text| kept.contains(text)));
    }

    #[test]
    fn any_json_is_mended_or_refused(mut entries in prop::collection::vec(lookalike(), 0..20)) {
        entries.push(says("user", "Go"));
        if let Ok(recording) = parse(&Value::from(entries).to_string()) {
            assert_well_formed(&recording);
        }
    }
}
