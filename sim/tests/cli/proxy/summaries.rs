//! The proxy's own requests for a summary.

use overbrim_kernel::SUMMARY_HEADER;
use serde_json::{Value, json};

use super::upstream::{Upstream, answer_within, open_stream, reply, words};
use super::{CHAT, Chat, Serving, exports, paste, post};
use crate::{Workdir, assert_has};

#[test]
fn a_summary_is_asked_for_apart_and_follows_edits_and_rewinds() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(8_000));
    let (proxy, mut chat) =
        (Serving::proxy(&workdir, &upstream.url, "--window 8000"), Chat::default());
    (0..20).for_each(|turn| chat.say(&proxy, &paste(&format!("t-{turn}"), 400)));
    let heard = upstream.heard();
    assert!(heard.iter().all(|it| !it.body.contains("compress tool")));
    let last = &heard.last().unwrap().body;
    assert_has(last, SUMMARY_HEADER);
    assert_eq!(words(last).len(), 20, "every word is there, or in a summary");

    chat.0.truncate(38);
    chat.say(&proxy, "Something else.");
    let [rewound] = &upstream.heard()[..] else { panic!("the summary was made again") };
    assert!(rewound.body.contains(SUMMARY_HEADER) && !rewound.body.contains("<t-19>"));

    chat.0[2]["content"] = "Edited.".into();
    chat.say(&proxy, "Go on.");
    assert!(upstream.heard().iter().all(|it| !it.body.contains("<t-1>")));
    let [undone, current] = &exports(&workdir)[..] else { panic!("one is undone, and one is not") };
    assert!(undone.contains("<t-19>") && undone.contains("<t-1>"));
    assert!(current.contains("Edited.") && current.trim_end().ends_with("Noted.\n```"));
}

#[test]
fn only_a_reply_that_ended_normally_is_taken() {
    const HALF: &str = "The user went through the entries one by one, and then found that the";
    let call = json!([{ "id": "1", "function": { "name": "ls", "arguments": "{}" } }]);
    let ending = |delta: Value, reason: &str| json!({ "choices": [{ "delta": delta, "finish_reason": reason }] });
    for (last_event, is_taken) in [
        (ending(json!({}), "stop"), true),
        (ending(json!({}), "length"), false),
        (ending(json!({}), "content_filter"), false),
        (ending(json!({ "tool_calls": call }), "stop"), false),
        (json!({ "error": { "message": "Overloaded" } }), false),
        (json!({}), false),
        (
            json!({ "choices": [{ "finish_reason": "stop", "native_finish_reason": "RECITATION" }] }),
            false,
        ),
        (json!({ "choices": [{ "finish_reason": "stop", "native_finish_reason": "STOP" }] }), true),
        (
            json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }], "amazon-bedrock-guardrailAction": "INTERVENED" }),
            false,
        ),
    ] {
        let start = json!({ "choices": [{ "delta": { "content": HALF } }] });
        let events = format!("data: {start}\n\ndata: {last_event}\n\n");
        let upstream = Upstream::start(move |heard, stream| match heard.is_for_a_summary() {
            true => open_stream(stream, &events),
            false => answer_within(8_000, heard, stream),
        });
        let workdir = Workdir::new();
        let proxy = Serving::proxy(&workdir, &upstream.url, "--window 8000");
        assert_eq!(post(&proxy.url, CHAT, &Chat::of_turns("a", 20, 400).body()).0, 200);
        assert_eq!(upstream.heard().pop().unwrap().body.contains(HALF), is_taken, "{last_event}");
        assert_eq!(workdir.read("proxy.log").contains("no summary: "), !is_taken, "{last_event}");
    }
}

#[test]
fn a_complete_response_whose_message_is_broken_is_not_taken() {
    const HALF: &str = "The user went through the entries one by one, and then found that the";
    let text = json!({ "type": "output_text", "text": HALF });
    let after = |start: &str| json!([{ "type": "output_text", "text": format!("{start}{HALF}") }]);
    for (status, phase, parts, is_taken) in [
        ("completed", "final_answer", json!([text]), true),
        ("completed", "commentary", json!([text]), false),
        ("incomplete", "", json!([text]), false),
        ("completed", "", json!([text, { "type": "refusal", "refusal": "No more." }]), false),
        ("completed", "", after("<think>They want a summary.</think>"), true),
        ("completed", "", after("<think>They want a summary. "), false),
        (
            "completed",
            "",
            json!([{ "type": "output_text", "text": format!("{HALF}</think>") }]),
            false,
        ),
        ("completed", "", after("I’m sorry, but I will not go on from: "), false),
        ("completed", "", after("Blocked by the firm: "), false),
    ] {
        let message =
            json!({ "type": "message", "status": status, "phase": phase, "content": parts });
        let response = json!({ "status": "completed", "output": [message] });
        let upstream = Upstream::start(move |_, stream| reply(stream, "200 OK", &response));
        let workdir = Workdir::new();
        let proxy = Serving::proxy(&workdir, &upstream.url, "--window 8000");
        let body = json!({ "model": "m", "input": Chat::of_turns("a", 20, 400).0 });
        assert_eq!(post(&proxy.url, "/responses", &body.to_string()).0, 200);
        assert_eq!(upstream.heard().pop().unwrap().body.contains(HALF), is_taken, "{message}");
    }
}

