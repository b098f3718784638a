//! Types each `console` block of the manual into an empty folder, and compares what comes back.
//!
//! `...` stands for any lines and `[..]` for any part of one. The status is 0, unless the output
//! ends with `[exit N]`.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::{Ended, OVERBRIM, Page, Workdir, pages, root, save_if_named};

fn type_in(typed: &str, workdir: &Workdir) {
    let (command, expected) = typed.split_once('\n').unwrap_or((typed, ""));
    let programs = Path::new(OVERBRIM).parent().unwrap().display();
    let ended = Ended::of(
        Command::new("sh")
            .args(["-c", &format!("exec 2>&1; {command}")])
            .current_dir(&workdir.0)
            .env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()))
            .envs([("COLUMNS", "100"), ("NO_COLOR", "1"), ("OVERBRIM_BINARY", OVERBRIM)])
            .env("PYTHONPATH", root().join("packages/python"))
            .env("PYTHONDONTWRITEBYTECODE", "1"),
    );
    let status = (ended.status != 0).then(|| format!("[exit {}]", ended.status));
    assert_eq!(
        expected.lines().last().filter(|it| it.starts_with("[exit ")),
        status.as_deref(),
        "{command}\n{}",
        ended.out
    );
    let shown = ended.out + &status.unwrap_or_default();
    snapbox::Assert::new().eq(shown.trim_end(), expected.trim_end());
}

/// Gives how many commands it typed.
fn follow(page: &Page) -> usize {
    let (workdir, mut typed) = (Workdir(TempDir::new().unwrap()), 0);
    for (language, block) in &page.blocks {
        save_if_named(block, &workdir);
        // Servers never end, and have tests of their own.
        let is_server =
            ["$ overbrim serve", "$ overbrim proxy"].iter().any(|it| block.contains(it));
        if language == "console" && !is_server {
            let block = format!("\n{block}");
            typed += block.split("\n$ ").skip(1).map(|command| type_in(command, &workdir)).count();
        }
    }
    typed
}

fn follow_all(with_python: bool) -> usize {
    let needs_python = |page: &Page| page.blocks("sh").any(|block| block.contains("pip install"));
    pages().iter().filter(|page| needs_python(page) == with_python).map(follow).sum()
}

#[test]
fn commands_print_what_the_manual_shows() {
    assert!(follow_all(false) >= 3);
}

#[test]
#[ignore = "needs pytest and litellm, so .ci/run calls it"]
fn the_readme_and_the_tutorial_work_as_written() {
    assert!(follow_all(true) >= 4);
}
