//! The `[provider]`, `[host]` and `[model]` sections.

use overbrim_kernel::{CharsOverFour, Estimate, Meter, Output, Protocol};
use serde::{Deserialize, Serialize};

use super::TextSpec;
use crate::tokenizer::Tokenizer;
use crate::world::Overflow;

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
            images: ImageBilling::default(),
            signatures: Signatures::default(),
            summary_tokens_per_second: None,
        }
    }
}

/// How cached tokens stand to the reported input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum UsageStyle {
    #[default]
    Inclusive,
    Exclusive,
    None,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum HostKind {
    Proxy,
    Extension,
}

impl HostKind {
    pub fn both() -> Vec<Self> {
        vec![Self::Proxy, Self::Extension]
    }
}

/// What the host believes and does.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    pub window: Option<u64>,
    pub max_output: Option<u64>,
    pub meter: MeterKind,
    pub system: Option<TextSpec>,
    pub schemas: Option<TextSpec>,
    /// With neither this nor `output`, the host knows how the provider counts output.
    pub protocol: Option<Protocol>,
    pub output: Option<Output>,
    /// Follows a last resort or a deep cut with a full compression.
    pub compress_after_cut: bool,
    /// Seconds after which a summary request is given up.
    pub deadline: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum MeterKind {
    Exact,
    #[default]
    Estimate,
    #[serde(rename = "chars/4")]
    #[value(name = "chars/4")]
    CharsOverFour,
}

impl MeterKind {
    pub fn meter(self, tokenizer: Tokenizer) -> &'static (dyn Meter + Sync) {
        match (self, tokenizer) {
            (Self::Exact, Tokenizer::O200k) => &Tokenizer::O200k,
            (Self::Exact, Tokenizer::Cl100k) => &Tokenizer::Cl100k,
            (Self::Estimate, _) => &Estimate,
            (Self::CharsOverFour, _) => &CharsOverFour,
        }
    }
}

/// How the scripted model behaves.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Persona {
    pub compress: Compliance,
    /// Inlines every new block at the start of the next turn.
    pub greedy: bool,
    /// Reads the newest export back, page by page, at the start of the next turn.
    pub reread: bool,
}

/// What the model does when it is asked for a summary.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Compliance {
    /// Ignores nudges, but answers a summary request.
    #[default]
    Ignore,
    Comply,
    /// Names a range that is refused, again and again, until told that it is final.
    RepeatBadCall,
    Empty,
    /// Writes more than it was given.
    Inflate,
}
