use super::{BURST, Workdir, assert_has};

#[test]
fn junit_tells_the_three_verdicts_apart_and_keeps_names_as_text() {
    let workdir = Workdir::new()
        .with("<calm>&.toml", "[provider]\nwindow = 4096\n[[step]]\nuser = 'Hi.'")
        .with("stuck.toml", format!("{BURST}\n[policy]\nbase = 'legacy'"));
    assert_eq!(workdir.run("run . --junit out.xml").status, 1);
    let xml = workdir.read("out.xml");
    assert_has(&xml, r#"tests="6" skipped="2" failures="2""#);
    assert_has(&xml, r#"name="&lt;calm&gt;&amp; on proxy""#);
    assert_has(&xml, "turn 2 breaks bounded-recovery");
    assert_has(&xml, "What mends it: ");
}

#[test]
fn a_page_is_the_same_each_time_and_holds_no_markup_from_a_message() {
    let workdir =
        Workdir::new().with("burst.toml", BURST.replace("Hello.", "</script><!-- /* data */"));
    let [first, second] = [(); 2].map(|()| {
        assert_eq!(workdir.run("run burst.toml --html out.html").status, 0);
        workdir.read("out.html")
    });
    assert!(first == second);
    assert_eq!(first.matches("</script>").count(), 2);
    assert_has(&first, r"\u003c/script>\u003c!-- /* data */");
}

#[test]
fn a_bad_path_is_refused_before_the_run_and_nothing_is_lost() {
    let workdir = Workdir::new();
    for (flag, cause) in [
        ("--html absent/out.html", "cannot be written"),
        ("--junit .", "cannot be written"),
        ("--html burst.toml", "something other than a report"),
    ] {
        let ended = workdir.run(&format!("run burst.toml {flag}"));
        assert_eq!((ended.status, ended.out.as_str()), (2, ""));
        assert_has(&ended.err, cause);
    }
    assert_eq!(workdir.read("burst.toml"), BURST);
}

#[test]
fn explore_reports_its_findings() {
    let workdir = Workdir::new();
    let ended =
        workdir.run("explore --policy legacy --cases 20 --no-shrink --html o.html --junit o.xml");
    assert_eq!(ended.status, 1);
    assert_has(&workdir.read("o.xml"), r#"type="bounded-recovery""#);
    assert_has(&workdir.read("o.html"), "Findings in 20 cases of seed 0");
}

#[test]
fn waivers_and_causes_are_told_in_the_terminal_and_in_junit() {
    let calm = "waive = { floor = 'by design' }\nprovider.window = 4096\n[[step]]";
    let workdir = Workdir::new().with("calm.toml", calm);
    let out = workdir.run("run calm.toml --junit out.xml").out;
    assert_has(&out, "waived: floor (by design)");
    assert_has(&out, "inconclusive (the run never came near the window): calm");
    assert_has(&workdir.read("out.xml"), r#"<property name="waived floor" value="by design"/>"#);
}

#[test]
fn no_report_holds_a_character_that_its_reader_would_refuse_or_act_on() {
    let workdir = Workdir::new().with("a\u{fffe}\u{9b}.toml", BURST);
    let ended = workdir.run("run a\u{fffe}\u{9b}.toml --json --junit out.xml");
    assert!(!ended.out.contains('\u{9b}') && !workdir.read("out.xml").contains('\u{fffe}'));
    assert_eq!(ended.json()["runs"][0]["scenario"], "a\u{fffe}\u{9b}");
}
