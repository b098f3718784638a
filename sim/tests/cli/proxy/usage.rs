//! When low usage shows that the upstream dropped input, and when it does not.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::upstream::{Upstream, open_stream, overflow, reply};
use super::{CHAT, Chat, Serving, paste, post};
use crate::Workdir;

#[test]
fn old_reasoning_is_over_the_window_only_where_the_upstream_counts_it() {
    for (is_counted, whole_turns) in [(false, 8), (true, 4)] {
        let upstream = Upstream::start(move |heard, stream| {
            let thoughts =
                if is_counted { 0 } else { heard.body.matches("reasoning_content").count() };
            let usage = json!({ "prompt_tokens": heard.body.len() / 4 - 990 * thoughts });
            let message = json!({ "role": "assistant", "content": "Noted." });
            let choice = json!({ "message": message, "finish_reason": "stop" });
            reply(stream, "200 OK", &json!({ "choices": [choice], "usage": usage }));
        });
        let (workdir, mut chat) = (Workdir::new(), Chat::default());
        let proxy = Serving::proxy(&workdir, &upstream.url, "--window 4200");
        let passes_whole = |turn: &usize| {
            chat.ask(&format!("Question {turn}?"));
            let body = chat.body();
            post(&proxy.url, CHAT, &body);
            let thought = "so it is all well. ".repeat(200) + &format!("{turn:.<200}");
            chat.0.push(
                json!({ "role": "assistant", "content": "Yes.", "reasoning_content": thought }),
            );
            upstream.heard().pop().unwrap().body == body
        };
        assert_eq!((0..8).take_while(passes_whole).count(), whole_turns);
    }
}

/// Usage that is far under the request shows a silent truncation, unless the provider had a reason.
#[test]
fn low_usage_counts_only_where_the_provider_edits_nothing() {
    let thinking = json!({ "edits": [{ "type": "clear_thinking_20251015", "keep": "all" }] });
    let results = json!({ "edits": [{ "type": "clear_tool_uses_20250919" }] });
    let page =
        json!({ "type": "web_search_result", "encrypted_content": "c2VhbGVk".repeat(9_000) });
    let search = json!([
        { "type": "server_tool_use", "id": "s", "name": "web_search", "input": {} },
        { "type": "web_search_tool_result", "tool_use_id": "s", "content": [page] },
    ]);
    for (edits, first_reply, is_truncation) in
        [(thinking, json!("Hm."), true), (results, json!("Hm."), false), (json!({}), search, false)]
    {
        let upstream = Upstream::start(|heard, stream| {
            let usage = json!({ "input_tokens": (heard.body.len() / 4).min(1_500) });
            let content = json!([{ "type": "text", "text": "Noted." }]);
            let body = json!({ "content": content, "stop_reason": "end_turn", "usage": usage });
            reply(stream, "200 OK", &body);
        });
        let workdir = Workdir::new();
        let proxy = Serving::proxy(&workdir, &upstream.url, "");
        let mut changed = false;
        for turns in 1..if first_reply.is_array() { 4 } else { 12 } {
            let mut chat = Chat::of_turns("a", turns, 300);
            chat.0[1]["content"] = first_reply.clone();
            let body = chat.body_with(json!({ "max_tokens": 100, "context_management": edits }));
            assert_eq!(post(&proxy.url, "/messages", &body).0, 200);
            changed |= upstream.heard().pop().unwrap().body != body;
        }
        assert_eq!(changed, is_truncation, "{edits}");
    }
}

#[test]
fn lower_usage_that_the_request_or_the_reply_explains_is_no_truncation() {
    for (second_model, fields) in [
        ("b", json!({})),
        ("a", json!({ "tool_choice": "none" })),
        ("a", json!({ "transforms": ["middle-out"] })),
        ("a", json!({ "data_sources": [{ "type": "azure_search" }] })),
    ] {
        let answers = AtomicUsize::new(0);
        let upstream = Upstream::start(move |heard, stream| {
            let is_later = answers.fetch_add(1, Ordering::Relaxed) >= 4;
            let (model, bytes_a_token) = if is_later { (second_model, 8) } else { ("a", 4) };
            let choice = json!({ "message": { "content": "Noted." }, "finish_reason": "stop" });
            let usage = json!({ "prompt_tokens": heard.body.len() / bytes_a_token });
            reply(
                stream,
                "200 OK",
                &json!({ "model": model, "choices": [choice], "usage": usage }),
            );
        });
        let workdir = Workdir::new();
        let proxy = Serving::proxy(&workdir, &upstream.url, "");
        for turns in 10..15 {
            let fields = if turns < 14 { json!({}) } else { fields.clone() };
            let body = Chat::of_turns("a", turns, 400).body_with(fields);
            assert_eq!(post(&proxy.url, CHAT, &body).0, 200);
            assert_eq!(Vec::from_iter(upstream.heard().iter().map(|it| it.body == body)), [true]);
        }
    }
}

