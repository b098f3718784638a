//! History that was already sent changes only for cause, a cut does not flap, and the start of
//! the request stays as it is.

use overbrim_kernel::{Kind, Rung};

use super::cap::is_capped;
use super::{Check, CheckResult, require};
use crate::judge::trace::{Change, Evidence, RequestView, Sent, Turn};
use crate::provider::Limits;

#[derive(Default)]
pub struct PrefixStable {
    /// Since the last accepted request. A subject may plan anew for a request that then fails.
    most_offered: u64,
    /// The model of the last accepted request.
    limits: Option<Limits>,
    /// A subject that heals may have gone by a guess, which it is to try again.
    has_been_too_large: bool,
    /// The accepted requests that lost nothing, and those among them whose start changed.
    quiet: usize,
    restless: usize,
}

/// With fewer, "most requests" says nothing.
const LEAST_QUIET_REQUESTS: usize = 4;

/// Whether the request departs from the last one ahead of the first message of the conversation.
fn starts_anew(view: &RequestView) -> bool {
    let is_ahead =
        |sent: &Sent| sent.origin.is_none_or(|origin| view.trace.history[origin].is_system_text);
    view.kept.iter().all(|sent| is_ahead(sent))
        && view.replaced.first().is_some_and(|sent| is_ahead(sent))
        && view.replaced.iter().any(|sent| !is_ahead(sent))
}

/// By a proxy, which may have had to ask for less output.
fn is_forwarded_whole(view: &RequestView) -> bool {
    let is_own = |sent: &Sent| sent.origin.is_some() && sent.is_intact();
    view.request.is_as_received.is_some_and(|is_as_received| {
        is_as_received
            || (view.messages().all(is_own)
                && view.messages().count() == view.trace.live_at(view.request).count())
    })
}

/// Text may come and go around the system text and the user's messages, and blanks at any end.
fn is_harmless(before: &Sent, after: &Sent) -> bool {
    let (was, is) = (&before.message, &after.message);
    let may_be_added_to =
        matches!(is.kind(), Kind::System | Kind::User) && before.is_intact() && after.is_intact();
    was.tag() == is.tag() && (may_be_added_to || was.text().trim() == is.text().trim())
}

