//! What scripts rely on: exit statuses, and the shapes of `--json` and `--dump`.

use serde_json::{Value, json};

use super::{BURST, Ended, Workdir, assert_has};

/// A paste over the window is refused, and then exported and cut.
const PASTE: &str = "
hosts = ['extension']
provider = { window = 4096 }
host = { meter = 'exact' }
[[step]]
user = { file = 'paste.txt' }
[[step]]
user = 'Go on.'
";

fn paste() -> String {
    (0..1_000).map(|line| format!("This is line {line}.\n")).collect()
}

fn workdir() -> Workdir {
    Workdir::new().with("paste.toml", PASTE).with("paste.txt", paste())
}

#[test]
fn both_outages_fail_under_the_legacy_policy_and_pass_under_the_default() {
    for (policy, status, verdict) in [("legacy", 1, "fail"), ("default", 0, "pass")] {
        let ended = Workdir::new().run(&format!("run outage --policy {policy} --json"));
        let report = ended.json();
        let runs = report["runs"].as_array().unwrap();
        assert_eq!((ended.status, runs.len()), (status, 4));
        for run in runs {
            let broken = run["violations"].as_array().unwrap();
            let is_stuck = broken.iter().any(|found| found["invariant"] == "bounded-recovery");
            assert!(run["verdict"] == verdict && is_stuck == (status == 1), "{broken:?}");
        }
    }
}

#[test]
fn the_json_report_keeps_its_shape() {
    let report = workdir().run("run paste.toml --planted no-rung-after-tool-results --json").json();
    let run = &report["runs"][0];
    assert_eq!(report["version"], 1);
    assert_eq!([&run["scenario"], &run["host"], &run["verdict"]], ["paste", "extension", "fail"]);
    let violation = &run["violations"][0];
    assert!(violation["invariant"].is_string() && violation["message"].is_string());
    assert!(violation["turn"].is_u64());

    let report = workdir().run("run paste.toml --json").json();
    let turns = report["runs"][0]["turns"].as_array().unwrap();
    let turns: Vec<_> = turns.iter().map(|t| json!([t["outcome"], t["rejections"]])).collect();
    assert_eq!(turns, [json!(["cannot-fit", 0]), json!(["answered", 0])]);
}

#[test]
fn count_and_classify_keep_their_shapes() {
    let reply = r#"{"status": 400, "body": "prompt is too long: 9000 tokens > 8192 maximum"}"#;
    let workdir = Workdir::new().with("a.txt", "hello world").with("reply.jsonl", reply);
    let counts = &workdir.run("count --json a.txt").json()[0];
    assert_eq!(json!([counts["path"], counts["o200k"], counts["cl100k"]]), json!(["a.txt", 2, 2]));
    assert!(counts["estimate"].is_u64());
    let diagnosis = workdir.run("classify reply.jsonl").json();
    assert_eq!(json!([diagnosis["kind"], diagnosis["window"]]), json!(["overflow", 8192]));
}

#[test]
fn a_dump_holds_every_request() {
    let workdir = Workdir::new();
    assert_eq!(workdir.run("run burst.toml --dump out").status, 0);
    assert_eq!(workdir.list("out"), ["burst-extension", "burst-proxy"]);
    let lines = workdir.read("out/burst-proxy/requests.jsonl");
    let requests: Vec<Value> = lines.lines().map(|line| line.parse().unwrap()).collect();
    let heads: Vec<_> =
        requests.iter().map(|r| json!([r["turn"], r["purpose"], r["accepted"]])).collect();
    assert_eq!(heads, [1, 2, 2].map(|turn| json!([turn, "turn", true])));
    assert!(requests[2]["tokens"].as_u64().unwrap() <= 4096);

    let messages = requests[2]["messages"].as_array().unwrap();
    let (first, call, result) = (&messages[0], &messages[3], &messages[5]);
    assert_eq!([&first["role"], &first["kind"], &first["text"]], ["user", "text", "Hello."]);
    assert_eq!(
        [&call["role"], &call["kind"], &call["tool_name"]],
        ["assistant", "tool_call", "bash"]
    );
    assert_eq!([&result["role"], &result["kind"]], ["tool", "tool_result"]);
    assert!(first["id"].is_string() && call["tool_call_id"].is_string());
    assert_eq!(call["tool_call_id"], result["tool_call_id"]);
}

