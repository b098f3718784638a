//! `overbrim serve`, from the outside.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

const CHAT: &str = "/chat/completions";
const RESPONSES: &str = "/responses";
const MESSAGES: &str = "/messages";

struct Server {
    child: Child,
    url: String,
    client: ureq::Agent,
}

impl Server {
    fn start(flags: &str) -> Self {
        let mut child = Command::new(env!("CARGO_BIN_EXE_overbrim"))
            .args(["serve", "--window", "1000"])
            .args(flags.split_whitespace())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        Self { child, url, client: config.build().into() }
    }

    fn send(&self, path: &str, body: &str) -> (u16, String) {
        let mut response = self.client.post(format!("{}{path}", self.url)).send(body).unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        let (status, body) = self.send(path, &body.to_string());
        (status, serde_json::from_str(&body).unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

/// One user message, with `fields` laid over the request.
fn asking(path: &str, text: &str, fields: Value) -> Value {
    let messages = json!([{ "role": "user", "content": text }]);
    let mut body = match path {
        RESPONSES => json!({ "model": "m", "input": messages }),
        _ => json!({ "model": "m", "messages": messages, "max_tokens": 10 }),
    };
    body.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
    body
}

/// A request of exactly `tokens`: each word is one, and framing takes six.
fn sized(path: &str, tokens: u64, fields: Value) -> Value {
    asking(path, &" word".repeat(tokens as usize - 6), fields)
}

fn input_tokens(reply: &Value) -> &Value {
    reply["usage"].get("prompt_tokens").unwrap_or(&reply["usage"]["input_tokens"])
}

#[test]
fn a_thousand_requests_from_sixteen_clients_each_get_their_own_answer() {
    let server = &Server::start("--output separate --overflow openai");
    std::thread::scope(|scope| {
        for client in 0..16 {
            scope.spawn(move || {
                for number in (client..1_000).step_by(16) {
                    let (path, tokens) = ([CHAT, RESPONSES, MESSAGES][number % 3], 250 + number);
                    let request = sized(path, tokens as u64, json!({ "stream": number % 2 == 0 }));
                    let (status, body) = server.send(path, &request.to_string());
                    let (expected, words) = match tokens {
                        ..=1_000 => (200, format!("I read {tokens} tokens.")),
                        _ => (400, format!("resulted in {tokens} tokens")),
                    };
                    assert!(status == expected && body.contains(&words), "{path} {tokens}: {body}");
                }
            });
        }
    });
}

#[test]
fn each_format_overflows_as_its_provider_does() {
    let server = Server::start("");
    for (path, fits, words) in [
        (CHAT, 990, "(991 in the messages, 10 in the completion)"),
        (RESPONSES, 1_000, "exceeds the context window"),
        (MESSAGES, 1_000, "prompt is too long: 1001 tokens > 1000 maximum"),
    ] {
        let (status, reply) = server.post(path, &sized(path, fits, json!({})));
        assert_eq!((status, input_tokens(&reply)), (200, &json!(fits)));
        let (status, reply) = server.post(path, &sized(path, fits + 1, json!({})));
        assert_eq!(status, 400);
        assert!(reply["error"]["message"].as_str().unwrap().contains(words), "{reply}");
    }
    let greedy = asking(CHAT, "Hello", json!({ "max_tokens": u64::MAX }));
    assert_eq!(server.post(CHAT, &greedy).0, 400);
}

#[test]
fn other_styles_keep_their_status_and_shape() {
    for (style, path, stream, expected, words) in [
        ("llama-cpp", CHAT, false, 400, "\"n_ctx\":1000"),
        ("bad-gateway", MESSAGES, false, 502, "<html>"),
        ("stream", RESPONSES, true, 200, "event: response.failed"),
        ("stream", RESPONSES, false, 400, "context_length_exceeded"),
        ("truncate", CHAT, false, 200, "\"prompt_tokens\":500"),
    ] {
        let server = Server::start(&format!("--overflow {style}"));
        let request = sized(path, 2_000, json!({ "stream": stream }));
        let (status, body) = server.send(path, &request.to_string());
        assert!(status == expected && body.contains(words), "{style}: {status} {body}");
    }
}

#[test]
fn usage_follows_its_style() {
    let turn = |role| json!({ "role": role, "content": "word" });
    let messages = json!({ "messages": [turn("user"), turn("assistant"), turn("user")] });
    for (style, expected) in [("inclusive", [15, 15]), ("exclusive", [8, 8]), ("none", [-1, 0])] {
        let server = Server::start(&format!("--usage {style}"));
        let reported = [CHAT, MESSAGES].map(|path| {
            let (_, reply) = server.post(path, &asking(path, "", messages.clone()));
            input_tokens(&reply).as_i64().unwrap_or(-1)
        });
        assert_eq!(reported, expected, "{style}");
    }
}

#[test]
fn a_tool_is_called_when_it_is_forced_or_asked_for() {
    let server = Server::start("");
    let tool = |name| json!({ "type": "function", "function": { "name": name } });
    for (text, choice, expected) in [
        ("Hello", json!("auto"), json!(null)),
        ("Use a tool.", json!(null), json!("first")),
        ("Call Second, please", json!(null), json!("second")),
        ("Call second", json!("none"), json!(null)),
        ("Hello", json!("required"), json!("first")),
        ("Hello", tool("second"), json!("second")),
    ] {
        let fields = json!({ "tools": [tool("first"), tool("second")], "tool_choice": choice });
        let (_, reply) = server.post(CHAT, &asking(CHAT, text, fields));
        let call = &reply["choices"][0]["message"]["tool_calls"][0];
        assert_eq!(call["function"]["name"], expected, "{text}, {choice}");
    }
}

#[test]
fn a_result_needs_its_call_but_may_be_empty() {
    let server = Server::start("");
    let call = json!({ "type": "function_call", "call_id": "c", "name": "f", "arguments": "{}" });
    let result = json!({ "type": "function_call_output", "call_id": "c", "output": "" });
    let status = |input| server.post(RESPONSES, &json!({ "model": "m", "input": input })).0;
    assert_eq!(
        [json!([call, result]), json!([result]), json!([call])].map(status),
        [200, 400, 400]
    );
}

#[test]
fn bad_requests_get_the_providers_own_errors_and_the_server_lives_on() {
    let server = Server::start("--max-bytes 500 --faults throttle");
    let fine = asking(MESSAGES, "Hello", json!({})).to_string();
    for (path, body, expected, kind) in [
        (MESSAGES, fine.clone(), 429, "rate_limit_error"),
        (CHAT, "{".into(), 400, "invalid_request_error"),
        (MESSAGES, "[]".into(), 400, "invalid_request_error"),
        (MESSAGES, sized(MESSAGES, 200, json!({})).to_string(), 413, "request_too_large"),
        (MESSAGES, " ".repeat(33 << 20), 413, "request_too_large"),
        ("/embeddings", "{}".into(), 404, "invalid_request_error"),
        ("/messages/batches", "{}".into(), 404, "not_found_error"),
    ] {
        let (status, reply) = server.send(path, &body);
        let reply: Value = serde_json::from_str(&reply).unwrap();
        assert_eq!((status, &reply["error"]["type"]), (expected, &json!(kind)), "{path}");
    }
    assert_eq!(server.send(MESSAGES, &fine).0, 200);
}

#[test]
fn a_port_in_use_is_an_error_with_a_remedy() {
    let server = Server::start("");
    let port = server.url.trim_end_matches("/v1").rsplit(':').next().unwrap();
    let second = Command::new(env!("CARGO_BIN_EXE_overbrim"))
        .args(["serve", "--window", "1000", "--port", port])
        .output()
        .unwrap();
    assert_eq!(second.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&second.stderr).contains("leave --port out"));
}
