//! Nothing is lost, a cap aside, while the request would take under half of the room without it.

use super::cap::is_capped;
use super::{AMPLE_ROOM, Check, CheckResult, require};
use crate::judge::trace::{Change, RequestView};

pub struct NoNeedlessLoss;

impl Check<'_> for NoNeedlessLoss {
    fn request(&mut self, view: &RequestView) -> CheckResult {
        let (trace, setting) = (view.trace, &view.trace.setting);
        let is_ladder = setting.features.ladder;
        let is_capped = |change: &Change| match is_ladder {
            true => is_capped(view, change),
            // Whether another subject may shorten a new result is for `result-seen` to say.
            false => {
                change.is_new && change.after.is_some() && trace.history[change.origin].is_result()
            }
        };
        let losses = view.losses().filter(|change| !is_capped(change));
        let Some(first) = losses.clone().find(|change| !change.was_tried) else { return Ok(false) };

        // A summary only seems to stand for a message that is new, or that was sent beside it. Such
        // a message repeats the words of one that it does stand for.
        let was_sent = |summary: usize| view.previous_table.summaries().any(|had| had == summary);
        let only_seems_summarised = |it: &&Change| {
            it.is_summarised
                && (it.is_new || view.table.row(it.origin).summary.is_some_and(was_sent))
        };
        // Without state, a subject starts from the whole history each time.
        let size = match is_ladder && !view.is_state_lost && !view.is_history_changed {
            true => {
                view.size_without(losses.chain(view.changes.iter().filter(only_seems_summarised)))
            }
            false => trace.whole(view.request),
        };
        let ample = if is_ladder { setting.policy.trigger } else { 1.0 } * AMPLE_ROOM;
        require!(
            view.share(size) > ample,
            [first.origin],
            "{} was {}, though {} tokens would have fitted in {}",
            trace.describe(first.origin),
            first.deed(),
            size.tokens,
            view.room.tokens
        );
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use overbrim_kernel::Rung;

    use crate::judge::invariants::Invariant::NoNeedlessLoss;
    use crate::judge::invariants::testing::*;

    #[test]
    fn a_message_may_go_only_under_pressure() {
        let mut story = Story::new();
        story.user(BUDGET);
        let second = story.user(100);
        story.send(&[&second]);
        story.passes(NoNeedlessLoss);
        let third = story.user(200);
        story.send(&[&third]);
        story.warns(
            NoNeedlessLoss,
            "#2 user was dropped, though 309 tokens would have fitted in 10000",
        );
    }

    #[test]
    fn a_result_under_the_cap_may_not_be_capped() {
        let mut story = Story::new();
        let user = story.user(10);
        let [call, result] = story.tool("bash", 1_000);
        story.send(&[&user, &call, &cut(Rung::Cap, &result, 50)]);
        story.warns(NoNeedlessLoss, "#3 result (bash) was cut");
    }

    #[test]
    fn a_rejection_excuses_nothing_once_as_much_is_accepted() {
        for is_accepted in [false, true] {
            let mut story = Story::of_another_subject();
            let first = story.user(300);
            story.send_with(&[&first], |request| request.reply = OVERFLOW);
            if is_accepted {
                story.send(&[&first]);
            }
            let second = story.user(300);
            story.send(&[&second]);
            assert_eq!(!story.is_clean(NoNeedlessLoss), is_accepted);
        }
    }

    #[test]
    fn a_loss_is_judged_when_it_is_first_sent() {
        let mut story = Story::of_another_subject();
        let (_, second) = (story.user(100), story.user(10));
        story.recorder.offer(150);
        story.send_with(&[&second], |request| request.reply = SERVER_ERROR);
        let third = story.user(10);
        story.send(&[&second, &third]);
        story.passes(NoNeedlessLoss);
    }
}
