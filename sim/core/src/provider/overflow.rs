//! The ways in which providers say that a request does not fit.

use overbrim_wire::{ApiError, Format};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;
use serde_untagged::UntaggedEnumVisitor;

use super::{Cause, Rejection};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Overflow {
    Named(Style),
    Custom(Custom),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::VariantArray)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Style {
    Openai,
    Anthropic,
    Gemini,
    Vllm,
    LlamaCpp,
    Chinese,
    /// Calls the sum of input and output "the prompt".
    BlamesPrompt,
    /// A relay's 500 with the provider's reply inside.
    Relay,
    NoWindow,
    /// An error event in a stream that began with 200.
    Stream,
    /// A 400 with no body.
    Empty,
    /// A relay's 502 with no reason.
    BadGateway,
    /// No error: the provider drops input and answers.
    Truncate,
    /// A 200 with no output, which stops for length.
    LengthStop,
}

/// A reply of the user's own. `{window}`, `{tokens}` and `{output}` are filled in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Custom {
    pub status: u16,
    #[serde(default)]
    pub body: String,
}

impl Default for Overflow {
    fn default() -> Self {
        Self::Named(Style::Openai)
    }
}

impl<'de> Deserialize<'de> for Overflow {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use serde::de::{Error, IntoDeserializer};
        UntaggedEnumVisitor::new()
            .expecting("a style such as \"openai\", or { status = 400, body = \"...\" }")
            .string(|name| Style::deserialize(name.into_deserializer()).map(Self::Named))
            .map(|map| match map.deserialize::<Custom>()? {
                custom if (200..600).contains(&custom.status) => Ok(Self::Custom(custom)),
                _ => Err(Error::custom("write an HTTP status from 200 to 599")),
            })
            .deserialize(deserializer)
    }
}

impl Overflow {
    /// Whether it is a real provider's wording, with the window in it.
    pub fn states_window(&self) -> bool {
        use Style::*;
        matches!(
            self,
            Self::Named(
                Openai | Anthropic | Gemini | Vllm | LlamaCpp | Chinese | BlamesPrompt | Relay
            )
        )
    }

    /// `output` is what counted against the window. `None` where the provider truncates instead.
    pub fn rejection(&self, window: u64, tokens: u64, output: u64) -> Option<Rejection> {
        match self {
            Self::Named(style) => style.rejection(window, tokens, output),
            Self::Custom(Custom { status, body }) => {
                let figures = [("{window}", window), ("{tokens}", tokens), ("{output}", output)];
                let fill = |body: String, (name, figure): (&str, u64)| {
                    body.replace(name, &figure.to_string())
                };
                Some(Rejection::raw(
                    Cause::Overflow,
                    *status,
                    figures.into_iter().fold(body.clone(), fill),
                ))
            }
        }
    }
}

impl Style {
    fn rejection(self, window: u64, tokens: u64, output: u64) -> Option<Rejection> {
        const CODE: &str = "context_length_exceeded";
        let total = tokens + output;
        let worded = |format: Format| format.overflow(window, tokens, output);
        let coded =
            |status, code, message: &str| Rejection::new(Cause::Overflow, status, code, message);
        let raw = |status, body: serde_json::Value| {
            Rejection::raw(Cause::Overflow, status, body.to_string())
        };
        let anthropic = |message: String| {
            Rejection {
            body: json!({ "type": "error", "error": { "type": "invalid_request_error", "message": message } }).to_string(),
            ..coded(400, "invalid_request_error", &message)
        }
        };
        let limit = format!("This model's maximum context length is {window} tokens.");
        Some(match self {
            Self::Openai => coded(400, CODE, &worded(Format::Chat)),
            Self::Anthropic => anthropic(worded(Format::Anthropic)),
            Self::BlamesPrompt => {
                anthropic(format!("prompt is too long: {total} tokens > {window} maximum"))
            }
            Self::Gemini => {
                raw(400, Format::Gemini.error_body(&ApiError::new(400, worded(Format::Gemini))))
            }
            Self::Vllm => raw(
                400,
                json!({ "error": { "type": "BadRequestError", "code": 400, "message": format!(
                "{limit} However, you requested {output} output tokens and your prompt contains at least {} input tokens, \
                 for a total of at least {} tokens.", (window + 1).saturating_sub(output), window + 1
            ) } }),
            ),
            Self::LlamaCpp => raw(
                400,
                json!({ "error": {
                "code": 400, "type": "exceed_context_size_error", "n_prompt_tokens": tokens, "n_ctx": window,
                "message": "the request exceeds the available context size, try increasing it",
            } }),
            ),
            Self::Chinese => raw(
                400,
                json!({ "error": { "code": "1261", "message": format!(
                "输入长度超过模型的最大上下文长度 {window} tokens，请缩短后重试"
            ) } }),
            ),
            Self::Relay => {
                let inner = Self::Openai.rejection(window, tokens, output)?.body;
                coded(500, "upstream_error", &format!("Provider returned error: {inner}"))
            }
            Self::NoWindow => coded(400, CODE, &worded(Format::Responses)),
            Self::Stream => {
                let message = worded(Format::Responses);
                let event =
                    json!({ "type": "error", "error": { "code": CODE, "message": message } });
                Rejection {
                    body: format!("event: error\ndata: {event}\n\n"),
                    ..coded(200, CODE, &message)
                }
            }
            Self::Empty => Rejection::raw(Cause::Overflow, 400, String::new()),
            Self::BadGateway => {
                Rejection::raw(Cause::Overflow, 502, "<html><h1>502 Bad Gateway</h1></html>".into())
            }
            Self::LengthStop => raw(
                200,
                json!({
                "choices": [{ "index": 0, "message": { "role": "assistant", "content": "" }, "finish_reason": "length" }],
                "usage": { "prompt_tokens": tokens, "completion_tokens": 0, "total_tokens": tokens },
                }),
            ),
            Self::Truncate => return None,
        })
    }
}
