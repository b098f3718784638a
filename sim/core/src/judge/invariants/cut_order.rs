//! Rungs fire from the trigger, largest first, and stop at the target. A rung fires only when the
//! gentler ones would not do, and every cut saves something. All of it is exact, in weight.

use overbrim_kernel::{Budget, Cut, Kind, Policy, Role, Rung};

use super::protected_intact::is_protected;
use super::{Breach, Check, CheckResult, breach, require};
use crate::judge::trace::{
    Change, Evidence, Original, Purpose, RequestView, SelfReport, Sent, Trace, TraceEntry,
    weight_under,
};
use crate::provider::MessageSize;

/// No marker weighs more, with what frames it.
const STUB_WEIGHT: u64 = 100;

pub struct CutOrder<'a> {
    pub trace: &'a Trace,
    /// A summary has been taken that no accepted request held, so its weight is not known.
    pub has_new_summary: bool,
}

/// What a request's budget and the policy come to.
struct Ladder {
    budget: Budget,
    trigger: u64,
    target: u64,
}

impl Check<'_> for CutOrder<'_> {
    fn entry(&mut self, _: &Evidence, entry: &TraceEntry) -> CheckResult {
        self.has_new_summary |= matches!(entry, TraceEntry::Summary(_));
        Ok(false)
    }

    fn side_request(&mut self, view: &RequestView) -> CheckResult {
        self.has_new_summary |= view.request.purpose == Purpose::Summary;
        Ok(false)
    }

    fn request(&mut self, view: &RequestView) -> CheckResult {
        let has_new_summary = self.has_new_summary;
        self.has_new_summary &= !view.request.reply.is_kept();
        let (reported, policy) = (self.trace.reported(view.request), &view.trace.setting.policy);
        let is_afresh = view.is_state_lost || view.is_history_changed;
        let mut cuts = view.losses().filter(|it| !is_afresh && (it.is_new || it.before.is_some()));
        cuts.clone().try_for_each(|cut| check_cut(view, cut, reported.budget))?;
        if let (Some(budget), Purpose::Turn) = (reported.budget, view.request.purpose) {
            let share = |share: f64| (budget.tokens as f64 * share) as u64;
            let (trigger, target) =
                (share(policy.trigger), share(policy.trigger * policy.target_ratio));
            let ladder = Ladder { budget, trigger, target };
            match reported.hands_off() {
                true if is_afresh || has_new_summary || view.turn.export_failed() => {}
                true => check_handoff(view, &ladder)?,
                false => check_rungs(view, reported, &ladder)?,
            }
        }
        Ok(cuts.next().is_some())
    }
}

fn check_cut(view: &RequestView, cut: &Change, budget: Option<Budget>) -> Result<(), Breach> {
    let (Some(rung), policy) = (cut.rung, &view.trace.setting.policy) else { return Ok(()) };
    let (name, was) = (|| view.trace.describe(cut.origin), view.size_before(cut));
    let is_allowed = match rung {
        Rung::Cap | Rung::ToolResults => view.trace.history[cut.origin].is_result(),
        Rung::Handoff => policy.handoff,
        _ => true,
    };
    require!(is_allowed, [cut.origin], "the {rung} rung may not cut {}", name());
    let Some(is) = cut.after.map(|after| after.size) else { return Ok(()) };
    // A message of the history has no tag yet.
    let limits_bytes = budget.is_some_and(|it| it.bytes.is_some());
    let has_saved = is.metered < was.metered
        || is.images < was.images
        || (limits_bytes && is.bytes < was.bytes);
    require!(
        has_saved,
        [cut.origin],
        "the {rung} rung took {} from {} tokens to {}, by the host's meter",
        name(),
        was.metered,
        is.metered
    );
    Ok(())
}

