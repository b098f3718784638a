//! `generateContent`, as the proxy writes requests and reads replies.

use overbrim_kernel::{Role, Tokens};
use serde_json::{Value, json};

use super::GenerateContent;
use crate::relay::{Relay, Seen, items, set_present};

impl Relay for GenerateContent {
    fn entry(&self, role: Role, text: &str) -> Value {
        let speaker = if role == Role::Assistant { "model" } else { "user" };
        json!({ "role": speaker, "parts": [self.text_part(role, text)] })
    }

    fn text_part(&self, _: Role, text: &str) -> Value {
        json!({ "text": text })
    }

    /// Each may also be spelt in snake case.
    fn turn_fields(&self) -> &'static [&'static str] {
        &[
            "/systemInstruction",
            "/tools",
            "/toolConfig",
            "/cachedContent",
            "/generationConfig/responseFormat",
            "/generationConfig/responseMimeType",
            "/generationConfig/responseModalities",
            "/generationConfig/candidateCount",
            "/generationConfig/responseLogprobs",
            "/generationConfig/logprobs",
            "/generationConfig/speechConfig",
            "/generationConfig/translationConfig",
            "/generationConfig/imageConfig",
        ]
    }

    fn set_max_output(&self, body: &mut Value, tokens: Tokens) {
        for config in ["generationConfig", "generation_config"] {
            if let Some(config) = body.get_mut(config) {
                set_present(config, &["/maxOutputTokens", "/max_output_tokens"], tokens);
            }
        }
    }

    fn watch(&self, piece: &Value, seen: &mut Seen) {
        seen.error(&piece["error"]);
        seen.usage(&piece["usageMetadata"], "thoughtsTokenCount");
        let candidate = &piece["candidates"][0];
        for part in items(&candidate["content"]["parts"]) {
            if part["thought"] != true {
                seen.text(&part["text"]);
            }
            seen.has_output |= part["text"] != "";
            seen.has_call |= !part["functionCall"].is_null();
        }
        seen.stop(&candidate["finishReason"]);
        // A prompt that is blocked gets no candidate, and that is its answer.
        seen.has_output |= !piece["promptFeedback"]["blockReason"].is_null();
        seen.is_over |= !candidate["finishReason"].is_null();
    }
}
