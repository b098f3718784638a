//! A file's entries, wherever it keeps them, and lenient ways to look into them.

use serde_json::Value;

/// Where a document may keep its history.
const LISTS: [&str; 12] = [
    "/messages",
    "/contents",
    "/history",
    "/steps",
    "/conversations",
    "/events",
    "/items",
    "/values/messages",
    "/channel_values/messages",
    "/outputs/messages",
    "/log/entries",
    "/input",
];

const ROLES: [&str; 8] = ["user", "assistant", "system", "tool", "model", "agent", "human", "ai"];

/// What a reader is given.
pub(super) struct Log {
    /// The document around the entries, if there is one.
    pub head: Value,
    pub entries: Vec<Value>,
    /// Where the document has the list of entries. `None` if it is itself the only entry.
    pub list: Option<&'static str>,
}

impl Log {
    pub fn of(mut document: Value) -> Self {
        let list = list_in(&document).unwrap_or_default();
        match document.pointer_mut(list).map(Value::take) {
            Some(Value::Array(entries)) => {
                Self { list: Some(list), ..Self::new(document, entries) }
            }
            entry => Self { list: None, ..Self::new(document, entry.into_iter().collect()) },
        }
    }

    /// Readers look for the usual roles in lower case.
    pub fn new(head: Value, mut entries: Vec<Value>) -> Self {
        for fields in entries.iter_mut().filter_map(Value::as_object_mut) {
            for key in ["role", "type", "source"] {
                let Some(Value::String(word)) = fields.get_mut(key) else { continue };
                if let Some(role) = ROLES.iter().find(|it| it.eq_ignore_ascii_case(word.trim())) {
                    *word = (*role).into();
                }
            }
        }
        Self { head, entries, list: Some("") }
    }

    pub fn any(&self, is: impl Fn(&Value) -> bool) -> bool {
        self.entries.iter().any(is)
    }

    /// The parts of every entry's content.
    pub fn parts(&self) -> impl Iterator<Item = &Value> {
        self.entries.iter().flat_map(|entry| entry.first_of(&["parts", "content"]).items())
    }
}

pub(super) fn list_in(document: &Value) -> Option<&'static str> {
    // A Responses item may have an `input` of its own.
    let is_entry = !document["type"].is_null() || !document["role"].is_null();
    let lists = LISTS.into_iter().filter(|&list| list == "/messages" || !is_entry);
    lists.into_iter().find(|list| document.pointer(list).is_some_and(Value::is_array))
}

/// Logs are untidy, so a value of the wrong shape reads as an empty one.
pub(super) trait Lenient {
    /// The string at `key`.
    fn word(&self, key: &str) -> &str;
    fn has(&self, key: &str) -> bool;
    /// The value at the first of `keys` that has one.
    fn first_of(&self, keys: &[&str]) -> &Value;
    /// The elements of a list. Any other value but null stands for a list of one.
    fn items(&self) -> &[Value];
    /// A string as it is, nothing for null, and anything else as JSON.
    fn text(&self) -> String;
    /// The texts in a string or a list of parts.
    fn texts(&self) -> impl Iterator<Item = &str>;
}

impl Lenient for Value {
    fn word(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }

    fn has(&self, key: &str) -> bool {
        !self[key].is_null()
    }

    fn first_of(&self, keys: &[&str]) -> &Value {
        keys.iter().map(|key| &self[key]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    fn items(&self) -> &[Value] {
        match self {
            Value::Null => &[],
            Value::Array(items) => items,
            item => std::slice::from_ref(item),
        }
    }

    fn text(&self) -> String {
        match self {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.items().iter().filter_map(|part| part.as_str().or(part["text"].as_str()))
    }
}
