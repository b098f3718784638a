//! How much of a window a request may take.

use serde::{Deserialize, Serialize};

use crate::Tokens;

/// Larger figures are clamped, so that sums and products of sizes cannot overflow.
pub(crate) const MAX_TOKENS: Tokens = 1 << 36;

/// `amount * numerator / denominator`, rounded down.
pub(crate) fn scale(amount: Tokens, numerator: Tokens, denominator: Tokens) -> Tokens {
    let scaled = u128::from(amount) * u128::from(numerator) / u128::from(denominator.max(1));
    scaled.min(MAX_TOKENS.into()) as Tokens
}

pub(crate) fn share(amount: Tokens, fraction: f64) -> Tokens {
    (amount as f64 * fraction) as Tokens
}

/// What the host believes about a model. The provider's replies correct it, under its `name`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Model {
    /// What is learned about the window is kept under this name.
    pub name: String,
    /// The configured window. A smaller one is learned from an overflow reply.
    pub window: Tokens,
    /// The output that the host would like to request.
    pub max_output: Tokens,
    /// Gives the default for `output`.
    #[serde(default)]
    pub protocol: Protocol,
    /// How output is counted, where the protocol's default is wrong.
    #[serde(default)]
    pub output: Option<Output>,
}

/// The wire protocol that the host speaks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Protocol {
    /// OpenAI's and most others. Output shares the window by default.
    #[default]
    OpenAi,
    /// Anthropic Messages. Output is separate by default.
    Anthropic,
}

/// How a provider counts requested output.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Output {
    /// Input and requested output must fit the window together.
    #[default]
    Shared,
    /// Only the input must fit.
    Separate,
}

impl Model {
    /// A model on the OpenAI protocol.
    pub fn new(name: impl Into<String>, window: Tokens, max_output: Tokens) -> Self {
        Self { name: name.into(), window, max_output, protocol: Protocol::OpenAi, output: None }
    }

    pub(crate) fn shares_output(&self) -> bool {
        self.output.map_or(self.protocol == Protocol::OpenAi, |output| output == Output::Shared)
    }
}

/// The room for a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Budget {
    /// The configured window, or a smaller one that the provider stated.
    pub window: Tokens,
    /// What is set aside for output.
    pub reserve: Tokens,
    /// What the request may weigh: the window less the reserve, corrected by usage, or less while
    /// a guess stands.
    pub tokens: Tokens,
    /// Whether a guess stands: a limit on weight that no provider stated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_guess: bool,
    /// Whether an image also weighs a third of its bytes, as where a relay bills it as text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bills_image_bytes: bool,
    /// The most bytes that the provider takes, if it has shown a limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// The same for images.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub images: Option<u64>,
    /// The same for messages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub messages: Option<u64>,
}

impl Budget {
    pub(crate) fn without_guess(&self) -> Tokens {
        self.window - self.reserve
    }
}

/// Reads stored figures, clamped to [`MAX_TOKENS`].
pub(crate) fn each_bounded<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<[u64; 5], D::Error> {
    <[u64; 5]>::deserialize(deserializer).map(|figures| figures.map(|it| it.min(MAX_TOKENS)))
}