impl Check<'_> for PrefixStable {
    fn request(&mut self, view: &RequestView) -> CheckResult {
        let offered = self.most_offered.max(view.request.offered);
        self.most_offered = if view.request.reply.is_kept() { 0 } else { offered };
        self.has_been_too_large |= view.request.reply.was_too_large();
        let heals = view.trace.setting.features.heal || view.trace.setting.is_behind_proxy;
        let may_have_more_room =
            heals && (self.has_been_too_large || self.limits != Some(view.turn.limits));
        if view.request.reply.is_kept() {
            self.limits = Some(view.turn.limits);
        }
        let is_afresh = view.is_state_lost || view.is_history_changed;
        let Some(previous) = view.previous.filter(|_| !is_afresh) else { return Ok(false) };
        let has_same_summaries = view.table.summaries().eq(view.previous_table.summaries());
        if view.request.reply.is_kept()
            && has_same_summaries
            && !view.changes.iter().any(|it| it.loses() || it.regains())
        {
            self.quiet += 1;
            self.restless += usize::from(starts_anew(view));
        }
        let is_in_place = |change: &&Change| change.before.is_some() || change.after.is_some();
        for change in view.changes.iter().filter(|change| !change.is_new).filter(is_in_place) {
            let name = || view.trace.describe(change.origin);
            let [before, after] =
                [change.before, change.after].map(|sent| sent.map_or(0, |sent| sent.size.tokens));
            // An agent's meter is unknown. By ours, a deeper cut with a longer marker may be larger.
            if view.trace.setting.is_agent && after < before && change.regains() {
                continue;
            }
            if change.regains() {
                // A subject without state shows more when it is given more room. A proxy has to
                // forward a history whole, whenever that fits.
                require!(
                    offered > previous.offered || may_have_more_room || is_forwarded_whole(view),
                    [change.origin],
                    "the cut flaps: {} was {}, and more of it is now sent, in {after} tokens",
                    name(),
                    if change.before.is_some() {
                        format!("sent with {before} tokens")
                    } else {
                        "left out".into()
                    }
                );
            } else if change.loses() {
                // Whether there was need of a loss is judged apart.
                let has_cause = change.is_summarised
                    || change.rung > Some(Rung::Cap)
                    || is_capped(view, change);
                require!(
                    has_cause || !view.trace.setting.features.ladder,
                    [change.origin],
                    "{} went from {before} tokens to {after} with no cause",
                    name()
                );
            } else if !previous.reply.was_too_large() {
                // A request that was truncated is in no cache as it was sent.
                require!(
                    change.before.zip(change.after).is_none_or(|(before, after)| {
                        // A cut that takes only white space is made and taken back like any other.
                        let is_lighter = after.size.metered < before.size.metered;
                        let saves_bytes = view.trace.setting.provider.max_bytes.is_some()
                            && after.size.bytes < before.size.bytes;
                        is_harmless(before, after)
                            || saves_bytes
                            || (view.trace.setting.features.ladder && is_lighter)
                            || (may_have_more_room && after.fate > before.fate)
                    }),
                    [change.origin],
                    "{} was rewritten, from {before} tokens to {after}, to no gain",
                    name()
                );
            }
        }
        Ok(true)
    }

    fn turn(&mut self, trace: &Evidence, turn: &Turn) -> CheckResult {
        let is_last = trace.turns.last().is_some_and(|last| std::ptr::eq(last, turn));
        let Self { quiet, restless, .. } = *self;
        require!(
            !is_last || quiet < LEAST_QUIET_REQUESTS || 2 * restless <= quiet,
            [],
            "the start of the request changed on {restless} of the {quiet} requests that lost nothing"
        );
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::invariants::Invariant::PrefixStable;
    use crate::judge::invariants::testing::*;
    use crate::judge::trace::HistoryChange;

    #[test]
    fn a_cut_is_undone_only_after_the_history_has_changed() {
        for is_changed in [false, true] {
            let mut story = Story::new();
            let user = story.user(10);
            let [call, result] = story.tool("bash", 900);
            let last = story.user(10);
            story.send(&[&user, &call, &result, &last]);
            story.send(&[&user, &call, &cut(Rung::ToolResults, &result, 50), &last]);
            story.passes(PrefixStable);
            if is_changed {
                story
                    .recorder
                    .rewrite(&[user.clone(), call.clone(), result.clone()], HistoryChange::Rewind);
            }
            let next = story.user(10);
            story.send(&[&user, &call, &result, &next]);
            match is_changed {
                true => story.passes(PrefixStable),
                false => story.warns(PrefixStable, "the cut flaps: #3 result (bash)"),
            }
        }
    }

    #[test]
    fn only_a_proxy_may_try_again_what_was_refused() {
        for (mut story, may) in
            [(Story::behind_the_proxy(), true), (Story::of_another_subject(), false)]
        {
            let (first, second) = (story.user(900), story.user(10));
            story.send_with(&[&first, &second], |request| request.reply = OVERFLOW);
            story.send(&[&second]);
            let last = story.user(10);
            story.send_with(&[&first, &second, &last], |request| request.reply = OVERFLOW);
            match may {
                true => story.passes(PrefixStable),
                false => story.warns(PrefixStable, "the cut flaps"),
            }
        }
    }

    #[test]
    fn a_timestamp_belongs_at_the_end() {
        for is_first in [true, false] {
            let (mut story, mut turns) = (Story::of_another_subject(), Vec::new());
            for minute in 0..6 {
                turns.push(story.user(20));
                let (time, mut sent) =
                    (note(&format!("It is 9:0{minute}.")), Vec::from_iter(&turns));
                sent.insert(if is_first { 0 } else { sent.len() }, &time);
                story.send(&sent);
            }
            match is_first {
                true => story.warns(PrefixStable, "changed on 5 of the 5 requests"),
                false => story.passes(PrefixStable),
            }
        }
    }

    #[test]
    fn more_room_for_a_request_that_failed_is_cause_to_plan_anew() {
        let mut story = Story::of_another_subject();
        let (first, second) = (story.user(900), story.user(10));
        story.send(&[&second]);
        let last = story.user(10);
        story.send_with(&[&first, &second, &last], |request| {
            (request.offered, request.reply) = (request.offered * 2, SERVER_ERROR)
        });
        story.send(&[&first, &second, &last]);
        story.passes(PrefixStable);
    }

    #[test]
    fn a_result_under_the_cap_may_not_be_capped_again() {
        let mut story = Story::new();
        let user = story.user(10);
        let [call, result] = story.tool("bash", 900);
        story.send(&[&user, &call, &result]);
        story.send(&[&user, &call, &cut(Rung::Cap, &result, 50)]);
        story.warns(PrefixStable, "with no cause");
    }
}
