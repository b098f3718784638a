//! What the command does to users' files.

use super::{BURST, Workdir, assert_has};

#[test]
fn only_our_own_files_are_replaced() {
    let workdir =
        Workdir::new().with("site.html", "<!doctype html><p>Mine").with("pom.xml", "<?xml ?>");
    let (shrink, run) = ("shrink burst.toml --policy legacy --out", "run burst.toml");
    for _ in 0..2 {
        assert_eq!(workdir.run(&format!("{shrink} small.toml")).status, 1);
        assert_eq!(workdir.run(&format!("{run} --html o.html --junit o.xml")).status, 0);
    }
    workdir.write("small.toml", workdir.read("small.toml") + "# Seen on Monday.\n");
    for (command, file) in [
        (shrink.into(), "burst.toml"),
        (shrink.into(), "small.toml"),
        (shrink.into(), "o.html"),
        (format!("{run} --html"), "site.html"),
        (format!("{run} --junit"), "pom.xml"),
    ] {
        let (before, ended) = (workdir.read(file), workdir.run(&format!("{command} {file}")));
        assert_eq!((ended.status, workdir.read(file)), (2, before));
        assert_has(&ended.err, "as Overbrim wrote it");
    }
}

#[test]
fn a_finding_that_was_edited_is_kept() {
    let (workdir, explore) =
        (Workdir::new(), "explore --policy legacy --cases 3 --no-shrink --out out");
    workdir.run(explore);
    let found = workdir.list("out");
    let edited = format!("out/{}", found[0]);
    workdir.write(&edited, BURST);
    workdir.run(explore);
    assert_eq!((workdir.read(&edited), workdir.list("out").len()), (BURST.into(), found.len() + 1));
}

#[test]
fn two_reports_cannot_share_a_file() {
    let workdir = Workdir::new().with("sub/empty", "");
    for (html, junit) in [("new", "sub/../new"), ("sub/empty", "./sub/empty")] {
        let ended = workdir.run(&format!("run burst.toml --html {html} --junit {junit}"));
        ended.assert_refused(junit, "both --html and --junit");
    }
    assert_eq!(workdir.list("."), ["burst.toml", "sub"]);
}

#[cfg(unix)]
#[test]
fn dumps_and_pages_are_private() {
    use std::os::unix::fs::PermissionsExt;
    let workdir = Workdir::new().with("page.html", "");
    assert_eq!(workdir.run("run burst.toml --dump out --html page.html").status, 0);
    let written = walkdir::WalkDir::new(workdir.path("out")).into_iter();
    let mut paths: Vec<_> = written.map(|entry| entry.unwrap().into_path()).collect();
    assert!(paths.iter().any(|path| path.ends_with("requests.jsonl")));
    paths.push(workdir.path("page.html"));
    for path in paths {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[cfg(unix)]
#[test]
fn an_interrupt_leaves_no_exports() {
    // A background job ignores Ctrl-C, and so would its children. A handler is not inherited.
    ctrlc::set_handler(|| std::process::exit(130)).unwrap();
    let workdir = Workdir::new().with("long.toml", format!("{BURST}repeat = 5000\n"));
    std::fs::create_dir(workdir.path("tmp")).unwrap();
    let mut child =
        workdir.command("run long.toml").env("TMPDIR", workdir.path("tmp")).spawn().unwrap();
    while walkdir::WalkDir::new(workdir.path("tmp")).min_depth(2).into_iter().next().is_none() {
        assert_eq!(child.try_wait().unwrap(), None, "it ended before it exported anything");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let kill = format!("kill -s INT {}", child.id());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert_eq!((child.wait().unwrap().code(), workdir.list("tmp")), (Some(130), vec![]));
}

#[cfg(unix)]
#[test]
fn each_file_read_outside_a_scenarios_folder_is_named_once() {
    let step = |file| format!("[[step]]\nuser = {{ file = \"{file}\" }}\n");
    let steps = ["own.txt", "../diary.txt", "../diary.txt", "link.txt"].map(step).concat();
    let workdir = Workdir::new().with("theirs/a.toml", format!("{BURST}{steps}"));
    ["theirs/own.txt", "diary.txt", "letter.txt"].iter().for_each(|file| workdir.write(file, "Hi"));
    std::os::unix::fs::symlink("../letter.txt", workdir.path("theirs/link.txt")).unwrap();
    let err = workdir.run("run theirs").err;
    assert_eq!(
        ["own", "diary", "letter"].map(|name| err.matches(name).count()),
        [0, 1, 1],
        "{err}"
    );
}

#[test]
fn a_lone_surrogate_is_replaced_or_named() {
    let log = b"\n[{\"role\": \"user\", \"content\": \"\xed\xa0\xbd\"}]";
    let ended = Workdir::new().with("chat.json", log).run("replay chat.json --window 4096");
    ended.assert_refused("chat.json:2", "lone surrogate");

    let workdir = Workdir::new().with("cut.toml", r#"description = "\ud83d""#);
    workdir.run("run cut.toml").assert_refused("cut.toml:1", "lone surrogate");
    workdir.write("errors.jsonl", r#"{"status": 500, "body": "\ud83d"}"#);
    assert_eq!(workdir.run("classify errors.jsonl").status, 0);
}