#[test]
fn a_summary_of_what_the_upstream_silently_dropped_is_not_taken() {
    let upstream = Upstream::start(|heard, stream| {
        let tokens = heard.body.len() / 4;
        let is_partial = heard.is_for_a_summary() && tokens > 2_048;
        let text = if is_partial { "A summary of the last part." } else { "All of it is noted." };
        let choice = json!({ "message": { "content": text.repeat(3) }, "finish_reason": "stop" });
        let usage = json!({ "prompt_tokens": tokens.min(2_048) });
        reply(stream, "200 OK", &json!({ "choices": [choice], "usage": usage }));
    });
    for requests in [&[1, 2, 20][..], &[20]] {
        let workdir = Workdir::new();
        let proxy = Serving::proxy(&workdir, &upstream.url, "--window 8000");
        for &turns in requests {
            assert_eq!(post(&proxy.url, CHAT, &Chat::of_turns("a", turns, 400).body()).0, 200);
        }
        assert!(!upstream.heard().pop().unwrap().body.contains("A summary of the last part."));
        assert_has(&workdir.read("proxy.log"), "no summary: by its usage, the upstream dropped");
    }
}

#[test]
fn its_request_has_the_clients_settings_and_no_others_and_its_refusal_is_logged() {
    let upstream = Upstream::start(|heard, stream| match heard.is_for_a_summary() {
        true => reply(stream, "403 Forbidden", &""),
        false => answer_within(8_000, heard, stream),
    });
    let workdir = Workdir::new();
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 8000");
    let mut settings = json!({ "region": "eu", "store": false, "reasoning_effort": "none" });
    (settings["nvext"], settings["metadata"]) = (json!({ "top_k": 1 }), json!({ "schema": "a" }));
    let mut fields = settings.clone();
    (fields["ebnf"], fields["nvext"]["guided_json"]) = ("root ::= \"a\"".into(), json!({}));
    fields["tools"] = json!([{ "type": "function", "function": { "name": "ls" } }]);
    (fields["tool_choice"], fields["stop"]) = ("required".into(), "\n".into());
    assert_eq!(post(&proxy.url, CHAT, &Chat::of_turns("a", 20, 400).body_with(fields)).0, 200);

    let mut asked = upstream.heard().iter().find(|it| it.is_for_a_summary()).unwrap().json();
    asked.as_object_mut().unwrap().retain(|name, _| name != "model" && name != "messages");
    assert_eq!(asked, settings);
    assert_has(&workdir.read("proxy.log"), "no summary: the upstream refused it, with status 403");
}

#[test]
fn a_reminder_that_changes_with_each_request_undoes_no_summary() {
    let summaries = |changes: usize| {
        let (workdir, upstream) = (Workdir::new(), Upstream::with_window(4_000));
        let proxy = Serving::proxy(&workdir, &upstream.url, "--window 4000");
        let mut chat = Chat::of_turns("a", 2, 300);
        for turn in 0..25 {
            chat.0[2]["content"] =
                format!("Open tasks: {}. {}", turn * changes, paste("r-0", 300)).into();
            chat.say(&proxy, &paste(&format!("t-{turn}"), 300));
        }
        upstream.heard().iter().filter(|it| it.is_for_a_summary()).count()
    };
    let (steady, changing) = (summaries(0), summaries(1));
    assert!(steady > 0 && changing <= steady + 1, "{changing} against {steady}");
}

#[test]
fn the_folded_export_has_summaries_in_place_of_what_they_cover() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(8_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 8000");
    Chat::of_turns("a", 20, 400).say(&proxy, "Well?");
    let listed = workdir.run("export --dir state --json").json();
    let id = listed["conversations"][0]["id"].as_str().unwrap();
    let folded = workdir.run(&format!("export --dir state --folded {id}")).out;
    let (whole, sent) = (&exports(&workdir)[0], upstream.heard().pop().unwrap().body);
    assert!(folded.contains("A summary that is long") && !whole.contains("A summary that is long"));
    assert_eq!(folded.matches("Entry 0 ").count(), sent.matches("Entry 0 ").count());
    assert_eq!(whole.matches("Entry 0 ").count(), 40);
}

#[test]
fn a_summary_that_took_all_its_output_is_not_taken_and_its_request_has_no_cache_key() {
    const HALF: &str = "The user went through the entries one by one, and then found that the";
    for spare in [0, 1] {
        let upstream = Upstream::start(move |heard, stream| {
            let usage = json!({ "completion_tokens": heard.json()["max_tokens"].as_u64().unwrap() - spare });
            let choice = json!({ "message": { "content": HALF }, "finish_reason": "stop" });
            reply(stream, "200 OK", &json!({ "choices": [choice], "usage": usage }));
        });
        let workdir = Workdir::new();
        let proxy = Serving::proxy(&workdir, &upstream.url, "--window 8000");
        let body = Chat::of_turns("a", 20, 400).body_with(json!({ "max_tokens": 500 }));
        let request = super::client().post(format!("{}{CHAT}", proxy.url));
        request.header("cf-aig-cache-key", "turn-21").send(&body).unwrap();
        let heard = upstream.heard();
        assert_eq!(heard.last().unwrap().body.contains(HALF), spare > 0);
        assert!(heard.iter().all(|it| it.head.contains("turn-21") != it.is_for_a_summary()));
    }
}

#[test]
fn a_message_that_sets_the_effort_is_not_summarised() {
    let upstream = Upstream::start(|_, stream| {
        let content = json!([{ "type": "text", "text": "All of it is noted. ".repeat(4) }]);
        reply(stream, "200 OK", &json!({ "content": content, "stop_reason": "end_turn" }));
    });
    let workdir = Workdir::new();
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 4000");
    let mut chat = Chat::of_turns("a", 14, 400);
    let setting =
        json!({ "role": "system", "content": "Be brief.", "output_config": { "effort": "low" } });
    chat.0.insert(3, setting.clone());
    assert_eq!(post(&proxy.url, "/messages", &chat.body_with(json!({ "max_tokens": 9 }))).0, 200);
    let sent = upstream.heard().pop().unwrap();
    assert!(sent.body.contains("All of it is noted.") && sent.body.contains(&setting.to_string()));
}