#[test]
fn reasoning_that_the_template_strips_from_old_replies_is_no_truncation() {
    let upstream = Upstream::start(|heard, stream| {
        let parts = heard.body.split("<think>").map(|it| it.rsplit("</think>").next().unwrap());
        let choice = json!({ "message": { "content": "Noted." }, "finish_reason": "stop" });
        let usage = json!({ "prompt_tokens": parts.map(str::len).sum::<usize>() / 4 });
        reply(stream, "200 OK", &json!({ "choices": [choice], "usage": usage }));
    });
    let workdir = Workdir::new();
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    let mut chat = Chat::default();
    for _ in 0..6 {
        chat.ask(&paste("a-1", 400));
        assert_eq!(post(&proxy.url, CHAT, &chat.body()).0, 200);
        assert_eq!(
            Vec::from_iter(upstream.heard().iter().map(|it| it.body == chat.body())),
            [true]
        );
        let content = format!("<think>{}</think>Noted.", paste("b-1", 2_000));
        chat.0.push(json!({ "role": "assistant", "content": content }));
    }
}

#[test]
fn low_usage_cuts_nothing_where_a_long_test_is_read_whole_or_refused() {
    for (window, stream, throttles) in [
        (100_000, false, 0),
        (3_000, false, 0),
        (3_001, false, 0),
        (100_000, true, 0),
        (100_000, false, 1),
    ] {
        let tests = AtomicUsize::new(0);
        let upstream = Upstream::start(move |heard, socket| {
            let is_a_test = heard.body.contains("test a limit");
            if is_a_test && tests.fetch_add(1, Ordering::Relaxed) < throttles {
                return reply(socket, "429 Too Many Requests", &"Slow down.");
            }
            // It strips something that the proxy does not know of.
            let parts = heard.body.split("{{").map(|it| it.rsplit("}}").next().unwrap());
            let tokens = parts.map(str::len).sum::<usize>() / 4;
            let choice = json!({ "delta": { "content": "Noted." }, "finish_reason": "stop" });
            let answer = json!({ "choices": [choice], "usage": { "prompt_tokens": tokens } });
            match (tokens > window, stream) {
                (true, _) if window == 3_001 => reply(socket, "413 Content Too Large", &""),
                (true, _) => reply(socket, "400 Bad Request", &overflow(tokens, window)),
                (_, true) => open_stream(socket, &format!("data: {answer}\n\ndata: [DONE]\n\n")),
                _ => reply(socket, "200 OK", &answer),
            }
        });
        let workdir = Workdir::new();
        let proxy = Serving::proxy(&workdir, &upstream.url, "");
        let (mut chat, mut tests) = (Chat::default(), 0);
        for _ in 0..6 {
            chat.ask(&paste("a-1", 300));
            let body = chat.body_with(json!({ "stream": stream }));
            assert_eq!(post(&proxy.url, CHAT, &body).0, 200);
            let (own, others): (Vec<_>, Vec<_>) =
                upstream.heard().into_iter().partition(|it| it.body == body);
            assert!(own.len() == 1 && others.iter().all(|it| it.body.contains("test a limit")));
            tests += others.len();
            let content = ["{{", &paste("b-1", 3_000), "}}Noted."].concat();
            chat.0.push(json!({ "role": "assistant", "content": content }));
        }
        // Under a limit on bytes, each doubt takes two tests in words and two in dense text.
        let most = if window == 3_001 { 3 * 4 } else { 3 + throttles };
        assert!((1..=most).contains(&tests), "{tests} tests");
    }
}
