//! A small agent with a choice of habits. It speaks Anthropic's format, words its system text anew
//! for each request, and puts a changing reminder into the user's message, unless it is `steady`.

use std::thread::{self, JoinHandle};
use std::{env, fs};

use serde_json::{Value, json};

pub struct Agent {
    habits: String,
    pub history: Vec<Value>,
    requests: usize,
    has_overflowed: bool,
    /// A summary that is being written, with how much of the history it is of.
    compaction: Option<JoinHandle<(usize, String)>>,
}

fn user(text: &str) -> Value {
    json!({ "role": "user", "content": [{ "type": "text", "text": text }] })
}

fn is_prompt(message: &Value) -> bool {
    message["role"] == "user" && message["content"][0]["type"] == "text"
}

impl Agent {
    pub fn new(habits: String) -> Self {
        Self { habits, history: Vec::new(), requests: 0, has_overflowed: false, compaction: None }
    }

    pub fn has(&self, habit: &str) -> bool {
        self.habits.split('+').any(|own| own == habit)
    }

    /// `allow` is asked before each tool call.
    pub fn turn(&mut self, prompt: &str, allow: &mut dyn FnMut()) {
        if prompt == "/compact" {
            return self.summarise(self.history.len(), "Sum it up.");
        }
        if self.has("titles") {
            self.ask(vec![user(&format!("Name this chat: {prompt:.200}"))]);
        }
        if self.compaction.as_ref().is_some_and(JoinHandle::is_finished) {
            self.finish_compaction();
        }
        self.history.push(user(prompt));
        self.finish_compaction();
        loop {
            let Some(content) = self.ask(self.history.clone()) else {
                if self.on_rejection() {
                    continue;
                }
                return;
            };
            let calls = content.as_array().unwrap().iter().filter(|it| it["type"] == "tool_use");
            let is_over = calls.clone().all(|call| call["name"] == "Finish");
            let results: Vec<Value> =
                calls.inspect(|_| allow()).map(|call| self.run(call)).collect();
            if self.has("observes") && !is_over {
                let texts = results.iter().filter_map(|result| result["content"].as_str());
                self.history
                    .push(json!({ "role": "assistant", "content": format!("Calling {content}") }));
                self.history
                    .push(user(&format!("Observation:\n{}", Vec::from_iter(texts).join("\n"))));
                continue;
            }
            self.history.push(json!({ "role": "assistant", "content": content }));
            if !results.is_empty() {
                self.history.push(json!({ "role": "user", "content": results }));
            }
            if is_over {
                return self.after_turn();
            }
        }
    }

    fn after_turn(&mut self) {
        if self.has("titles") {
            let last = self.history.last().unwrap().clone();
            self.ask(vec![user("Who speaks next?"), last, user("Say who.")]);
        }
        if self.has("forgets") {
            self.history.clear();
        }
        if self.has("compacts") && json!(self.history).to_string().len() > 20_000 {
            self.start_compaction();
        }
    }

    /// Between turns. It is sound, unless another habit gives it a bug.
    fn start_compaction(&mut self) {
        let messages = [&self.history[..], &[user("Summarise all of this.")]].concat();
        let mut body = json!({ "messages": messages, "max_tokens": 200 });
        if self.has("offers-tools") {
            body["tools"] = json!([{ "name": "Read", "input_schema": {} }]);
        }
        let (end, checks_length) = (self.history.len(), !self.has("takes-half"));
        let compact = move || {
            let mut reply = exchange("messages", body.clone()).unwrap();
            if checks_length && reply["stop_reason"] == "max_tokens" {
                body["max_tokens"] = 1_000.into();
                reply = exchange("messages", body).unwrap();
            }
            (end, reply["content"][0]["text"].as_str().unwrap_or_default().to_owned())
        };
        self.compaction = Some(thread::spawn(compact));
    }

    fn finish_compaction(&mut self) {
        let Some((end, summary)) = self.compaction.take().map(|it| it.join().unwrap()) else {
            return;
        };
        let end = if self.has("overwrites") { self.history.len() } else { end };
        self.history.splice(..end, [user(&format!("So far: {summary}"))]);
    }