/// Plays the reported cuts again, from the weight that the request had without them.
fn check_rungs(view: &RequestView, reported: &SelfReport, ladder: &Ladder) -> Result<(), Breach> {
    let Ladder { budget, trigger, target } = *ladder;
    let Some(sent) = reported.tokens else { return Ok(()) };
    // The cap and a limit on images hold at any weight.
    let is_due_to_weight =
        |cut: &&Cut| cut.rung > Rung::Cap && !(cut.is_for_images && budget.images.is_some());
    let cuts: Vec<&Cut> = reported.cuts().filter(is_due_to_weight).collect();
    if cuts.is_empty() && sent < trigger {
        return Ok(());
    }
    // Under a strict template, the assistant says something ahead of a nudge.
    let is_closing = |(at, sent): &(usize, &Sent)| {
        sent.origin.is_none() && (*at == 0 || *sent.message.kind() == Kind::Assistant)
    };
    let closing = view.messages().rev().enumerate().take_while(is_closing);
    let closing = closing.filter(|_| reported.nudge.is_some());
    let nudge: u64 = closing.map(|(_, sent)| weight_under(&budget, sent.size)).sum();
    let saved = |cut: &Cut| cut.before as i64 - cut.after as i64;
    let mut weight =
        sent.saturating_sub(nudge).saturating_add_signed(cuts.iter().map(|cut| saved(cut)).sum());
    let mut last: Option<&Cut> = None;
    for &cut in &cuts {
        let (rung, origin) = (cut.rung, view.trace.origin_of(&cut.id));
        let (start, name) = match rung {
            Rung::DeepCut => (budget.tokens + 1, "budget"),
            _ => (trigger, "trigger"),
        };
        let earlier = last.filter(|last| last.rung == rung);
        require!(
            weight >= start || earlier.is_some(),
            origin,
            "the {rung} rung fired at a weight of {weight}, within the {name} of {}",
            start.min(budget.tokens)
        );
        require!(
            rung == Rung::DeepCut || earlier.is_none_or(|earlier| cut.before <= earlier.before),
            origin,
            "the {rung} rung cut a lighter message ahead of one of {}",
            cut.before
        );
        require!(
            weight > target,
            origin,
            "the {rung} rung went on at a weight of {weight}, within the target of {target}"
        );
        (weight, last) = (weight.saturating_add_signed(-saved(cut)), Some(cut));
    }
    // What went whole may have freed so much that the gentler cuts were taken back.
    if view.any_went_whole(reported.cuts()) {
        return Ok(());
    }
    // Having reached the target, the rung need only have taken the largest.
    let least = match last {
        Some(last) if last.rung == Rung::ToolResults && weight <= target => last.before + 1,
        _ => 0,
    };
    let policy = &view.trace.setting.policy;
    let history = view.messages().rev().filter(|sent| sent.origin.is_some());
    let passed_over = history.skip(policy.spare_recent_results).find(|sent| {
        weight_under(&budget, sent.size) >= least.max(policy.min_cut_tokens)
            && is_worth_cutting(policy, sent)
    });
    match passed_over.and_then(|sent| sent.origin) {
        Some(origin) => Err(breach!(
            [origin],
            "the tool-results rung passed over {}",
            view.trace.describe(origin)
        )),
        None => Ok(()),
    }
}

/// Whether the tool-result rung would surely shorten it.
fn is_worth_cutting(policy: &Policy, sent: &Sent) -> bool {
    matches!(sent.message.kind(), Kind::ToolResult(_))
        && sent.is_intact()
        && sent.size.metered >= 3 * STUB_WEIGHT
        && sent.message.text().chars().nth(4 * policy.keep_chars as usize + 1_000).is_some()
}

