//! The editor's side of the Agent Client Protocol: one session, and a prompt at a time.
//!
//! The protocol's crates are slow to build, and only four messages are needed. So the tests check
//! these against the published types.

use std::collections::VecDeque;
use std::path::PathBuf;

use serde_json::{Value, json};

/// JSON-RPC's code.
const METHOD_NOT_FOUND: i32 = -32601;

/// It does no I/O: its owner carries the lines both ways.
pub struct Editor {
    folder: PathBuf,
    session: Option<String>,
    prompts: VecDeque<String>,
    /// The requests sent so far, which is also the id of the last.
    requests: u64,
    /// What the last request asked, until it has its response.
    awaited: Option<Asked>,
    outgoing: Vec<String>,
}

#[derive(Clone, Copy)]
enum Asked {
    Initialize,
    NewSession,
    Prompt,
}

pub enum Event {
    /// The agent has given its version.
    Version(String),
    /// The agent has ended the turn, with this stop reason or error.
    Stopped(String),
    /// No session could be had.
    Failed(String),
}

impl Editor {
    /// Opens a session in `folder`.
    pub fn new(folder: PathBuf) -> Self {
        let (prompts, outgoing) = Default::default();
        let mut editor =
            Self { folder, session: None, prompts, requests: 0, awaited: None, outgoing };
        let files = json!({ "readTextFile": false, "writeTextFile": false });
        let capabilities = json!({ "fs": files, "terminal": false });
        let params = json!({ "protocolVersion": 1, "clientCapabilities": capabilities });
        editor.ask(Asked::Initialize, params);
        editor
    }

    /// It is sent once the session is open.
    pub fn prompt(&mut self, text: &str) {
        self.prompts.push_back(text.to_owned());
    }

    /// Takes a line of the agent's stdout, if there is one, and gives `send` the lines for its stdin.
    pub fn step(&mut self, line: Option<&str>, send: impl FnMut(String)) -> Option<Event> {
        // Some agents log to stdout too.
        let message = line.and_then(|line| line.parse::<Value>().ok());
        let event = message.filter(|it| it["jsonrpc"] == "2.0").and_then(|it| self.receive(&it));
        if let (Some(session), None) = (&self.session, self.awaited)
            && let Some(text) = self.prompts.pop_front()
        {
            let prompt = [json!({ "type": "text", "text": text })];
            self.ask(Asked::Prompt, json!({ "sessionId": session, "prompt": prompt }));
        }
        self.outgoing.drain(..).for_each(send);
        event
    }

    fn receive(&mut self, message: &Value) -> Option<Event> {
        // A notification has no id. Only the requests to the provider are judged, so it is not read.
        let id = message.get("id")?;
        if let Some(method) = message["method"].as_str() {
            self.answer(id, method, &message["params"]);
            return None;
        }
        let (result, error) = (&message["result"], describe_error(&message["error"]));
        match (self.awaited.take_if(|_| *id == self.requests)?, error) {
            (Asked::Prompt, None) => {
                Some(Event::Stopped(format!("stop reason {}", result["stopReason"])))
            }
            (Asked::Prompt, Some(error)) => Some(Event::Stopped(format!("error: {error}"))),
            (_, Some(error)) => Some(Event::Failed(error)),
            (Asked::Initialize, None) => {
                let folder = self.folder.to_string_lossy();
                self.ask(Asked::NewSession, json!({ "cwd": folder, "mcpServers": [] }));
                Some(Event::Version(result["agentInfo"]["version"].as_str()?.to_owned()))
            }
            (Asked::NewSession, None) => {
                self.session = result["sessionId"].as_str().map(str::to_owned);
                self.session.is_none().then(|| Event::Failed(format!("no sessionId in {result}")))
            }
        }
    }

    fn ask(&mut self, asked: Asked, params: Value) {
        let method = match asked {
            Asked::Initialize => "initialize",
            Asked::NewSession => "session/new",
            Asked::Prompt => "session/prompt",
        };
        (self.requests, self.awaited) = (self.requests + 1, Some(asked));
        self.write(json!({ "id": self.requests, "method": method, "params": params }));
    }

    fn answer(&mut self, id: &Value, method: &str, params: &Value) {
        self.write(if method == "session/request_permission" {
            json!({ "id": id, "result": { "outcome": allow(&params["options"]) } })
        } else {
            json!({ "id": id, "error": { "code": METHOD_NOT_FOUND, "message": "Method not found" } })
        });
    }

    fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.outgoing.push(message.to_string());
    }
}

fn describe_error(error: &Value) -> Option<String> {
    match (error["message"].as_str(), &error["data"]) {
        _ if error.is_null() => None,
        (None, _) => Some(error.to_string()),
        (Some(message), Value::Null) => Some(message.to_owned()),
        (Some(message), data) => Some(format!("{message}: {data}")),
    }
}

