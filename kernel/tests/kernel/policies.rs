use overbrim_kernel::{Cap, Estimate, Kernel, Policy};

fn read(source: &str) -> Result<Policy, (Option<usize>, String)> {
    Policy::default().with_toml(source).map_err(|error| (error.line, error.to_string()))
}

#[test]
fn a_senseless_value_is_refused_with_its_line() {
    let faults = [
        ("triger = 0.9", "unknown key; write one of"),
        ("[policy]", "has no sections"),
        ("trigger = '90%'", "a fraction such as 0.9"),
        ("keep_chars = -1", "a whole number"),
        ("deep_cut = 'no'", "true or false"),
        ("protected_tools = 'bash'", "a list of tool names"),
        ("on_export_failure = true", "\"keep\" or \"cut\""),
        ("trigger = 95", "write a fraction from 0.3 to 1"),
        ("trigger = nan", "out of range"),
        ("target_ratio = 1.0", "out of range"),
        ("floor = 0.81", "out of range"),
        ("nudge_from = 0", "out of range"),
        ("trigger = 0.33", "under the target"),
        ("cap = -1", "0 for no cap"),
        ("cap = -0.5", "0 for no cap"),
        ("cap = 'big'", "0 for no cap"),
        ("min_cut_tokens = 0", "1 or more"),
        ("max_rejected_calls = 0", "1 or more"),
        ("min_summary_chars = 0", "1 or more"),
        ("max_summary_chars = 49", "at least min_summary_chars"),
        ("protected_tools = ['a*b']", "only at the end"),
        ("bulk_tools = ['']", "only at the end"),
        ("version = 2", "reads version 1"),
        ("base = 'fast'", "\"ladder\""),
        ("HANDOFF = true", "set twice"),
        ("trigger = ", "not valid TOML"),
    ];
    for (line, words) in faults {
        let (at, message) = read(&format!("handoff = true\n\n{line}\n")).unwrap_err();
        assert!(message.contains(words), "{line}: {message}");
        assert_eq!(at, Some(3), "{line}");
    }
}

#[test]
fn a_nan_set_in_code_is_refused_too() {
    let mut policy = Policy::default();
    policy.trigger = f64::NAN;
    assert_eq!(Kernel::new(policy, Estimate).unwrap_err().key.as_deref(), Some("trigger"));
}

#[test]
fn the_cap_takes_any_number() {
    let caps = [
        ("0", Cap::Tokens(0)),
        ("0.0", Cap::Tokens(0)),
        ("0.4", Cap::Tokens(1)),
        ("99.9", Cap::Tokens(99)),
    ];
    for (written, cap) in
        caps.into_iter().chain(["nan", "inf", "-inf", "'AUTO'"].map(|written| (written, Cap::Auto)))
    {
        assert_eq!(read(&format!("cap = {written}")).unwrap().cap, cap, "{written}");
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = read("base = 'legacy'\ntrigger = 0.9\n").unwrap();
    assert_eq!((clean.trigger, clean.handoff), (0.9, false));
    assert_eq!(read("\u{feff}Base = 'LEGACY'\r\n\r\nTRIGGER = 0.9\r\n"), Ok(clean));
}

#[test]
fn the_named_policies_differ_from_the_default_as_documented() {
    let legacy = "cap = 0\nspare_recent_results = 5\nlast_resort = false\ndeep_cut = false\n\
                  handoff = false\ncalibrate = false\nkeep_opening = 0";
    for (name, changes) in [("default", ""), ("ladder", "deep_cut = false"), ("legacy", legacy)] {
        assert_eq!(Policy::named(name), read(changes).ok(), "{name}");
    }
}
