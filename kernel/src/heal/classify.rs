//! Reads a provider's error reply.

use serde::{Deserialize, Serialize};

use crate::Tokens;

/// What a provider's error reply means.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// What went wrong.
    pub kind: ErrorKind,
    /// The window that an overflow reply states.
    pub window: Option<Tokens>,
    /// The input size that an overflow reply states.
    pub prompt_tokens: Option<Tokens>,
    /// The reply shows that requested output counts against the window.
    pub output_shared: bool,
    /// The stated output or byte limit.
    pub limit: Option<u64>,
    /// Reasoning was refused because something before it changed.
    #[serde(skip)]
    pub(crate) stale_reasoning: bool,
    /// The reply gives no reason, so it may hide an overflow.
    #[serde(skip)]
    pub(crate) unexplained: bool,
}

/// The kinds of error that each have their own remedy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request does not fit the window.
    Overflow,
    /// A throttle.
    RateLimit,
    /// More output was asked for than the model gives.
    OutputLimit,
    /// The request has too many bytes.
    TooLargeBytes,
    /// The request is malformed.
    InvalidRequest,
    /// Anything else.
    Other,
}

/// Reads an error reply. For an error inside a stream, `status` is 200.
pub fn classify(status: u16, body: &str) -> Diagnosis {
    let number_after = |phrase: &str| {
        let rest = body.split_once(phrase)?.1;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    let window = number_after("maximum context length is ").or(number_after(" tokens > "));
    let kind = match (window, status) {
        (Some(_), _) => ErrorKind::Overflow,
        (None, 429) => ErrorKind::RateLimit,
        _ => ErrorKind::Other,
    };
    Diagnosis {
        kind,
        window,
        prompt_tokens: number_after("resulted in ").or(number_after("prompt is too long: ")),
        output_shared: false,
        limit: None,
        stale_reasoning: false,
        unexplained: body.trim().is_empty(),
    }
}
