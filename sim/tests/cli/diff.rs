use serde_json::json;

use super::{BURST, Ended, Workdir, assert_has};

#[test]
#[ignore = "slow, so .ci/run calls it"]
fn the_two_outages_lead_a_short_report() {
    let ended = Workdir::new().run("diff legacy default");
    let (stories, _) = ended.out.split_once("Totals").unwrap();
    for wanted in ["outage/decompress-burst", "outage/dense-spike", "400 overflow", "cap of 6"] {
        assert_has(stories, wanted);
    }
    assert!(ended.status == 0 && ended.out.lines().count() <= 66, "{}", ended.out);
}

#[test]
fn a_policy_does_not_differ_from_itself() {
    let ended = Workdir::new().run("diff default default burst.toml --cases 10");
    assert!(ended.out.starts_with("default → default: no change in "), "{}", ended.out);
    assert_eq!((ended.status, ended.out.lines().count()), (0, 1));
}

#[test]
fn only_what_b_breaks_fails() {
    let workdir = Workdir::new().with("other.toml", "base = 'legacy'\nkeep_chars = 100");
    let change = |policies: &str| {
        let ended = workdir.run(&format!("diff {policies} burst.toml --json --junit out.xml"));
        let failures = workdir.read("out.xml").matches("<failure").count();
        (ended.status, failures, ended.json()["changes"][0]["change"].as_str().map(String::from))
    };
    assert_eq!(change("default legacy"), (1, 2, Some("broken".into())));
    assert_eq!(change("legacy default"), (0, 0, Some("mended".into())));
    assert_eq!(change("legacy other.toml"), (0, 0, None));
}

#[test]
fn all_that_b_breaks_is_listed_and_what_it_mends_on_request() {
    let workdir =
        (0..6).fold(Workdir::new(), |workdir, n| workdir.with(&format!("burst{n}.toml"), BURST));
    let listed = |words, change| workdir.run(words).out.matches(change).count();
    assert_eq!(listed("diff default legacy .", "pass → fail"), 7);
    assert_eq!(listed("diff legacy default .", "fail → pass"), 3);
    assert_eq!(listed("diff legacy default . --all", "fail → pass"), 7);
}

