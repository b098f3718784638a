//! A small agent with a choice of habits. It speaks Anthropic's format, words its system text anew
//! for each request, and puts a changing reminder into the user's message.

use std::{env, fs, io};

use serde_json::{Value, json};

struct Agent {
    habit: String,
    history: Vec<Value>,
    requests: usize,
    has_overflowed: bool,
}

pub fn run(habit: String) {
    let mut agent = Agent { habit, history: Vec::new(), requests: 0, has_overflowed: false };
    for line in io::stdin().lines() {
        agent.history.push(user(serde_json::from_str(&line.unwrap()).unwrap()));
        agent.turn();
        println!("{}", json!({ "event": "done", "requests": agent.requests }));
    }
}

fn user(text: Value) -> Value {
    json!({ "role": "user", "content": [{ "type": "text", "text": text }] })
}

impl Agent {
    fn turn(&mut self) {
        loop {
            let Some(content) = self.ask() else {
                if self.on_rejection() {
                    continue;
                }
                return;
            };
            let calls = content.as_array().unwrap().iter().filter(|it| it["type"] == "tool_use");
            let results: Vec<Value> = calls.map(|call| self.read(call)).collect();
            self.history.push(json!({ "role": "assistant", "content": content }));
            if results.is_empty() {
                if self.habit == "forgets" {
                    self.history.clear();
                }
                return;
            }
            self.history.push(json!({ "role": "user", "content": results }));
        }
    }

    /// Whether to try again.
    fn on_rejection(&mut self) -> bool {
        self.has_overflowed = true;
        let is_prompt =
            |message: &Value| message["role"] == "user" && message["content"][0]["type"] == "text";
        let Some(prompt) = self.history.iter().rposition(is_prompt) else { return false };
        match &*self.habit {
            "retries" => {}
            "trims" | "caps" | "drops-system" if prompt > 0 => drop(self.history.drain(..prompt)),
            "garbles" => {
                post(json!({ "messages": [{ "role": "robot" }] }));
                return false;
            }
            "orphans" => drop(self.history.drain(..self.history.len() - 1)),
            "restarts" => self.history = vec![user("Go on.".into())],
            "summarises" => {
                let prompts: Vec<&Value> = self.history.iter().filter(|it| is_prompt(it)).collect();
                let quoted = user(format!("Summarise: {}", json!(prompts)).into());
                let summary = post(json!({ "messages": [quoted] })).unwrap();
                self.history = vec![user(summary[0]["text"].clone())];
            }
            "gives-up" => {
                self.history.clear();
                return false;
            }
            _ => return false,
        }
        true
    }

    fn ask(&mut self) -> Option<Value> {
        self.requests += 1;
        let mut messages = self.history.clone();
        if let Some(first) = messages[0]["content"].as_array_mut() {
            first.push(json!({ "type": "text", "text": format!("Reminder {}", self.requests) }));
        }
        let system = match self.has_overflowed && self.habit == "drops-system" {
            true => String::new(),
            false => format!("Request {}.{}", self.requests, " Be brief.".repeat(100)),
        };
        let schema =
            json!({ "properties": { "path": { "type": "string" } }, "required": ["path"] });
        let tools = json!([{ "name": "Read", "input_schema": schema }]);
        post(json!({ "system": system, "tools": tools, "messages": messages }))
    }

    fn read(&self, call: &Value) -> Value {
        let mut text = fs::read_to_string(call["input"]["path"].as_str().unwrap()).unwrap();
        if self.habit == "caps" {
            text.truncate(text.floor_char_boundary(2_000));
        }
        json!({ "type": "tool_result", "tool_use_id": call["id"], "content": text })
    }
}

/// The content of the reply, unless the request is rejected.
fn post(mut body: Value) -> Option<Value> {
    (body["model"], body["max_tokens"]) = ("any".into(), 100.into());
    let url = format!("{}/v1/messages", env::var("PROVIDER").unwrap());
    let reply = ureq::post(url).send(body.to_string()).ok()?.body_mut().read_to_string().unwrap();
    Some(serde_json::from_str::<Value>(&reply).unwrap()["content"].take())
}
