//! The room for one request, from what is configured, learned and guessed.

use super::window::{Alone, Learned, Limit, Size};
use crate::budget::{MAX_TOKENS, scale};
use crate::state::Ledger;
use crate::{Budget, Model, Ref, Tokens};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Room {
    pub budget: Budget,
    pub(super) max_output: Tokens,
    pub(super) shared: bool,
    limit: Option<Limit>,
    /// The request that was just rejected for its size.
    rejected: Option<Size>,
    alone: Option<Alone>,
    pub drop_stale_reasoning: bool,
}

impl Ledger {
    pub fn room(&self, model: &Model) -> Room {
        self.models.get(&model.name).unwrap_or(&Learned::default()).room(model)
    }

    pub fn learned_mut(&mut self, model: &Model) -> &mut Learned {
        self.models.entry(model.name.clone()).or_default()
    }
}

impl Learned {
    pub(super) fn room(&self, model: &Model) -> Room {
        let window = model.window.min(self.window.unwrap_or(MAX_TOKENS)).clamp(1, MAX_TOKENS);
        let max_output =
            model.max_output.min(self.max_output.unwrap_or(MAX_TOKENS)).min(MAX_TOKENS);
        let shared = self.shared || model.shares_output();
        let reserve = if shared { max_output.min(window / 2) } else { 0 };
        let limit = self.trouble.limit.or(self.guess.map(|guess| guess.limit));
        let tokens = (window - reserve).min(limit.map_or(MAX_TOKENS, |limit| limit.tokens)).max(1);
        Room {
            budget: Budget { window, reserve, tokens },
            max_output,
            shared,
            limit,
            rejected: self.trouble.rejected,
            alone: self.trouble.alone,
            drop_stale_reasoning: self.drop_stale_reasoning,
        }
    }
}

impl Room {
    /// Under a byte limit, a part weighs its share of the bytes if that is more. One figure then
    /// serves both limits.
    pub fn weigh(&self, tokens: Tokens, bytes: u64) -> Tokens {
        match self.limit {
            Some(limit) if self.limits_bytes() => {
                tokens.max(scale(bytes, self.budget.tokens, limit.bytes) + 1)
            }
            _ => tokens,
        }
    }

    pub fn limits_bytes(&self) -> bool {
        self.limit.is_some_and(|limit| limit.bytes < MAX_TOKENS)
    }

    /// The output to ask for beside an input of `tokens`.
    pub fn output_for(&self, tokens: Tokens, current: Option<Ref>) -> Tokens {
        let left = self.budget.window.saturating_sub(tokens + tokens / 4 + 64);
        let output = if self.shared {
            left.clamp(self.budget.reserve, self.max_output)
        } else {
            self.max_output
        };
        let lean = match self.alone {
            Some(Alone::RetryWithOutput(of, output)) if Some(of) == current => output,
            _ => output,
        };
        output.min(lean).min(self.limit.map_or(output, |limit| limit.output))
    }

    /// Whether a limit stands that no rejection of this request has called for.
    pub fn rests_on_guess(&self) -> bool {
        self.limit.is_some() && self.rejected.is_none()
    }

    pub fn without_guess(self) -> Self {
        Self { limit: None, budget: Budget { tokens: self.budget.firm(), ..self.budget }, ..self }
    }

    /// Whether the provider just rejected a request that was no larger in any way.
    pub fn just_rejected(&self, size: &Size) -> bool {
        self.rejected.is_some_and(|rejected| {
            size.metered >= rejected.metered
                && size.bytes >= rejected.bytes
                && size.output >= rejected.output
        })
    }

    /// Whether the provider refused this user message with nothing beside it.
    pub fn refused_alone(&self, current: Option<Ref>) -> bool {
        matches!(self.alone, Some(Alone::Refused(of)) if Some(of) == current)
    }
}
