//! A place in a JSON body.

use std::borrow::Cow;

use serde_json::Value;

use super::Path;
use crate::credentials::{unsigned_link, without_credentials};

/// A value, and the path by which an error names it. An absent value is null.
#[derive(Debug, Clone)]
pub struct Node<'a> {
    pub value: &'a Value,
    pub path: Path,
}

impl<'a> Node<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self { value, path: Path::default() }
    }

    pub fn get(&self, key: impl Into<Cow<'static, str>>) -> Self {
        let key = key.into();
        Self { value: self.field(&key), path: self.path.key(key) }
    }

    /// The first of `keys` that is present, or else the first.
    pub fn first_of(&self, keys: &[&'static str]) -> Self {
        self.get(*keys.iter().find(|key| !self.field(key).is_null()).unwrap_or(&keys[0]))
    }

    /// Among the few fields of a message, this is quicker than hashing the key.
    fn field(&self, key: &str) -> &'a Value {
        let mut fields = self.value.as_object().into_iter().flatten();
        fields.find(|(name, _)| *name == key).map_or(&Value::Null, |(_, value)| value)
    }

    /// The elements of an array. Any other value stands for an array of one.
    pub fn items(&self) -> impl Iterator<Item = Self> {
        let values = match self.value {
            Value::Null => &[][..],
            Value::Array(values) => values,
            value => std::slice::from_ref(value),
        };
        let at = |(index, value)| match self.value.is_array() {
            true => Self { value, path: self.path.index(index) },
            false => self.clone(),
        };
        values.iter().enumerate().map(at)
    }

    pub fn pointer(&self) -> String {
        self.path.pointer()
    }

    /// The strings in an array, or the one string.
    pub fn strings(&self) -> Vec<String> {
        self.items().map(|item| item.text()).collect()
    }

    pub fn is_absent(&self) -> bool {
        self.value.is_null()
    }

    /// The string at `key`, or the empty string.
    pub fn word(&self, key: &str) -> &'a str {
        self.field(key).as_str().unwrap_or_default()
    }

    /// A string as it is, nothing for null, and anything else as JSON.
    pub fn text(&self) -> String {
        match self.value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => without_credentials(other).to_string(),
        }
    }

    /// As [`text`](Self::text), without what the model does not read as text: encrypted fields, the
    /// bytes of images and other files, and the signatures of links.
    pub fn readable(&self) -> String {
        fn clean(value: &mut Value) {
            match value {
                Value::Object(fields) => {
                    fields.retain(|name, _| !name.starts_with("encrypted_"));
                    let is_a_file = fields.get("type").is_some_and(|it| it == "base64");
                    fields.values_mut().for_each(clean);
                    let data = fields.get_mut("data").filter(|it| is_a_file && *it != "(image)");
                    data.into_iter().for_each(|data| *data = super::ATTACHMENT.into());
                }
                Value::Array(items) => items.iter_mut().for_each(clean),
                Value::String(text) if super::image::is_pixels(text) => *text = "(image)".into(),
                Value::String(text) if let Some(link) = unsigned_link(text) => *text = link,
                _ => {}
            }
        }
        let mut value = self.value.clone();
        clean(&mut value);
        Node::root(&value).text()
    }
}
