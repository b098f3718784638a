//! The room for one request, from what is configured, what is learned, and the retries so far.

use super::Axis::{Bytes, Images, Messages, Output, Weight};
use super::{LEAST_OUTPUT, Limits, Load, Retry, Sent};
use crate::budget::{MAX_TOKENS, scale};
use crate::{Budget, Model, Tokens};

#[derive(Debug, Clone, Copy)]
pub(crate) struct RequestLimits {
    pub budget: Budget,
    /// The stated room or, with no stated window, the most that has not failed.
    pub likely: Tokens,
    /// The most on each axis that has not failed for this request, whatever the window.
    pub untried: Load,
    /// The limits that outlast this request, with tokens for weight.
    pub standing: Load,
    /// The output that every request may ask for. Less is tried only for an unknown window.
    pub least_output: Tokens,
    max_output: Tokens,
    shared: bool,
}

impl Limits {
    pub(super) fn standing_guess(&self) -> Load {
        self.guess.filter(|_| self.wait > 0).map(|(ceiling, _)| ceiling).unwrap_or_default()
    }

    pub(crate) fn room(&self, model: &Model, retry: &Retry, obeys_guess: bool) -> RequestLimits {
        let least = |own: Tokens, stated: Option<Tokens>| own.min(stated.unwrap_or(MAX_TOKENS));
        let window = least(model.window, self.window).clamp(1, MAX_TOKENS);
        let max_output = least(model.max_output, self.max_output).min(MAX_TOKENS);
        let shared = self.shares_output.unwrap_or(model.shares_output());
        let reserve = if shared { max_output.min(window / 2) } else { 0 };
        let guess = if obeys_guess { self.standing_guess() } else { Load::default() };
        let ceiling = guess.zip(retry.ceiling, u64::min);
        let limit = |axis| Some(ceiling.on(axis)).filter(|&limit| limit < MAX_TOKENS);
        let stated = self.weight_of(window - reserve);
        let tokens = stated.min(ceiling.on(Weight)).max(1);
        let (bytes, images, messages) = (limit(Bytes), limit(Images), limit(Messages));
        let guessed = self.guess.map(|(_, failed)| failed).filter(|_| tokens < stated);
        let failed = retry.failed.or(guessed).filter(|_| self.window.is_none());
        let just_under =
            |load: Option<Load>| Load(load.unwrap_or_default().0.map(|it| it.saturating_sub(1)));
        RequestLimits {
            likely: (window - reserve).min(just_under(failed).on(Weight)),
            budget: Budget {
                window,
                reserve,
                tokens,
                is_guess: tokens < stated,
                bills_image_bytes: self.bills_image_bytes,
                bytes,
                images,
                messages,
            },
            untried: just_under(retry.failed),
            standing: (Load::default().with(Weight, window - reserve))
                .zip(self.standing_guess().with(Output, MAX_TOKENS), u64::min),
            least_output: max_output.min(self.window.map_or(LEAST_OUTPUT, |window| window / 2)),
            max_output: max_output.min(ceiling.on(Output)),
            shared,
        }
    }

    pub(crate) fn most_output(&self) -> Tokens {
        self.max_output.unwrap_or(MAX_TOKENS)
    }

    fn weight_of(&self, tokens: Tokens) -> Tokens {
        scale(tokens, 1_000, self.ratio.unwrap_or(1_000).into())
    }

    /// A minute's allowance bounds input and output together, and is no window.
    pub(super) fn within_allowance(&self, allowance: Tokens, sent: &Sent) -> Load {
        let output = sent.load.on(Output).min(allowance / 2);
        Load::default().with(Weight, self.weight_of(allowance - output)).with(Output, output)
    }
}

impl RequestLimits {
    /// The output to ask for beside an input of this weight.
    pub fn output_for(&self, weight: Tokens) -> Tokens {
        let left = self.budget.window.saturating_sub(weight + weight / 2 + 64);
        self.max_output.min(if self.shared { left.max(self.budget.reserve) } else { MAX_TOKENS })
    }
}
