//! `overbrim proxy` and `overbrim export`.

mod clients;
mod conversations;
mod errors;
mod folder;
mod passing;
mod refusals;
mod shapes;
mod summaries;
pub mod upstream;
mod usage;
mod wires;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::Workdir;

const CHAT: &str = "/chat/completions";
const KEY: &str = "sk-never-on-disk";

/// A command that serves. Its stderr goes to `NAME.log`.
struct Serving {
    child: Child,
    url: String,
}

impl Serving {
    fn start(workdir: &Workdir, words: &str) -> Self {
        let log = workdir.path(&format!("{}.log", words.split(' ').next().unwrap()));
        let log = File::options().create(true).append(true).open(log).unwrap();
        let mut child = workdir.command(words).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, url }
    }

    fn proxy(workdir: &Workdir, upstream: &str, flags: &str) -> Self {
        Self::start(workdir, format!("proxy --upstream {upstream} --dir state {flags}").trim())
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn client() -> ureq::Agent {
    ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .build()
        .into()
}

fn try_post(url: &str, path: &str, body: &str) -> Result<(u16, String), ureq::Error> {
    let mut reply = client().post(format!("{url}{path}")).header("x-api-key", KEY).send(body)?;
    let answer = (reply.status().as_u16(), reply.body_mut().read_to_string()?);
    wait_until_saved(url);
    Ok(answer)
}

/// A request that passed unchanged is saved after its reply, and ahead of the next, which is refused.
fn wait_until_saved(url: &str) {
    drop(client().get(url).header("origin", "null").call());
}

fn post(url: &str, path: &str, body: &str) -> (u16, String) {
    try_post(url, path, body).unwrap()
}

/// About `tokens` of text, with `<name>` in its middle, where a cut takes it out.
fn paste(name: &str, tokens: usize) -> String {
    let half: String =
        (0..tokens / 16).map(|line| format!("Entry {line} says that all is well.\n")).collect();
    format!("{half}<{name}>\n{half}")
}

/// A client that never trims.
#[derive(Clone, Default)]
struct Chat(Vec<Value>);

impl Chat {
    /// Turns of about `tokens` each, with the words `<name-0>` and on, and then a question.
    fn of_turns(name: &str, turns: usize, tokens: usize) -> Self {
        let mut chat = Self::default();
        for turn in 0..turns {
            chat.ask(&paste(&format!("{name}-{turn}"), tokens));
            chat.0.push(json!({ "role": "assistant", "content": "Noted." }));
        }
        chat.ask("And now?");
        chat
    }

    fn body(&self) -> String {
        self.body_with(json!({}))
    }

    fn body_with(&self, mut fields: Value) -> String {
        (fields["model"], fields["messages"]) = ("m".into(), self.0.clone().into());
        fields.to_string()
    }

    fn ask(&mut self, text: &str) {
        self.0.push(json!({ "role": "user", "content": text }));
    }

    fn hear(&mut self, reply: &str) {
        self.0.push(serde_json::from_str::<Value>(reply).unwrap()["choices"][0]["message"].take());
    }

    #[track_caller]
    fn say(&mut self, proxy: &Serving, text: &str) {
        self.ask(text);
        let (status, reply) = post(&proxy.url, CHAT, &self.body());
        assert_eq!(status, 200, "{reply}");
        self.hear(&reply);
    }
}

/// Every stored conversation, as `export` writes it.
fn exports(workdir: &Workdir) -> Vec<String> {
    let listed = workdir.run("export --dir state --json").json();
    let ids =
        listed["conversations"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap());
    ids.map(|id| workdir.run(&format!("export --dir state {id}")).out).collect()
}

fn files(workdir: &Workdir) -> Vec<walkdir::DirEntry> {
    walkdir::WalkDir::new(workdir.path("state")).into_iter().map(Result::unwrap).collect()
}

/// The content of each file that `text` names.
fn named_exports(workdir: &Workdir, text: &str) -> Vec<String> {
    let folder = workdir.path("state").display().to_string();
    let starts = text.match_indices(&folder);
    let paths = starts.filter_map(|(at, _)| text[at..].split_inclusive(".md").next());
    paths.map(|path| std::fs::read_to_string(path).unwrap()).collect()
}
