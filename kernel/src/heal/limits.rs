//! What is known of a model, and what a reply adds to it. It only chooses a first ceiling.

use std::mem::replace;

use serde::{Deserialize, Serialize};

use super::Axis::{Bytes, Images, Messages, Output, Weight};
use super::{Diagnosis, ErrorKind, Load, Retry, Sent, Signal};
use crate::Tokens;
use crate::budget::scale;
use crate::version::Version;

/// For how many more requests a guess stands, each time that one is needed. The last repeats.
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
    pub(super) guess: Load,
    /// One more than the accepted requests that the guess still stands for, and 0 once it is lifted.
    pub(super) wait: u16,
    /// How often a guess has been needed.
    rounds: u8,
}

impl Limits {
    /// With nothing but what is known of how the provider counts.
    pub(crate) fn afresh(&self) -> Self {
        Self { ratio: self.ratio, ..Self::default() }
    }

    /// Keeps the ceiling that `retry` has reached, for this request and some more.
    pub(crate) fn learn(&mut self, retry: &Retry) {
        if retry.ceiling != Load::default() && !retry.is_particular {
            self.guess = retry.ceiling.zip(self.standing_guess(), u64::min);
            self.wait = 2 + WAITS[usize::from(self.rounds).min(WAITS.len() - 1)];
            self.rounds = self.rounds.saturating_add(1);
        }
    }

    /// An accepted request disproves any smaller limit.
    pub(crate) fn accepted(&mut self, sent: &Sent) {
        self.window.take_if(|window| sent.least_tokens > *window);
        self.guess = if sent.load.exceeds(self.guess) { Load::default() } else { self.guess };
        self.wait -= u16::from(self.wait > 1);
    }

    /// Call it when the conversation has grown. Until then, asking again must give the same request.
    pub(crate) fn lift_expired_guess(&mut self) {
        self.wait -= u16::from(self.wait == 1);
    }

    /// The guess, where it has been lifted and `sent` is over it. Having failed far over it, the
    /// next try is a little over it, so that a guess that is too low can rise.
    pub(crate) fn lifted_guess(&self, sent: &Sent) -> Option<Load> {
        let raised = self.guess.with(Weight, self.guess.on(Weight) * 5 / 4);
        let ceilings = [raised, self.guess].into_iter();
        ceilings.filter(|_| !sent.minimal.exceeds(self.guess)).find(|&it| sent.load.exceeds(it))
    }

    /// Takes in the provider's count of `sent`, which may include `output`. Images are billed as
    /// text only if nothing else explains so many `tokens`. True if that is news.
    pub(crate) fn learn_billing(&mut self, tokens: Tokens, output: Tokens, sent: &Sent) -> bool {
        let was_known = self.bills_image_bytes;
        let unexplained = tokens.saturating_sub(sent.most_tokens() + output);
        self.bills_image_bytes |= (1..=sent.image_bytes).contains(&unexplained);
        self.bills_image_bytes &= tokens >= sent.image_bytes / 4;
        self.bills_image_bytes && !was_known
    }

    /// Takes in what a rejection states.
    pub(crate) fn read(&mut self, reply: &Diagnosis, sent: &Sent) -> Signal {
        self.shares_output = self.shares_output.max(reply.shares_output());
        self.window = reply.window.or(self.window);
        let once = |known| if replace(known, true) { Signal::Fatal } else { Signal::Repaired };
        let over = |axis| match reply.limit {
            Some(it) if it < sent.minimal.on(axis) => Signal::TooLarge(axis, Some(sent.minimal)),
            limit => Signal::TooLarge(axis, limit.map(|it| Load::only(axis, it))),
        };
        let output = sent.load.on(Output);
        let counted = reply.requested.or(reply.prompt_tokens);
        match reply.kind {
            _ if reply.unexplained && !reply.role_order => Signal::Unexplained,
            _ if counted.is_some_and(|it| self.learn_billing(it, output, sent)) => Signal::Repaired,
            ErrorKind::Overflow => self.overflowed(reply, sent),
            ErrorKind::OutputLimit if reply.limit.is_some_and(|it| (1..output).contains(&it)) => {
                self.max_output = reply.limit;
                Signal::Stated
            }
            ErrorKind::OutputLimit if sent.has_slack(Output) => over(Output),
            ErrorKind::TooLargeBytes => over(Bytes),
            _ if reply.too_many_images && sent.load.on(Images) > 0 => over(Images),
            _ if reply.too_many_messages => over(Messages),
            _ if reply.over_allowance => {
                Signal::TooLarge(Weight, reply.limit.map(|it| self.within_allowance(it, output)))
            }
            _ if reply.stale_reasoning => once(&mut self.drop_stale_reasoning),
            _ if reply.role_order => once(&mut self.strict_roles),
            _ if reply.may_pass => Signal::Transient,
            _ => Signal::Fatal,
        }
    }

    fn overflowed(&self, reply: &Diagnosis, sent: &Sent) -> Signal {
        let (weight, output) = (sent.load.on(Weight), sent.load.on(Output));
        let room = self.room(&sent.model, Load::default());
        let is_over = self.window.is_some() && weight > room.budget.tokens;
        // Some servers call the sum of input and output "the prompt". Less output is tried first.
        let sums = sent.least_tokens + output..=sent.most_tokens() + output;
        match reply.prompt_tokens {
            _ if is_over && sent.has_slack(Weight) => Signal::Stated,
            _ if output > room.output_for(weight) => Signal::Stated,
            Some(tokens) if output > weight.max(room.least_output) && sums.contains(&tokens) => {
                Signal::TooLarge(Output, Some(Load::only(Output, room.least_output)))
            }
            // A count says nothing of the text, where images may have made it.
            Some(tokens) if reply.window.is_some() && sent.load.on(Images) == 0 => {
                let fits = scale(weight, room.budget.without_guess(), tokens);
                Signal::TooLarge(Weight, Some(Load::only(Weight, fits.max(weight * 3 / 5))))
            }
            _ => Signal::TooLarge(Weight, None),
        }
    }
}
