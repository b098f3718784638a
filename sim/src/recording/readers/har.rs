//! HTTP archives, as browsers and proxies save them, with requests in any of the wire formats.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::requests::Requests;
use super::{Read, Reader, reply};
use crate::recording::conversation::Conversation;
use crate::recording::log::{Lenient, Log};
use crate::recording::{records, refusal};

pub(super) const READER: Reader =
    Reader { name: "HTTP archive", fits: |log| log.head["log"].get("entries").is_some(), read };

fn read(log: &Log, out: &mut Conversation) -> Read {
    let mut entries: Vec<_> = log.entries.iter().collect();
    entries.sort_by_key(|entry| entry.word("startedDateTime"));
    let mut requests = Requests::default();
    for entry in entries {
        let mut request = Conversation::default();
        let body = records::embedded(&entry["request"]["postData"]["text"], &mut request.repairs);
        if !asks_a_model(entry["request"].word("url"), &body) {
            continue;
        }
        if body.has("previous_response_id") {
            let what = "an HTTP archive of requests that leave their history with the provider";
            return Err(refusal::looks_like(what));
        }
        // Other services have `messages` too.
        let body = Log::of(body);
        if super::fits(&body) && super::read(&body, &mut request).is_ok() {
            requests.add(request, answer(&entry["response"]["content"]));
        }
    }
    if requests.is_empty() {
        return Err(refusal::looks_like("an HTTP archive with no body of a request to a model"));
    }
    requests.finish(out);
    Ok(())
}

fn asks_a_model(url: &str, body: &Value) -> bool {
    let path = url.split('?').next().unwrap_or_default();
    let has_history = body.first_of(&["messages", "contents"]).is_array();
    !path.to_ascii_lowercase().ends_with("tokens")
        && (has_history || path.ends_with("/responses") && body.has("input"))
}

/// Only the last reply is in no later request. If that one was streamed, the model supplies it.
fn answer(content: &Value) -> Conversation {
    let mut out = Conversation::default();
    let text = match content["encoding"] == "base64" {
        true => {
            let bytes = BASE64_STANDARD.decode(content.word("text")).unwrap_or_default();
            &String::from_utf8_lossy(&bytes).into()
        }
        false => &content["text"],
    };
    reply::read(&records::embedded(text, &mut out.repairs), &mut out);
    out
}
