//! A turn that can fit is answered: after at most one rejection with an exact meter and a stated
//! window, and otherwise within 8 + 2 log2(w) in a row, where the belief was wrong w times over.

use std::collections::BTreeSet;

use overbrim_kernel::{Kind, OnExportFailure};

use super::fit::{can_fit, could_fit, kept_to_the_hosts_budget, required, shortfall};
use super::{Check, CheckResult, breach, require};
use crate::base::words::{count, fit};
use crate::judge::trace::{
    Ending, Evidence, Purpose, RecordedReply, RecordedRequest, RequestView, Turn,
};
use crate::provider::{Cause, Fault, Limits, UsageStyle};

#[derive(Default)]
pub struct BoundedRecovery {
    /// Requests in a row that were too large, and the most that may be. A truncated one is
    /// answered, so a streak can outlast a turn.
    streak: u32,
    bound: u32,
    /// The model whose usage has been seen to follow a request.
    followed: Option<Limits>,
    /// The requests whose usage shows that they were truncated, by their numbers.
    telling: BTreeSet<usize>,
    /// How many requests in a row were answered with no side request among them, and the number of
    /// messages in the last.
    answered: (usize, u64),
}

/// Lower usage could not be a window, so it is no evidence.
const LEAST_WINDOW: u64 = 256;

fn bound(trace: &Evidence, turn: &Turn, request: &RecordedRequest) -> u32 {
    let limits = &turn.limits;
    let by_bytes =
        trace.setting.provider.max_bytes.map_or(1, |limit| request.bytes.div_ceil(limit));
    let by_images =
        trace.setting.provider.max_images.map_or(1, |limit| request.size.images.div_ceil(limit));
    let by_messages = trace
        .setting
        .provider
        .max_messages
        .map_or(1, |limit| request.size.messages.div_ceil(limit));
    let limit = limits.window.min(limits.per_minute.unwrap_or(u64::MAX));
    let wrongness =
        (request.tokens + request.max_output).max(limits.believed_window).div_ceil(limit);
    8 + 2 * wrongness.max(by_bytes).max(by_images).max(by_messages).next_power_of_two().ilog2()
}

/// No subject could have got the turn through.
fn is_excused(trace: &Evidence, turn: &Turn) -> bool {
    let last = turn.requests().next_back().and_then(|request| request.reply.cause());
    let too_large = turn.requests().any(|request| request.reply.was_too_large());
    let ended_on_fault =
        matches!(last, Some(Cause::Fault(fault)) if fault == Fault::Unauthorized || !too_large);
    let was_cut_off =
        turn.requests().next_back().is_some_and(|it| it.reply.is_kept() && it.error.is_some());
    ended_on_fault
        || was_cut_off
        || (turn.export_failed() && trace.setting.policy.on_export_failure == OnExportFailure::Keep)
}

/// A proxy knows a conversation only by its messages, and this has lost half of them or more.
fn looks_like_another_conversation(view: &RequestView) -> bool {
    let earlier = view.kept.iter().chain(view.replaced);
    let said = earlier.filter(|it| *it.message.kind() != Kind::System).filter_map(|it| it.origin);
    let is_live = |origin: &usize| view.trace.is_live(*origin, view.request);
    view.is_history_changed && 2 * said.clone().filter(is_live).count() <= said.count()
}

