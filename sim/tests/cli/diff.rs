use super::{BURST, Desk, assert_has};

#[test]
fn the_two_outages_lead_one_screen() {
    let ended = Desk::new().run("diff legacy default");
    let (stories, _) = ended.out.split_once("Totals").unwrap();
    for wanted in ["outage/decompress-burst", "outage/dense-spike", "400 overflow", "cap of 6"] {
        assert_has(stories, wanted);
    }
    assert!(ended.status == 0 && ended.out.lines().count() <= 42, "{}", ended.out);
}

#[test]
fn a_policy_does_not_differ_from_itself() {
    let ended = Desk::new().run("diff default default burst.toml --cases 10");
    assert!(ended.out.starts_with("default > default: no change in "), "{}", ended.out);
    assert_eq!((ended.status, ended.out.lines().count()), (0, 1));
}

#[test]
fn only_what_b_breaks_fails() {
    let desk = Desk::new().with("other.toml", "base = 'legacy'\nkeep_chars = 100");
    let change = |policies: &str| {
        let ended = desk.run(&format!("diff {policies} burst.toml --json --junit out.xml"));
        let failures = desk.read("out.xml").matches("<failure").count();
        (ended.status, failures, ended.json()["changes"][0]["change"].as_str().map(String::from))
    };
    assert_eq!(change("default legacy"), (1, 2, Some("broken".into())));
    assert_eq!(change("legacy default"), (0, 0, Some("mended".into())));
    assert_eq!(change("legacy other.toml"), (0, 0, None));
}

#[test]
fn all_that_b_breaks_is_listed_and_what_it_mends_on_request() {
    let desk = (0..6).fold(Desk::new(), |desk, n| desk.with(&format!("burst{n}.toml"), BURST));
    let listed = |words, change| desk.run(words).out.matches(change).count();
    assert_eq!(listed("diff default legacy .", "pass > fail"), 7);
    assert_eq!(listed("diff legacy default .", "fail > pass"), 3);
    assert_eq!(listed("diff legacy default . --all", "fail > pass"), 7);
}

#[test]
fn a_divergence_names_its_turn_and_its_cause() {
    let desk = Desk::new().with("half.toml", "cap = 200");
    let report = desk.run("diff default half.toml burst.toml --json").json();
    let change = &report["changes"][0];
    assert_eq!(report["settings"].to_string(), r#"{"cap":{"a":"auto","b":200}}"#);
    assert_eq!((&change["change"], &change["divergence"]["turn"]), (&"diverged".into(), &2.into()));
    assert_has(change["divergence"]["b"].as_str().unwrap(), "cap #");
    let cut = |side: &str| change[side]["measures"]["tokens_cut"].as_u64().unwrap();
    assert!(cut("b") > cut("a"));
}

#[test]
fn both_sides_are_held_to_outcomes_and_neither_to_marks() {
    let expecting = |line| Desk::new().with("burst.toml", format!("{BURST}\n[expect]\n{line}"));
    let words = "diff ladder default burst.toml";
    assert_has(&expecting("reaches = ['handoff']").run(words).out, "no change");
    let ended = expecting("outcome = 'answered'").run("diff default legacy burst.toml");
    assert_has(&ended.out, "bounded-recovery, expectation");
}

#[test]
fn a_transcript_needs_a_window() {
    let chat =
        r#"[{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]"#;
    let desk = Desk::new().with("chat.json", chat);
    assert_has(&desk.run("diff legacy default chat.json").err, "add --window N");
    assert_has(&desk.run("diff legacy default chat.json --window 4096").out, "no change in 2 runs");
}

#[test]
fn markdown_keeps_users_text_in_code_spans() {
    let scenario = format!("description = \"``<b>@all``\\n# Title\"\n{BURST}");
    let ended =
        Desk::new().with("a`b.toml", &scenario).run("diff legacy default a`b.toml --markdown");
    assert_has(&ended.out, "\n- `` a`b ``: fail > pass");
    assert_has(&ended.out, "\n  - ``` ``<b>@all`` # Title ```\n");
    assert_has(&ended.out, "| turns answered | 2/4 | 4/4 | better |");
}
