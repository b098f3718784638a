//! What the proxy takes a reply to mean, and for whom.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::upstream::{Upstream, answer_within, open_stream, overflow, reply};
use super::{CHAT, Chat, Serving, client, named_exports, paste, post, wait_until_saved};
use crate::{Workdir, assert_has};

#[test]
fn a_limit_binds_its_own_conversation_even_after_a_kill_and_no_other() {
    let upstream = Upstream::start(|heard, stream| {
        answer_within(if heard.head.contains("free-key") { 2_000 } else { 100_000 }, heard, stream);
    });
    let (workdir, mut chat) = (Workdir::new(), Chat::of_turns("a", 10, 600));
    let mut sizes = |key: &str| {
        let proxy = Serving::proxy(&workdir, &upstream.url, "");
        chat.ask("Go on.");
        let request = client().post(format!("{}{CHAT}", proxy.url)).header("x-api-key", key);
        assert_eq!(request.send(chat.body()).unwrap().status(), 200);
        wait_until_saved(&proxy.url);
        (chat.body().len(), Vec::from_iter(upstream.heard().iter().map(|it| it.body.len())))
    };
    // The second request confirms the refusal.
    for _ in 0..2 {
        let (whole, sent) = sizes("free-key");
        assert_eq!(sent[0], whole);
    }
    assert!(sizes("free-key").1.iter().all(|bytes| bytes / 4 <= 2_000));
    let (whole, sent) = sizes("paid-key");
    assert_eq!(sent, [whole]);
}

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

#[test]
fn an_outage_of_any_length_cuts_nothing() {
    for length in [1, 2, 3, 5, 12] {
        let failed = AtomicUsize::new(0);
        let upstream = Upstream::start(move |heard, stream| {
            match failed.fetch_add(1, Ordering::Relaxed) < length {
                true => reply(stream, "502 Bad Gateway", &""),
                false => answer_within(100_000, heard, stream),
            }
        });
        let (workdir, body) = (Workdir::new(), Chat::of_turns("a", 10, 600).body());
        let proxy = Serving::proxy(&workdir, &upstream.url, "");
        assert!((0..=length).any(|_| post(&proxy.url, CHAT, &body).0 == 200));
        assert_eq!(upstream.heard().pop().unwrap().body, body, "after {length} errors");
    }
}

#[test]
fn an_error_that_asks_for_a_wait_goes_straight_to_the_client() {
    let upstream = Upstream::start(|_, stream| reply(stream, "500 Oops\r\nretry-after: 9", &""));
    let workdir = Workdir::new();
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    assert_eq!(post(&proxy.url, CHAT, &Chat::of_turns("a", 10, 600).body()).0, 500);
    assert_eq!(upstream.heard().len(), 1);
}

