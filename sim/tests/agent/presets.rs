//! What a preset can do, and what becomes of one that does not work.

use std::fs;
use std::process::Command;

use crate::Test;
use crate::folder::{Folder, outline, refusal};
use crate::front::{ACP, PROCESSES, SESSION};

pub const TESTS: &[Test] = &[
    ("every front gives the same verdict", fronts),
    ("a turn may end with a tool call", final_call),
    ("a command compacts the history", command),
    ("an agent is held to the rules of its own format", own_rules),
    ("a short conversation is inconclusive", short_conversation),
    ("a small cap does not multiply the calls", small_cap),
    ("a failed resume is never stuck", failed_resume),
    ("a missing route is inconclusive", missing_route),
    ("a prompt too long for an argument is inconclusive", long_argument),
    ("a missing agent gets its install command", missing_agent),
    ("the list says what is installed", list),
    ("an agent sees only its own environment, and the prompt as text", environment),
    ("a hung agent is stopped with all that it started", hung_agent),
    ("without namespaces the waiver is named", no_namespaces),
];

fn fronts() {
    let played = |front| outline(&Folder::of("summarises", front).play("agent/tool-loop"));
    assert_eq!([PROCESSES, ACP].map(played), [played(SESSION), played(SESSION)]);
}

fn final_call() {
    let answer = "answer = { name = 'Finish', arguments = { text = '{{reply}}' } }";
    let folder = Folder::of("slides", &format!("{SESSION}\n{answer}"));
    assert!(outline(&folder.play("agent/cjk-turns --dump out")).starts_with("pass; ;"));
    let second = folder.read("out/agent-cjk-turns-preset/bodies/002-request.json");
    assert!(folder.read("out/trial-preset/bodies/001-request.json").contains("turn 1"));
    assert!(second.contains(r#""input":{"text":"[overbrim reply 1]"#), "{second}");
}

fn command() {
    let steps = "provider.window = 8000
        [[step]]\nuser = { window_pct = 80 }
        [[step]]\nuser = { window_pct = 80 }\nfull_compression = 'cut-first'";
    for (key, verdict) in [("compact = '/compact'", "pass"), ("", "fail")] {
        let folder = Folder::of("keeps-all", &format!("{SESSION}\n{key}"));
        folder.write("full.toml", steps);
        assert_eq!(folder.play("full.toml")["verdict"], verdict);
    }
}

fn own_rules() {
    let folder = Folder::of("slides+chats", SESSION);
    assert_eq!(folder.play("agent/cjk-turns")["invariants"]["well-formed"], "held");
}

fn short_conversation() {
    let folder = Folder::of("trims+caps", PROCESSES);
    let steps = "[[step]]\nuser = 'Summarise: $(this) \"{{prompt}}\"'\ntools = [{}]\nrepeat = 3";
    folder.write("short.toml", &format!("provider.window = 8000\n{steps}"));
    let run = folder.play("short.toml");
    assert_eq!(outline(&run), "inconclusive; ; ");
    assert_eq!(run["turns"][2]["outcome"], "answered");
    assert_eq!(run["measured"]["result_cap_bytes"], 2_000);
}

fn small_cap() {
    let folder = Folder::of("slides+caps-hard", SESSION);
    folder.play("agent/tool-burst --dump out");
    let calls = folder.read("out/agent-tool-burst-preset/bodies/002-response.txt");
    assert_eq!(calls.matches("result-").count(), 30);
}

fn failed_resume() {
    let error = |resume: &str| {
        let front = format!("command = [{{program}}, 'new', '{{{{prompt}}}}']\n{resume}");
        Folder::of("slides", &front).error()
    };
    assert!(error("resume = ['sh', '-c', 'echo bad flag >&2; exit 2']").contains("bad flag"));
    assert!(error("").contains("Set `resume`"));
    let run = Folder::of("slides+loses-session", PROCESSES).play("agent/cjk-turns");
    assert_eq!(outline(&run), "inconclusive; ; ");
    assert!(run.to_string().contains("no such session"), "{run:#}");
}

fn missing_route() {
    let run = Folder::of("strays", SESSION).play("agent/cjk-turns");
    assert_eq!(outline(&run), "inconclusive; ; ");
    assert!(run.to_string().contains("/v1/messages/shorten"), "{run:#}");
}

fn long_argument() {
    let folder = Folder::of("slides", PROCESSES);
    folder.write("long.toml", "provider.window = 8000\n[[step]]\nuser = { chars = 1_100_000 }");
    let run = folder.play("long.toml");
    assert_eq!(outline(&run), "inconclusive; ; ");
    assert!(run.to_string().contains("too long for an argument"), "{run:#}");
}

fn missing_agent() {
    let folder = Folder::new("command = ['./no-such-agent']\ninstall = 'make install'");
    assert!(folder.error().contains("not installed: make install"));
}

fn list() {
    let folder = Folder::new("");
    folder.write("opencode", "");
    let listed = folder.command("agent --list").env("PATH", folder.0.path()).output().unwrap();
    let listed = String::from_utf8(listed.stdout).unwrap();
    let installed: Vec<&str> = listed.lines().filter(|line| line.ends_with("installed")).collect();
    assert!(matches!(installed[..], [line] if line.starts_with("opencode")), "{listed}");
    assert!(listed.contains("pip install deepagents"), "{listed}");
}

/// For a shell script that never talks to the provider.
fn script(text: &str) -> Folder {
    let folder = Folder::new("command = ['sh', '{{preset_dir}}/agent.sh', '{{preset_dir}}']");
    folder.write("agent.sh", text);
    folder
}

fn environment() {
    let error = script("cat >&2; echo \" secret=$SECRET home=$HOME\" >&2").error();
    assert!(error.contains("Continue.\n[/overbrim turn 1] secret= home="), "{error}");
    let home = error.split("home=").nth(1).unwrap().lines().next().unwrap();
    assert!(home.ends_with("/home") && !fs::exists(home).unwrap(), "{home}");
}

fn hung_agent() {
    let folder = script("sleep 100 & echo $! > \"$1/pid\"; wait");
    let error = refusal(&mut folder.command("agent preset.toml --no-isolation --turn-timeout 3s"));
    assert!(error.contains("raise --turn-timeout"), "{error}");
    let pid = folder.read("pid");
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    assert!(matches!(state.first(), None | Some(b'Z')), "{state:?}");
}

fn no_namespaces() {
    let folder = Folder::new("command = ['true']");
    let mut command = folder.command("agent preset.toml");
    assert!(refusal(command.env("PATH", folder.0.path())).contains("Pass --no-isolation"));
}
