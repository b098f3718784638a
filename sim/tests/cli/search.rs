//! `explore` and `shrink`.

use serde_json::Value;

use super::{Workdir, assert_has};

#[track_caller]
fn assert_breaks(workdir: &Workdir, command: &str, invariant: &Value) {
    let ended = workdir.run(&format!("{command} --json"));
    let report = ended.json();
    let runs = report["runs"].as_array().unwrap().iter();
    let mut violations = runs.flat_map(|run| run["violations"].as_array().unwrap());
    assert!(violations.any(|found| found["invariant"] == *invariant), "{command}");
    assert_eq!(ended.status, 1);
}

#[track_caller]
fn assert_findings_reproduce(workdir: &Workdir, report: &Value) {
    let failures = report["failures"].as_array().unwrap();
    assert!(!failures.is_empty());
    for failure in failures {
        let command = failure["command"].as_str().unwrap().strip_prefix("overbrim ").unwrap();
        assert_breaks(workdir, command, &failure["invariant"]);
    }
}

#[test]
fn explore_finds_the_same_on_any_number_of_threads_and_its_commands_reproduce_it() {
    let workdir = Workdir::new();
    let [one, two] = [1, 2].map(|jobs| {
        workdir.run(&format!("explore --policy legacy --cases 12 --json --jobs {jobs}"))
    });
    assert_eq!((one.status, &one.out), (1, &two.out));
    assert_findings_reproduce(&workdir, &one.json());
}

/// The subject answers a few turns badly, and then sends the signal that Ctrl-C would.
#[test]
#[cfg(unix)]
fn an_interrupted_search_keeps_what_it_found() {
    let subject = r#"
        read -r _; echo '{"name": "gives-up"}'
        while read -r line; do
            echo >> turns
            [ "$(wc -l < turns)" -eq 150 ] && kill -INT "$(cat explorer)"
            echo '{"cannot_fit": "no"}'
        done"#;
    let workdir = Workdir::new().with("subject", subject);
    let script = r#"chmod +x subject; echo $$ > explorer
        exec "$0" explore --seed 5 --time 10m --jobs 1 --subject ./subject --json"#;
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_overbrim")]).current_dir(&workdir.0);
    let ended = super::Ended::of(&mut shell);
    assert_eq!((ended.status, &ended.json()["interrupted"]), (1, &true.into()));
    assert_findings_reproduce(&workdir, &ended.json());
}

#[test]
fn shrink_keeps_the_invariant_broken_in_fewer_steps() {
    let workdir = Workdir::new();
    let padded = format!("{}{}", super::BURST, "[[step]]\nuser = 'More.'\n".repeat(5));
    workdir.write("long.toml", padded);
    let ended = workdir.run("shrink long.toml --policy legacy --out small.toml");
    assert_eq!(ended.status, 1);
    assert_has(&ended.err, "from 7 steps to 1,");
    assert_breaks(&workdir, "run small.toml --policy legacy", &"bounded-recovery".into());
    assert_eq!(workdir.run("run small.toml").status, 0);
    assert_eq!(workdir.run("shrink long.toml").status, 0);
}

#[test]
fn shrink_turns_a_fuzzers_input_into_a_scenario() {
    let workdir = Workdir::new().with("crash", (0..=255).collect::<Vec<u8>>());
    let ended = workdir.run("shrink --fuzz-input crash --planted always-give-up");
    assert_eq!(ended.status, 1);
    workdir.write("crash.toml", &ended.out);
    assert_breaks(&workdir, "run crash.toml --planted always-give-up", &"progress-or-stop".into());
    assert_eq!(workdir.run("run crash.toml").status, 0);
}
