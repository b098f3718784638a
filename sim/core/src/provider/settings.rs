//! The `[provider]` section of a scenario.

use overbrim_kernel::Output;
use serde::{Deserialize, Serialize};

use super::Overflow;
use super::rules::Rule;
use crate::text::Tokenizer;

/// The truth, which the subject cannot see.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    pub window: u64,
    #[serde(default)]
    pub tokenizer: Tokenizer,
    #[serde(default)]
    pub output: Output,
    #[serde(default)]
    pub overflow: Overflow,
    /// Tokens added to each message, and once to prime the reply.
    #[serde(default = "framing")]
    pub framing: u64,
    #[serde(default)]
    pub usage: UsageStyle,
    #[serde(default = "cache")]
    pub cache: bool,
    pub max_bytes: Option<u64>,
    pub max_output: Option<u64>,
    pub max_images: Option<u64>,
    /// Each call and each result counts as one.
    pub max_messages: Option<u64>,
    /// Input and requested output together. A request over it never passes.
    pub tokens_per_minute: Option<u64>,
    /// What a strict chat template insists on.
    #[serde(default)]
    pub rules: Vec<Rule>,
    #[serde(default)]
    pub images: ImageBilling,
    #[serde(default)]
    pub signatures: Signatures,
    /// How fast a summary request is read. Without it, summaries take no time.
    pub summary_tokens_per_second: Option<u64>,
}

fn framing() -> u64 {
    3
}

fn cache() -> bool {
    true
}

impl Provider {
    pub fn new(window: u64) -> Self {
        Self {
            window,
            tokenizer: Tokenizer::default(),
            output: Output::default(),
            overflow: Overflow::default(),
            framing: framing(),
            usage: UsageStyle::default(),
            cache: cache(),
            max_bytes: None,
            max_output: None,
            max_images: None,
            max_messages: None,
            tokens_per_minute: None,
            rules: Vec::new(),
            images: ImageBilling::default(),
            signatures: Signatures::default(),
            summary_tokens_per_second: None,
        }
    }
}

/// How cached tokens stand to the reported input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum UsageStyle {
    #[default]
    Inclusive,
    Exclusive,
    None,
    /// Always 0.
    Zero,
    /// Added up over the requests of a turn.
    Summed,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ImageBilling {
    #[default]
    Pixels,
    Bytes,
}

/// What the signature on a reasoning block covers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Signatures {
    #[default]
    Block,
    /// The block and everything before it.
    Prefix,
}
