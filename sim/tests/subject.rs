//! `--subject`, against our own kernel and against shell scripts that misbehave.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

const OVERBRIM: &str = env!("CARGO_BIN_EXE_overbrim");
const HELLO: &str = r#"read -r _; echo '{"name": "script", "unknown": 1}'"#;
const SMALL: &str = "[provider]\nwindow = 4096\n[[step]]\nuser = 'Hi'\nreply = 'Hello'\n";

struct Ran {
    status: Option<i32>,
    report: Value,
    stderr: String,
}

fn overbrim(args: &[&str]) -> Ran {
    let output = Command::new(OVERBRIM).args(args).arg("--json").output().unwrap();
    Ran {
        status: output.status.code(),
        report: serde_json::from_slice(&output.stdout).unwrap_or_default(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn play(scenario: &str, args: &[&str]) -> Ran {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, scenario).unwrap();
    overbrim(&[&["run", file.path().to_str().unwrap()], args].concat())
}

/// A subject that answers each turn by running `reply`.
fn answering(reply: &str) -> String {
    format!("{HELLO}; while read -r line; do {reply}; done")
}

fn kernel(flags: &str) -> String {
    format!("{} kernel {flags}", shell_words::quote(OVERBRIM))
}

/// On both hosts, so the second got a new process.
#[track_caller]
fn assert_breaks(ran: &Ran, invariant: &str, words: &[&str]) {
    assert_eq!(ran.status, Some(1), "{}", ran.stderr);
    for run in 0..2 {
        let violations = ran.report["runs"][run]["violations"].as_array().unwrap();
        let found = violations.iter().find(|found| found["invariant"] == invariant);
        let message = found.and_then(|found| found["message"].as_str()).unwrap_or_default();
        assert!(words.iter().all(|word| message.contains(word)), "{violations:?}");
    }
}

#[track_caller]
fn assert_same_as_in_process(args: &[&str], flags: &str) {
    let inside = overbrim(args);
    let outside = overbrim(&[args, &["--subject", &kernel(flags)]].concat());
    assert!(inside.report.is_object(), "{}", inside.stderr);
    assert_eq!((outside.status, outside.stderr), (inside.status, inside.stderr));
    assert_eq!(outside.report, inside.report);
}

#[test]
fn the_served_kernel_plays_scenarios_as_in_process() {
    assert_same_as_in_process(&["run", "export", "restart/keeps-state"], "");
}

#[test]
#[ignore = "slow, so .ci/run calls it"]
fn the_served_kernel_heals_and_plays_what_search_found_as_in_process() {
    assert_same_as_in_process(&["run", "found", "heal", "images", "reasoning"], "");
}

#[test]
fn the_served_kernel_fails_as_in_process() {
    assert_same_as_in_process(&["run", "outage", "paste", "--policy", "legacy"], "");
}

#[test]
fn the_served_kernel_needs_nothing_but_its_state() {
    let out = tempfile::tempdir().unwrap();
    let out = out.path().to_str().unwrap();
    let search = [
        "explore",
        "--cases",
        "15",
        "--without",
        "without_tools,proxy,twice",
        "--no-database",
        "--out",
        out,
        "--no-shrink",
    ];
    let outside = overbrim(
        &[&search[..], &["--with", "rules,keeps", "--subject", &kernel("--without memory")]]
            .concat(),
    );
    let inside = overbrim(&search);
    assert!(inside.report["reached"]["export"].as_u64() > Some(0));
    for counts in ["requests", "reached", "judged"] {
        assert_eq!(outside.report[counts], inside.report[counts]);
    }
}

#[test]
fn the_served_kernel_gets_a_minimal_host_through() {
    let exports = tempfile::tempdir().unwrap();
    let minimal = kernel("--without compress,export,ladder,heal,restart");
    let saving = format!("{minimal} --exports {}", exports.path().display());
    let scenarios = ["run", "outage", "paste/over-the-window", "--subject"];
    let ran = overbrim(&[&scenarios[..], &[&saving]].concat());
    assert_eq!(ran.status, Some(0), "{:#}", ran.report);
    assert!(exports.path().read_dir().unwrap().count() > 0);

    let ran = overbrim(&["run", "paste/over-the-window", "--subject", &minimal]);
    assert_breaks(&ran, "progress-or-stop", &["--exports DIR"]);
}

#[test]
fn the_served_kernel_carries_on_after_a_bad_line() {
    let message = json!({ "id": "1", "role": "user", "kind": "text", "text": "Hi" });
    let turn = json!({ "op": "turn", "budget": 100, "state": null, "messages": [message] });
    let bad = [
        ("hello", "not one JSON object"),
        (r#"{"op": "dance"}"#, "unknown variant `dance`"),
        (r#"{"op": "turn", "messages": []}"#, "`budget` is missing"),
        (r#"{"op": "turn", "budget": 9, "state": 7, "messages": []}"#, "`state` is not as"),
        (r#"{"op": "turn", "budget": 9, "kept": 3, "messages": []}"#, "`kept` is 3"),
        (r#"{"op": "turn", "budget": 9, "exported": "a.md", "messages": []}"#, "a repeat of"),
    ];
    let input = tempfile::NamedTempFile::new().unwrap();
    let lines: String = bad.iter().map(|(line, _)| format!("{line}\r\n\r\n")).collect();
    std::fs::write(&input, format!("{lines}\u{feff}{turn}")).unwrap();
    let output =
        Command::new(OVERBRIM).arg("kernel").stdin(input.reopen().unwrap()).output().unwrap();
    let replies: Vec<Value> =
        output.stdout.lines().map(|line| line.unwrap().parse().unwrap()).collect();
    for (reply, (_, words)) in replies.iter().zip(bad) {
        assert!(reply["error"].as_str().unwrap().contains(words), "{reply}");
    }
    assert_eq!(replies[bad.len()]["messages"], json!([message]));
}

#[test]
fn a_subject_that_echoes_its_request_is_whole() {
    let ran = play(SMALL, &["--subject", &answering(r#"printf '%s\r\n\n' "$line""#)]);
    assert_eq!((ran.status, &ran.report["runs"][1]["verdict"]), (Some(0), &json!("inconclusive")));
}

#[test]
fn state_is_handed_back_and_each_conversation_starts_with_none() {
    let script = answering(
        r#"case $line in *'"state":null'*) n=1;; *'"state":[1.0]'*) n=2;; *) n=0;; esac
           printf '{"cannot_fit": "turn %s", "state": [%s.0]}\n' $n $n"#,
    );
    let scenario = "[provider]\nwindow = 4096\n[[step]]\nuser = { kind = 'prose', tokens = 5000 }\n\
                    [[step]]\nuser = 'Hi'";
    assert_breaks(&play(scenario, &["--subject", &script]), "progress-or-stop", &["(turn 2)"]);
}

#[test]
fn a_subject_gets_the_summary_that_it_asks_for_or_the_reason_why_not() {
    let asking = |text: &str| {
        answering(&format!(
            r#"case $line in
               *'"summary":"'*) echo '{{"cannot_fit": "summarised"}}';;
               *'"summary_failure":{{"status":400'*) echo '{{"cannot_fit": "rejected"}}';;
               *) echo "{{\"summarise\": [{{\"role\": \"user\", \"text\": \"{text}\"}}]}}";; esac"#
        ))
    };
    for (text, words) in [("Hi", "summarised"), ("$(seq -s ' ' 9000)", "rejected")] {
        assert_breaks(&play(SMALL, &["--subject", &asking(text)]), "progress-or-stop", &[words]);
    }
}

#[test]
fn a_snapshot_shows_what_any_subject_drops() {
    let folder = tempfile::tempdir().unwrap();
    let forgetful = answering(r#"echo '{"messages": [{"role": "user", "text": "Hi"}]}'"#);
    let flags =
        ["--subject", &forgetful, "--accept", "--snapshots", folder.path().to_str().unwrap()];
    play(&format!("{SMALL}repeat = 2"), &flags);
    let file = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let snapshot = std::fs::read_to_string(file).unwrap();
    assert!(snapshot.contains("turn 2: drops 2 messages"), "{snapshot}");
}

#[test]
fn misbehaviour_is_quoted_with_stderr() {
    let faults = [
        ("exit 3", "ended (exit status: 3)"),
        ("exec >&-; sleep 60", "closed its stdout"),
        ("echo 'debug: trimming'", "stdout: debug: trimming"),
        ("echo '[1]'", "not one JSON object"),
        ("echo '{}'", "neither `messages` nor `cannot_fit`"),
        (r#"echo '{"messages": [{"role": "user", "content": "Hi"}]}'"#, "missing field `text`"),
        (r#"echo '{"messages": [{"role": "tool", "text": "Hi"}]}'"#, "no tool_call_id"),
        (r#"echo '{"error": "out of luck"}'"#, "out of luck"),
        ("cat /dev/zero", "over the limit of 256 MiB"),
    ];
    for (reply, words) in faults {
        let script = answering(&format!("seq 100000 >&2; echo last words >&2; {reply}"));
        let ran = play(SMALL, &["--subject", &script]);
        assert_breaks(&ran, "progress-or-stop", &[words, "100000\nlast words"]);
        assert!(!ran.report.to_string().contains(r"\n99000\n"), "only the end of stderr is kept");
    }
}

#[test]
fn a_subject_that_never_reads_runs_out_of_time() {
    let scenario =
        "[provider]\nwindow = 200000\n[[step]]\nuser = { kind = 'prose', chars = 500000 }";
    let script = format!("{HELLO}; sleep 60");
    let ran = play(scenario, &["--subject", &script, "--subject-timeout", "1s"]);
    assert_breaks(&ran, "progress-or-stop", &["no reply to `turn` in 1s"]);
}

#[test]
fn half_a_character_is_not_well_formed() {
    for (half, words) in [(r"\\ud83d", r"lone surrogate \ud83d"), (r"\360\237", "not UTF-8")] {
        let reply =
            format!(r#"printf '{{"messages": [{{"role": "user", "text": "Hi{half}"}}]}}\n'"#);
        assert_breaks(&play(SMALL, &["--subject", &answering(&reply)]), "well-formed", &[words]);
    }
}

#[test]
fn a_subject_that_does_not_start_is_bad_usage() {
    let faults = [
        ("./no-such-subject", "no-such-subject"),
        ("echo starting", "stdout: starting"),
        (r#"echo '{"name": "x", "protocol": 2}'"#, "speaks protocol 2"),
        ("langchain 'unclosed", "quote"),
        (" ", "name a command"),
    ];
    for (command, words) in faults {
        let ran = play(SMALL, &["--subject", command]);
        assert!(ran.status == Some(2) && ran.stderr.contains(words), "{}", ran.stderr);
    }
}

#[test]
fn a_missing_interpreter_is_named() {
    for (adapter, words) in [("litellm", "install Python"), ("acp-kernel a.js", "install Node")] {
        let mut run = Command::new(OVERBRIM);
        let output = run.args(["run", "--subject", adapter]).env("PATH", "").output().unwrap();
        assert!(String::from_utf8(output.stderr).unwrap().contains(words));
    }
}

/// The grandchild holds a pipe open, which closes only when it is dead.
#[test]
fn no_process_outlives_the_harness() {
    for (then, is_killed) in [("exit", false), ("wait", true)] {
        let script = format!("{HELLO}; (echo started; sleep 20; echo survived) >&3 & {then}");
        let mut harness = Command::new("sh")
            .args(["-c", r#"exec "$0" run outage/dense-spike --subject "$1" 3>&1 >/dev/null"#])
            .args([OVERBRIM, &script])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut pipe, mut heard) = (BufReader::new(harness.stdout.take().unwrap()), String::new());
        pipe.read_line(&mut heard).unwrap();
        if is_killed {
            harness.kill().unwrap();
        }
        harness.wait().unwrap();
        pipe.read_to_string(&mut heard).unwrap();
        assert!(heard.contains("started") && !heard.contains("survived"), "{heard}");
    }
}