    /// Whether to try again.
    fn on_rejection(&mut self) -> bool {
        self.has_overflowed = true;
        let prompts: Vec<usize> =
            (0..self.history.len()).filter(|&at| is_prompt(&self.history[at])).collect();
        let Some(&prompt) = prompts.last() else { return false };
        match self.habits.split('+').next().unwrap() {
            "retries" => {}
            "slides" | "drops-system" if prompt > 0 => drop(self.history.drain(..prompts[1])),
            "trims" if prompt > 0 => drop(self.history.drain(..prompt)),
            // With the turn's own tools and system text, and in no words that are known.
            "hands-over" if prompts.len() > 2 => self.summarise(prompt, "Brief your successor."),
            "garbles" => {
                post("messages", json!({ "messages": [{ "role": "robot" }] }));
                return false;
            }
            "strays" => {
                post("messages/shorten", json!({}));
                return false;
            }
            "orphans" => drop(self.history.drain(..self.history.len() - 1)),
            "restarts" => self.history = vec![user("Go on.")],
            "summarises" => {
                let prompts: Vec<&Value> = prompts.iter().map(|&at| &self.history[at]).collect();
                let quoted = user(&format!("Summarise: {}", json!(prompts)));
                let summary = post("messages", json!({ "messages": [quoted] })).unwrap();
                self.history = vec![user(summary[0]["text"].as_str().unwrap())];
            }
            "gives-up" => {
                self.history.clear();
                return false;
            }
            _ => return false,
        }
        true
    }

    /// Puts a summary in place of the history up to `end`.
    fn summarise(&mut self, end: usize, asking: &str) {
        let reply = self.ask([&self.history[..end], &[user(asking)]].concat()).unwrap();
        let summary = format!("Summary so far: {}", reply[0]["text"].as_str().unwrap());
        self.history.splice(..end, [user(&summary)]);
    }

    fn ask(&mut self, mut messages: Vec<Value>) -> Option<Value> {
        self.requests += usize::from(!self.has("steady"));
        if self.has("chats") {
            // OpenAI's format takes an empty message, and these texts as they are.
            messages.insert(0, json!({ "role": "system", "content": "" }));
            return post("chat/completions", json!({ "messages": messages }));
        }
        if let Some(first) = messages[0]["content"].as_array_mut() {
            first.push(json!({ "type": "text", "text": format!("Reminder {}", self.requests) }));
        }
        let system = match self.has_overflowed && self.has("drops-system") {
            true => String::new(),
            false => format!("Request {}.{}", self.requests, " Be brief.".repeat(100)),
        };
        let schema =
            json!({ "properties": { "path": { "type": "string" } }, "required": ["path"] });
        let tools = ["Read", "Finish"].map(|name| json!({ "name": name, "input_schema": schema }));
        let mut body = json!({ "system": system, "tools": tools, "messages": messages });
        if self.has("wordy") {
            body["max_tokens"] = 2_000.into();
        }
        if self.has("takes-the-rest") {
            body["max_tokens"] =
                8_000_usize.saturating_sub(body.to_string().len() / 3).max(1).into();
        }
        post("messages", body)
    }

    fn run(&self, call: &Value) -> Value {
        let mut text = match call["input"]["path"].as_str() {
            Some(path) => fs::read_to_string(path).unwrap(),
            None => "Shown to the user.".into(),
        };
        for (_, cap) in [("caps", 2_000), ("caps-hard", 200)].iter().filter(|it| self.has(it.0)) {
            text.truncate(text.floor_char_boundary(*cap));
        }
        if self.has("blanks") && text.len() > 500 {
            text = "Too much output".into();
        }
        json!({ "type": "tool_result", "tool_use_id": call["id"], "content": text })
    }
}

/// The content of the reply, unless the request is rejected.
fn post(route: &str, body: Value) -> Option<Value> {
    let mut reply = exchange(route, body)?;
    if let Some(text) = reply["choices"][0]["message"]["content"].as_str() {
        return Some(json!([{ "type": "text", "text": text }]));
    }
    Some(reply["content"].take()).filter(|content| content[0].is_object())
}

fn exchange(route: &str, mut body: Value) -> Option<Value> {
    body["model"] = "any".into();
    body["max_tokens"] = body["max_tokens"].as_u64().unwrap_or(100).into();
    let url = format!("{}/v1/{route}", env::var("PROVIDER").unwrap());
    let reply = ureq::post(url).send(body.to_string()).ok()?.body_mut().read_to_string().unwrap();
    serde_json::from_str(&reply).ok()
}
