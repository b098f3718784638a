//! What is known of a model, and what a reply adds to it. It only chooses a first ceiling.

use serde::{Deserialize, Serialize};

use super::Axis::{self, Bytes, Images, Messages, Output, Weight};
use super::{Diagnosis, ErrorKind, Load, Retry, Sent, Signal};
use crate::budget::scale;
use crate::version::Version;
use crate::{Image, Tokens};

/// A guess is obeyed for this many accepted requests, by how often one has been needed.
const WAITS: [u16; 4] = [8, 32, 128, 512];

/// What replies have taught about one model. It holds nothing of any conversation, so
/// conversations can share it: see [`State::limits`](crate::State::limits).
///
/// Store it with serde. Its form is private, but it carries a version.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    version: Version<2>,
    /// These two were stated.
    pub(super) window: Option<Tokens>,
    pub(super) max_output: Option<Tokens>,
    /// Whether output counts against the window, where a reply has shown it.
    pub(super) shares_output: Option<bool>,
    pub(crate) drop_stale_reasoning: bool,
    /// The chat template wants roles to alternate, from the user on.
    pub(crate) strict_roles: bool,
    /// A relay counts an image as the text of its bytes.
    pub(crate) bills_image_bytes: bool,
    /// The provider's tokens for a weight of 1,000.
    pub(crate) ratio: Option<u16>,
    /// The ceiling that the last retries ended on, and the load that failed.
    pub(super) guess: Option<(Load, Load)>,
    /// Accepted requests until the guess is lifted.
    pub(super) wait: u16,
    rounds: u8,
}

impl Limits {
    pub(crate) fn afresh(&self) -> Self {
        Self { ratio: self.ratio, ..Self::default() }
    }

    /// Keeps the ceiling that `retry` has reached.
    pub(crate) fn learn(&mut self, retry: &Retry) {
        let is_general = retry.ceiling != Load::default() && !retry.is_particular;
        let Some(failed) = retry.failed.filter(|_| is_general) else { return };
        let ceiling = retry.ceiling.zip(self.standing_guess(), u64::min);
        let earlier = self.guess.map(|(_, failed)| failed.on(Weight));
        let least = earlier.filter(|&it| it > ceiling.on(Weight) && it < failed.on(Weight));
        self.guess = Some((ceiling, least.map_or(failed, |least| failed.with(Weight, least))));
        self.wait = WAITS[usize::from(self.rounds).min(WAITS.len() - 1)] + 1;
        self.rounds = self.rounds.saturating_add(1);
    }

    /// An accepted request disproves any smaller limit. It had `tokens` at least.
    pub(crate) fn accepted(&mut self, load: Load, tokens: Tokens) {
        self.window.take_if(|window| tokens > *window);
        if let Some((ceiling, failed)) = self.guess.filter(|&(ceiling, _)| load.exceeds(ceiling)) {
            let raised = ceiling.zip(load, u64::max);
            self.guess = (load.on(Weight) < failed.on(Weight)).then_some((raised, failed));
            self.wait = 0;
        }
        self.wait = self.wait.saturating_sub(1);
    }

    /// The guess, where it has been lifted and `sent` is over it. Having failed far over it, the
    /// next try is halfway to the least weight that failed.
    pub(crate) fn lifted_guess(&self, sent: &Sent) -> Option<Load> {
        let (ceiling, failed) = self.guess?;
        let halfway = ceiling.on(Weight).midpoint(failed.on(Weight)).max(ceiling.on(Weight));
        let is_far = sent.load.on(Weight) >= failed.on(Weight);
        (sent.load.exceeds(ceiling) && !sent.minimal.exceeds(ceiling))
            .then(|| if is_far { ceiling.with(Weight, halfway) } else { ceiling })
    }

    /// Takes in the provider's count of `sent`, which may include `output`. Images are billed as
    /// text only if nothing else explains so many `tokens`. True if that is news.
    pub(crate) fn learn_billing(&mut self, tokens: Tokens, output: Tokens, sent: &Sent) -> bool {
        let was_known = self.bills_image_bytes;
        let unexplained = tokens.saturating_sub(sent.most_tokens() + output);
        self.bills_image_bytes |= (1..=sent.image_bytes).contains(&unexplained);
        self.bills_image_bytes &= tokens >= sent.image_bytes / 4;
        let is_news = self.bills_image_bytes && !was_known;
        // It was a weight without those bytes, which may be all that was too much.
        self.guess.take_if(|_| is_news);
        is_news
    }