#[test]
fn a_compressed_overflow_is_healed_and_the_client_is_told() {
    let upstream = Upstream::start(|heard, stream| {
        let tokens = heard.body.len() / 4;
        if tokens <= 8_000 {
            return answer_within(8_000, heard, stream);
        }
        let head = "HTTP/1.1 400 Bad Request\r\nconnection: close\r\ncontent-encoding: gzip";
        write!(stream, "{head}\r\n\r\n").unwrap();
        let mut packed = flate2::write::GzEncoder::new(stream, flate2::Compression::fast());
        write!(packed, "{}", overflow(tokens, 8_000)).unwrap();
    });
    let workdir = Workdir::new();
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    let call = json!({ "id": "1", "function": { "name": "cat", "arguments": "{}" } });
    let chat = Chat(vec![
        json!({ "role": "user", "content": "Read it." }),
        json!({ "role": "assistant", "tool_calls": [call] }),
        json!({ "role": "tool", "tool_call_id": "1", "content": paste("a-1", 20_000) }),
    ]);
    let reply = client().post(format!("{}{CHAT}", proxy.url)).send(chat.body()).unwrap();
    assert_eq!(reply.status(), 200);
    assert_has(reply.headers()["x-overbrim"].to_str().unwrap(), "sent 2 of 3 messages whole");
    let [_, healed] = &upstream.heard()[..] else { panic!("the window was stated") };
    assert!(healed.body.len() / 4 > 4_000, "half of the window is in use");
    assert_has(&named_exports(&workdir, &healed.body).concat(), "<a-1>");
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
fn a_window_that_has_grown_is_found_and_the_summaries_go() {
    let window = Arc::new(AtomicUsize::new(4_000));
    let present = window.clone();
    let upstream = Upstream::start(move |heard, stream| {
        answer_within(present.load(Ordering::Relaxed), heard, stream);
    });
    let workdir = Workdir::new();
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    let mut chat = Chat::of_turns("a", 14, 400);
    let went_whole = (0..11).map(|turn| {
        window.store(if turn < 2 { 4_000 } else { 16_000 }, Ordering::Relaxed);
        chat.say(&proxy, "And then?");
        upstream.heard().pop().unwrap().body.matches("Entry 0 ").count() == 28
    });
    assert_eq!(Vec::from_iter(went_whole), [&[false; 8][..], &[true; 3]].concat());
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
fn errors_about_output_a_schema_or_a_queue_are_passed_on() {
    for message in [
        "Could not finish the message because max_tokens or model output limit was reached. \
         Please try again with higher max_tokens.",
        "The request queue is full.",
        "Invalid schema for response_format 'x': its strings exceed the limit of 15000 characters",
        "Invalid 'instructions': string too long. Expected a string with maximum length 256000",
    ] {
        let error = json!({ "error": { "message": message, "type": "invalid_request_error" } });
        let upstream = Upstream::start(move |_, stream| reply(stream, "400 Bad Request", &error));
        let workdir = Workdir::new();
        let proxy = Serving::proxy(&workdir, &upstream.url, "");
        assert_eq!(post(&proxy.url, CHAT, &Chat::of_turns("a", 8, 400).body()).0, 400);
        assert_eq!(upstream.heard().len(), 1, "{message}");
    }
}

#[test]
fn summaries_that_did_not_help_shorten_no_later_request() {
    let upstream = Upstream::start(|heard, stream| match heard.body.contains("response_format") {
        true => reply(stream, "413 Too Large", &json!({ "error": "request entity too large" })),
        false => answer_within(16_000, heard, stream),
    });
    let workdir = Workdir::new();
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    let mut chat = Chat::of_turns("a", 14, 400);
    assert_eq!(post(&proxy.url, CHAT, &chat.body_with(json!({ "response_format": {} }))).0, 413);
    assert!(upstream.heard().iter().any(|it| it.is_for_a_summary()));
    for _ in 0..2 {
        chat.ask("And then?");
        assert_eq!(post(&proxy.url, CHAT, &chat.body()).0, 200);
        assert_eq!(
            Vec::from_iter(upstream.heard().iter().map(|it| it.body == chat.body())),
            [true]
        );
    }
}

#[test]
fn a_key_tells_two_users_apart_wherever_it_stands() {
    for place in ["cf-access-client-secret", "cookie", "query", "body", "x-acme-pass", "field"] {
        let upstream = Upstream::start(|heard, stream| {
            let is_small = heard.head.contains("small") || heard.body.contains("small");
            answer_within(if is_small { 4_000 } else { 16_000 }, heard, stream);
        });
        let workdir = Workdir::new();
        let proxy = Serving::proxy(&workdir, &upstream.url, "");
        for (user, is_whole) in [("small", false), ("large", true)] {
            let key_in = |wanted| if place == wanted { user } else { "" };
            let fields = json!({ "api_key": key_in("body"), "route": { "to": key_in("field") } });
            let body = Chat::of_turns("a", 14, 400).body_with(fields);
            let url = format!("{}{CHAT}?code={}", proxy.url, key_in("query"));
            let header = if ["query", "body", "field"].contains(&place) { "" } else { user };
            client().post(url).header(place, header).send(&body).unwrap();
            assert_eq!(upstream.heard().pop().unwrap().body == body, is_whole, "{place}");
        }
    }
}

#[test]
fn a_header_that_changes_with_each_request_brings_only_a_few_more_tries() {
    for (header, tries) in [("x-span", 4), ("x-acme", 7)] {
        let (upstream, workdir) = (Upstream::with_window(4_000), Workdir::new());
        let proxy = Serving::proxy(&workdir, &upstream.url, "");
        let mut chat = Chat::of_turns("a", 14, 400);
        let was_tried_whole = (0..8).map(|number| {
            chat.ask("And then?");
            let (request, body) = (client().post(format!("{}{CHAT}", proxy.url)), chat.body());
            request.header(header, number).send(&body).unwrap();
            chat.0.push(json!({ "role": "assistant", "content": "Noted." }));
            upstream.heard()[0].body == body
        });
        assert!(was_tried_whole.eq((0..8).map(|number| number < tries)), "{header}");
    }
}

#[test]
fn clients_that_differ_only_in_an_unknown_header_share_no_summary() {
    let (upstream, workdir) = (Upstream::with_window(4_000), Workdir::new());
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    let body = Chat::of_turns("a", 14, 400).body();
    for (user, is_new) in (0..6).map(|user| (user, true)).chain([(2, false)]) {
        client().post(format!("{}{CHAT}", proxy.url)).header("x-acme", user).send(&body).unwrap();
        let heard = upstream.heard();
        assert_eq!(heard.iter().any(|it| it.is_for_a_summary()), is_new, "{user}");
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
        assert!(
            (1..=if window == 3_001 { 6 } else { 3 + throttles }).contains(&tests),
            "{tests} tests"
        );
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

#[test]
fn the_clients_own_request_is_tried_where_the_shorter_one_is_at_fault() {
    for error in [r#"{"error": "Expected a thinking block"}"#, ""] {
        let body = Chat::of_turns("a", 14, 400).body();
        let whole = body.clone();
        let upstream = Upstream::start(move |heard, stream| {
            match heard.body == whole || !heard.body.contains("And now?") {
                true => answer_within(16_000, heard, stream),
                false => reply(stream, "400 Bad Request", &error),
            }
        });
        let workdir = Workdir::new();
        let proxy = Serving::proxy(&workdir, &upstream.url, "--window 4000");
        assert_eq!(post(&proxy.url, CHAT, &body).0, 200, "{error}");
    }
}

#[test]
fn an_overflow_that_does_not_come_again_shortens_no_later_request() {
    let upstream = Upstream::start(|heard, stream| {
        let has_searched = heard.body.ends_with("Search.\"}]}");
        answer_within(if has_searched { 4_000 } else { 16_000 }, heard, stream);
    });
    let workdir = Workdir::new();
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    let mut chat = Chat::of_turns("a", 14, 400);
    let went_whole = ["Search.", "And then?", "And then?"].map(|prompt| {
        chat.say(&proxy, prompt);
        upstream.heard().pop().unwrap().body.matches("Entry 0 ").count() == 28
    });
    assert_eq!(went_whole, [false, true, true]);
}

#[test]
fn a_request_whose_attachment_was_swapped_is_tried_as_it_came() {
    let upstream = Upstream::start(|heard, stream| {
        answer_within(if heard.body.contains("large.png") { 4_000 } else { 16_000 }, heard, stream);
    });
    let workdir = Workdir::new();
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    let went_whole = ["large", "large", "large", "small"].map(|name| {
        let mut chat = Chat::of_turns("a", 14, 400);
        let image = json!({ "type": "image_url", "image_url": { "url": format!("{name}.png") } });
        chat.0.push(json!({ "role": "user", "content": [image] }));
        assert_eq!(post(&proxy.url, CHAT, &chat.body()).0, 200);
        upstream.heard().pop().unwrap().body == chat.body()
    });
    assert_eq!(went_whole, [false, false, false, true]);
}

#[test]
fn an_empty_reply_with_no_usage_is_an_overflow_only_if_a_long_test_gets_one_too() {
    for (is_full, window) in [(false, 100_000), (false, 9_000), (true, 100_000)] {
        let upstream = Upstream::start(move |heard, stream| {
            let is_empty = heard.body.len() > 16_000 && (is_full || heard.body.contains("Entry"));
            let choice = json!({ "message": { "content": "" }, "finish_reason": "length" });
            match is_empty {
                true => reply(stream, "200 OK", &json!({ "choices": [choice] })),
                false => answer_within(window, heard, stream),
            }
        });
        let workdir = Workdir::new();
        let proxy = Serving::proxy(&workdir, &upstream.url, "");
        let body = Chat::of_turns("a", 14, 400).body_with(json!({ "max_tokens": 500 }));
        assert_eq!(post(&proxy.url, CHAT, &body).1.contains("Noted."), is_full);
        assert_eq!(upstream.heard().len() == 3, !is_full);
    }
}

#[test]
fn a_server_error_that_blames_the_size_without_a_figure_is_tested() {
    for failures in [1, usize::MAX] {
        let tries = AtomicUsize::new(0);
        let upstream = Upstream::start(move |heard, stream| {
            let error = json!({ "error": { "message": "Context size has been exceeded." } });
            match heard.body.len() > 40_000 && tries.fetch_add(1, Ordering::Relaxed) < failures {
                true => reply(stream, "500 Internal Server Error", &error),
                false => answer_within(100_000, heard, stream),
            }
        });
        let workdir = Workdir::new();
        let proxy = Serving::proxy(&workdir, &upstream.url, "");
        let body = Chat::of_turns("a", 14, 800).body();
        assert_eq!(post(&proxy.url, CHAT, &body).0, 200);
        assert_eq!(upstream.heard().pop().unwrap().body == body, failures == 1);
    }
}