#[test]
fn an_export_is_private_and_holds_the_original() {
    let workdir = workdir();
    assert_eq!(workdir.run("run paste.toml --dump out").status, 0);
    let [name, _requests] = &workdir.list("out/paste-extension")[..] else { panic!("one export") };
    let export = format!("out/paste-extension/{name}");
    assert!(name.ends_with("-overflow.md") && workdir.read(&export).contains(&paste()));
    let sent = workdir.read("out/paste-extension/requests.jsonl");
    assert_has(&sent, name);
    assert!(!sent.contains("This is line 500."));
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(workdir.path(&export).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn without_a_dump_a_run_leaves_no_files() {
    let workdir = workdir();
    let before = workdir.list(".");
    let ended = Ended::of(workdir.command("run paste.toml").env("TMPDIR", workdir.path(".")));
    assert_has(&ended.out, "export");
    assert_eq!((ended.status, workdir.list(".")), (0, before));
}

#[test]
fn list_names_scenarios_and_plays_none() {
    let workdir = Workdir::new();
    let listed = workdir.run("run --list outage");
    assert_eq!(listed.status, 0, "{}", listed.err);
    assert!(listed.out.lines().all(|line| line.starts_with("outage/")), "{}", listed.out);
    assert_has(&listed.out, "outage/dense-spike  ");
    assert_eq!(workdir.run("run --list . --json").json()["scenarios"][0]["name"], "burst");
}

#[test]
fn window_replaces_the_scenarios_own_and_what_it_expected() {
    let scenario = BURST.replace("[host]", "[expect]\nreaches = ['cap']\n[host]\nwindow = 4096");
    let workdir = Workdir::new().with("burst.toml", scenario);
    let verdict = |flags: &str| {
        workdir.run(&format!("run burst.toml --json{flags}")).json()["runs"][0]["verdict"].clone()
    };
    assert_eq!(verdict(" --window 4096"), verdict(""));
    assert_ne!(verdict(""), "inconclusive");
    assert_eq!(verdict(" --window 200000"), "inconclusive");
}

#[test]
fn snapshots_fail_until_they_are_accepted() {
    let workdir = Workdir::new();
    let run = |flags: &str| workdir.run(&format!("run burst.toml --snapshots kept{flags}"));
    let new = run("");
    assert_eq!((new.status, workdir.path("kept").exists()), (1, false));
    assert_has(&new.err, "add --accept");
    assert_eq!((run(" --accept").status, run("").status), (0, 0));

    let accepted = workdir.read("kept/burst.snap");
    workdir.write("kept/burst.snap", format!("\u{feff}{}\r\n", accepted.replace('\n', "\r\n")));
    assert_eq!(run("").status, 0, "as an editor saves it");
    let changed = run(" --window 5000");
    assert_eq!(changed.status, 1);
    assert_has(&changed.err, "\n-  turn 2: ");

    assert_eq!(run(" --policy legacy --accept").status, 1, "accepting a failure does not pass it");
    workdir.write("kept/burst.snap", accepted.replace("version: 1", "version: 2"));
    run(" --accept").assert_refused("kept/burst.snap", "upgrade");
}

#[test]
fn a_snapshot_of_the_proxy_has_a_run_for_each_wire() {
    let scenario = |wires| {
        format!("version = 1\n[provider]\nwindow = 4096\n[proxy]\nwires = {wires}\n[[step]]\n")
    };
    let workdir = Workdir::new()
        .with("one.toml", scenario(r#"["gemini"]"#))
        .with("three.toml", scenario(r#"["chat", "responses", "anthropic"]"#));
    assert_eq!(workdir.run("run one.toml three.toml --snapshots kept --accept").status, 0);
    let runs = |file| workdir.read(file).matches(", 1 turn\n").count();
    assert_eq!((runs("kept/one.snap"), runs("kept/three.snap")), (1, 3));
}