    /// Takes in what a rejection states.
    pub(crate) fn read(&mut self, reply: &Diagnosis, sent: &Sent) -> Signal {
        let once = |known: &mut bool| match std::mem::replace(known, true) {
            true => Signal::Fatal,
            false => Signal::Repaired,
        };
        let over = |axis: Axis| {
            let hint = reply.limit.filter(|&limit| limit < sent.load.on(axis));
            let ceiling = |limit| match limit < sent.minimal.on(axis) {
                true => sent.minimal,
                false => Load::default().with(axis, limit),
            };
            Signal::TooLarge(axis, hint.map(ceiling))
        };
        let output = sent.load.on(Output);
        match reply.kind {
            _ if reply.unexplained && !reply.role_order => Signal::Unexplained,
            ErrorKind::Overflow => self.overflowed(reply, sent),
            ErrorKind::OutputLimit if reply.limit.is_some_and(|it| (1..output).contains(&it)) => {
                self.max_output = reply.limit;
                Signal::Stated
            }
            ErrorKind::OutputLimit if output <= sent.minimal.on(Output) => Signal::Fatal,
            ErrorKind::OutputLimit => over(Output),
            ErrorKind::TooLargeBytes => over(Bytes),
            _ if reply.too_many_images && sent.load.on(Images) > 0 => over(Images),
            _ if reply.too_many_messages => over(Messages),
            _ if reply.requested.is_some_and(|it| self.learn_billing(it, output, sent)) => {
                Signal::Repaired
            }
            _ if reply.over_allowance => {
                Signal::TooLarge(Weight, reply.limit.map(|it| self.within_allowance(it, sent)))
            }
            _ if reply.stale_reasoning => once(&mut self.drop_stale_reasoning),
            _ if reply.role_order => once(&mut self.strict_roles),
            _ if reply.may_pass => Signal::Transient,
            _ => Signal::Fatal,
        }
    }

    fn overflowed(&mut self, reply: &Diagnosis, sent: &Sent) -> Signal {
        let (weight, output) = (sent.load.on(Weight), sent.load.on(Output));
        let input_fitted = reply.prompt_tokens.zip(reply.window).is_some_and(|(it, of)| it <= of);
        let is_shared = reply.output_shared || input_fitted;
        let shown = (is_shared || reply.limits_input).then_some(is_shared);
        self.shares_output = self.shares_output.max(shown);
        self.window = reply.window.or(self.window);
        let room = self.room(&sent.model, &Retry::default(), false);
        let budget = room.budget;
        if (weight > budget.tokens && weight > sent.minimal.on(Weight) && self.window.is_some())
            || output > room.output_for(weight)
        {
            return Signal::Stated;
        }
        // Some servers call the sum of input and output "the prompt". Less output is tried first.
        let inputs = sent.least_tokens..=sent.most_tokens();
        let is_sum = |sum: Tokens| sum.checked_sub(output).is_some_and(|it| inputs.contains(&it));
        if output > weight.max(room.least_output) && reply.prompt_tokens.is_some_and(is_sum) {
            return Signal::TooLarge(Output, Some(Load::default().with(Output, room.least_output)));
        }
        if reply.prompt_tokens.is_some_and(|tokens| self.learn_billing(tokens, output, sent)) {
            return Signal::Repaired;
        }
        let hint = reply.prompt_tokens.filter(|_| reply.window.is_some()).map(|tokens| {
            let fits = scale(weight, budget.without_guess(), tokens);
            Load::default().with(Weight, fits.max(weight * 3 / 5))
        });
        // The count says nothing of the text, where images may have made most of it.
        let with_images = sent.least_tokens + Image::tokens_as_text(sent.image_bytes);
        let is_of_images = reply.prompt_tokens >= Some(with_images) && sent.may_be_mostly_images();
        Signal::TooLarge(Weight, hint.filter(|_| !is_of_images))
    }
}
