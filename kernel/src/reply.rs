//! Takes the provider's reply to the request in flight.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::budget::scale;
use crate::heal::{Axis, Limits, Load, Retry, Sent, Signal, classify_unquoted};
use crate::state::{Ledger, Pending};
use crate::{Accuracy, Kernel, Message, Meter, Remedy, State, Tokens, Usage};

/// Added to both sides of a ratio, so that a few short messages do not set it.
const DAMPING_TOKENS: Tokens = 500;
/// The provider's tokens for a weight of 1,000. Past these, the next request may well differ.
const RATIOS: (Tokens, Tokens) = (750, 1_500);

/// What an accepted request's usage shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Receipt {
    /// Nothing amiss.
    Whole,
    /// The model did not get the conversation: the provider dropped input, or the request was a
    /// [probe](crate::Request::is_probe). Discard the reply, and ask the kernel again.
    Truncated,
    /// The provider dropped input, but nothing can be left out. Keep the reply, and tell the user.
    Suspect,
}

/// A provider's error, with what else the host knows of it.
#[derive(Debug, Clone, Copy)]
pub struct Rejection<'a> {
    pub(crate) status: u16,
    pub(crate) body: &'a str,
    pub(crate) retry_after: Option<Duration>,
    history: &'a [Message],
}

impl<'a> Rejection<'a> {
    /// For an error inside a stream, or a reply with no output that stops for length, `status` is
    /// 200.
    pub fn new(status: u16, body: &'a str) -> Self {
        Self { status, body, retry_after: None, history: &[] }
    }

    /// The reply's `retry-after` header. An error with no reason is then waited out.
    pub fn with_retry_after(self, retry_after: Option<Duration>) -> Self {
        Self { retry_after, ..self }
    }

    /// The history, so that words which the error only quotes are known. It is needed only if the
    /// state was stored and read back since the request was made.
    pub fn with_history(self, history: &'a [Message]) -> Self {
        Self { history, ..self }
    }
}

impl<M: Meter> Kernel<M> {
    /// Reports that the provider answered the last request, with its usage if it gave any.
    pub fn accepted(&self, state: &mut State, usage: Option<Usage>) -> Receipt {
        let ledger = &mut state.ledger;
        if let Some(sent) = ledger.attempt.probing_for() {
            ledger.usage.forget_last();
            ledger.follow(Signal::ProbePassed, &sent);
            return Receipt::Truncated;
        }
        let Some(sent) = ledger.pending.as_ref().and_then(|it| it.sent.clone()) else {
            state.settle();
            return Receipt::Whole;
        };
        let (check, tokens) = (&mut ledger.usage, usage.and_then(Usage::input));
        let was_distrusted = check.is_distrusted;
        let is_truncated = tokens.is_some_and(|it| check.shows_truncation(it, &sent));
        check.single.take_if(|_| tokens.is_none());
        if check.is_distrusted && !was_distrusted {
            // What this request left out, it left out for nothing.
            ledger.pending = None;
            ledger.attempt.retry = Retry { tries: ledger.attempt.retry.tries, ..Retry::default() };
            return Receipt::Truncated;
        }
        if is_truncated && sent.has_slack(Axis::Weight) {
            // Less output would not help, since the input alone was more than the window.
            let input = Sent {
                minimal: sent.minimal.with(Axis::Output, sent.load.on(Axis::Output)),
                ..sent
            };
            if ledger.follow(Signal::TooLarge(Axis::Weight, None), &input) == Remedy::Stop {
                return Receipt::Suspect;
            }
            ledger.pending = None;
            return Receipt::Truncated;
        }
        if is_truncated {
            ledger.attempt.retry = Retry::default();
            if let Some(pending) = &mut ledger.pending {
                pending.sent = None;
            }
            state.settle();
            return Receipt::Suspect;
        }
        let weight = sent.load.on(Axis::Weight);
        let is_believed = ledger.usage.single.is_some() && tokens >= Some(sent.least_tokens);
        let limits = ledger.limits_mut(&sent.model);
        if let Some(tokens) = tokens.filter(|&it| is_believed || it < sent.image_bytes / 4) {
            limits.learn_billing(tokens, 0, &sent);
        }
        let is_for_images = sent.image_bytes > 0 && tokens > Some(sent.most_tokens);
        let calibrates = is_believed && !is_for_images && self.policy.calibrate;
        if let Some(tokens) = tokens.filter(|_| calibrates) {
            let ratio = scale(tokens + DAMPING_TOKENS, 1_000, weight + DAMPING_TOKENS);
            // An exact meter reads high only by its framing, which a long text does not have.
            let least = if self.meter.accuracy() == Accuracy::Exact { 1_000 } else { RATIOS.0 };
            limits.ratio = Some(ratio.clamp(least, RATIOS.1) as u16);
        }
        state.settle();
        Receipt::Whole
    }

