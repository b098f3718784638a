//! Mistakes get status 2, with file, line and remedy. Untidy files give the same result.

use super::{BURST, Ended, Workdir, assert_has};

const HEAD: &str = "[provider]\nwindow = 4096\n";
const CHAT: &str = r#"{"role": "user", "content": "Hello."}
{"role": "assistant", "content": "Hi."}
"#;

#[test]
fn a_mistake_in_a_step_is_named_with_its_line() {
    let workdir = Workdir::new();
    for (mistake, words) in [
        ("usr = 'a'", "unknown key `usr`; write one of"),
        ("user = 5", "`user` cannot be 5; write a string"),
        ("user = ''", "providers reject an empty text"),
        ("user = 'cut of", "close the quotes"),
        (r#"user = "C:\Users""#, "double each backslash"),
        ("user = “Hello”", "curly quotes"),
        ("user = { tokens = -5 }", "`tokens` cannot be -5; write a whole number"),
        ("user = { tokens = 1.5 }", "`tokens` cannot be 1.5; write a whole number"),
        ("user = { tokens = 90k }", "write numbers in plain digits"),
        ("user = { token = 5 }", "unknown key `token`"),
        ("user = { kind = 'han', tokens = 5 }", "`kind` cannot be `han`; write one of `prose`"),
        ("user = { tokens = 5, chars = 5 }", "keep one of"),
        ("user = { window_pct = '50%' }", "write a number, without quotes"),
        ("user = { file = 'absent.txt' }", "absent.txt: cannot be read"),
        ("user = { tokens = 1000000000000 }", "at most 16000000 tokens"),
        ("user = { tokens = 16000001 }", "at most 16000000 tokens"),
        ("tools = [{ result = { tokens = 1000001 }, count = 32 }]", "over 32000000 tokens"),
        ("tools = ['bash']", "`tools` cannot be the text \"bash\"; write a table"),
        ("faults = 'throttle'", "write a list, as in faults = [...]"),
        ("sequential = 'yes'", "write true or false"),
        ("restart = true", "`restart` takes a keyword"),
        ("repeat = 20001", "from 1 to 20000"),
        ("repeat = 5000000000", "write a smaller number"),
    ] {
        workdir.write("s.toml", format!("{HEAD}[[step]]\n{mistake}"));
        workdir.run("run s.toml").assert_refused("s.toml:4", words);
    }
}

#[test]
fn a_mistake_in_the_layout_is_named_with_its_line() {
    let workdir = Workdir::new();
    for (source, line, words) in [
        (String::new(), 1, "window = 32768 under [provider]"),
        (HEAD.into(), 1, "add [[step]]"),
        ("[[provider]]\nwindow = 4096".into(), 1, "write [provider]"),
        ("[provider]\nwindow = '128k'".into(), 2, "`window` cannot be the text \"128k\""),
        ("[provider]\nwindow = 131,072".into(), 2, "numbers as 131072"),
        ("version = 2\nnew = true".into(), 1, "reads version 1"),
        (format!("{HEAD}[step]\nuser = 'a'"), 3, "write [[step]]"),
        (format!("{HEAD}[step]\n[step]"), 4, "as in [[step]]"),
        (format!("{HEAD}[[step]]\ntools = [{{ count = 50000 }}]"), 3, "100000 messages"),
        (format!("{HEAD}[[step]]\ntools = [{{}}]\nrepeat = 10001"), 5, "20002 requests times"),
        (format!("{HEAD}[policy]\ntrigger = 95\n[[step]]"), 4, "a fraction from 0.3 to 1"),
    ] {
        workdir.write("s.toml", source);
        workdir.run("run s.toml").assert_refused(&format!("s.toml:{line}"), words);
    }
}

#[test]
fn every_other_kind_of_file_gets_its_place_and_remedy() {
    let utf16: Vec<u8> =
        format!("\u{feff}{BURST}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let workdir = Workdir::new()
        .with("wide.toml", utf16)
        .with("policy.toml", "floor = 0.2\ntrigger = '90%'")
        .with("preset.toml", "version = 1\ncommand = 'agent --print'")
        .with("empty.json", "")
        .with("crowd.json", format!("[{}0]", "0,".repeat(3_000_000)))
        .with("long.jsonl", CHAT.repeat(20_001))
        .with("cut.jsonl", &CHAT[..CHAT.len() - 5])
        .with("errors.jsonl", "\n{\"status\": \"bad\"}");
    std::fs::File::create(workdir.path("huge.txt")).unwrap().set_len((128 << 20) + 1).unwrap();
    for (command, place, words) in [
        ("run absent.toml", "absent.toml", "check the path"),
        ("run wide.toml", "wide.toml:1", "save it as UTF-8"),
        ("run burst.toml --policy policy.toml", "policy.toml:2", "write a fraction"),
        ("run burst.toml --policy legcy", "legcy", "write default, rescue, ladder, legacy"),
        ("agent preset.toml", "preset.toml:2", "write a list"),
        ("replay empty.json --window 4096", "empty.json", "the file is empty"),
        ("replay crowd.json --window 4096", "crowd.json", "over 3000000 JSON values"),
        ("replay long.jsonl --window 4096", "long.jsonl", "over 20000 turns"),
        ("replay cut.jsonl --window 4096", "cut.jsonl:2", "cut off"),
        ("classify errors.jsonl", "errors.jsonl:2", "write each reply as"),
        ("count huge.txt", "huge.txt", "over the limit of 128 MiB"),
        ("run burst.toml --dump burst.toml/out", "burst.toml/out", "cannot be written"),
        ("explore --out burst.toml/out", "burst.toml/out", "cannot be written"),
    ] {
        workdir.run(command).assert_refused(place, words);
    }
}

#[test]
fn files_saved_on_windows_give_the_same_result() {
    let scenario = BURST.replace(r#""Look.""#, "{ file = 'paste.txt' }");
    let files = [
        ("burst.toml", scenario.as_str()),
        ("paste.txt", "Two\nlines"),
        ("policy.toml", "cap = 0\ntrigger = 0.8\n"),
        ("chat.jsonl", CHAT),
    ];
    let (clean, untidy) = (Workdir::new(), Workdir::new());
    for (name, content) in files {
        clean.write(name, content);
        let content = content.replace("[provider]", "\n[Provider]").replace("exact", "Exact");
        untidy.write(name, format!("\u{feff}{}", content.replace('\n', "\r\n")));
    }
    for command in ["run burst.toml --policy policy.toml", "replay chat.jsonl --window 4096"] {
        let [clean, untidy] =
            [&clean, &untidy].map(|workdir| workdir.run(&format!("{command} --json")));
        assert_eq!(clean.json(), untidy.json());
    }
}

#[test]
fn scenarios_with_the_same_name_are_told_apart_by_their_paths() {
    let workdir = Workdir::new().with("a/burst.toml", BURST).with("b/burst.toml", BURST);
    let report = workdir.run("run a/burst.toml b --json").json();
    let names = [0, 2].map(|run| report["runs"][run]["scenario"].as_str().unwrap());
    assert_eq!(names.map(|name| name.replace('\\', "/")), ["a/burst", "b/burst"]);
}

#[test]
fn a_word_too_long_to_count_is_refused() {
    let word = "a".repeat((16 << 20) + 1);
    let workdir = Workdir::new()
        .with("word.txt", &word)
        .with("word.jsonl", CHAT.replace("Hello", &word))
        .with("word.toml", format!("{HEAD}[[step]]\nuser = {{ file = 'word.txt' }}"));
    for (command, place) in [
        ("count word.txt", "word.txt"),
        ("replay word.jsonl --window 4096", "word.jsonl"),
        ("run word.toml", "word.toml:4"),
    ] {
        workdir.run(command).assert_refused(place, "in one unbroken run");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn every_writer_reports_a_full_disk() {
    let workdir = Workdir::new();
    for command in ["run burst.toml --json", "adapter python", "completions zsh"] {
        let full = std::fs::File::create("/dev/full").unwrap();
        let ended = Ended::of(workdir.command(command).stdout(full));
        assert_eq!(ended.status, 2, "{command}: {}", ended.err);
        assert_has(&ended.err, "could not be written");
    }
    let ended = workdir.run("run burst.toml --junit /dev/full");
    assert_eq!(ended.status, 2);
    assert_has(&ended.err, "/dev/full: cannot be written");
}

#[test]
fn a_huge_list_is_refused_before_it_is_parsed() {
    let workdir =
        Workdir::new().with("s.toml", format!("{HEAD}rules = [{}]", "1,".repeat(2_000_001)));
    workdir.run("run s.toml").assert_refused("s.toml:3", "over 4000000 keys, values and signs");
}

#[test]
fn an_empty_policy_is_the_default_and_that_is_said() {
    let ended = Workdir::new().with("p.toml", "# Nothing.\n").run("run burst.toml --policy p.toml");
    assert_eq!(ended.status, 0);
    assert_has(&ended.err, "p.toml: sets no key, so it is the default policy");
}
