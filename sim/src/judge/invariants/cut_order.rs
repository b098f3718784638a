//! Rungs fire from the trigger, largest first, and stop at the target. A rung fires only when the
//! gentler ones would not do, and every cut saves tokens.

use overbrim_kernel::{Kind, Policy, Rung};

use super::protected_intact::is_protected;
use super::{Breach, Check, CheckResult, breach, require};
use crate::judge::trace::{Change, Purpose, RequestView, Sent};
use crate::provider::MessageSize;

/// The rungs leave room for a nudge, which may then not be sent.
const NUDGE_TOKENS: u64 = 256;
/// How far a subject's figure for a message may be from the provider's: its framing, and its tag.
const DOUBT_A_MESSAGE: u64 = 4;
const TAG_TOKENS: u64 = 16;
/// What the deep cut leaves of a message, at most.
const STUB_TOKENS: u64 = 80;

pub struct CutOrder;

impl Check<'_> for CutOrder {
    fn request(&mut self, view: &RequestView) -> CheckResult {
        if view.is_state_lost || view.is_history_changed {
            return Ok(false);
        }
        let cuts: Vec<&Change> = view
            .changes
            .iter()
            .filter(|it| it.rung.is_some() && (it.is_new || it.before.is_some()))
            .collect();
        cuts.iter().try_for_each(|cut| check_cut(view, cut))?;
        let hardest = cuts.iter().filter_map(|cut| cut.rung).max().filter(|&rung| rung > Rung::Cap);
        if view.request.purpose == Purpose::Turn
            && view.trace.counts_exactly()
            && view.request.size.images == 0
            && cuts.iter().all(|cut| size_before(view, cut).images == 0)
        {
            check_exactly(view, &cuts, hardest)?;
        }
        if hardest == Some(Rung::Handoff)
            && view.request.purpose == Purpose::Turn
            && !view.turn.export_failed()
        {
            check_handoff(view)?;
        }
        Ok(!cuts.is_empty())
    }
}

fn size_before(view: &RequestView, cut: &Change) -> MessageSize {
    cut.before.map_or(view.trace.history[cut.origin].size, |sent| sent.size)
}

fn check_cut(view: &RequestView, cut: &Change) -> Result<(), Breach> {
    let (Some(rung), policy) = (cut.rung, &view.trace.setting.policy) else { return Ok(()) };
    let (name, was) = (|| view.trace.describe(cut.origin), size_before(view, cut));
    let is_allowed = match rung {
        Rung::Cap | Rung::ToolResults => view.trace.history[cut.origin].is_result(),
        Rung::Handoff => policy.handoff,
        _ => true,
    };
    require!(is_allowed, [cut.origin], "the {rung} rung may not cut {}", name());
    let is = cut.after.map(|after| after.size).unwrap_or_default();
    require!(
        is.metered < was.metered || is.images < was.images || cut.after.is_none(),
        [cut.origin],
        "the {rung} rung took {} from {} tokens to {}",
        name(),
        was.metered,
        is.metered
    );
    Ok(())
}

/// Whether the tool-result rung or the last resort would surely take it, and shorten it.
fn is_worth_cutting(policy: &Policy, sent: &Sent, least: u64) -> bool {
    sent.is_intact()
        && sent.size.metered >= least.max(policy.min_cut_tokens).max(NUDGE_TOKENS)
        && sent.message.text().chars().count() > 4 * policy.keep_chars as usize + 1_000
}

/// What can be told only where the subject's sizes are the true ones.
fn check_exactly(
    view: &RequestView,
    cuts: &[&Change],
    hardest: Option<Rung>,
) -> Result<(), Breach> {
    let (trace, request, policy) = (view.trace, view.request, &view.trace.setting.policy);
    let budget = view.turn.limits.believed_budget() as f64;
    let (trigger, target) =
        ((budget * policy.trigger) as u64, (budget * policy.trigger * policy.target_ratio) as u64);
    let doubt = DOUBT_A_MESSAGE * (view.kept.len() + request.tail.len()) as u64;
    let is_urgent = view.room.is_as_configured && request.tokens >= trigger + doubt + NUDGE_TOKENS;

    let hard = cuts.iter().filter(|cut| cut.rung > Some(Rung::Cap));
    let left = |least| {
        let history = view.messages().rev().filter(|sent| sent.origin.is_some());
        let results = history
            .skip(policy.spare_recent_results)
            .filter(|sent| matches!(sent.message.kind(), Kind::ToolResult(_)));
        results
            .filter(|sent| is_worth_cutting(policy, sent, least))
            .find_map(|sent| Some((sent.origin?, sent.size.tokens)))
    };
    let passed_over = match hardest {
        Some(Rung::Handoff) => None,
        Some(Rung::ToolResults) => {
            left(2 * hard.map(|cut| size_before(view, cut).tokens).min().unwrap_or(0))
        }
        Some(_) => left(0),
        None => is_urgent.then(|| left(0)).flatten(),
    };
    if let Some((origin, tokens)) = passed_over {
        let rung = hardest.unwrap_or(Rung::ToolResults);
        return Err(breach!(
            [origin],
            "the {rung} rung passed over {}, of {tokens} tokens",
            trace.describe(origin)
        ));
    }

    let Some(rung) = hardest.filter(|&rung| rung < Rung::Handoff && view.room.is_as_configured)
    else {
        return Ok(());
    };
    // A result that is cut again may have been taken for capped.
    let saved = (cuts.iter())
        .filter(|cut| cut.rung > Some(Rung::Cap) || cut.before.is_some_and(|it| !it.is_intact()))
        .map(|cut| size_before(view, cut) - cut.after.map(|sent| sent.size).unwrap_or_default());
    let saved = saved.map(|saved| saved.upper + TAG_TOKENS);
    let (from, last) = (
        request.size.upper + saved.clone().sum::<u64>(),
        request.size.upper + saved.max().unwrap_or(0),
    );
    require!(
        from + doubt + NUDGE_TOKENS >= trigger,
        [],
        "a rung fired at {from} tokens, under the trigger of {trigger}"
    );
    require!(
        last + doubt + NUDGE_TOKENS > target,
        [],
        "the {rung} rung went on at {last} tokens, under the target of {target}"
    );
    Ok(())
}

