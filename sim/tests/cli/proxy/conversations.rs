//! Conversations share nothing.

use std::collections::BTreeSet;
use std::sync::{RwLock, mpsc};
use std::thread;

use serde_json::json;

use super::upstream::{Upstream, answer_within, words};
use super::{
    CHAT, Chat, KEY, Serving, client, exports, named_exports, paste, post, try_post,
    wait_until_saved,
};
use crate::Workdir;

#[test]
fn sixteen_clients_and_a_kill_lose_nothing_and_share_nothing() {
    const TURNS: usize = 10;
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(3_000));
    let start = || Some(Serving::proxy(&workdir, &upstream.url, "--window 32768"));
    let (first, (progress, turns)) = (start(), mpsc::channel());
    let url = RwLock::new(first.as_ref().unwrap().url.clone());
    let say = |chat: &mut Chat, text: &str| {
        chat.ask(text);
        let send = |_| {
            let url = url.read().unwrap().clone();
            try_post(&url, CHAT, &chat.body()).ok()
        };
        let (status, reply) = (0..5).find_map(send).expect("the proxy is back");
        assert_eq!(status, 200, "{reply}");
        chat.hear(&reply);
    };
    let mut proxy = first;
    thread::scope(|scope| {
        for client in 0..16 {
            let progress = progress.clone();
            scope.spawn(move || {
                let mut chat = Chat::default();
                // They all begin alike.
                say(&mut chat, "Hello.");
                for turn in 0..TURNS {
                    say(&mut chat, &paste(&format!("c{client}-{turn}"), 600));
                    progress.send(()).unwrap();
                }
            });
        }
        drop(progress);
        for _ in turns.iter().skip(50).step_by(40).take(2) {
            let mut url = url.write().unwrap();
            drop(proxy.take());
            proxy = start();
            *url = proxy.as_ref().unwrap().url.clone();
        }
    });

    let owners = |text: &str| -> BTreeSet<String> {
        words(text).iter().map(|word| word.split('-').next().unwrap().to_owned()).collect()
    };
    let mut named = 0;
    for heard in upstream.heard() {
        let saved = named_exports(&workdir, &heard.body);
        named += saved.len();
        assert!(owners(&(saved.concat() + &heard.body)).len() <= 1, "{}", heard.body);
    }
    assert!(named > 0);
    let exports = exports(&workdir);
    assert!(exports.iter().all(|export| owners(export).len() <= 1));
    assert_eq!(exports.iter().filter(|export| words(export).len() == TURNS).count(), 16);
}

#[test]
fn a_fork_is_led_to_no_text_that_it_lacks() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(2_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 2000");
    let mut shared = Chat::of_turns("both", 3, 300);
    shared.0.pop();
    for name in ["first", "second"] {
        let chat = Chat([shared.0.clone(), Chat::of_turns(name, 1, 3_000).0].concat());
        assert_eq!(post(&proxy.url, CHAT, &chat.body()).0, 200);
    }
    let sent = upstream.heard().pop().unwrap().body;
    let reachable = named_exports(&workdir, &sent).concat() + &sent;
    assert!(reachable.contains("<second-0>") && !reachable.contains("<first-0>"));
}

#[test]
fn a_request_that_is_smaller_than_any_refused_is_tried_as_it_came() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(4_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    let are_whole = |chat: &Chat| {
        assert_eq!(post(&proxy.url, CHAT, &chat.body()).0, 200);
        Vec::from_iter(upstream.heard().iter().map(|it| it.body == chat.body()))
    };
    assert_eq!(are_whole(&Chat::of_turns("a", 14, 400)).last(), Some(&false));
    assert_eq!(are_whole(&Chat::of_turns("a", 8, 400)), [true]);
    let mut chat = Chat::of_turns("a", 12, 400);
    assert_eq!(are_whole(&chat)[..2], [true, false]);
    chat.0.extend(Chat::of_turns("b", 1, 10).0);
    assert!(!are_whole(&chat).contains(&true));
}

#[test]
fn reasoning_that_overflowed_its_own_turn_does_not_shorten_the_next() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(4_000));
    let (proxy, mut chat) =
        (Serving::proxy(&workdir, &upstream.url, ""), Chat::of_turns("a", 6, 400));
    let call =
        json!({ "id": "c", "type": "function", "function": { "name": "ls", "arguments": "{}" } });
    chat.0.push(json!({ "role": "assistant", "reasoning_content": paste("b", 2_000), "tool_calls": [call] }));
    chat.0.push(json!({ "role": "tool", "tool_call_id": "c", "content": "ok" }));
    assert_eq!(post(&proxy.url, CHAT, &chat.body()).0, 200);
    assert_ne!(upstream.heard().pop().unwrap().body, chat.body());
    chat.0.push(json!({ "role": "assistant", "content": "Noted." }));
    chat.ask("Go on.");
    post(&proxy.url, CHAT, &chat.body());
    assert_eq!(upstream.heard()[0].body, chat.body());
}

