//! Thought signatures. Ours hold the ids of their calls, which some clients do not send back.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use serde_json::Value;

use crate::ToolCall;

pub fn of(calls: &[ToolCall]) -> String {
    BASE64_STANDARD.encode(calls.iter().map(|call| &*call.id).collect::<Value>().to_string())
}

/// Empty for a signature of any other server.
pub fn call_ids(signature: &str) -> Vec<String> {
    let json = BASE64_STANDARD.decode(signature).or_else(|_| BASE64_URL_SAFE.decode(signature));
    serde_json::from_slice(&json.unwrap_or_default()).unwrap_or_default()
}
