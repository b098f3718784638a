//! From a recording to a bug report.

use serde_json::json;

use super::{Workdir, assert_has};

/// Every text, name and id in it has `quince`. The results overflow a window of 4,096.
fn workdir() -> Workdir {
    let (id, text) = ("quince_id", "quince jam ".repeat(2_000));
    let function = json!({ "name": "quince_tool", "arguments": r#"{"quince": 1}"# });
    let log = json!([
        { "role": "system", "content": "Mind the quince." },
        { "role": "user", "content": "Any quince?" },
        { "role": "assistant", "content": "Quince!", "reasoning": "quince", "tool_calls": [{ "id": id, "function": function }] },
        { "role": "tool", "tool_call_id": id, "content": text },
        { "role": "assistant", "content": "No quince." },
    ]);
    Workdir::new().with("quince.json", log.to_string())
}

#[test]
fn a_shrunk_recording_still_fails_and_holds_none_of_its_words() {
    let workdir = workdir();
    let flags = "--window 4096 --policy legacy --json";
    let replayed = workdir.run(&format!("replay quince.json {flags}")).json();
    let shrunk = workdir.run(&format!("shrink quince.json {flags} --out bug.toml"));
    assert_eq!(shrunk.status, 1, "{}", shrunk.err);
    assert!(!(workdir.read("bug.toml") + &shrunk.out).to_lowercase().contains("quince"));
    let again = workdir.run("run bug.toml --policy legacy --json").json();
    let broken = &shrunk.json()["violation"]["invariant"];
    for report in [replayed, again] {
        let mut runs = report["runs"].as_array().unwrap().iter();
        assert!(runs.any(|run| run["violations"][0]["invariant"] == *broken), "{report}");
    }
}

#[test]
fn a_sound_recording_loses_its_words_too() {
    let ended = workdir().run("shrink quince.json --window 65536");
    assert_eq!(ended.status, 0);
    assert_has(&ended.out, "[[step]]");
    assert!(!ended.out.to_lowercase().contains("quince"));
    workdir().run("shrink quince.json").assert_refused("quince.json", "add --window");
}
