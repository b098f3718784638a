//! Whole agents, from the outside. Given `HABITS`, this binary is itself the agent.
//!
//! Not every machine grants namespaces, so isolation is checked in `.ci/checks/60-agents.sh`.

mod commands;
mod compaction;
mod fake;
mod folder;
mod front;
mod presets;

use std::env;

use libtest_mimic::{Arguments, Trial};

use crate::folder::{Folder, outline};

type Test = (&'static str, fn());

const SLID: &str = "pass; ; 6 fact-lost, 6 recovered, 7 fact-lost, 7 recovered";

/// Each habit, in one scenario: the verdict, the broken invariants, and the diagnosis.
const CASES: &[(&str, &str, &str)] = &[
    ("slides", "cjk-turns", SLID),
    ("slides+titles", "cjk-turns", SLID),
    ("slides+takes-the-rest", "cjk-turns", SLID),
    ("hands-over", "cjk-turns", "pass; ; 6 recovered"),
    ("keeps-all+titles", "tool-loop", "fail; 2 bounded-recovery; 2 stuck"),
    ("keeps-all+observes", "tool-loop", "fail; 2 bounded-recovery; 2 stuck"),
    ("keeps-all", "paste", "fail; 3 bounded-recovery; 3 stuck"),
    ("trims", "paste", "pass; ; 3 fact-lost, 3 recovered"),
    ("trims", "cjk-turns", "pass; ; 6 fact-lost, 6 recovered"),
    ("trims+caps", "tool-burst", "fail; 2 bounded-recovery; 2 turn-lost, 3 fact-lost, 3 recovered"),
    ("slides+blanks", "tool-loop", "fail; 2 result-seen; "),
    ("gives-up", "wrong-window", "fail; 6 bounded-recovery; 6 turn-lost, 7 fact-lost, 7 recovered"),
    ("summarises", "tool-loop", "fail; 2 result-seen; 2 prompt-summarised, 2 recovered"),
    (
        "restarts",
        "tool-loop",
        "fail; 2 last-user-intact; 2 prompt-dropped, 2 fact-lost, 2 recovered",
    ),
    (
        "forgets",
        "cjk-turns",
        "fail; 9 floor; 2 fact-lost, 3 fact-lost, 4 fact-lost, 5 fact-lost, 6 fact-lost, 7 fact-lost, 8 fact-lost",
    ),
    (
        "drops-system",
        "cjk-turns",
        "fail; 6 protected-intact; 6 fact-lost, 6 recovered, 7 fact-lost, 7 recovered, 9 fact-lost, 9 recovered",
    ),
    ("orphans", "tool-burst", "fail; 2 well-formed; 2 turn-lost, 3 fact-lost, 3 recovered"),
    ("garbles", "paste", "fail; 2 well-formed; 3 stuck"),
    ("retries", "paste", "fail; 2 progress-or-stop; "),
];

fn main() {
    if let Ok(habits) = env::var("HABITS") {
        return front::run(fake::Agent::new(habits));
    }
    let judged = CASES.iter().map(|&(habits, scenario, expected)| {
        Trial::test(format!("{habits} in {scenario}"), move || {
            let run = Folder::of(habits, front::SESSION).play(&format!("agent/{scenario}"));
            assert_eq!(outline(&run), expected, "{:#}", run["violations"]);
            Ok(())
        })
    });
    let trial = |&(name, test): &Test| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    let others = compaction::TESTS.iter().chain(presets::TESTS).chain(commands::TESTS).map(trial);
    let slow = compaction::SLOW_TESTS.iter().map(|test| trial(test).with_ignored_flag(true));
    let mut arguments = Arguments::from_args();
    // Most of the time goes into waiting for an agent to fall quiet.
    arguments.test_threads = arguments.test_threads.or(Some(8));
    libtest_mimic::run(&arguments, others.chain(slow).chain(judged).collect()).exit();
}
