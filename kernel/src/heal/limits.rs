//! What is known of a model, and the room that this leaves for a request.

use serde::{Deserialize, Serialize};

use super::Axis::{Bytes, Images, Messages, Weight};
use super::{Load, Retry, Sent};
use crate::budget::{MAX_TOKENS, scale};
use crate::{Budget, Model, Tokens};

/// What replies have taught about one model. It holds nothing of any conversation, so
/// conversations can share it: see [`State::limits`](crate::State::limits).
///
/// Store it with serde. Its form is private, but it carries a version.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    version: crate::version::Version<2>,
    /// These two were stated.
    pub(super) window: Option<Tokens>,
    pub(crate) max_output: Option<Tokens>,
    /// Whether output counts against the window, where a reply has shown it.
    pub(super) shares_output: Option<bool>,
    pub(crate) drop_stale_reasoning: bool,
    /// The chat template wants roles to alternate, from the user on.
    pub(crate) strict_roles: bool,
    /// A relay counts an image as the text of its bytes.
    pub(crate) bills_image_bytes: bool,
    /// The provider's tokens for a weight of 1,000.
    pub(crate) ratio: Option<u16>,
    /// The ceiling that the last retries ended on.
    guess: Load,
    /// The accepted requests that the guess still stands for. `None` once it is lifted.
    stands_for: Option<u16>,
    /// How many it stood for at first. Each guess stands four times as long as the last.
    interval: u16,
}

impl Limits {
    pub(crate) const LEAST_OUTPUT: Tokens = 128;

    /// Keeps the ceiling that `retry` has reached, for this request and some more.
    pub(crate) fn learn(&mut self, retry: &Retry) {
        if retry.ceiling != Load::default() && !retry.is_particular {
            self.guess = retry.ceiling.zip(self.standing_guess(), u64::min);
            self.interval = self.interval.saturating_mul(4).clamp(8, 512);
            self.stands_for = Some(1 + self.interval);
        }
    }

    /// An accepted request disproves any smaller limit.
    pub(crate) fn accepted(&mut self, sent: &Sent) {
        self.window.take_if(|window| sent.least_tokens > *window);
        self.guess = if sent.load.exceeds(self.guess) { Load::default() } else { self.guess };
        self.stands_for = self.stands_for.map(|requests| requests.saturating_sub(1));
    }

    /// Call it when the conversation has grown. Until then, asking again must give the same request.
    pub(crate) fn lift_expired_guess(&mut self) {
        self.stands_for.take_if(|requests| *requests == 0);
    }

    pub(crate) fn standing_guess(&self) -> Load {
        if self.stands_for.is_some() { self.guess } else { Load::default() }
    }

    /// The guess, where it has been lifted and `sent` is over it. Having failed far over it, the
    /// next try is a little over it, so that a guess that is too low can rise.
    pub(crate) fn lifted_guess(&self, sent: &Sent) -> Option<Load> {
        let ceilings = [self.guess.with(Weight, self.guess.on(Weight) * 5 / 4), self.guess];
        ceilings.into_iter().find(|&it| sent.load.exceeds(it) && !sent.minimal.exceeds(self.guess))
    }

    pub(crate) fn budget(&self, model: &Model, ceiling: Load) -> Budget {
        let window = model.window.min(self.window.unwrap_or(MAX_TOKENS)).clamp(1, MAX_TOKENS);
        let is_shared = self.shares_output.unwrap_or(model.shares_output());
        let reserve = if is_shared { self.most_output(model).min(window / 2) } else { 0 };
        let stated = scale(window - reserve, 1_000, self.ratio.unwrap_or(1_000).into());
        let tokens = stated.min(ceiling.on(Weight)).max(1);
        let (is_guess, bills_image_bytes) = (tokens < stated, self.bills_image_bytes);
        let limit = |axis| Some(ceiling.on(axis)).filter(|&limit| limit < MAX_TOKENS);
        let (bytes, images, messages) = (limit(Bytes), limit(Images), limit(Messages));
        Budget { window, reserve, tokens, is_guess, bills_image_bytes, bytes, images, messages }
    }

    /// The output to ask for beside an input of this weight.
    pub(crate) fn output_for(&self, model: &Model, weight: Tokens) -> Tokens {
        let Budget { window, reserve, .. } = self.budget(model, Load::default());
        let left = window.saturating_sub(weight + weight / 2 + 64).max(reserve);
        self.most_output(model).min(if reserve > 0 { left } else { MAX_TOKENS })
    }

    /// The output that every request may ask for. Less is tried only for an unknown window.
    pub(crate) fn least_output(&self, model: &Model) -> Tokens {
        self.most_output(model).min(self.window.map_or(Self::LEAST_OUTPUT, |window| window / 2))
    }

    fn most_output(&self, model: &Model) -> Tokens {
        model.max_output.min(self.max_output.unwrap_or(MAX_TOKENS))
    }
}