/// A handoff comes only where cutting all that the policy allows would not reach the target.
fn check_handoff(view: &RequestView, Ladder { budget, target, .. }: &Ladder) -> Result<(), Breach> {
    let (trace, request, policy) = (view.trace, view.request, &view.trace.setting.policy);
    let weighed = |(origin, original): (usize, &Original)| {
        let is_new = view.previous.is_none_or(|last| origin >= last.history_len);
        let sent = view.table.row(origin).sent.or(view.previous_table.row(origin).sent);
        Some((origin, sent.map(|sent| sent.size).or(is_new.then_some(original.size))?))
    };
    let live = Vec::from_iter(trace.live_at(request));
    let live = || live.iter().copied();
    let history: Vec<(usize, MessageSize)> = live().filter_map(weighed).collect();
    let history = history.iter().copied();
    let mut places: Vec<usize> =
        history.clone().map(|(origin, _)| trace.history[origin].place).collect();
    places.sort_unstable();
    let old = &places[..places.len().saturating_sub(policy.recent_messages)];
    let replies = live().filter(|(_, it)| it.message.kind().role() == Role::Assistant);
    let first_reply = replies.map(|(_, it)| it.place).min();
    let ends_a_turn = |(at, it): &(usize, &Original)| {
        *at < view.turn.user
            && *it.message.kind() == Kind::Assistant
            && !matches!(trace.history[at + 1].message.kind(), Kind::ToolCall(_))
    };
    let replies = live().filter(ends_a_turn);
    let last_reply = replies.map(|(_, it)| it.place).max();
    let results = live().filter(|(at, it)| it.is_result() && *at < view.turn.user);
    let last_result = results.map(|(_, it)| it.place).max();
    let least_of = |origin: usize, size: MessageSize| {
        let (original, weight) = (&trace.history[origin], weight_under(budget, size));
        let (kind, is_old) = (original.message.kind(), Some(&original.place) <= old.last());
        // A turn that got no reply is still open when the next one starts.
        let is_kept = match kind {
            Kind::Reasoning(_) => origin > view.turn.user || Some(original.place) > last_reply,
            Kind::User => {
                (last_reply..last_result).contains(&Some(original.place))
                    || first_reply.is_none_or(|first| original.place < first)
            }
            _ => original.is_system_text || is_protected(policy, kind),
        };
        if is_kept || [request.prompt, view.turn.user].contains(&origin) {
            return weight;
        }
        let is_old_text = matches!(kind, Kind::User | Kind::Assistant)
            && is_old
            && size.metered >= policy.min_cut_tokens;
        let ends = || {
            weight_under(budget, original.size) * 3 * u64::from(policy.keep_chars)
                / original.message.text().chars().count().max(1) as u64
        };
        let id = kind.tool().map_or(0, |tool| (tool.call_id.len() + tool.name.len()) as u64);
        let stub = MessageSize {
            weight: STUB_WEIGHT + id,
            bytes: 4 * STUB_WEIGHT + id,
            image_bytes: 0,
            ..size
        };
        let stub = weight_under(budget, stub);
        match (policy.deep_cut, policy.last_resort && is_old_text) {
            (true, _) => weight.min(stub),
            (false, true) => weight.min(stub + ends()),
            (false, false) => weight,
        }
    };
    let own = view.messages().chain(view.replaced.iter().copied()).filter(|it| it.origin.is_none());
    let own: Vec<MessageSize> = own.map(|sent| sent.size).chain([trace.overhead]).collect();
    // Each message may yet get a tag, and a filler ahead of it.
    let frame =
        weight_under(budget, MessageSize { weight: 16, bytes: 80, ..MessageSize::default() });
    let least = own.iter().map(|&size| weight_under(budget, size)).sum::<u64>()
        + history.map(|(origin, size)| least_of(origin, size) + frame).sum::<u64>();
    require!(
        least > *target || budget.messages.is_some(),
        [],
        "it handed off, though gentler rungs could have brought its weight down to {least} of {}",
        budget.tokens
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::judge::invariants::Invariant::CutOrder;
    use crate::judge::invariants::testing::*;

    /// Two results of 2,400 and 5,000 tokens, of which those at `places` are cut to `kept`.
    fn story(user_tokens: u64, places: &[usize], kept: u64) -> Story {
        let mut story =
            Story::under(Policy::default().with_toml("cap = 0\nkeep_chars = 500").unwrap());
        let user = story.user(user_tokens);
        let whole = [story.tool("bash", 2_400), story.tool("bash", 5_000)];
        let mut pairs = whole.clone();
        for &place in places {
            pairs[place][1] = cut(Rung::ToolResults, &pairs[place][1], kept);
        }
        let cuts: Vec<_> = places.iter().map(|&at| (Rung::ToolResults, &whole[at][1])).collect();
        story.send_by_ladder(
            &Vec::from_iter([&user].into_iter().chain(pairs.iter().flatten())),
            &cuts,
        );
        story
    }

    #[test]
    fn only_the_largest_first_from_the_trigger_to_the_target_passes() {
        story(2_200, &[1], 900).passes(CutOrder);
        story(2_200, &[0], 900).fails(CutOrder, "passed over #5 result (bash)");
        story(2_200, &[1, 0], 900).fails(CutOrder, "within the target of 8550");
        story(3_500, &[0, 1], 900).fails(CutOrder, "cut a lighter message ahead of one of 5004");
        story(10, &[1], 900).fails(CutOrder, "within the trigger of 9500");
        story(2_200, &[0], 2_399).fails(CutOrder, "from 2400 tokens to");
        story(2_500, &[], 0).fails(CutOrder, "passed over");
    }

    #[test]
    fn a_handoff_may_not_skip_the_rungs_before_it() {
        let mut story = Story::under(Policy::default().with_toml("keep_opening = 0").unwrap());
        story.user(10);
        story.says(Kind::Assistant, &prose(BUDGET));
        let user = story.user(10);
        let handoff = json!({ "event": "handoff", "messages": 2, "before": BUDGET, "after": 30 });
        let reported = SelfReport {
            budget: Some(budget()),
            events: vec![serde_json::from_value(handoff).unwrap()],
            ..SelfReport::default()
        };
        story.send_reporting(&[&note("A fresh context."), &user], reported, |_| {});
        story.fails(CutOrder, "gentler rungs could have brought its weight down");
    }
}
