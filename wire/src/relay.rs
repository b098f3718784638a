//! What a proxy needs of each format: to write a request, and to read the reply.

use overbrim_kernel::{Role, Tokens, Usage};
use serde::Deserialize;
use serde_json::Value;

pub trait Relay: Sync {
    /// An entry of the history that holds only `text`, from the user or the model.
    fn entry(&self, role: Role, text: &str) -> Value;

    /// A part of an entry.
    fn text_part(&self, role: Role, text: &str) -> Value;

    /// Pointers to the fields that shape a turn, such as its tools and the form of its reply. Any
    /// other field, unless its name shows it to be a constraint, may say where text goes, how long it is kept or who pays.
    fn turn_fields(&self) -> &'static [&'static str];

    /// Changes the limit on output, in the fields where `body` has one.
    fn set_max_output(&self, body: &mut Value, tokens: Tokens);

    /// Asks the provider to drop reasoning that is bound to a history that has changed. Gives the
    /// header that has to go with it.
    fn drop_stale_reasoning(&self, _body: &mut Value) -> Option<(&'static str, &'static str)> {
        None
    }

    /// Lets an entry stand without the reasoning that led to it.
    fn detach_from_reasoning(&self, _entry: &mut Value) {}

    /// Whether a system message has to stand between the user's turn and the reply to it.
    fn wants_system_ahead_of_reply(&self) -> bool {
        false
    }

    /// Takes note of a whole reply, or of one event of a stream.
    fn watch(&self, piece: &Value, seen: &mut Seen);
}

impl dyn Relay {
    /// As [`watch`](Relay::watch), and also notes which model answers, how much it wrote, and a guardrail that steps in.
    pub fn observe(&self, piece: &Value, seen: &mut Seen) {
        let holders = [piece, &piece["message"], &piece["response"]];
        let mut names = holders.map(|it| &it["model"]).into_iter().chain([&piece["modelVersion"]]);
        if let Some(name) = names.find_map(Value::as_str).filter(|_| seen.model.is_empty()) {
            seen.model = name.into();
        }
        for usage in [&piece["usage"], &piece["response"]["usage"], &piece["usageMetadata"]] {
            let count = |field: &str| usage[field].as_u64().unwrap_or(0);
            let by_gemini =
                count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount"));
            let stated = count("completion_tokens").max(count("output_tokens")).max(by_gemini);
            seen.output_tokens = seen.output_tokens.max(stated);
        }
        self.watch(piece, seen);
        // Bedrock says that the turn ended normally, and puts its operator's words in the reply.
        if piece["amazon-bedrock-guardrailAction"] == "INTERVENED" {
            seen.stop = Some("guardrail_intervened".into());
        }
    }

    /// Takes the [fields that shape a turn](Relay::turn_fields) out of `body`.
    pub fn remove_turn_fields(&self, body: &mut Value) {
        remove_constraints(body);
        let spellings = |name: &str| [name.to_owned(), snake_case(name)];
        for (holder, name) in self.turn_fields().iter().filter_map(|it| it.rsplit_once('/')) {
            for holder in spellings(holder) {
                if let Some(Value::Object(fields)) = body.pointer_mut(&holder) {
                    let names = spellings(name);
                    fields.retain(|field, _| !names.contains(field));
                }
            }
        }
    }
}

/// Each server has its own fields for the form of a reply, some inside an object of its own, and
/// names them with these words.
const CONSTRAINTS: [&str; 9] = [
    "guided",
    "regex",
    "ebnf",
    "grammar",
    "schema",
    "structural",
    "structured",
    "stop",
    "continuation",
];

fn remove_constraints(settings: &mut Value) {
    if let Value::Array(items) = settings {
        items.iter_mut().for_each(remove_constraints);
    }
    let Value::Object(fields) = settings else { return };
    // A form that is given by its schema means nothing without it.
    fields.retain(|_, value| value["type"] != "json_schema");
    fields.retain(|name, _| !snake_case(name).split('_').any(|word| CONSTRAINTS.contains(&word)));
    // Those two hold the user's own names, which may say who pays.
    let own =
        fields.iter_mut().filter(|(name, _)| !["metadata", "labels"].contains(&name.as_str()));
    own.for_each(|(_, inner)| remove_constraints(inner));
}

/// A reply, as far as it has come.
#[derive(Debug, Default)]
pub struct Seen {
    pub text: String,
    /// There is more than a preamble: text, reasoning, a call, or something of unknown shape.
    pub has_output: bool,
    pub has_call: bool,
    /// The provider ran a tool itself, so its usage includes what that found.
    pub has_server_call: bool,
    pub usage: Option<Usage>,
    /// With any hidden reasoning. 0 if the reply does not say.
    pub output_tokens: u64,
    /// Empty if the reply names none.
    pub model: String,
    /// The provider says that none of the edits that the request allowed was made.
    pub is_unedited: bool,
    pub error: Option<String>,
    /// Why the model stopped, in the provider's word.
    pub stop: Option<String>,
    /// The last event has come.
    pub is_over: bool,
}

impl Seen {
    pub fn stopped_for_length(&self) -> bool {
        self.stopped_for(&[
            "length",
            "max_tokens",
            "max_output_tokens",
            "model_context_window_exceeded",
        ])
    }

    /// The model said all that it had to say.
    pub fn ended_normally(&self) -> bool {
        self.stopped_for(&["stop", "end_turn", "completed", "complete", "eos", "eos_token"])
    }

    fn stopped_for(&self, reasons: &[&str]) -> bool {
        self.stop
            .as_ref()
            .is_some_and(|stop| reasons.iter().any(|it| it.eq_ignore_ascii_case(stop)))
    }

    pub(crate) fn stop(&mut self, reason: &Value) {
        if let Some(reason) = reason.as_str().filter(|reason| !reason.is_empty()) {
            self.stop = Some(reason.into());
        }
    }

    pub(crate) fn text(&mut self, text: &Value) {
        if let Some(text) = text.as_str() {
            self.text.push_str(text);
            self.has_output |= !text.is_empty();
        }
    }

    /// `output` is the field that counts the reply's tokens, which hidden reasoning takes too.
    pub(crate) fn usage(&mut self, usage: &Value, output: &str) {
        let stated = Usage::deserialize(usage).ok().filter(|usage| usage.input().is_some());
        self.usage = stated.or(self.usage);
        self.has_output |= usage[output].as_u64() > Some(0);
    }

    /// Only the error itself is kept: what lies around it may repeat the request.
    pub(crate) fn error(&mut self, error: &Value) {
        if !error.is_null() {
            self.error = Some(serde_json::json!({ "error": error }).to_string());
            self.is_over = true;
        }
    }
}

/// Whether a field holds anything.
pub(crate) fn is_filled(value: &Value) -> bool {
    !(value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty))
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Sets each of these fields that `body` has.
pub(crate) fn set_present(body: &mut Value, pointers: &[&str], tokens: Tokens) {
    for pointer in pointers {
        if let Some(field) = body.pointer_mut(pointer).filter(|field| !field.is_null()) {
            *field = tokens.into();
        }
    }
}

pub(crate) fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        snake.extend(letter.is_ascii_uppercase().then_some('_'));
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}
