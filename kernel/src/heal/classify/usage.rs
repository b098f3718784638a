//! Reads a provider's usage object.

use serde::{Deserialize, Serialize};

use crate::Tokens;
use crate::budget::MAX_TOKENS;

/// The input tokens that a provider reported.
///
/// It deserialises from the `usage` object of OpenAI, Anthropic or Gemini, and knows which of them
/// count cached tokens apart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    #[serde(alias = "promptTokenCount", skip_serializing_if = "Option::is_none")]
    prompt_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_read_input_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_creation_input_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_tokens_details: Option<PromptDetails>,
    #[serde(skip_serializing_if = "Option::is_none")]
    completion_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_tokens: Option<Tokens>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct PromptDetails {
    cached_tokens: Option<Tokens>,
}

impl Usage {
    /// An input figure that includes any cached tokens, as OpenAI's does.
    pub fn total(input: Tokens) -> Self {
        Self { prompt_tokens: Some(input), ..Self::default() }
    }

    /// An input figure with the tokens read from or written to the cache beside it, as Anthropic's.
    pub fn beside_cache(input: Tokens, cached: Tokens) -> Self {
        Self { input_tokens: Some(input), cache_read_input_tokens: Some(cached), ..Self::default() }
    }

    /// The whole input. `None` where the provider left it out or wrote 0.
    pub fn input(self) -> Option<Tokens> {
        let sum =
            |parts: &[Option<Tokens>]| parts.iter().flatten().map(|it| *it.min(&MAX_TOKENS)).sum();
        let read = self.prompt_tokens_details.and_then(|it| it.cached_tokens);
        let cached: Tokens =
            sum(&[read.max(self.cache_read_input_tokens), self.cache_creation_input_tokens]);
        let own = sum(&[self.prompt_tokens.or(self.input_tokens)]);
        // Some gateways use OpenAI's names and count as Anthropic does. Their other figures show it.
        let is_apart = self.prompt_tokens.is_none()
            || cached > own
            || self.total_tokens == Some(own + cached + sum(&[self.completion_tokens]));
        Some(if is_apart { own + cached } else { own }.min(MAX_TOKENS)).filter(|&input| input > 0)
    }
}
