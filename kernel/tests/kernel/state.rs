//! What the kernel remembers: it follows the host's history, and is checked when it is opened.

use overbrim_kernel::{Kind, Message, Outcome, State, Summary, Tags, Text};
use serde_json::json;

use crate::host::{Host, text};

/// Fifteen messages, `b1` inside `b2`, one export, one stored cut and one cut in flight.
fn busy() -> Host {
    let mut host = Host::new(100_000, "nudge_repeats = 0");
    host.chat(6, 3_000);
    for (start, end, chars) in [("m1", "m2", 900), ("b1", "b1", 60)] {
        let summary = Summary::new(start, end, "s".repeat(chars));
        host.with(|kernel, state, conversation| kernel.compress(state, conversation, &summary))
            .unwrap();
    }
    host.tool("bash", 9_000).send();
    host.user(70_000).request();
    host
}

#[test]
fn nested_blocks_and_cuts_in_flight_survive_storing() {
    let mut host = busy();
    let stored = serde_json::to_string(&host.state).unwrap();
    let expected = host.request().messages;
    host.state = serde_json::from_str(&stored).unwrap();
    assert_eq!(host.request().messages, expected);
}

#[test]
fn a_state_that_names_anything_past_what_it_holds_is_refused() {
    let sound = serde_json::to_value(busy().state).unwrap();
    let damages = [
        ("/entries/0/block", json!("b3")),
        ("/entries/0/export", json!(1)),
        ("/entries/13/cut/marker", json!({ "exported": 1 })),
        ("/blocks/0/parent", json!("b1")),
        ("/blocks/0/parent", json!("b3")),
        ("/blocks/1/parent", json!("b1")),
        ("/in_flight/restored", json!(["m16"])),
        ("/entries/13/cut/rest", json!({ "file": { "export": 1 } })),
        ("/in_flight/cuts/0/0", json!("m16")),
        ("/in_flight/cuts/0/1/marker", json!({ "exported": 1 })),
        ("/in_flight/handoff", json!({ "kind": "handoff", "text": "", "covers": ["b3"] })),
    ];
    for (path, value) in damages {
        let mut state = sound.clone();
        let (holder, key) = path.rsplit_once('/').unwrap();
        match (state.pointer_mut(holder).expect(path), key.parse::<usize>()) {
            (list, Ok(index)) => list[index] = value,
            (object, Err(_)) => object[key] = value,
        }
        let error = serde_json::from_value::<State>(state).expect_err(path);
        assert!(error.to_string().contains("does not hold"), "{path}: {error}");
    }
}

#[test]
fn messages_alike_in_id_and_text_have_refs_of_their_own() {
    let mut host = Host::new(10_000, "");
    host.tags = Tags::Text;
    host.history = vec![Message::new("same", Kind::User, "Again."); 3];
    let refs: Vec<u32> = host.send().messages.iter().map(|m| m.tag().unwrap().number()).collect();
    assert_eq!(refs, [1, 2, 3]);
}

#[test]
fn of_the_kernels_own_messages_only_a_nudge_is_dropped_when_handed_back() {
    let mut host = Host::new(10_000, "");
    host.history = ["overbrim:b1", "overbrim:nudge", "overbrim:other", "mine"]
        .map(|id| Message::new(id, Kind::User, "Hello."))
        .into();
    let request = host.send();
    let ids: Vec<&str> = request.messages.iter().map(Message::id).collect();
    assert_eq!(ids, ["overbrim:b1", "overbrim:other", "mine"]);
}

#[test]
fn new_schemas_and_tags_are_counted_afresh() {
    let mut host = Host::new(10_000, "");
    host.user(100);
    let sizes = [(50, Tags::None), (700, Tags::None), (700, Tags::Text)].map(|(chars, tags)| {
        let schemas = Text::from(text(chars));
        host.tags = tags;
        let outcome = host.with(|kernel, state, conversation| {
            kernel.turn(state, &conversation.with_schemas(&schemas))
        });
        let Outcome::Send(request) = outcome else { panic!("{outcome:?}") };
        request.tokens
    });
    assert_eq!(sizes, [158, 808, 816]);
}
