//! The ways in which a host counts tokens.

use std::cell::RefCell;

use overbrim_kernel::{Accuracy, CharsOverFour, Estimate, Meter, Text};
use serde::{Deserialize, Serialize};

use super::Tokenizer;
use super::memo::SmallMemo;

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
            Self::Estimate => &RememberedEstimate,
            Self::CharsOverFour => &CharsOverFour,
        }
    }
}

/// The subject and the judge both measure each text, and a retry measures its cuts again.
struct RememberedEstimate;

thread_local! {
    static MEMO: RefCell<SmallMemo> = RefCell::default();
}

/// A shorter text is read faster than it is looked up.
const LEAST_BYTES: usize = 256;

impl Meter for RememberedEstimate {
    fn count(&self, text: &str) -> u64 {
        match text.len() {
            ..LEAST_BYTES => Estimate.count(text),
            _ => MEMO.with_borrow_mut(|memo| memo.count(text, |text| Estimate.count(text))),
        }
    }

    fn count_text(&self, text: &Text) -> u64 {
        match text.len() {
            ..LEAST_BYTES => Estimate.count(text),
            _ => {
                MEMO.with_borrow_mut(|it| it.count_of(text.fingerprint(), || Estimate.count(text)))
            }
        }
    }

    fn name(&self) -> &str {
        Estimate.name()
    }

    fn accuracy(&self) -> Accuracy {
        Estimate.accuracy()
    }
}