/// A handoff comes only where cutting all that the policy allows would not reach the target.
fn check_handoff(view: &RequestView) -> Result<(), Breach> {
    let (trace, request, policy) = (view.trace, view.request, &view.trace.setting.policy);
    let dropped =
        view.losses().filter(|it| it.after.is_none() && (it.is_new || it.before.is_some()));
    let sent = view.messages().filter_map(|sent| Some((sent.origin?, sent.size)));
    let history =
        sent.chain(dropped.clone().map(|change| (change.origin, size_before(view, change))));
    let mut places: Vec<usize> =
        history.clone().map(|(origin, _)| trace.history[origin].place).collect();
    places.sort_unstable();
    let old = &places[..places.len().saturating_sub(policy.recent_messages)];
    let replies = trace.live_at(request).filter(|(_, it)| *it.message.kind() == Kind::Assistant);
    let last_reply = replies.map(|(_, it)| it.place).max();
    let results = trace.live_at(request).filter(|(at, it)| it.is_result() && *at < view.turn.user);
    let last_result = results.map(|(_, it)| it.place).max();
    let least_of = |origin: usize, size: MessageSize| {
        let (original, tokens) = (&trace.history[origin], trace.at_most(size));
        let (kind, is_old) = (original.message.kind(), Some(&original.place) <= old.last());
        // A turn that got no reply is still open when the next one starts.
        let is_open = match kind {
            Kind::Reasoning(_) => origin > view.turn.user || Some(original.place) > last_reply,
            Kind::User => (last_reply..last_result).contains(&Some(original.place)),
            _ => false,
        };
        if original.is_system_text
            || [request.prompt, view.turn.user].contains(&origin)
            || is_open
            || is_protected(policy, kind)
        {
            return tokens;
        }
        let is_old_text = matches!(kind, Kind::User | Kind::Assistant)
            && is_old
            && size.metered.min(size.text_tokens) >= policy.min_cut_tokens;
        let ends = || {
            trace.at_most(original.size) * 3 * u64::from(policy.keep_chars)
                / original.message.text().chars().count().max(1) as u64
        };
        let id_tokens = kind.tool().map_or(0, |tool| tool.call_id.len() as u64);
        if policy.deep_cut {
            tokens.min(STUB_TOKENS + id_tokens)
        } else if policy.last_resort && is_old_text {
            tokens.min(STUB_TOKENS + ends())
        } else {
            tokens
        }
    };
    let before = view.size_without(dropped);
    let beside = before - history.clone().map(|(_, size)| size).sum();
    let own =
        view.messages().chain(view.replaced.iter().copied()).filter(|sent| sent.origin.is_none());
    let beside =
        trace.at_most(beside).max(trace.at_most(trace.overhead + own.map(|sent| sent.size).sum()));
    let least =
        beside + history.map(|(origin, size)| least_of(origin, size) + TAG_TOKENS).sum::<u64>();

    let is_sure = trace.counts_exactly() && view.room.is_as_configured;
    let target = view.room.tokens as f64
        * policy.trigger
        * policy.target_ratio
        * if is_sure { 1.0 } else { 0.5 };
    let provider = &trace.setting.provider;
    let is_untried = view.losses().any(|change| !change.was_tried);
    require!(
        (least + NUDGE_TOKENS) as f64 > target
            || !is_untried
            || provider.max_bytes.is_some()
            || provider.max_images.is_some(),
        [],
        "it handed off, though gentler rungs could have brought the request down to {least} tokens of {}",
        view.room.tokens
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::invariants::Invariant::CutOrder;
    use crate::judge::invariants::testing::*;

    /// Two results of 2,400 and 5,000 tokens, of which those at `places` are cut to `kept`.
    fn story(user_tokens: u64, places: &[usize], kept: u64) -> Story {
        let mut story =
            Story::under(Policy::default().with_toml("cap = 0\nkeep_chars = 500").unwrap());
        let user = story.user(user_tokens);
        let mut pairs = [story.tool("bash", 2_400), story.tool("bash", 5_000)];
        for &place in places {
            pairs[place][1] = cut(Rung::ToolResults, &pairs[place][1], kept);
        }
        story.send(&[&user].into_iter().chain(pairs.iter().flatten()).collect::<Vec<_>>());
        story
    }

    #[test]
    fn only_the_largest_first_from_the_trigger_to_the_target_passes() {
        story(2_200, &[1], 900).passes(CutOrder);
        story(2_200, &[0], 900).fails(CutOrder, "passed over #5 result (bash)");
        story(2_200, &[0, 1], 900).fails(CutOrder, "under the target");
        story(10, &[1], 900).fails(CutOrder, "under the trigger");
        story(2_200, &[0], 2_399).fails(CutOrder, "from 2400 tokens to");
        story(2_500, &[], 0).fails(CutOrder, "passed over");
    }

    #[test]
    fn a_handoff_may_not_skip_the_rungs_before_it() {
        let mut story = Story::new();
        let (_, user) = (story.user(BUDGET), story.user(10));
        story.send(&[&note("A fresh context."), &user]);
        story.fails(CutOrder, "gentler rungs could have brought the request down");
    }
}
