//! Messages, as the proxy writes requests and reads replies.

use overbrim_kernel::{Role, Tokens};
use serde_json::{Value, json};

use super::Messages;
use crate::relay::{Relay, Seen, items, set_present};

const LEAST_THINKING_BUDGET: Tokens = 1_024;
const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

impl Relay for Messages {
    fn entry(&self, role: Role, text: &str) -> Value {
        json!({ "role": role, "content": text })
    }

    fn text_part(&self, _: Role, text: &str) -> Value {
        json!({ "type": "text", "text": text })
    }

    fn turn_fields(&self) -> &'static [&'static str] {
        &[
            "/system",
            "/tools",
            "/tool_choice",
            "/stop_sequences",
            "/output_format",
            "/output_config/format",
            "/output_config/task_budget",
            "/context_management",
            "/compaction",
            "/mcp_servers",
            "/container",
            "/thread",
            "/fallback_credit_token",
            "/cache_control",
        ]
    }

    /// A thinking budget has to stay under it.
    fn set_max_output(&self, body: &mut Value, mut tokens: Tokens) {
        if body["thinking"]["budget_tokens"].as_u64() >= Some(tokens) {
            let budget = LEAST_THINKING_BUDGET.max(tokens / 2);
            body["thinking"]["budget_tokens"] = budget.into();
            tokens = tokens.max(budget + 1);
        }
        set_present(body, &["/max_tokens"], tokens);
    }

    /// Thinking that is off has no binding to set.
    fn drop_stale_reasoning(&self, body: &mut Value) -> Option<(&'static str, &'static str)> {
        if !body["thinking"].is_object() {
            body["thinking"] = json!({ "type": "adaptive" });
        }
        matches!(body["thinking"]["type"].as_str(), Some("adaptive" | "enabled")).then(|| {
            body["thinking"]["block_binding"] = json!({ "prefix_mismatch_behavior": "drop_block" });
            ("anthropic-beta", BINDING_BETA)
        })
    }

    fn wants_system_ahead_of_reply(&self) -> bool {
        true
    }

    fn watch(&self, piece: &Value, seen: &mut Seen) {
        let applied = piece["context_management"]["applied_edits"].as_array();
        seen.is_unedited |= applied.is_some_and(Vec::is_empty);
        match piece["type"].as_str().unwrap_or_default() {
            "ping" | "content_block_stop" => {}
            "error" => seen.error(&piece["error"]),
            // It counts a first token of output before there is any.
            "message_start" => seen.usage(&piece["message"]["usage"], ""),
            "content_block_start" => watch_block(&piece["content_block"], seen),
            "content_block_delta" => seen.text(&piece["delta"]["text"]),
            "message_delta" => watch_end(&piece["delta"], &piece["usage"], seen),
            "message_stop" => seen.is_over = true,
            _ if piece["content"].is_array() => {
                items(&piece["content"]).iter().for_each(|block| watch_block(block, seen));
                watch_end(piece, &piece["usage"], seen);
            }
            _ if piece["error"].is_null() => seen.has_output = true,
            _ => seen.error(&piece["error"]),
        }
    }
}

fn watch_block(block: &Value, seen: &mut Seen) {
    seen.text(&block["text"]);
    seen.has_output |= block["type"] != "text";
    seen.has_call |= block["type"].as_str().is_some_and(|kind| kind.ends_with("tool_use"));
    seen.has_server_call |= block["type"].as_str().is_some_and(|kind| kind.ends_with("_tool_use"));
}

fn watch_end(stop: &Value, usage: &Value, seen: &mut Seen) {
    // A stream's first figure stands: a later one may leave out the cache, or add up server tools.
    let opening = seen.usage;
    seen.usage(usage, "output_tokens");
    seen.usage = opening.or(seen.usage);
    seen.stop(&stop["stop_reason"]);
}
