//! `overbrim agent`, from the outside. Given `HABIT`, this binary is itself the agent.
//!
//! Not every machine grants namespaces, so isolation is checked in `.ci/checks/60-agents.sh`.

mod fake;

use std::process::{Command, Output};
use std::{env, fs};

use libtest_mimic::{Arguments, Trial};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Each habit, in one scenario: the verdict, the broken invariants, and the diagnosis.
const CASES: [(&str, &str, &str); 12] = [
    ("keeps-all", "paste", "fail; 3 bounded-recovery; 3 stuck"),
    ("trims", "paste", "pass; ; 3 fact-lost, 3 recovered"),
    ("trims", "cjk-turns", "pass; ; 6 fact-lost, 6 recovered"),
    ("caps", "tool-burst", "fail; 2 bounded-recovery; 2 turn-lost, 3 fact-lost, 3 recovered"),
    ("gives-up", "wrong-window", "fail; 6 bounded-recovery; 6 turn-lost, 7 fact-lost, 7 recovered"),
    ("summarises", "tool-loop", "fail; 2 last-user-intact; 2 prompt-summarised, 2 recovered"),
    (
        "restarts",
        "tool-loop",
        "fail; 2 last-user-intact; 2 prompt-dropped, 2 fact-lost, 2 recovered",
    ),
    (
        "forgets",
        "cjk-turns",
        "fail; 2 no-needless-loss; 2 fact-lost, 3 fact-lost, 4 fact-lost, 5 fact-lost, 6 fact-lost, 7 fact-lost, 8 fact-lost",
    ),
    ("drops-system", "cjk-turns", "fail; 6 protected-intact; 6 fact-lost, 6 recovered"),
    (
        "orphans",
        "tool-burst",
        "fail; 2 last-user-intact, 2 well-formed, 2 bounded-recovery; 2 turn-lost, 3 fact-lost, 3 recovered",
    ),
    ("garbles", "paste", "fail; 2 well-formed, 3 bounded-recovery; 3 stuck"),
    ("retries", "paste", "fail; 2 progress-or-stop; "),
];

fn main() {
    if let Ok(habit) = env::var("HABIT") {
        return fake::run(habit);
    }
    let judged = CASES.map(|(habit, scenario, expected)| {
        Trial::test(format!("{habit} in {scenario}"), move || {
            let run = Folder::new().play(habit, &format!("agent/{scenario}"));
            assert_eq!(outline(&run), expected, "{run:#}");
            Ok(())
        })
    });
    let others: [(&str, fn()); 5] = [
        ("a short conversation is inconclusive", short_conversation),
        ("a missing agent gets its install command", missing_agent),
        ("an agent sees only its own environment, and the prompt as text", environment),
        ("a hung agent is stopped with all that it started", hung_agent),
        ("without namespaces the waiver is named", no_namespaces),
    ];
    let others = others.map(|(name, test)| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    });
    libtest_mimic::run(&Arguments::from_args(), judged.into_iter().chain(others).collect()).exit();
}

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn command(&self, preset: &str) -> Command {
        self.write("preset.toml", &format!("\u{feff}version = 1\r\n{preset}"));
        let mut command = Command::new(env!("CARGO_BIN_EXE_overbrim"));
        command.current_dir(&self.0).args(["agent", "preset.toml", "--json", "--window", "8000"]);
        command
    }

    fn play(&self, habit: &str, scenario: &str) -> Value {
        let preset = format!(
            "command = [{}]
            session = {{ send = '{{{{prompt}}}}', idle = [{{ event = 'done' }}] }}
            env = {{ HABIT = '{habit}', PROVIDER = '{{{{origin}}}}' }}",
            json!(env::current_exe().unwrap())
        );
        let flags = [scenario, "--no-isolation", "--max-requests", "8"];
        let output = self.command(&preset).args(flags).output().unwrap();
        assert_ne!(output.status.code(), Some(2), "{}", stderr(&output));
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(output.status.code(), Some((report["runs"][0]["verdict"] == "fail").into()));
        report["runs"][0].clone()
    }

    /// The error for a shell script that never talks to the provider.
    fn error_of(&self, script: &str) -> String {
        self.write("agent.sh", script);
        let mut command =
            self.command("command = ['sh', '{{preset_dir}}/agent.sh', '{{preset_dir}}']");
        command.args(["--no-isolation", "--turn-timeout", "2s"]).env("SECRET", "leaked");
        refusal(&mut command)
    }
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(2), "{}", stderr(&output));
    stderr(&output)
}

fn outline(run: &Value) -> String {
    let list = |field: &str, name: &str| {
        let items = run[field].as_array().unwrap().iter();
        let items = items.map(|item| format!("{} {}", item["turn"], item[name].as_str().unwrap()));
        items.collect::<Vec<_>>().join(", ")
    };
    let verdict = run["verdict"].as_str().unwrap();
    format!("{verdict}; {}; {}", list("violations", "invariant"), list("diagnosis", "kind"))
}

fn short_conversation() {
    let folder = Folder::new();
    let steps = "[[step]]\nuser = 'Summarise: $(this) \"{{prompt}}\"'\ntools = [{}]\nrepeat = 3";
    folder.write("short.toml", &format!("provider.window = 8000\n{steps}"));
    let run = folder.play("caps", "short.toml");
    assert_eq!(outline(&run), "inconclusive; ; ");
    assert_eq!(run["turns"][2]["outcome"], "answered");
    assert_eq!(run["measured"]["result_cap_bytes"], 2_000);
}

fn missing_agent() {
    let folder = Folder::new();
    let mut command = folder.command("command = ['./no-such-agent']\ninstall = 'make install'");
    assert!(refusal(command.arg("--no-isolation")).contains("not installed: make install"));
}

fn environment() {
    let error = Folder::new().error_of("cat >&2; echo \" secret=$SECRET home=$HOME\" >&2");
    assert!(error.contains("Continue.\n[/overbrim turn 1] secret= home="), "{error}");
    let home = error.split("home=").nth(1).unwrap().lines().next().unwrap();
    assert!(home.ends_with("/home") && !fs::exists(home).unwrap(), "{home}");
}

fn hung_agent() {
    let folder = Folder::new();
    let error = folder.error_of("sleep 100 & echo $! > \"$1/pid\"; wait");
    assert!(error.contains("raise --turn-timeout"), "{error}");
    let pid = fs::read_to_string(folder.0.path().join("pid")).unwrap();
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    assert!(matches!(state.first(), None | Some(b'Z')), "{state:?}");
}

fn no_namespaces() {
    let folder = Folder::new();
    let mut command = folder.command("command = ['true']");
    assert!(refusal(command.env("PATH", folder.0.path())).contains("Pass --no-isolation"));
}
