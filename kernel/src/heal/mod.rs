//! Learns from the provider's replies. It sees sizes and replies, and nothing of the conversation.

mod classify;
mod limits;
mod load;
mod retry;
mod truncation;

use std::mem::replace;

pub use classify::*;
pub use limits::Limits;
use load::Axis::{Bytes, Images, Messages, Output, Weight};
pub(crate) use load::{Axis, Load, Sent};
pub use retry::*;
pub(crate) use truncation::UsageCheck;

use crate::budget::scale;
use crate::{Model, Tokens};

impl Limits {
    /// Keeps what a rejection states, and tells the retry rule what it means.
    pub(crate) fn read(&mut self, reply: &Diagnosis, sent: &Sent) -> Signal {
        let (output, counted) = (sent.load.on(Output), reply.requested.or(reply.prompt_tokens));
        self.shares_output = self.shares_output.max(reply.shares_output());
        self.window = reply.window.or(self.window);
        let once = |known| if replace(known, true) { Signal::Fatal } else { Signal::Repaired };
        let least = sent.minimal;
        let ceiling = |axis, it| if it < least.on(axis) { least } else { Load::only(axis, it) };
        let over = |axis| Signal::TooLarge(axis, reply.limit.map(|it| ceiling(axis, it)));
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
            _ if reply.over_allowance => Signal::TooLarge(Weight, self.allowed(reply, output)),
            _ if reply.stale_reasoning => once(&mut self.drop_stale_reasoning),
            _ if reply.role_order => once(&mut self.strict_roles),
            _ if reply.may_pass => Signal::Transient,
            _ => Signal::Fatal,
        }
    }

    /// Takes in the provider's `count` of `sent`, which may include `output`. Images are billed as
    /// text only if nothing else explains so high a count. True if that is news.
    pub(crate) fn learn_billing(&mut self, count: Tokens, output: Tokens, sent: &Sent) -> bool {
        let (bytes, excess) = (sent.image_bytes, count.saturating_sub(sent.most_tokens + output));
        let bills = (self.bills_image_bytes || (1..=bytes).contains(&excess)) && count >= bytes / 4;
        !replace(&mut self.bills_image_bytes, bills) && bills
    }

    fn overflowed(&self, reply: &Diagnosis, sent: &Sent) -> Signal {
        let (weight, output) = (sent.load.on(Weight), sent.load.on(Output));
        let budget = self.budget(&sent.model, Load::default());
        let is_over = self.window.is_some() && weight > budget.tokens && sent.has_slack(Weight);
        // Some servers call the sum of input and output "the prompt". Less output is tried first.
        let sums = sent.least_tokens + output..=sent.most_tokens + output;
        let least = self.least_output(&sent.model);
        let at_most = |axis, limit| Signal::TooLarge(axis, Some(Load::only(axis, limit)));
        match reply.prompt_tokens {
            _ if is_over || output > self.output_for(&sent.model, weight) => Signal::Stated,
            Some(it) if output > weight.max(least) && sums.contains(&it) => at_most(Output, least),
            // A count says nothing of the text, where images may have made it.
            Some(tokens) if reply.window.is_some() && sent.load.on(Images) == 0 => {
                at_most(Weight, scale(weight, budget.without_guess(), tokens).max(weight * 3 / 5))
            }
            _ => Signal::TooLarge(Weight, None),
        }
    }

    /// A minute's allowance bounds input and output together. It is not kept as a window.
    fn allowed(&self, reply: &Diagnosis, output: Tokens) -> Option<Load> {
        let output = output.min(reply.limit? / 2);
        let input = self.budget(&Model::new("", reply.limit? - output, 0), Load::default());
        Some(Load::only(Weight, input.tokens).with(Output, output))
    }
}
