//! The definition of an MCP server holds its keys, which no model is shown and no file may keep.

use serde_json::{Map, Value};

pub fn is_credential(holder: &Map<String, Value>, field: &str) -> bool {
    matches!(field, "authorization" | "headers") && holder.get("type").is_some_and(|it| it == "mcp")
}

pub(crate) fn without_credentials(value: &Value) -> Value {
    match value {
        Value::Object(fields) => (fields.iter())
            .filter(|(name, _)| !is_credential(fields, name))
            .map(|(name, inner)| (name.clone(), without_credentials(inner)))
            .collect(),
        Value::Array(items) => items.iter().map(without_credentials).collect(),
        _ => value.clone(),
    }
}
