//! Reads a provider's reply: an error, or the [`usage`] of an answer.
//!
//! [`envelope`] takes the words out of their wrapping, [`passage`] turns them into the terms of
//! [`vocabulary`], [`figures`] says what each number stands for, and [`kind`] weighs it all.

mod envelope;
mod figures;
mod kind;
mod message_limit;
mod passage;
#[cfg(test)]
mod tests;
mod usage;
mod vocabulary;

use serde::{Deserialize, Serialize};

use crate::Tokens;
use envelope::{Envelope, LengthStop};
use figures::Figures;
use kind::Evidence;
use message_limit::message_limit;
use passage::Passage;
pub use usage::Usage;
use vocabulary::Term;

/// A lower figure could not be a window.
pub(crate) const LEAST_WINDOW: Tokens = 256;

/// A quotation starts and ends at one of these.
const CLAUSE_ENDS: &str = "\"'`.:;\n。：「」";
/// A shorter clause may stand in the request by chance.
const LEAST_QUOTE_BYTES: usize = 12;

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
    /// The stated limit on output, bytes, images or messages, or the allowance that one request is over.
    pub limit: Option<u64>,
    /// The request has more images than the provider takes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub too_many_images: bool,
    /// The request has more messages than the provider takes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub too_many_messages: bool,
    /// The request is larger than a whole minute's allowance, so waiting cannot help.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub over_allowance: bool,
    /// The input and output that were counted against that allowance.
    #[serde(skip)]
    pub(crate) requested: Option<Tokens>,
    /// The stated window is for input alone.
    #[serde(skip)]
    limits_input: bool,
    /// The limit on bytes is for one image, and says nothing of a request without it.
    #[serde(skip)]
    pub(crate) limits_one_image: bool,
    /// The chat template wants roles to alternate, or the user to speak first.
    #[serde(skip)]
    pub(crate) role_order: bool,
    /// The same request may succeed later.
    #[serde(skip)]
    pub(crate) may_pass: bool,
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
///
/// ```
/// use overbrim_kernel::{ErrorKind, classify};
///
/// let diagnosis = classify(400, r#"{"detail": "9,100 input tokens exceed the 8k context"}"#);
/// assert_eq!(diagnosis.kind, ErrorKind::Overflow);
/// assert_eq!((diagnosis.window, diagnosis.prompt_tokens), (Some(8_000), Some(9_100)));
/// ```
pub fn classify(status: u16, body: &str) -> Diagnosis {
    let envelope = Envelope::open(body);
    read(status, body, &envelope, envelope.message())
}

/// As [`classify`], but what a reply quotes from the request cannot say that it is too large.
pub(crate) fn classify_unquoted(
    status: u16,
    body: &str,
    is_quoted: &mut dyn FnMut(&str) -> bool,
) -> Diagnosis {
    let envelope = Envelope::open(body);
    let whole = read(status, body, &envelope, envelope.message());
    if !whole.is_about_size() {
        return whole;
    }
    let is_own = |part: &&str| {
        let words = part.trim_matches(|c: char| CLAUSE_ENDS.contains(c) || c.is_whitespace());
        words.len() < LEAST_QUOTE_BYTES || !is_quoted(words)
    };
    let parts = envelope.message().split_inclusive(|c| CLAUSE_ENDS.contains(c));
    let message: String = parts.filter(is_own).collect();
    if message == envelope.message() {
        return whole;
    }
    let own = read(status, body, &envelope, &message);
    // The user may have pasted this very error, so a reply with no other complaint is tested.
    let has_complaint =
        own.is_about_size() || own.may_pass || Passage::read(&message).has(Term::Malformed);
    Diagnosis { unexplained: own.unexplained || !has_complaint, ..own }
}

impl Diagnosis {
    /// Whether output counts against the window, where an overflow shows it either way.
    pub(super) fn shares_output(&self) -> Option<bool> {
        let input_fitted = self.prompt_tokens.zip(self.window).is_some_and(|(it, of)| it <= of);
        let is_shared = self.output_shared || input_fitted;
        (is_shared || self.limits_input).then_some(is_shared)
    }

    fn is_about_size(&self) -> bool {
        matches!(self.kind, ErrorKind::Overflow | ErrorKind::OutputLimit | ErrorKind::TooLargeBytes)
            || self.too_many_images
            || self.too_many_messages
            || self.over_allowance
    }
}

fn read(status: u16, body: &str, envelope: &Envelope, text: &str) -> Diagnosis {
    let message = &Passage::read(text);
    let length_stop = LengthStop::find(body).filter(|_| status == 200);
    let figures = Figures::read(message, &Passage::read(&envelope.fields));
    let evidence = Evidence {
        // A stream or a relay has a status of its own, and quotes the provider's.
        status: envelope.status.filter(|_| matches!(status, 200 | 500 | 502)).unwrap_or(status),
        message,
        labels: &Passage::read(&envelope.labels),
        figures: &figures,
    };
    let messages =
        matches!(evidence.status, 400 | 413 | 422).then(|| message_limit(text)).flatten();
    let kind = match (length_stop, messages) {
        (Some(_), _) => ErrorKind::Overflow,
        (_, Some(_)) => ErrorKind::InvalidRequest,
        _ => evidence.kind(),
    };
    let (allowance, requested) =
        evidence.allowance_exceeded().filter(|_| kind == ErrorKind::RateLimit).unzip();
    let is_refusal = matches!(kind, ErrorKind::InvalidRequest | ErrorKind::Other);
    let images = evidence.image_limit().filter(|_| is_refusal);
    let overflow = kind == ErrorKind::Overflow;
    Diagnosis {
        kind,
        window: figures.window().filter(|_| overflow && length_stop.is_none()),
        prompt_tokens: length_stop.map_or(figures.prompt().filter(|_| overflow), |stop| stop.input),
        output_shared: overflow && evidence.sums_output(),
        limit: match kind {
            ErrorKind::OutputLimit => figures.output_limit(),
            ErrorKind::TooLargeBytes => figures.byte_limit(),
            _ => allowance.or(images.or(messages).flatten()),
        },
        too_many_images: images.is_some(),
        too_many_messages: messages.is_some(),
        over_allowance: allowance.is_some(),
        requested,
        limits_input: overflow && limits_input(text),
        limits_one_image: kind == ErrorKind::TooLargeBytes && names_one_image(text),
        role_order: is_refusal && evidence.says(Term::RoleOrder),
        may_pass: kind == ErrorKind::RateLimit
            || (kind == ErrorKind::Other
                && (status >= 500 || status == 200)
                && !evidence.is_denial()),
        stale_reasoning: kind == ErrorKind::InvalidRequest && evidence.stale_reasoning(),
        // Hidden reasoning may have used up the output.
        unexplained: length_stop.is_some() || (kind == ErrorKind::Other && evidence.unexplained()),
    }
}

fn names_one_image(text: &str) -> bool {
    let text = text.to_lowercase();
    let has = |wanted: &str| text.split(|c: char| !c.is_alphabetic()).any(|word| word == wanted);
    has("image") && !["request", "body", "payload", "total"].into_iter().any(has)
}

/// A limit on input tokens that is not called the context, as GPT-5 has beside its window.
fn limits_input(text: &str) -> bool {
    let text = text.to_lowercase();
    text.contains("input tokens") && text.contains("limit") && !text.contains("context")
}
