//! The model's part of a reply.

use overbrim_wire::{ModelRequest, Stop, ToolCall};
use serde_json::Value;

use super::example;
use crate::text::Tokenizer;

#[derive(Debug, Clone, Default)]
pub struct ModelReply {
    pub text: Option<String>,
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
}

impl ModelReply {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }

    pub fn tokens(&self, tokenizer: Tokenizer) -> u64 {
        let of_call =
            |call: &ToolCall| tokenizer.count(&call.name) + tokenizer.count(&call.arguments_json());
        self.text.as_deref().map_or(0, |text| tokenizer.count(text))
            + self.calls.iter().map(of_call).sum::<u64>()
    }

    /// Where the request has a schema for its output, puts plain text into the strings of a value
    /// that fits it.
    pub fn structured(mut self, request: &ModelRequest) -> Self {
        if let (Some(schema), Some(text), Stop::Done) =
            (&request.output_schema, &mut self.text, &self.stop)
            && serde_json::from_str::<Value>(text).is_err()
        {
            *text = example::value(schema, text).to_string();
        }
        self
    }

    /// Ends the text ahead of the first of `sequences` in it.
    pub fn stopped_at(self, sequences: &[String]) -> Self {
        let text = self.text.as_deref().unwrap_or_default();
        let found = sequences
            .iter()
            .filter(|it| !it.is_empty())
            .filter_map(|it| Some((text.find(it)?, it)));
        let Some((end, sequence)) = found.min() else { return self };
        Self { stop: Stop::Sequence(sequence.clone()), ..Self::text(&text[..end]) }
    }

    /// Keeps the start of a reply that is over `tokens`. Its calls are lost.
    pub fn cut(self, tokens: u64, stop: Stop, tokenizer: Tokenizer) -> Self {
        if self.tokens(tokenizer) <= tokens {
            return self;
        }
        let text = self.text.unwrap_or_default();
        let ends: Vec<usize> =
            text.char_indices().map(|(at, letter)| at + letter.len_utf8()).collect();
        let fitting = ends.partition_point(|&end| tokenizer.count(&text[..end]) <= tokens);
        let text = ends[..fitting].last().map(|&end| text[..end].to_owned());
        Self { text, calls: Vec::new(), stop }
    }
}
