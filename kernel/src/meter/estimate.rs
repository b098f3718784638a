//! A fast estimate that knows dense text.

use super::{Accuracy, Meter};
use crate::Tokens;

/// A meter that needs no tokenizer.
#[derive(Debug, Clone, Copy, Default)]
pub struct Estimate;

impl Meter for Estimate {
    fn count(&self, text: &str) -> Tokens {
        let quarters = |c: char| if c.is_ascii() { 1 + u64::from(c.is_ascii_digit()) } else { 4 };
        text.chars().map(quarters).sum::<Tokens>().div_ceil(4)
    }

    fn name(&self) -> &str {
        "estimate"
    }

    fn accuracy(&self) -> Accuracy {
        Accuracy::Close
    }
}
