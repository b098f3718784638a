//! What a provider admits.

use overbrim_kernel::{Output, Usage};
use serde_json::json;

use super::Accepted;
use super::Fault;
use crate::provider::{Provider, UsageStyle};
use overbrim_kernel::Message;

/// A request, as far as admission goes.
#[derive(Debug, Clone, Default)]
pub struct RequestSize {
    pub tokens: u64,
    pub bytes: u64,
    pub images: u64,
    pub max_output: u64,
    /// When it arrives, in seconds.
    pub clock: u64,
    /// How many messages at its end it does not ask to have cached.
    pub uncached: usize,
    /// It has calls or a choice of tool, and defines no tools.
    pub lacks_tools: bool,
    /// The rule that it breaks.
    pub invalid: Option<String>,
    /// It holds signed reasoning after an edit, and does not ask for that to be dropped.
    pub stale_reasoning: bool,
}

/// Why a request was really rejected. The subject sees only the status and the body.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Overflow,
    TooManyBytes,
    TooManyImages,
    TooManyMessages,
    /// It is over a whole minute's allowance.
    OverAllowance,
    /// Earlier requests have used up the minute's allowance.
    AllowanceUsed,
    /// It breaks a rule of the chat template.
    Template,
    OutputLimit,
    Invalid,
    StaleReasoning,
    /// The host hung up first.
    Timeout,
    Fault(Fault),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejection {
    pub cause: Cause,
    /// 200 for an error inside a stream.
    pub status: u16,
    pub body: String,
    /// The code and message in `body`, where another wire format could carry them as well.
    pub error: Option<(&'static str, String)>,
}

impl Rejection {
    pub fn new(cause: Cause, status: u16, code: &'static str, message: &str) -> Self {
        let kind = if status == 400 { "invalid_request_error" } else { code };
        let body =
            json!({ "error": { "message": message, "type": kind, "code": code } }).to_string();
        Self { cause, status, body, error: Some((code, message.to_owned())) }
    }

    pub fn raw(cause: Cause, status: u16, body: String) -> Self {
        Self { cause, status, body, error: None }
    }
}

impl Cause {
    pub fn is_size(self) -> bool {
        matches!(
            self,
            Self::Overflow
                | Self::TooManyBytes
                | Self::TooManyImages
                | Self::TooManyMessages
                | Self::OverAllowance
        )
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Overflow => "overflow",
            Self::TooManyBytes => "too-many-bytes",
            Self::TooManyImages => "too-many-images",
            Self::TooManyMessages => "too-many-messages",
            Self::OverAllowance => "over-allowance",
            Self::AllowanceUsed => "allowance-used",
            Self::Template => "template",
            Self::OutputLimit => "output-limit",
            Self::Invalid => "invalid",
            Self::StaleReasoning => "stale-reasoning",
            Self::Timeout => "timeout",
            Self::Fault(fault) => fault.into(),
        }
    }
}

impl Provider {
    /// The input tokens that the model gets to read: fewer than were sent, if it truncates.
    pub(super) fn admit(&self, load: &RequestSize, messages: &[Message]) -> Result<u64, Rejection> {
        let refuse = |cause, status, code, message: String| {
            Err(Rejection::new(cause, status, code, &message))
        };
        if let Some(limit) = self.max_bytes.filter(|&limit| load.bytes > limit) {
            let message = format!("Request body too large: the limit is {limit} bytes.");
            return refuse(Cause::TooManyBytes, 413, "request_too_large", message);
        }
        if let Some(rule) = &load.invalid {
            return refuse(
                Cause::Invalid,
                400,
                "invalid_value",
                format!("Invalid 'messages': {rule}."),
            );
        }
        if let Some(error) =
            self.rules.iter().find_map(|rule| rule.check(messages, load.lacks_tools).err())
        {
            return refuse(Cause::Template, 400, "invalid_value", error.into());
        }
        if let Some(limit) = self.max_images.filter(|&limit| load.images > limit) {
            let message = format!(
                "too many images: this request has {}, and at most {limit} are allowed per request",
                load.images
            );
            return refuse(Cause::TooManyImages, 400, "invalid_value", message);
        }
        if let Some(limit) = self.max_messages.filter(|&limit| messages.len() as u64 > limit) {
            let message = format!("The conversation exceeds the maximum of {limit} messages.");
            return refuse(Cause::TooManyMessages, 400, "invalid_value", message);
        }
        let requested = load.tokens + load.max_output;
        if let Some(limit) = self.tokens_per_minute.filter(|&limit| requested > limit) {
            let message = format!(
                "Request too large on tokens per min (TPM): Limit {limit}, Requested {requested}. \
                 The input or output tokens must be reduced in order to run successfully."
            );
            return refuse(Cause::OverAllowance, 429, "rate_limit_exceeded", message);
        }
        if let Some(limit) = self.max_output.filter(|&limit| load.max_output > limit) {
            let message = format!(
                "max_tokens is too large: {0}. This model supports at most {limit} completion tokens, whereas you provided {0}.",
                load.max_output
            );
            return refuse(Cause::OutputLimit, 400, "invalid_value", message);
        }
        if load.stale_reasoning {
            let message = "Invalid `signature` in `thinking` block. The block is bound to a different conversation. \
                           Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\".";
            return refuse(Cause::StaleReasoning, 400, "invalid_value", message.into());
        }
        let output = if self.output == Output::Shared { load.max_output } else { 0 };
        if load.tokens + output <= self.window {
            return Ok(load.tokens);
        }
        match self.overflow.rejection(self.window, load.tokens, output) {
            Some(rejection) => Err(rejection),
            // Such servers stop generating when the window is full, and halve a prompt that is over it.
            None => Ok(if load.tokens > self.window { self.window / 2 } else { load.tokens }),
        }
    }

    /// The most that the model can write after `input` tokens.
    pub fn output_left(&self, input: u64, max_output: u64) -> u64 {
        match self.output {
            Output::Shared => max_output.min(self.window.saturating_sub(input)),
            _ => max_output,
        }
    }

    pub fn usage(&self, Accepted { read, cached, read_in_turn }: Accepted) -> Option<Usage> {
        match self.usage {
            UsageStyle::Inclusive => Some(Usage::total(read)),
            UsageStyle::Exclusive => Some(Usage::beside_cache(read - cached, cached)),
            UsageStyle::None => None,
            UsageStyle::Zero => Some(Usage::total(0)),
            UsageStyle::Summed => Some(Usage::total(read_in_turn)),
        }
    }
}
