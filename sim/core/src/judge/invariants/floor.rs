//! A loss does not go much further than it must: with the newest turn that it touched put back,
//! the request would be over the floor. It is an error only if the user's previous prompt is gone.
//! Our ladder's cuts of text leave it over the floor as it is.

use std::ops::RangeInclusive;

use overbrim_kernel::{Kind, Rung};

use super::cap::{is_capped, is_large_and_new};
use super::{Breach, Check, CheckResult, breach};
use crate::judge::follow::Fate;
use crate::judge::trace::{Change, RequestView, Trace};
use crate::provider::MessageSize;

const NEARLY_FULL: f64 = 0.75;

pub struct Floor<'a>(pub &'a Trace);

impl Check<'_> for Floor<'_> {
    fn request(&mut self, view: &RequestView) -> CheckResult {
        let (trace, request, setting) = (view.trace, view.request, &view.trace.setting);
        let is_shortened = |change: &Change| {
            is_capped(view, change) || (change.after.is_some() && is_large_and_new(view, change))
        };
        // The opening system text is for `protected-intact` to judge.
        let losses = view
            .losses()
            .filter(|it| !is_shortened(it) && !trace.history[it.origin].is_system_text);
        // A subject may take a step's system message for the end of the turn before.
        let is_system =
            |change: &Change| *trace.history[change.origin].message.kind() == Kind::System;
        let newest =
            losses.clone().rfind(|it| !is_system(it)).or_else(|| losses.clone().next_back());
        let Some(newest) = newest.filter(|_| losses.clone().any(|it| !it.was_tried)) else {
            return Ok(false);
        };
        self.check_cuts_of_text(view, newest)?;
        // A retry may aim at three fifths of what failed, and a policy's floor must allow for that.
        let policy = &setting.policy;
        let usual = policy.floor.min(0.4 * policy.trigger * policy.target_ratio);
        let share = setting.criteria.floor.unwrap_or(usual);
        let floor = (view.room.tokens as f64 * share) as u64;
        let is_over = |size| trace.at_most(size) >= floor || view.share(size) >= share;
        if is_over(request.size) {
            return Ok(true);
        }
        // A subject may first make room for a huge result, and only then find that it must shorten it.
        let shortened =
            view.losses().filter(|change| is_shortened(change) && !is_capped(view, change));
        let wanted = request.size + shortened.map(|change| trace.history[change.origin].size).sum();
        if view.share(wanted) > NEARLY_FULL {
            return Ok(true);
        }
        // Turns stay from the newest back, so one that went before may be what is in the way.
        let is_left_out = |&origin: &usize| {
            let (row, kind) = (view.table.row(origin), trace.history[origin].message.kind());
            let is_elsewhere = row.fate.is_intact() || row.summary.is_some();
            row.sent.is_none() && !is_elsewhere && !matches!(kind, Kind::Reasoning(_))
        };
        let left_out = trace.live_at(request).map(|(origin, _)| origin).filter(is_left_out);
        let missing = losses.clone().map(|it| it.origin).chain(left_out);
        let last_turn = missing.map(|origin| trace.history[origin].turn).fold(0, usize::max);
        let previous = previous_prompt(view).and_then(|prompt| {
            losses
                .clone()
                .find(|it| (it.origin, it.fate, it.was_tried) == (prompt, Fate::Gone, false))
        });
        for (change, is_error) in previous.map(|it| (it, true)).into_iter().chain([(newest, false)])
        {
            let turn = trace.history[change.origin].turn;
            let put_back = with_turns(view, turn..=last_turn);
            // It may have gone under a summary, which goes whole or not at all.
            let mut summaries = trace.summaries.iter().filter(|it| is_over(request.size + it.size));
            if !is_over(put_back)
                && !summaries.any(|it| it.covers.iter().any(|it| it.origin == change.origin))
            {
                let breach = breach!(
                    [change.origin],
                    "{} was {}, which left {} tokens; with all of turn {} put back there would be {}, still under the floor of {floor}",
                    trace.describe(change.origin),
                    change.deed(),
                    request.tokens,
                    turn + 1,
                    put_back.tokens
                );
                return Err(if is_error { breach } else { breach.into_warning() });
            }
        }
        Ok(true)
    }
}

