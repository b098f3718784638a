//! Which requests belong to one client, and so share what the proxy has learned.

use serde_json::json;

use super::upstream::{Upstream, answer_within};
use super::{CHAT, Chat, Serving, client, wait_until_saved};
use crate::Workdir;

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