#[test]
fn a_divergence_names_its_turn_and_its_cause() {
    let workdir = Workdir::new().with("half.toml", "cap = 200");
    let report = workdir.run("diff default half.toml burst.toml --json").json();
    let change = &report["changes"][0];
    assert_eq!(report["settings"].to_string(), r#"{"cap":{"a":"auto","b":200}}"#);
    assert_eq!((&change["change"], &change["divergence"]["turn"]), (&"diverged".into(), &2.into()));
    assert_has(change["divergence"]["b"].as_str().unwrap(), "cap #");
    let cut = |side: &str| change[side]["measures"]["tokens_cut"].as_u64().unwrap();
    assert!(cut("b") > cut("a"));
}

#[test]
fn both_sides_are_held_to_outcomes_and_neither_to_marks() {
    let expecting = |line| Workdir::new().with("burst.toml", format!("{BURST}\n[expect]\n{line}"));
    let words = "diff ladder default burst.toml";
    assert_has(&expecting("reaches = ['handoff']").run(words).out, "no change");
    let ended = expecting("outcome = 'answered'").run("diff default legacy burst.toml");
    assert_has(&ended.out, "bounded-recovery, expectation");
}

#[test]
fn a_transcript_needs_a_window() {
    let chat =
        r#"[{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]"#;
    let workdir = Workdir::new().with("chat.json", chat);
    assert_has(&workdir.run("diff legacy default chat.json").err, "add --window N");
    assert_has(
        &workdir.run("diff legacy default chat.json --window 4096").out,
        "no change in 2 runs",
    );
}

#[test]
fn markdown_keeps_users_text_in_code_spans() {
    let scenario = format!("description = \"``<b>@all``\\n# Title\"\n{BURST}");
    let ended =
        Workdir::new().with("a`b.toml", &scenario).run("diff legacy default a`b.toml --markdown");
    assert_has(&ended.out, "\n- `` a`b ``: fail → pass");
    assert_has(&ended.out, "\n  - ``` ``<b>@all`` # Title ```\n");
    assert_has(&ended.out, "| turns answered | 2/4 | 4/4 | ↑ better |");
}

#[test]
fn destroying_tool_output_is_worse_however_cheap() {
    let workdir = Workdir::new();
    let out = workdir.run("diff default default --set cap=1 burst.toml").out;
    for wanted in ["Worse, in spite", "loses on  tool output seen", "gains on  cost", "↓ worse"] {
        assert_has(&out, wanted);
    }
    assert_has(&out, "↑ rose, and is good for turns answered");
    let overall = |cap: &str| {
        let report =
            workdir.run(&format!("diff default default --set cap={cap} burst.toml --json"));
        report.json()["trade"]["overall"].clone()
    };
    assert_eq!(["1", "250", "auto"].map(overall), ["worse", "trade", "even"]);
}

#[test]
fn set_means_what_a_policy_file_would() {
    let workdir = Workdir::new().with("half.toml", "cap = 200\ntarget_ratio = 0.8");
    let after = |words| workdir.run(words).json()["b"]["measures"].clone();
    let set = after("diff default default burst.toml --json --set CAP=200 --set target-ratio=0.8");
    assert_eq!(set, after("diff default half.toml burst.toml --json"));
    let run = |words| workdir.run(words).json()["runs"].clone();
    assert_eq!(
        run("run burst.toml --json --set cap=200 --set target_ratio=0.8"),
        run("run burst.toml --json --policy half.toml")
    );
}

#[test]
fn a_bad_setting_or_price_names_its_remedy() {
    let workdir = Workdir::new();
    let many = "1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17";
    for (words, remedy) in [
        ("diff default default --set trigger", "write KEY=VALUE"),
        ("diff default default --set triger=0.9", "unknown key"),
        ("diff default default --set cap=1,2", "overbrim sweep"),
        ("diff default trim.py", "--subjects"),
        ("sweep --set trigger=0.9,90", "90 is out of range"),
        ("sweep --set cap=1 --set cap=2", "twice"),
        (&format!("sweep --set cap={many} --set keep_chars={many}"), "256 combinations"),
        ("run --prices output=-1", "from 0 to"),
        ("run --prices tokens=1", "cache_read=0.1"),
    ] {
        let ended = workdir.run(words);
        assert_eq!((ended.status, ended.out.as_str()), (2, ""), "{words}");
        assert_has(&ended.err, remedy);
    }
}

#[test]
fn two_subjects_are_compared_like_two_policies() {
    let workdir = Workdir::new();
    let kernel = format!("{} kernel", shell_words::quote(env!("CARGO_BIN_EXE_overbrim")));
    let diff = |a: &str, b: &str| {
        Ended::of(workdir.command("diff --subjects --json").args([a, b, "burst.toml"]))
    };
    assert_has(&diff(&kernel, &kernel).out, r#""unchanged": 2"#);
    let ended = diff(&kernel, "legacy");
    assert_eq!((ended.status, &ended.json()["broken"]), (1, &2.into()));
}

#[test]
fn a_sweep_has_a_row_for_each_combination() {
    let workdir = Workdir::new();
    let words = "sweep burst.toml --policy legacy --set cap=0,1,auto --set keep_chars=100,200";
    let ended = workdir.run(&format!("{words} --json --junit out.xml"));
    let (report, xml) = (ended.json(), workdir.read("out.xml"));
    let rows = report["rows"].as_array().unwrap();
    assert_eq!(rows[5]["settings"], json!({ "cap": "auto", "keep_chars": 200 }));
    let broken: Vec<_> = rows.iter().map(|row| &row["broken"]).collect();
    assert_eq!(broken, [2, 2, 0, 0, 0, 0]);
    assert_eq!((ended.status, xml.matches("<failure").count()), (1, 2));
    let alone =
        workdir.run("diff legacy legacy burst.toml --set cap=1 --set keep_chars=200 --json");
    assert_eq!(rows[3]["measures"], alone.json()["b"]["measures"]);
    assert_has(&workdir.run(words).out, "burst on proxy breaks bounded-recovery");
}

#[test]
fn a_scenario_that_one_setting_does_not_suit_is_left_out_of_all() {
    let workdir = Workdir::new().with("high.toml", format!("{BURST}\n[policy]\nfloor = 0.8"));
    let ended = workdir.run("sweep . --set trigger=0.8,0.95 --json");
    assert_eq!((ended.status, &ended.json()["runs"]), (0, &2.into()));
    assert_has(&ended.err, "high is left out");
    assert_eq!(workdir.run("sweep high.toml --set trigger=0.8,0.95").status, 2);
}
