//! A refusal binds later requests only for as long as its cause may hold.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::upstream::{Upstream, answer_within, reply};
use super::{CHAT, Chat, Serving, post};
use crate::Workdir;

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