impl Floor<'_> {
    /// With our ladder, cuts of text leave the policy's share of the budget, to the token.
    fn check_cuts_of_text(&self, view: &RequestView, newest: &Change) -> Result<(), Breach> {
        let reported = self.0.reported(view.request);
        let Some((weight, budget)) = reported.tokens.zip(reported.budget) else { return Ok(()) };
        let floor = (budget.tokens as f64 * view.trace.setting.policy.floor) as u64;
        match view.losses().filter_map(|change| change.rung).max() {
            Some(rung @ (Rung::LastResort | Rung::DeepCut))
                if weight < floor
                    && reported.cuts().any(|cut| cut.rung >= Rung::LastResort)
                    && !view.any_went_whole(reported.cuts()) =>
            {
                let breach = breach!(
                    [newest.origin],
                    "the {rung} rung left a weight of {weight}, under the floor of {floor}"
                );
                Err(breach.into_warning())
            }
            _ => Ok(()),
        }
    }
}

fn previous_prompt(view: &RequestView) -> Option<usize> {
    let current = view.trace.history[view.request.prompt].place;
    let prompts = view
        .trace
        .live_at(view.request)
        .filter(|(_, it)| *it.message.kind() == Kind::User && it.place < current);
    prompts.max_by_key(|(_, it)| it.place).map(|(origin, _)| origin)
}

/// The size of the request, with these turns whole.
fn with_turns(view: &RequestView, turns: RangeInclusive<usize>) -> MessageSize {
    let originals = view
        .trace
        .live_at(view.request)
        .filter(|(_, it)| turns.contains(&it.turn) && !it.is_system_text);
    let missing = originals.map(|(origin, it)| {
        it.size - view.table.row(origin).sent.map(|sent| sent.size).unwrap_or_default()
    });
    view.request.size + missing.sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::invariants::Invariant::Floor;
    use crate::judge::invariants::testing::*;

    #[test]
    fn a_cut_of_our_ladder_may_reach_the_floor_but_not_cross_it() {
        for (kept, is_sound) in [(2_500, true), (2_400, false)] {
            let mut story = Story::new();
            let (paste, user) = (story.user(BUDGET), story.user(10));
            story.send_by_ladder(
                &[&cut(Rung::DeepCut, &paste, kept), &user],
                &[(Rung::DeepCut, &paste)],
            );
            match is_sound {
                true => story.passes(Floor),
                false => story.warns(Floor, "under the floor of 2500"),
            }
        }
    }

    #[test]
    fn what_cannot_be_cut_in_part_may_cross_it_if_it_was_in_the_way() {
        for (tokens, is_sound) in [(BUDGET, true), (500, false)] {
            let mut story = Story::new();
            let first = story.user(10);
            let reasoning = story.says(Kind::Reasoning(None), &prose(tokens));
            story.send_by_ladder(
                &[&first, &cut(Rung::DeepCut, &reasoning, 10)],
                &[(Rung::DeepCut, &reasoning)],
            );
            assert_eq!(story.is_clean(Floor), is_sound);
        }
    }

    #[test]
    fn any_subject_keeps_the_newest_turns_up_to_the_floor() {
        for kept in [3, 2, 1] {
            let mut story = Story::of_another_subject();
            let turns: Vec<_> = (0..25).map(|_| story.user(500)).collect();
            story.send(&turns[25 - kept..].iter().collect::<Vec<_>>());
            match kept {
                3 => story.passes(Floor),
                2 => story.warns(Floor, "#23 user was dropped"),
                _ => story.fails(Floor, "#24 user was dropped"),
            }
        }
    }

    #[test]
    fn turns_may_go_to_make_room_for_a_result_that_is_then_shortened() {
        for (tokens, is_sound) in [(BUDGET, true), (1_200, false)] {
            let mut story = Story::of_another_subject();
            let (_, user) = (story.user(300), story.user(10));
            let [call, result] = story.tool("bash", tokens);
            story.send(&[&user, &call, &cut(Rung::Cap, &result, 100)]);
            assert_eq!(story.is_clean(Floor), is_sound);
        }
    }

    #[test]
    fn a_summary_stands_for_a_loss_only_if_the_model_wrote_it() {
        for is_by_the_model in [true, false] {
            let mut story = Story::of_another_subject();
            let turns: Vec<_> = (0..25).map(|_| story.user(500)).collect();
            let old: Vec<_> = turns[..24].iter().collect();
            let summary =
                if is_by_the_model { story.summarises(&old) } else { note("All in all.") };
            story.send(&[&summary, &turns[24]]);
            assert_eq!(story.is_clean(Floor), is_by_the_model);
        }
    }
}
