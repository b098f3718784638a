//! The `overbrim` command, as its users meet it.

mod bad_input;
mod compatibility;
mod diff;
mod files;
#[cfg(unix)]
mod manual;
mod measures;
mod proxy;
mod recall;
mod recordings;
mod reports;
mod run;
mod search;
mod terminal;
mod world;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// Two results of 3,000 tokens in a window of 4,096. Only a cut makes them fit.
const BURST: &str = r#"
[provider]
window = 4096
[host]
meter = "exact"
[[step]]
user = "Hello."
[[step]]
user = "Look."
tools = [{ name = "bash", result = { kind = "log", tokens = 3000 }, count = 2 }]
"#;

/// A folder to run the command in, with `burst.toml` in it.
struct Workdir(TempDir);

struct Ended {
    status: i32,
    out: String,
    err: String,
}

impl Workdir {
    fn new() -> Self {
        Self(TempDir::new().unwrap()).with("burst.toml", BURST)
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// The names in a folder, sorted.
    fn list(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().unwrap().map(|entry| entry.unwrap());
        let mut names: Vec<_> = entries.map(|e| e.file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_overbrim"));
        command.args(words.split(' ')).current_dir(&self.0).env("COLUMNS", "100");
        command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        command
    }

    fn run(&self, words: &str) -> Ended {
        Ended::of(&mut self.command(words))
    }
}

impl Ended {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), out, err }
    }

    #[track_caller]
    fn assert_refused(&self, place: &str, words: &str) {
        assert_eq!((self.status, self.out.as_str()), (2, ""), "{words}: {}", self.err);
        assert_has(&self.err, &format!("error: {place}: "));
        assert_has(&self.err, words);
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.out).expect(&self.err)
    }
}

#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "`{wanted}` is not in:\n{text}");
}
