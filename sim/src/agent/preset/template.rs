//! The `{{name}}` placeholders in a preset.

use serde::Deserialize;
use serde_json::Value;

/// What a preset's commands, environment and files may name.
pub const SETTINGS: [&str; 10] = [
    "base_url",
    "origin",
    "model",
    "key",
    "window",
    "max_output",
    "home",
    "work",
    "preset_dir",
    "start_dir",
];
/// Only the command for a turn may name it.
pub const PROMPT: &str = "prompt";

/// A text whose placeholders are all among [`SETTINGS`], or [`PROMPT`].
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(pub String);

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_known = |name: &&str| SETTINGS.contains(name) || *name == PROMPT;
        let unknown = pieces(&text).filter_map(|(_, name)| name).find(|name| !is_known(name));
        match unknown {
            Some(name) => {
                Err(format!("`{{{{{name}}}}}` is unknown; write one of {}", SETTINGS.join(", ")))
            }
            None => Ok(Self(text.replace("\r\n", "\n"))),
        }
    }
}

impl Template {
    pub fn holds_prompt(&self) -> bool {
        pieces(&self.0).any(|(_, name)| name == Some(PROMPT))
    }
}

/// In one pass, so that a value is never searched for placeholders.
pub fn fill(text: &str, values: &[(&str, &str)]) -> String {
    let value_of = |name| values.iter().find(|(known, _)| *known == name).map(|(_, value)| *value);
    pieces(text).map(|(piece, name)| name.and_then(value_of).unwrap_or(piece)).collect()
}

/// Fills each string in `json`.
pub fn fill_json(json: &Value, values: &[(&str, &str)]) -> Value {
    match json {
        Value::String(text) => fill(text, values).into(),
        Value::Array(items) => items.iter().map(|item| fill_json(item, values)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key, fill_json(field, values))).collect()
        }
        other => other.clone(),
    }
}

/// The text in pieces, each with its name if it is a placeholder.
fn pieces(mut text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let is_name = |name: &&str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
    };
    std::iter::from_fn(move || {
        let first = text.chars().next()?.len_utf8();
        let name = text.strip_prefix("{{").and_then(|rest| Some(rest.split_once("}}")?.0));
        let name = name.filter(is_name);
        let plain = || text[first..].find('{').map_or(text.len(), |at| first + at);
        let piece;
        (piece, text) = text.split_at(name.map_or_else(plain, |name| name.len() + 4));
        Some((piece, name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_around_and_inside_values_stay_text() {
        let values = [("key", "{{model}}"), ("model", "m")];
        assert_eq!(fill(r#"é{"a":{{{key}}:{{model}}}}{{"#, &values), r#"é{"a":{{{model}}:m}}{{"#);
    }
}
