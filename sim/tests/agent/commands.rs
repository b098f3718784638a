//! Search, replay, the baseline and the scoreboard, with an agent.

use serde_json::json;

use crate::Test;
use crate::folder::{Folder, refusal};
use crate::front::{ACP, SESSION};

pub const TESTS: &[Test] = &[
    ("search finds a fault, and writes it out to be sent", explore),
    ("shrinking keeps the window and the fault", shrink),
    ("a recording is played to an agent", replay),
    ("a baseline excuses only the failures in it", baseline),
    ("an agent that never trims passes through the proxy", via_proxy),
    ("an answer that the proxy threw away is no part of the history", discarded),
    ("a deeper cut of dense text does not flap", deeper_cut),
    ("the scoreboard has a row for an agent", scoreboard),
];

fn explore() {
    let folder = Folder::of("keeps-all", ACP);
    let (found, has_failed) =
        folder.json("explore --agent preset.toml --window 4000 --cases 1 --no-shrink");
    let failure = &found["failures"][0];
    assert!(has_failed && failure["confirmed"] == true, "{found:#}");
    let (file, command) = (failure["file"].as_str().unwrap(), failure["command"].as_str().unwrap());
    let report = folder.read(failure["report"].as_str().unwrap());
    for part in ["`preset 1.2.3` breaks", folder.read(file).trim(), "overbrim agent preset.toml"] {
        assert!(report.contains(part), "{report}");
    }
    let again = folder.command(command.trim_start_matches("overbrim")).output().unwrap();
    assert_eq!(again.status.code(), Some(1));
}

fn shrink() {
    let folder = Folder::of("forgets", SESSION);
    folder
        .write("long.toml", "provider.window = 8000\n[[step]]\n[[step]]\ntools = [{}]\nrepeat = 4");
    let (shrunk, _) =
        folder.json("shrink long.toml --agent preset.toml --invariant no-needless-loss");
    let scenario = shrunk["scenario"].as_str().unwrap();
    assert!(scenario.contains("window = 8000") && !scenario.contains("tools"), "{scenario}");
    assert_eq!(shrunk["violation"]["turn"], 2);
}

fn replay() {
    let turn = [("user", "word ".repeat(900)), ("assistant", "Noted.".into())];
    let turn = turn.map(|(role, content)| json!({ "role": role, "content": content }));
    for (habit, verdict) in [("slides", "pass"), ("keeps-all", "fail")] {
        let folder = Folder::of(habit, SESSION);
        folder.write("chat.json", &json!([&turn[..]; 6].concat()).to_string());
        let (report, _) = folder.json("replay chat.json --window 4000 --agent preset.toml");
        assert_eq!(report["runs"][0]["verdict"], verdict, "{report:#}");
    }
}

fn baseline() {
    let folder = Folder::of("keeps-all", SESSION);
    let play =
        |rest| folder.json(&format!("agent preset.toml --window 4000 --jobs 2 agent/paste {rest}"));
    folder.write("known.json", &format!("\u{feff}{}\r\n", play("").0));
    assert!(!play("--baseline known.json").1);
    let (report, has_failed) = play("agent/cjk-turns --baseline known.json");
    assert!(has_failed && report["baseline"]["new"][0]["scenario"] == "agent/cjk-turns");
    assert!(refusal(&mut folder.command("run --baseline preset.toml")).contains("is no report"));

    let run = |rest| {
        folder.command(&format!("run outage/decompress-burst --policy legacy {rest}")).output()
    };
    folder.write("known.json", str::from_utf8(&run("--json").unwrap().stdout).unwrap());
    let statuses = ["", "--baseline known.json"].map(|rest| run(rest).unwrap().status.code());
    assert_eq!(statuses, [Some(1), Some(0)]);
}

fn via_proxy() {
    // A message that the client rewrites is a new one to the proxy, which may then cut it less.
    let (found, has_failed) = Folder::of("keeps-all+steady+wordy", SESSION)
        .json("explore --agent preset.toml --window 8000 --via proxy --cases 4 --no-shrink");
    assert!(!has_failed && found["cases"] == 4, "{:#}", found["failures"]);
    let (report, _) =
        Folder::of("keeps-all", SESSION).json("agent preset.toml --window 8000 --via proxy");
    for run in report["runs"].as_array().unwrap() {
        assert_eq!(run["verdict"], "pass", "{}: {:#}", run["scenario"], run["violations"]);
    }
}

fn discarded() {
    let folder = Folder::of("keeps-all+steady", SESSION);
    for step in [
        "reply = { window_pct = 100 }\nrepeat = 3",
        "tools = [{ result = { window_pct = 7 } }, {}]\nsequential = true\nrepeat = 15",
    ] {
        let world = "provider = { window = 8000, overflow = 'truncate' }\nhost.window = 16000";
        folder.write("cut.toml", &format!("{world}\n[[step]]\n{step}"));
        let run = folder.play("cut.toml --via proxy");
        assert_eq!(run["verdict"], "pass", "{:#}", run["violations"]);
    }
}

fn deeper_cut() {
    let folder = Folder::of("keeps-all+steady", SESSION);
    let steps = "provider.window = 8000
        [[step]]\nuser = { window_pct = 1 }\nreply = { window_pct = 6 }\nrepeat = 2
        tools = [{ result = { kind = 'rare-cjk', window_pct = 21 }, count = 4 }]
        [[step]]\nreply = { window_pct = 5 }\nrepeat = 2
        tools = [{ result = { window_pct = 4 } }]";
    folder.write("dense.toml", steps);
    let run = folder.play("dense.toml --via proxy");
    assert_eq!(run["verdict"], "pass", "{:#}", run["violations"]);
}

fn scoreboard() {
    let notes = "notes = { by_design = ['bounded-recovery'], faults = 'It never trims.' }";
    let folder = Folder::of("keeps-all", &format!("{ACP}\n{notes}"));
    let mut command =
        folder.command("scoreboard preset.toml --window 8000 --no-isolation --page page.md");
    folder.write("page.md", "Before");
    assert!(refusal(&mut command).contains("add the lines <!--scoreboard-->"));
    folder.write("page.md", "Before\n<!--scoreboard-->\nOld\n<!--/scoreboard-->\nAfter");
    let table = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(table.contains("|`preset 1.2.3`|**stuck**†, facts 71%, 23.7k|"), "{table}");
    assert!(table.contains("- `preset`: It never trims."), "{table}");
    let page = format!("Before\n<!--scoreboard-->\n\n{table}\n<!--/scoreboard-->\nAfter");
    assert_eq!(folder.read("page.md"), page);
}