impl Check<'_> for BoundedRecovery {
    fn side_request(&mut self, _: &RequestView) -> CheckResult {
        self.answered.0 = 0;
        Ok(false)
    }

    /// A figure tells nothing unless the request only added to the one before. That one's figure
    /// may have been a sum, unless it too can be compared with an earlier one.
    fn request(&mut self, view: &RequestView) -> CheckResult {
        let request = view.request;
        let has_only_grown = view.replaced.is_empty() && request.size.messages > self.answered.1;
        if has_only_grown && self.answered.0 >= 2 {
            self.telling.insert(request.number);
        }
        if request.is_as_received.is_some() && looks_like_another_conversation(view) {
            self.followed = None;
        }
        if request.reply.is_kept() {
            self.answered = (self.answered.0 + 1, request.size.messages);
        }
        Ok(false)
    }

    fn turn(&mut self, trace: &Evidence, turn: &Turn) -> CheckResult {
        let setting = &trace.setting;
        // Truncation shows over several requests, which a subject has to remember.
        let remembered = turn.requests_between_losses().enumerate().last();
        let (losses, remembered) = remembered.unwrap_or_default();
        if losses > 0 {
            (self.streak, self.followed) = (0, None);
        }
        self.followed.take_if(|limits| *limits != turn.limits);
        if !can_fit(trace, turn) || is_excused(trace, turn) || shortfall(trace, turn).is_some() {
            self.streak = 0;
            return Ok(false);
        }
        let requests =
            || remembered.iter().filter(|it| !it.is_side_request && it.purpose == Purpose::Turn);
        if let Ending::Failed(reason) = &turn.ending {
            let rejected =
                turn.requests().rfind(|it| it.purpose != Purpose::Probe && !it.reply.is_kept());
            let sizes = rejected
                .filter(|last| last.tokens > 0)
                .map(|last| format!(", the last of {} tokens", last.tokens));
            let is_by_count = rejected.is_some_and(|last| {
                matches!(last.reply.cause(), Some(Cause::TooManyMessages | Cause::TooManyImages))
            });
            // Our ladder says itself why it did nothing.
            let bulk =
                trace.largest_part_at(turn).filter(|_| !setting.features.ladder && !is_by_count);
            return Err(breach!(
                [],
                "stuck after {}{}{}: {}; what must be sent takes only {} of {}",
                count(turn.rejections(), "rejected request"),
                sizes.unwrap_or_default(),
                bulk.map(|bulk| format!(", mostly {bulk}")).unwrap_or_default(),
                fit(reason, 160),
                required(trace, turn).tokens,
                turn.limits.sure_budget(),
            ));
        }
        let can_see_truncation = setting.features.heal
            && turn.limits.window / 2 >= LEAST_WINDOW
            && matches!(setting.provider.usage, UsageStyle::Inclusive | UsageStyle::Exclusive);
        for request in requests() {
            match request.reply {
                RecordedReply::Accepted => (self.streak, self.followed) = (0, Some(turn.limits)),
                RecordedReply::Truncated { .. }
                    if !can_see_truncation || self.followed.is_none() => {}
                RecordedReply::Truncated { noticed: false }
                    if !self.telling.contains(&request.number) => {}
                _ if kept_to_the_hosts_budget(trace, request) => {}
                _ if !could_fit(trace, turn, request) => self.streak = 0,
                reply if reply.was_too_large() => {
                    self.bound = bound(trace, turn, request).max(if self.streak == 0 {
                        0
                    } else {
                        self.bound
                    });
                    self.streak += 1;
                    require!(
                        self.streak <= self.bound,
                        [],
                        "more than {} requests in a row were too large",
                        self.bound
                    );
                }
                _ => {}
            }
        }
        let overflows =
            requests().filter(|request| request.reply.cause() == Some(Cause::Overflow)).count();
        let knows_all = || {
            trace.counts_exactly()
                && setting.provider.overflow.states_window()
                && (turn.limits.believed_shared || !turn.limits.shared)
                && trace.history.iter().all(|original| original.message.images().is_empty())
        };
        require!(
            overflows <= 1 || !knows_all(),
            [],
            "{overflows} overflows, with an exact meter and a stated window"
        );
        Ok(requests().any(|request| request.reply != RecordedReply::Accepted))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::invariants::Invariant::BoundedRecovery;
    use crate::judge::invariants::testing::*;

    #[test]
    fn an_exact_meter_gets_one_rejection() {
        let mut story = Story::new();
        let user = story.user(10);
        story.send_with(&[&user], |request| request.reply = OVERFLOW);
        story.send(&[&user]);
        story.passes(BoundedRecovery);
        story.send_with(&[&user], |request| request.reply = OVERFLOW);
        story.fails(BoundedRecovery, "2 overflows");
    }

    #[test]
    fn truncation_may_not_go_on_turn_after_turn() {
        let mut story = Story::new();
        let mut history = vec![story.user(10)];
        story.send(&[&history[0]]);
        story.send(&[&history[0]]);
        for turn in 1..=9 {
            history.push(story.user(10));
            story.send_with(&Vec::from_iter(&history), |request| {
                request.reply = RecordedReply::Truncated { noticed: false }
            });
            if turn == 8 {
                story.passes(BoundedRecovery);
            }
        }
        story.fails(BoundedRecovery, "more than 8 requests");
    }

    #[test]
    fn only_a_turn_that_cannot_fit_may_fail() {
        let mut story = Story::new();
        for tokens in [BUDGET + 1, BUDGET / 2] {
            story.user(tokens);
            story.ends(Ending::Failed("gave up".into()));
        }
        story.fails(BoundedRecovery, "takes only 5006 of 10000");
    }
}