#[test]
fn a_larger_model_gets_the_whole_history_again() {
    let upstream = Upstream::start(|heard, stream| {
        let is_large = heard.json()["model"] == "large" || heard.head.contains("context-1m");
        answer_within(if is_large { 99_000 } else { 4_000 }, heard, stream);
    });
    let (workdir, mut chat) = (Workdir::new(), Chat::of_turns("a", 12, 400));
    let proxy = Serving::proxy(&workdir, &upstream.url, "");
    chat.say(&proxy, "Go on.");
    assert!(upstream.heard().iter().any(|it| it.is_for_a_summary()));
    chat.ask("Again.");
    for (model, betas) in [("large", "other"), ("m", "other, context-1m-2025-08-07")] {
        let body = chat.body().replace(r#""model":"m""#, &format!(r#""model":"{model}""#));
        let request = client().post(format!("{}{CHAT}", proxy.url)).header("x-api-key", KEY);
        assert_eq!(request.header("anthropic-beta", betas).send(&body).unwrap().status(), 200);
        assert_eq!(upstream.heard()[0].body, body);
    }
}

#[test]
fn a_linked_image_costs_no_text_on_a_guess_and_pixels_are_never_saved() {
    const PIXELS: &str = "iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAIAAAD91Jpz";
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(2_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 2000");
    let mut chat = Chat::of_turns("a", 1, 100);
    let link = json!({ "type": "image_url", "image_url": { "url": "https://example.com/a.png" } });
    chat.0[0]["content"] = json!([{ "type": "text", "text": "Compare." }, link, link, link]);
    chat.0[1]["images"] = json!([{ "b64_json": PIXELS, "revised_prompt": "A <cat>." }]);
    chat.0[1]["content"] =
        json!([{ "type": "drawing", "url": format!("data:image/png;base64,{PIXELS}") }]);
    assert_eq!(post(&proxy.url, CHAT, &chat.body()).0, 200);
    assert_eq!(upstream.heard()[0].body, chat.body());

    chat.0.extend(Chat::of_turns("b", 1, 3_000).0);
    chat.say(&proxy, "Go on.");
    let saved = exports(&workdir).concat();
    assert!(saved.contains("<cat>") && !saved.contains(PIXELS));
}

#[test]
fn an_attachment_that_is_swapped_is_exported_as_it_now_is() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(9_000));
    let (proxy, mut chat) =
        (Serving::proxy(&workdir, &upstream.url, ""), Chat::of_turns("a", 2, 10));
    for file in ["<first>", "<second>"] {
        chat.0[0]["content"] = json!([{ "type": "file", "file": { "file_id": file } }]);
        chat.say(&proxy, "Go on.");
    }
    wait_until_saved(&proxy.url);
    let saved = exports(&workdir).concat();
    assert!(saved.contains("<second>") && !saved.contains("<first>"), "{saved}");
}

#[test]
fn names_links_and_files_are_saved_and_reach_no_fork_that_has_others() {
    let (workdir, upstream) = (Workdir::new(), Upstream::with_window(2_000));
    let proxy = Serving::proxy(&workdir, &upstream.url, "--window 2000");
    for who in ["first", "second"] {
        let mut chat = Chat::of_turns("a", 2, 3_000);
        let word = |what: &str| format!("<{who}-{what}>");
        let content = json!([
            { "type": "text", "text": chat.0[2]["content"] },
            { "type": "image_url", "image_url": { "url": word("link") } },
            { "type": "file", "file": { "file_id": word("file") } },
        ]);
        chat.0[2] = json!({ "role": "user", "name": word("name"), "content": content });
        chat.say(&proxy, &format!("From the {who}."));
        let saved = named_exports(&workdir, &upstream.heard().pop().unwrap().body).concat();
        let listed = ["name", "link", "file"].map(word);
        assert!(listed.iter().all(|it| saved.contains(it)), "{:?}", words(&saved));
        assert_eq!(saved.contains("<first-"), who == "first");
        assert!(exports(&workdir).iter().any(|export| listed.iter().all(|it| export.contains(it))));
    }
}
