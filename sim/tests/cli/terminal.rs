use textwrap::core::display_width;

use super::{BURST, Ended, Workdir, assert_has};

#[test]
fn no_line_is_wider_than_the_window() {
    let name = "上下文窗口".repeat(7) + ".toml";
    let workdir =
        Workdir::new().with(&name, format!("description = '{}'\n{BURST}", "溢".repeat(90)));
    let commands = ["run . --policy legacy", &format!("run {name}"), "diff default legacy ."];
    for (words, width) in commands.into_iter().flat_map(|words| [(words, 40), (words, 60)]) {
        let mut command = workdir.command(words);
        let ended = Ended::of(command.env("COLUMNS", width.to_string()).env("CLICOLOR_FORCE", "1"));
        assert_has(&ended.out, "上下文");
        assert!(ended.out.lines().all(|line| display_width(line) <= width), "{}", ended.out);
    }
}

#[test]
fn a_pipe_gets_no_colour_and_no_color_wins() {
    let workdir = Workdir::new();
    let has_colour = |variables: &[&str]| {
        let mut command = workdir.command("diff legacy default burst.toml");
        Ended::of(command.envs(variables.iter().map(|name| (name, "1")))).out.contains('\x1b')
    };
    assert!(has_colour(&["CLICOLOR_FORCE"]));
    assert!(!has_colour(&[]) && !has_colour(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn a_lone_scenario_gets_one_timeline_and_its_measures() {
    let out = Workdir::new().run("run burst.toml").out;
    assert_eq!(out.matches("with a true budget").count(), 1, "{out}");
    assert_has(&out, "turns answered");
}

#[test]
fn a_closed_pipe_keeps_the_verdict() {
    for (words, status) in [("run burst.toml", 0), ("run burst.toml --policy legacy --json", 1)] {
        let (_, writer) = std::io::pipe().unwrap();
        let ended = Ended::of(Workdir::new().command(words).stdout(writer));
        assert_eq!((ended.status, ended.err.as_str()), (status, ""));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let (workdir, full) = (Workdir::new(), std::fs::File::create("/dev/full").unwrap());
    let printed = Ended::of(workdir.command("completions bash").stdout(full));
    let saved = workdir.run("run burst.toml --html /dev/full");
    assert_has(&saved.out, "2 pass");
    for ended in [printed, saved] {
        assert_eq!(ended.status, 2);
        assert_has(&ended.err, "No space left");
    }
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&Workdir::new().run(&format!("completions {shell}")).out, "markdown");
    }
}
