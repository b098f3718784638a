//! Reported usage, and whether it shows a provider that drops input and answers all the same.

use serde::{Deserialize, Serialize};

use super::Axis::{Messages, Weight};
use super::{Load, Sent};
use crate::Tokens;
use crate::budget::MAX_TOKENS;

/// A lower figure could not be a window.
const LEAST_WINDOW: Tokens = 256;
/// A request that changes as it grows may get the same figure by chance, but not this often.
const MOST_STALLS: u8 = 3;

/// The input tokens that a provider reported.
///
/// It deserialises from the `usage` object of OpenAI, Anthropic or Gemini, and knows which of them
/// count cached tokens apart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    #[serde(alias = "promptTokenCount", skip_serializing_if = "Option::is_none")]
    prompt_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_read_input_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_creation_input_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_tokens_details: Option<PromptDetails>,
    #[serde(skip_serializing_if = "Option::is_none")]
    completion_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_tokens: Option<Tokens>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct PromptDetails {
    cached_tokens: Option<Tokens>,
}

impl Usage {
    /// An input figure that includes any cached tokens, as OpenAI's does.
    pub fn total(input: Tokens) -> Self {
        Self { prompt_tokens: Some(input), ..Self::default() }
    }

    /// An input figure with the tokens read from or written to the cache beside it, as Anthropic's.
    pub fn beside_cache(input: Tokens, cached: Tokens) -> Self {
        Self { input_tokens: Some(input), cache_read_input_tokens: Some(cached), ..Self::default() }
    }

    /// The whole input. `None` where the provider left it out or wrote 0.
    pub fn input(self) -> Option<Tokens> {
        let sum =
            |parts: &[Option<Tokens>]| parts.iter().flatten().map(|it| *it.min(&MAX_TOKENS)).sum();
        let read = self.prompt_tokens_details.and_then(|it| it.cached_tokens);
        let cached: Tokens =
            sum(&[read.max(self.cache_read_input_tokens), self.cache_creation_input_tokens]);
        let own = sum(&[self.prompt_tokens.or(self.input_tokens)]);
        // Some gateways use OpenAI's names and count as Anthropic does. Their other figures show it.
        let is_apart = self.prompt_tokens.is_none()
            || cached > own
            || self.total_tokens == Some(own + cached + sum(&[self.completion_tokens]));
        Some(if is_apart { own + cached } else { own }.min(MAX_TOKENS)).filter(|&input| input > 0)
    }
}

/// A request's number of messages, and a hash of them.
pub(crate) type Shape = (usize, u32);

/// How a request differs from the one before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Growth {
    /// It holds all of the last request whose usage could be told, and more.
    OnlyAdded,
    /// It was brought down to the target, where it may well get the same figure as the last.
    Cut,
    #[default]
    Changed,
}

/// The figures of one model so far.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct UsageCheck {
    /// The last figure, and the least that it could have been.
    last: (Tokens, Tokens),
    /// The same for the one before it.
    #[serde(default)]
    earlier: (Tokens, Tokens),
    /// The last request, and how many in a row have grown and got the same figure.
    stall: (Load, u8),
    /// The last request, if its figure cannot have been a sum over several.
    pub single: Option<Shape>,
    /// The first two different figures that were as high as the meter would have them.
    followed: Vec<Tokens>,
    pub was_truncated: bool,
    /// The figures are low whatever is sent.
    pub is_distrusted: bool,
}

impl UsageCheck {
    pub fn afresh(&self) -> Self {
        Self {
            followed: self.followed.clone(),
            is_distrusted: self.is_distrusted,
            ..Self::default()
        }
    }

    /// Call it after a request of another kind, whose usage the next figure may have added in.
    pub fn forget_last(&mut self) {
        (self.last, self.single) = ((0, 0), None);
    }

    /// Whether `tokens` is a window that cut a request of `least` tokens, and no miscount.
    pub fn is_short(&self, tokens: Tokens, least: Tokens) -> bool {
        // Until there has been a figure, half a summary is the greater risk.
        let may_follow = !self.followed.is_empty() || self.stall.0 == Load::default();
        let is_low = (LEAST_WINDOW..least).contains(&tokens) && may_follow;
        (is_low && !self.is_distrusted) || (self.was_truncated && tokens == self.last.0)
    }

    pub fn shows_truncation(
        &mut self,
        tokens: Tokens,
        sent: &Sent,
        shape: Shape,
        growth: Growth,
    ) -> bool {
        let (last, least) = std::mem::replace(&mut self.last, (tokens, sent.least_tokens));
        let (earlier, earlier_least) = std::mem::replace(&mut self.earlier, (last, least));
        // A fall shows nothing if it is the last figure that was out of line.
        let grown = earlier + sent.least_tokens.saturating_sub(earlier_least);
        let is_back_in_line = earlier > 0 && (grown..last).contains(&tokens);
        let only_grew = growth == Growth::OnlyAdded && !is_back_in_line;
        let grew = [Weight, Messages].iter().all(|&it| sent.load.on(it) > self.stall.0.on(it));
        let grew = grew && growth != Growth::Cut;
        let stalls = if tokens == last { self.stall.1.saturating_add(grew.into()) } else { 0 };
        self.stall = (sent.load, stalls);
        let is_low = tokens < sent.least_tokens
            || stalls >= MOST_STALLS
            || (only_grew && tokens <= last + sent.least_tokens.saturating_sub(least) / 2)
            || (self.was_truncated && tokens == last);
        // A window does not shrink with the request.
        self.is_distrusted |= self.was_truncated && is_low && tokens < last;
        let follows = self.followed.iter().any(|&followed| followed != tokens);
        self.was_truncated = is_low && follows && tokens >= LEAST_WINDOW && !self.is_distrusted;
        let is_news = !is_low && self.followed.len() < 2 && !self.followed.contains(&tokens);
        self.followed.extend(is_news.then_some(tokens));
        self.single = Some(shape).filter(|_| tokens < last + sent.least_tokens);
        self.was_truncated
    }
}
