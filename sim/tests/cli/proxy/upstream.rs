//! An upstream that shows the bytes it was sent, and answers as a test likes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use overbrim_kernel::SUMMARY_PROMPT;
use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub struct Heard {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub body: String,
}

pub struct Upstream {
    pub url: String,
    heard: Arc<Mutex<Vec<Heard>>>,
}

impl Upstream {
    pub fn start(answer: impl Fn(&Heard, &mut TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (heard, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let log = heard.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (log, answer) = (log.clone(), answer.clone());
                thread::spawn(move || {
                    let Some(request) = receive(&stream) else { return };
                    log.lock().unwrap().push(request.clone());
                    answer(&request, &mut stream);
                });
            }
        });
        Self { url, heard }
    }

    pub fn with_window(window: usize) -> Self {
        Self::start(move |heard, stream| answer_within(window, heard, stream))
    }

    /// What has come since the last call.
    pub fn heard(&self) -> Vec<Heard> {
        std::mem::take(&mut self.heard.lock().unwrap())
    }
}

impl Heard {
    pub fn is_for_a_summary(&self) -> bool {
        self.body.contains(SUMMARY_PROMPT)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

/// A chat model that counts four bytes a token. Its summary repeats every `<word>` it was shown.
pub fn answer_within(window: usize, heard: &Heard, stream: &mut TcpStream) {
    let tokens = heard.body.len() / 4;
    if tokens > window {
        return reply(stream, "400 Bad Request", &overflow(tokens, window));
    }
    let text = match heard.is_for_a_summary() {
        true => format!(
            "A summary that is long enough to be taken, of these words: {}",
            words(&heard.body).join(" ")
        ),
        false => "Noted.".into(),
    };
    let choice =
        json!({ "message": { "role": "assistant", "content": text }, "finish_reason": "stop" });
    reply(stream, "200 OK", &json!({ "choices": [choice], "usage": { "prompt_tokens": tokens } }));
}

pub fn overflow(tokens: usize, window: usize) -> Value {
    json!({ "error": { "message": format!("prompt is too long: {tokens} tokens > {window} maximum") } })
}

/// Every `<word>` with a dash in it.
pub fn words(text: &str) -> Vec<&str> {
    let closed =
        text.match_indices('<').filter_map(|(at, _)| text[at..].split_inclusive('>').next());
    closed.filter(|word| word.len() < 20 && word.contains('-')).collect()
}

/// `status` may be followed by headers. A client that was killed reads nothing.
pub fn reply(stream: &mut TcpStream, status: &str, body: &impl ToString) {
    let body = body.to_string();
    let head = format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}", body.len());
    let _ = stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes());
}

/// Starts a stream that ends when the connection does.
pub fn open_stream(stream: &mut TcpStream, events: &str) {
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close";
    stream.write_all(format!("{head}\r\n\r\n{events}").as_bytes()).unwrap();
}

fn receive(stream: &TcpStream) -> Option<Heard> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|&read| read > 0)?;
    }
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    Some(Heard { head, body: String::from_utf8(body).unwrap() })
}
