//! Search in the user's own world, the failures that it remembers, and flags that would do nothing.

use serde_json::json;

use crate::{Workdir, assert_has};

/// Every character is a token.
fn tokenizer() -> String {
    let model =
        json!({ "type": "BPE", "unk_token": "?", "vocab": { "?": 0, "a": 1 }, "merges": [] });
    json!({ "version": "1.0", "added_tokens": [], "model": model }).to_string()
}

#[test]
fn a_finding_keeps_the_users_window_and_plays_by_itself() {
    let workdir = Workdir::new()
        .with("rules.md", "\u{feff}Be brief.\r\nBe kind.")
        .with("tools.json", r#"[{"name": "find"}]"#);
    let flags = "--policy legacy --cases 3 --window 20000 --system rules.md --tools tools.json";
    let found = workdir.run(&format!("explore {flags} --json")).json();
    let file = found["failures"][0]["file"].as_str().unwrap();
    for wanted in ["window = 20000", "Be brief.\nBe kind.", r#""name":"find""#] {
        assert_has(&workdir.read(file), wanted);
    }
    assert_eq!(workdir.run(&format!("run {file} --policy legacy")).status, 1);
}

#[test]
fn a_tokenizer_file_is_found_from_the_scenario_and_counts() {
    let scenario = |name| {
        format!(
            "provider = {{ window = 2048, tokenizer = '{name}' }}\nstep = [{{ user = '{}' }}]",
            "a b ".repeat(600)
        )
    };
    let workdir = Workdir::new().with("in/Tokenizer.json", tokenizer()).with("in/notes.json", "{}");
    let outcome = |name| {
        workdir.write("in/long.toml", scenario(name));
        workdir.run("run in/long.toml --json")
    };
    assert_eq!(outcome("O200K").json()["runs"][0]["turns"][0]["outcome"], "answered");
    assert_eq!(outcome("Tokenizer.json").json()["runs"][0]["turns"][0]["outcome"], "cannot-fit");
    assert_has(
        &outcome("notes.json").err,
        "long.toml:1: in/notes.json: is not a Hugging Face tokenizer",
    );
    assert_has(&outcome("o100k").err, "write o200k, cl100k, r50k or the path");
    assert_eq!(
        workdir.run("explore --cases 3 --window 4096 --tokenizer in/Tokenizer.json").status,
        0
    );
}

#[test]
fn a_failure_is_remembered_and_a_damaged_one_is_skipped() {
    let workdir = Workdir::new();
    let explore =
        |cases| workdir.run(&format!("explore --policy legacy --database kept --cases {cases}"));
    assert_eq!(explore(0).status, 0);
    explore(4);
    assert_has(&explore(0).out, "broke in a remembered case");
    for file in walkdir::WalkDir::new(workdir.path("kept")).min_depth(3) {
        std::fs::write(file.unwrap().path(), "step = [").unwrap();
    }
    let ended = explore(0);
    assert_eq!(ended.status, 0);
    assert_has(&ended.err, "damaged, and was skipped");
}

#[test]
fn a_flag_that_would_be_ignored_says_why() {
    for (command, flag) in [
        ("run --list --policy legacy", "--policy"),
        ("diff legacy default --meter exact", "--meter"),
        ("shrink outage --tokenizer r50k", "--tokenizer"),
        ("explore --agent pi --tools [{\"name\":\"a\"}]", "--tools"),
        ("explore --with switch", "--with switch"),
        ("diff default legacy --json --all", "--all"),
    ] {
        let ended = Workdir::new().run(command);
        assert_eq!(ended.status, 2, "{command}");
        assert_has(&ended.err, &format!("{flag} would be ignored: "));
    }
}