/// The model only ever reads a file that the harness wrote.
fn allow(options: &Value) -> Value {
    let of_kind = |kind: &str| options.as_array()?.iter().find(|option| option["kind"] == kind);
    match of_kind("allow_once").or(of_kind("allow_always")) {
        Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
        None => json!({ "outcome": "cancelled" }),
    }
}

#[cfg(test)]
mod tests {
    use agent_client_protocol_schema::ProtocolVersion;
    use agent_client_protocol_schema::v1::{
        AGENT_METHOD_NAMES, CLIENT_METHOD_NAMES, InitializeRequest, NewSessionRequest,
        PromptRequest, RequestPermissionOutcome, RequestPermissionResponse,
        SelectedPermissionOutcome,
    };
    use serde_json::from_value;

    use super::*;

    /// Gives the lines that the editor then sends, and its event.
    fn hear(editor: &mut Editor, mut message: Value) -> (Vec<Value>, Option<Event>) {
        message["jsonrpc"] = "2.0".into();
        let mut sent = Vec::new();
        let event = editor.step(Some(&message.to_string()), |it| sent.push(it.parse().unwrap()));
        (sent, event)
    }

    fn with_a_session() -> Editor {
        let mut editor = Editor::new("folder".into());
        hear(&mut editor, json!({ "id": 1, "result": {} }));
        hear(&mut editor, json!({ "id": 2, "result": { "sessionId": "s" } }));
        editor
    }

    #[test]
    fn each_request_is_as_the_protocols_own_types_have_it() {
        let mut editor = Editor::new("folder".into());
        editor.prompt("Hi");
        let (mut sent, _) = hear(&mut editor, json!({ "id": 1, "result": {} }));
        sent.extend(hear(&mut editor, json!({ "id": 2, "result": { "sessionId": "s" } })).0);
        let names = AGENT_METHOD_NAMES;
        let methods = [names.initialize, names.session_new, names.session_prompt];
        assert_eq!(Vec::from_iter(sent.iter().map(|it| &it["method"])), methods);
        let params = |at: usize| sent[at]["params"].clone();
        assert_eq!(from_value(params(0)).ok(), Some(InitializeRequest::new(ProtocolVersion::V1)));
        assert_eq!(from_value(params(1)).ok(), Some(NewSessionRequest::new("folder")));
        assert_eq!(from_value(params(2)).ok(), Some(PromptRequest::new("s", vec!["Hi".into()])));
    }

    #[test]
    fn permission_is_given_once_if_it_can_be() {
        let selected = |id| RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(id));
        for (kinds, outcome) in [
            (["allow_always", "allow_once"], selected("allow_once")),
            (["reject_once", "allow_always"], selected("allow_always")),
            (["reject_once", "reject_always"], RequestPermissionOutcome::Cancelled),
        ] {
            let options = kinds.map(|kind| json!({ "optionId": kind, "kind": kind }));
            let method = CLIENT_METHOD_NAMES.session_request_permission;
            let asked = json!({ "id": "a", "method": method, "params": { "options": options } });
            let (sent, _) = hear(&mut with_a_session(), asked);
            assert_eq!(sent[0]["result"], json!(RequestPermissionResponse::new(outcome)));
        }
    }

    #[test]
    fn a_prompt_waits_for_the_response_to_the_last_one() {
        let mut editor = with_a_session();
        editor.prompt("first");
        editor.prompt("second");
        let (sent, event) = hear(&mut editor, json!({ "id": 2, "result": {} }));
        assert!(event.is_none() && sent.len() == 1);
        assert!(hear(&mut editor, json!({ "id": 9, "result": {} })).0.is_empty());

        let error = json!({ "code": -32603, "message": "too long" });
        let (sent, event) = hear(&mut editor, json!({ "id": 3, "error": error }));
        assert!(matches!(event, Some(Event::Stopped(how)) if how == "error: too long"));
        assert_eq!(sent[0]["params"]["prompt"][0]["text"], "second");
    }

    #[test]
    fn an_unknown_request_gets_an_error_and_is_no_response() {
        let mut editor = with_a_session();
        editor.prompt("first");
        editor.step(None, drop);
        let (sent, event) = hear(&mut editor, json!({ "id": 3, "method": "fs/read_text_file" }));
        assert_eq!((&sent[0]["id"], &sent[0]["error"]["code"]), (&json!(3), &json!(-32601)));
        assert!(event.is_none());
    }

    #[test]
    fn a_session_that_is_refused_or_not_named_is_a_failure() {
        let error = json!({ "code": -32000, "message": "log in" });
        for (reply, words) in [
            (json!({ "id": 2, "error": error }), "log in"),
            (json!({ "id": 2, "result": {} }), "sessionId"),
        ] {
            let mut editor = Editor::new("folder".into());
            hear(&mut editor, json!({ "id": 1, "result": {} }));
            let (_, event) = hear(&mut editor, reply);
            assert!(matches!(event, Some(Event::Failed(why)) if why.contains(words)));
        }
    }
}
