//! The ways in which a host counts tokens.

use overbrim_kernel::{CharsOverFour, Estimate, Meter};
use serde::{Deserialize, Serialize};

use super::Tokenizer;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum MeterKind {
    Exact,
    #[default]
    Estimate,
    #[serde(rename = "chars/4")]
    #[cfg_attr(feature = "cli", value(name = "chars/4"))]
    CharsOverFour,
}

impl MeterKind {
    pub fn meter(self, tokenizer: Tokenizer) -> &'static (dyn Meter + Sync) {
        match self {
            Self::Exact => tokenizer.as_meter(),
            Self::Estimate => &Estimate,
            Self::CharsOverFour => &CharsOverFour,
        }
    }
}
