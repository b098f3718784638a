//! `overbrim recall`.

use serde_json::{Value, json};

use crate::proxy::upstream::{Upstream, reply};
use crate::{Ended, Workdir, assert_has};

const KEY: &str = "sk-never-shown";

fn with_summariser(workdir: &Workdir, url: &str) -> Ended {
    let flags =
        format!("--window 4096 --rounds 2 --summariser {url} --summariser-model small --json");
    Ended::of(workdir.command(&format!("recall {flags}")).env("OVERBRIM_SUMMARISER_KEY", KEY))
}

fn causes(report: &Value) -> Vec<&str> {
    let mut causes: Vec<_> =
        report["lost"].as_array().unwrap().iter().flat_map(|it| it["cause"].as_str()).collect();
    causes.sort_unstable();
    causes.dedup();
    causes
}

#[test]
fn our_kernel_keeps_every_fact_that_the_scripted_model_repeats() {
    let ended = Workdir::new().run("recall --rounds 3 --min 1 --json");
    let last = ended.json()["rows"][14].take();
    let expected = json!({ "round": 3, "kind": "preference", "planted": 6, "visible": 6, "subject": "overbrim" });
    assert_eq!((ended.status, last), (0, expected));
}

#[test]
fn facts_go_into_a_recording_and_the_table_says_where_they_went() {
    let turn = |n| {
        ["user", "assistant"]
            .map(|role| json!({ "role": role, "content": format!("Note {n}.\n").repeat(60) }))
    };
    let workdir =
        Workdir::new().with("chat.json", json!(Vec::from_iter((0..24).flat_map(turn))).to_string());
    let ended = workdir.run("recall chat.json --window 4096 --set nudge_from=1 --html recall.html");
    assert_eq!(ended.status, 1, "{}", ended.err);
    assert_has(&ended.err, "only 3 rounds");
    ["round 3", "dropped or cut, with no summary", "under 0.9 at the end"]
        .iter()
        .for_each(|it| assert_has(&ended.out, it));
    assert_has(&workdir.read("recall.html"), "never push");
}

#[test]
fn a_real_summariser_is_asked_once_and_its_key_is_never_kept() {
    let upstream = Upstream::start(|_, stream| {
        let message =
            json!({ "content": "They talked about many things, and none of them is named here." });
        reply(
            stream,
            "200 OK",
            &json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }),
        );
    });
    let workdir = Workdir::new();
    let first = with_summariser(&workdir, &upstream.url);
    assert_eq!((first.status, causes(&first.json())), (1, vec!["left-out"]));
    assert_has(&first.err, "requests of ");
    let heard = upstream.heard();
    assert!(
        heard[0].head.contains(&format!("bearer {KEY}")) && heard[0].json()["model"] == "small"
    );

    assert_eq!(with_summariser(&workdir, &upstream.url).out, first.out);
    assert!(upstream.heard().is_empty());
    let files = walkdir::WalkDir::new(workdir.path(".overbrim")).into_iter().flatten();
    assert!(
        !files.flat_map(|it| std::fs::read_to_string(it.path())).collect::<String>().contains(KEY)
    );
}

#[test]
fn a_summariser_that_fails_gives_no_score() {
    let upstream = Upstream::start(|_, stream| {
        reply(stream, "401 Unauthorized", &format!("Wrong key: {KEY}"))
    });
    let ended = with_summariser(&Workdir::new(), &upstream.url);
    assert_eq!((ended.status, causes(&ended.json())), (2, vec![]));
    assert_has(&ended.out, "answered 401: Wrong key: [the key]");
}
