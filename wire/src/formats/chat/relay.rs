//! Chat Completions, as the proxy writes requests and reads replies.

use overbrim_kernel::{Role, Tokens};
use serde_json::{Value, json};

use super::ChatCompletions;
use crate::relay::{Relay, Seen, is_filled, items, set_present};

impl Relay for ChatCompletions {
    fn entry(&self, role: Role, text: &str) -> Value {
        json!({ "role": role, "content": text })
    }

    fn text_part(&self, _: Role, text: &str) -> Value {
        json!({ "type": "text", "text": text })
    }

    /// With those of llama.cpp, vLLM and OpenRouter.
    fn turn_fields(&self) -> &'static [&'static str] {
        &[
            "/tools",
            "/tool_choice",
            "/parallel_tool_calls",
            "/functions",
            "/function_call",
            "/response_format",
            "/ignore_eos",
            "/n",
            "/prediction",
            "/modalities",
            "/audio",
            "/logprobs",
            "/top_logprobs",
            "/logit_bias",
            "/allowed_token_ids",
            "/echo",
            "/translation_options",
            "/web_search_options",
            "/plugins",
            "/data_sources",
            "/search_parameters",
            "/enable_search",
            "/continue_final_message",
            "/add_generation_prompt",
            "/documents",
        ]
    }

    fn set_max_output(&self, body: &mut Value, tokens: Tokens) {
        set_present(body, &["/max_tokens", "/max_completion_tokens", "/n_predict"], tokens);
    }

    fn watch(&self, piece: &Value, seen: &mut Seen) {
        seen.error(&piece["error"]);
        seen.usage(&piece["usage"], "completion_tokens");
        for choice in items(&piece["choices"]) {
            let said = choice.get("delta").unwrap_or(&choice["message"]);
            if choice["index"].as_u64().unwrap_or(0) == 0 {
                // Some servers give the reply as parts, with reasoning among them.
                let parts = items(&said["content"]).iter().filter(|part| part["type"] == "text");
                parts.for_each(|part| seen.text(&part["text"]));
                seen.text(&said["content"]);
                seen.stop(&choice["finish_reason"]);
                // A relay may call a stop normal, though its provider's own word says otherwise.
                if choice["finish_reason"] == "stop" {
                    seen.stop(&choice["native_finish_reason"]);
                }
                // OpenRouter puts an error in the choice that it broke off.
                seen.error(&choice["error"]);
            }
            let mut fields = said.as_object().into_iter().flatten();
            seen.has_output |= fields.any(|(name, value)| name != "role" && is_filled(value));
            seen.has_call |= is_filled(&said["tool_calls"]) || is_filled(&said["function_call"]);
        }
        seen.has_output |= piece["choices"].is_null() && piece["error"].is_null();
    }
}
