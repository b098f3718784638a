//! The `[host]` and `[model]` sections.

use overbrim_kernel::{Model, Output, Protocol};
use serde::{Deserialize, Serialize};

use super::{Scenario, TextSpec};
use crate::provider::{Compliance, Limits, Summariser};
use crate::text::{MeterKind, Tokenizer};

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
    /// A subject with a message format gets each text as a list of parts, not as a string.
    pub parts: bool,
    /// The model has none of the subject's tools, so our kernel asks for summaries itself.
    pub without_tools: bool,
    /// Seconds after which a summary request is given up.
    pub deadline: Option<u64>,
}

/// How the scripted model behaves.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    pub compress: Compliance,
    /// Each summary takes this many tokens. It is stopped for length if its request allows fewer.
    pub summary_tokens: Option<u64>,
    /// Inlines every new block at the start of the next turn.
    pub greedy: bool,
    /// Reads the newest export back, page by page, at the start of the next turn.
    pub reread: bool,
}

impl ModelSettings {
    pub fn summariser(
        self,
        tokenizer: Tokenizer,
        max_tokens: u64,
        values: &[String],
    ) -> Summariser<'_> {
        Summariser {
            compliance: self.compress,
            tokenizer,
            max_tokens,
            wanted_tokens: self.summary_tokens,
            values,
        }
    }
}

impl Scenario {
    /// Of the model that it starts with.
    pub fn limits(&self) -> Limits {
        self.limits_at(self.provider.window, self.host.window)
    }

    pub fn limits_at(&self, window: u64, belief: Option<u64>) -> Limits {
        let Self { provider, host, .. } = self;
        let believed_window = belief.unwrap_or(window);
        let shared = provider.output == Output::Shared;
        let believed_shared = match (host.output, host.protocol) {
            (Some(output), _) => output == Output::Shared,
            (None, Some(protocol)) => protocol == Protocol::OpenAi,
            (None, None) => shared,
        };
        let output = host.max_output.unwrap_or((believed_window / 8).min(4_096));
        Limits {
            window,
            shared,
            believed_window,
            believed_shared,
            output,
            per_minute: provider.tokens_per_minute,
        }
    }

    /// What the host tells its subject. The name tells models apart without giving the truth away.
    pub fn model_under(&self, limits: &Limits) -> Model {
        let name = format!(
            "model-{:08x}",
            xxhash_rust::xxh3::xxh3_64(&limits.window.to_le_bytes()) as u32
        );
        let mut model = Model::new(name, limits.believed_window, limits.output);
        model.protocol = self.host.protocol.unwrap_or_default();
        model.output = match self.host.protocol {
            Some(_) => self.host.output,
            None => Some(if limits.believed_shared { Output::Shared } else { Output::Separate }),
        };
        model
    }
}
