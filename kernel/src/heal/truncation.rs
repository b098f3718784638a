//! Tells from usage whether a provider drops input, and answers all the same.

use serde::{Deserialize, Serialize};

use super::Axis::{Messages, Weight};
use super::{LEAST_WINDOW, Load, Sent};
use crate::Tokens;

/// A request that changes as it grows may get the same figure by chance, but not this often.
const MOST_STALLS: u8 = 3;

/// The figures of one model so far.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct UsageCheck {
    /// The last figure, and the least that it could have been. Zeros once it cannot be compared.
    last: (Tokens, Tokens),
    /// The same for the one before it.
    earlier: (Tokens, Tokens),
    /// The last request, and how many in a row have grown and got the same figure.
    stall: (Load, u8),
    /// The shape of the last request, if its figure cannot have been a sum over several.
    pub single: Option<(usize, u32)>,
    /// The first two different figures that were as high as the meter would have them.
    followed: std::collections::BTreeSet<Tokens>,
    /// The last figure, if it showed truncation. No request of another kind changes the window.
    pub truncated_to: Option<Tokens>,
    /// The figures are low whatever is sent.
    pub is_distrusted: bool,
}

impl UsageCheck {
    /// Call it after a request of another kind, whose usage the next figure may have added in.
    pub fn forget_last(&mut self) {
        (self.last, self.single) = ((0, 0), None);
    }

    /// Whether `tokens` is a window that cut a request of `least` tokens, and no miscount.
    pub fn is_short(&self, tokens: Tokens, least: Tokens) -> bool {
        // Until there has been a figure, half a summary is the greater risk.
        let may_follow = !self.followed.is_empty() || self.stall.0 == Load::default();
        let is_low = (LEAST_WINDOW..least).contains(&tokens) && may_follow;
        (is_low && !self.is_distrusted) || self.truncated_to == Some(tokens)
    }

    pub fn shows_truncation(&mut self, tokens: Tokens, sent: &Sent) -> bool {
        let (last, least) = std::mem::replace(&mut self.last, (tokens, sent.least_tokens));
        let (earlier, earlier_least) = std::mem::replace(&mut self.earlier, (last, least));
        // A fall shows nothing if it is the last figure that was out of line.
        let grown = earlier + sent.least_tokens.saturating_sub(earlier_least);
        let only_grew = sent.only_adds && !(earlier > 0 && (grown..last).contains(&tokens));
        let grew = [Weight, Messages].iter().all(|&it| sent.load.on(it) > self.stall.0.on(it));
        let stalls = self.stall.1.saturating_add(u8::from(grew && !sent.is_cut_to_target));
        self.stall = (sent.load, if tokens == last { stalls } else { 0 });
        let is_low = tokens < sent.least_tokens
            || self.stall.1 >= MOST_STALLS
            || (only_grew && tokens <= last + sent.least_tokens.saturating_sub(least) / 2)
            || self.truncated_to == Some(tokens);
        // A window does not shrink with the request.
        self.is_distrusted |= self.truncated_to.is_some() && is_low && tokens < last;
        let follows = self.followed.iter().any(|&followed| followed != tokens);
        let is_truncated = is_low && follows && tokens >= LEAST_WINDOW && !self.is_distrusted;
        self.truncated_to = is_truncated.then_some(tokens);
        self.followed.extend((!is_low && self.followed.len() < 2).then_some(tokens));
        self.single = Some(sent.shape).filter(|_| tokens < last + sent.least_tokens);
        is_truncated
    }
}
