//! A hosted tool's definition or a link may hold keys, which no model is shown and no file may keep.

use serde_json::{Map, Value};

/// Some servers take their key in the URL's query, and some in its path.
const MCP_FIELDS: [&str; 3] = ["authorization", "headers", "server_url"];

pub fn is_credential(holder: &Map<String, Value>, field: &str) -> bool {
    let is_mcp = holder.get("type").is_some_and(|it| it == "mcp");
    field == "domain_secrets" || (is_mcp && MCP_FIELDS.contains(&field))
}

/// The link without what lets anyone fetch it: a password, a token in its path as Telegram has, or
/// the parameters that Azure, S3 and Google sign theirs with. `None` if it is no link.
pub fn unsigned_link(text: &str) -> Option<String> {
    let (scheme, rest) = text.split_once("://")?;
    if !scheme.starts_with("http") || text.contains(char::is_whitespace) {
        return None;
    }
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let mut segments = place.split('/');
    let host = segments.next()?.rsplit('@').next()?;
    let is_a_token = |segment: &str| segment.starts_with("bot") && segment.contains(':');
    let path = segments.map(|it| format!("/{}", if is_a_token(it) { "..." } else { it }));
    let query = Vec::from_iter(query.split('&').filter(|it| !is_a_secret(it))).join("&");
    let mark = if query.is_empty() { "" } else { "?" };
    Some(format!("{scheme}://{host}{}{mark}{query}", String::from_iter(path)))
}

/// Each host names its signature in its own way, so any long and opaque value counts, but for an id.
fn is_a_secret(parameter: &str) -> bool {
    const ENDINGS: [&str; 8] =
        ["sig", "signature", "token", "credential", "key", "keyid", "secret", "password"];
    const LEAST_OPAQUE_BYTES: usize = 24;
    let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
    let name = name.to_ascii_lowercase();
    let is_opaque =
        value.len() >= LEAST_OPAQUE_BYTES && value.contains(|it: char| it.is_ascii_digit());
    ENDINGS.iter().any(|ending| name.ends_with(ending)) || (is_opaque && !name.ends_with("id"))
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
