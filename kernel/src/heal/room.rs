//! The room for one request, from what is configured, what is learned, and a ceiling.

use super::Axis::{Bytes, Images, Messages, Output, Weight};
use super::{Limits, Load};
use crate::budget::{MAX_TOKENS, scale};
use crate::{Budget, Model, Tokens};

pub(crate) const LEAST_OUTPUT: Tokens = 128;

#[derive(Debug, Clone, Copy)]
pub(crate) struct RequestLimits {
    pub budget: Budget,
    /// The output that every request may ask for. Less is tried only for an unknown window.
    pub least_output: Tokens,
    max_output: Tokens,
}

impl Limits {
    pub(crate) fn standing_guess(&self) -> Load {
        if self.wait > 0 { self.guess } else { Load::default() }
    }

    /// The limits on input that outlast a request, with tokens for weight.
    pub(crate) fn standing(&self, model: &Model) -> Load {
        let stated = self.room(model, Load::default()).budget.without_guess();
        self.standing_guess().with(Output, MAX_TOKENS).zip(Load::only(Weight, stated), u64::min)
    }

    pub(crate) fn room(&self, model: &Model, ceiling: Load) -> RequestLimits {
        let max_output = model.max_output.min(self.max_output.unwrap_or(MAX_TOKENS));
        RequestLimits {
            budget: self.budget(model, max_output, ceiling),
            least_output: max_output.min(self.window.map_or(LEAST_OUTPUT, |window| window / 2)),
            max_output: max_output.min(ceiling.on(Output)),
        }
    }

    fn budget(&self, model: &Model, max_output: Tokens, ceiling: Load) -> Budget {
        let window = model.window.min(self.window.unwrap_or(MAX_TOKENS)).clamp(1, MAX_TOKENS);
        let is_shared = self.shares_output.unwrap_or(model.shares_output());
        let reserve = if is_shared { max_output.min(window / 2) } else { 0 };
        let stated = self.weight_of(window - reserve);
        let tokens = stated.min(ceiling.on(Weight)).max(1);
        let (is_guess, bills_image_bytes) = (tokens < stated, self.bills_image_bytes);
        let limit = |axis| Some(ceiling.on(axis)).filter(|&limit| limit < MAX_TOKENS);
        let (bytes, images, messages) = (limit(Bytes), limit(Images), limit(Messages));
        Budget { window, reserve, tokens, is_guess, bills_image_bytes, bytes, images, messages }
    }

    /// A minute's allowance bounds input and output together, and is no window.
    pub(super) fn within_allowance(&self, allowance: Tokens, output: Tokens) -> Load {
        let output = output.min(allowance / 2);
        Load::only(Weight, self.weight_of(allowance - output)).with(Output, output)
    }

    fn weight_of(&self, tokens: Tokens) -> Tokens {
        scale(tokens, 1_000, self.ratio.unwrap_or(1_000).into())
    }
}

impl RequestLimits {
    /// The output to ask for beside an input of this weight.
    pub fn output_for(&self, weight: Tokens) -> Tokens {
        let Budget { window, reserve, .. } = self.budget;
        let left = window.saturating_sub(weight + weight / 2 + 64).max(reserve);
        if reserve > 0 { self.max_output.min(left) } else { self.max_output }
    }
}
