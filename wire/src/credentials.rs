//! A hosted tool's definition or a link may hold keys, which no model is shown and no file may keep.

use serde_json::{Map, Value};

/// Some servers take their key in the URL's query, and some in its path.
const MCP_FIELDS: [&str; 3] = ["authorization", "headers", "server_url"];

pub fn is_credential(holder: &Map<String, Value>, field: &str) -> bool {
    let is_mcp = holder.get("type").is_some_and(|it| it == "mcp");
    field == "domain_secrets" || (is_mcp && MCP_FIELDS.contains(&field))
}

/// The link without the parameters that let anyone fetch it, as Azure, S3 and Google sign theirs.
/// `None` if it is no link with a query.
pub fn unsigned_link(text: &str) -> Option<String> {
    const ENDINGS: [&str; 6] = ["sig", "signature", "token", "credential", "key", "keyid"];
    let is_link = text.starts_with("http") && !text.contains(char::is_whitespace);
    let (place, query) = text.split_once('?').filter(|_| is_link)?;
    let is_open = |pair: &&str| {
        let name = pair.split('=').next().unwrap_or_default().to_ascii_lowercase();
        !ENDINGS.iter().any(|ending| name.ends_with(ending))
    };
    Some(format!("{place}?{}", Vec::from_iter(query.split('&').filter(is_open)).join("&")))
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