    /// Reports that the provider rejected the last request. Its cuts are undone, and what the
    /// reply teaches shapes the next one. For an error inside a stream, or a reply with no output
    /// that stops for length, `status` is 200.
    pub fn rejected(&self, state: &mut State, status: u16, body: &str) -> Remedy {
        self.rejected_with(state, Rejection::new(status, body))
    }

    /// As [`rejected`](Self::rejected), with more than a status and a body.
    pub fn rejected_with(&self, state: &mut State, rejection: Rejection) -> Remedy {
        let State { ledger, cache } = state;
        let mut is_quoted = |words: &str| cache.has_words(words, rejection.history);
        let diagnosis = classify_unquoted(rejection.status, rejection.body, &mut is_quoted);
        if let Some(sent) = ledger.attempt.probing_for() {
            // A probe teaches nothing of the model's limits.
            let signal = ledger.limits(&sent.model).read(&diagnosis, &sent);
            return ledger.follow(signal, &sent);
        }
        let sent = match ledger.pending.take() {
            Some(Pending { sent: Some(sent), .. }) => sent,
            // An earlier release made that request.
            Some(_) => return Remedy::Retry,
            None => return Remedy::Stop,
        };
        let limits = ledger.limits_mut(&sent.model);
        let cap = |limits: &Limits| {
            self.policy.cap.under(limits.budget(&sent.model, Load::default()).without_guess())
        };
        let (earlier_cap, signal) = (cap(limits), limits.read(&diagnosis, &sent));
        let is_over_a_new_cap =
            cap(limits) != earlier_cap && cap(limits).is_some_and(|it| sent.longest_result > it);
        let signal = match signal {
            // A smaller window has a lower cap. That may be enough, so no image goes on a guess yet.
            Signal::TooLarge(Axis::Weight, None) if is_over_a_new_cap && sent.image_bytes > 0 => {
                Signal::Stated
            }
            Signal::Unexplained if rejection.retry_after.is_some() => Signal::Transient,
            signal => signal,
        };
        ledger.attempt.retry.is_particular |= diagnosis.limits_one_image;
        ledger.follow(signal, &sent)
    }
}

impl Ledger {
    /// Whether `usage` would make the answer to the request in flight anything but whole.
    pub fn doubts(&self, usage: Usage) -> bool {
        let (Some(Pending { sent: Some(sent), .. }), Some(tokens)) = (&self.pending, usage.input())
        else {
            return false;
        };
        let mut check = self.usage.clone();
        check.shows_truncation(tokens, sent) || check.is_distrusted != self.usage.is_distrusted
    }

    fn follow(&mut self, signal: Signal, sent: &Sent) -> Remedy {
        // A limit that was known and lifted needs less proof, and is gone back to.
        let limits = self.limits(&sent.model);
        let guess = limits.lifted_guess(sent);
        // The reply may have stated a window, beside which less output is not worth trying.
        let least = limits.least_output(&sent.model).max(sent.minimal.on(Axis::Output));
        let mut minimal = sent.minimal.with(Axis::Output, least.min(sent.load.on(Axis::Output)));
        if !matches!(signal, Signal::TooLarge(Axis::Images, _)) {
            minimal = minimal.with(Axis::Images, minimal.on(Axis::Images) + sent.spared_images);
        }
        let retry = &mut self.attempt.retry;
        let signal = match (signal, guess) {
            // A hint that the request was not even over does not explain its failure.
            (Signal::TooLarge(axis, Some(hint)), Some(guess)) if sent.load.exceeds(hint) => {
                Signal::TooLarge(axis, Some(hint.zip(guess, u64::min)))
            }
            (Signal::ProbePassed | Signal::TooLarge(..), Some(guess)) => {
                retry.is_probing = false;
                Signal::TooLarge(Axis::Weight, Some(guess))
            }
            (signal, _) => signal,
        };
        let remedy = retry.after(signal, &Sent { minimal, ..sent.clone() });
        self.attempt.failed_request = retry.is_probing.then(|| sent.clone());
        self.attempt.waits = self.attempt.waits.saturating_add(u8::from(remedy == Remedy::Wait));
        if remedy == Remedy::Stop {
            self.attempt = Default::default();
        }
        remedy
    }
}
