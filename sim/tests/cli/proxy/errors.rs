//! What the proxy takes an error to mean.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::upstream::{Upstream, answer_within, overflow, reply};
use super::{CHAT, Chat, Serving, client, named_exports, paste, post};
use crate::{Workdir, assert_has};

fn with_a_long_result() -> Chat {
    let call = json!({ "id": "1", "function": { "name": "cat", "arguments": "{}" } });
    Chat(vec![
        json!({ "role": "user", "content": "Read it." }),
        json!({ "role": "assistant", "tool_calls": [call] }),
        json!({ "role": "tool", "tool_call_id": "1", "content": paste("a-1", 20_000) }),
    ])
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
    let chat = with_a_long_result();
    let reply = client().post(format!("{}{CHAT}", proxy.url)).send(chat.body()).unwrap();
    assert_eq!(reply.status(), 200);
    assert_has(reply.headers()["x-overbrim"].to_str().unwrap(), "sent 2 of 3 messages whole");
    let [_, healed] = &upstream.heard()[..] else { panic!("the window was stated") };
    assert!(healed.body.len() / 4 > 4_000, "half of the window is in use");
    assert_has(&named_exports(&workdir, &healed.body).concat(), "<a-1>");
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

#[test]
fn a_local_server_that_closes_the_connection_after_a_stream_loses_no_request() {
    let upstream = Upstream::start(|heard, stream| {
        let tokens = heard.body.len() / 4;
        if tokens <= 4_000 {
            return answer_within(4_000, heard, stream);
        }
        let event = format!("data: {}\n\n", overflow(tokens, 4_000));
        let head = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked";
        let reply = format!("{head}\r\n\r\n{:x}\r\n{event}\r\n0\r\n\r\n", event.len());
        stream.write_all(reply.as_bytes()).unwrap();
        // It closes as soon as anything more comes.
        drop(stream.peek(&mut [0]));
    });
    let workdir = Workdir::new();
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    let chat = with_a_long_result();
    assert_eq!(post(&proxy.url, CHAT, &chat.body()).0, 200);
}
