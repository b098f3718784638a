//! Which rung of our ladder made a cut, read from the marker that it left.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use overbrim_kernel::{CAP_MARKER, Kind, LAST_RESORT_MARKER, Policy, Rung, TOOL_RESULT_MARKER};

use super::{Change, RequestView};
use crate::judge::follow::{shared_head, shared_tail};

/// Gentlest first.
pub static MARKERS: LazyLock<[(Finder, Rung); 3]> = LazyLock::new(|| {
    [
        (CAP_MARKER, Rung::Cap),
        (TOOL_RESULT_MARKER, Rung::ToolResults),
        (LAST_RESORT_MARKER, Rung::LastResort),
    ]
    .map(|(marker, rung)| (Finder::new(marker), rung))
});

/// A whole marker takes no more.
const MARKER_BYTES: usize = 64;

/// The cap under a budget, by the rule in the manual.
pub fn cap_under(policy: &Policy, budget: u64) -> Option<u64> {
    match policy.cap {
        overbrim_kernel::Cap::Tokens(tokens) => Some(tokens).filter(|&tokens| tokens > 0),
        _ => {
            let steps = [16_384, 8_192, 4_096, 2_048, 1_024];
            Some(steps.into_iter().find(|&step| step <= budget / 10).unwrap_or(budget / 10).max(1))
        }
    }
}

/// The lowest cap that a subject with our ladder can have worked out.
pub fn least_cap(view: &RequestView) -> Option<u64> {
    let setting = &view.trace.setting;
    cap_under(&setting.policy, view.turn.limits.sure_budget())
        .filter(|_| setting.features.ladder || setting.proxy_has_window.is_some())
}

/// `None` if nothing was cut, or the cut has no marker.
pub(super) fn rung_of(view: &RequestView, change: &Change) -> Option<Rung> {
    let (trace, request) = (view.trace, view.request);
    let Some(after) = change.after else {
        return (!change.is_summarised).then_some(Rung::Handoff);
    };
    if after.is_intact() {
        return None;
    }
    let original = &trace.history[change.origin];
    let (whole, cut) = (original.message.text().as_bytes(), after.message.text().as_bytes());
    let head = shared_head(whole, cut);
    let tail = shared_tail(whole, &cut[head..]);
    // A marker that the kept ends merely quote does not count, unless the cut fell right on one.
    let between = MARKERS.iter().rfind(|(marker, _)| {
        let reach = marker.needle().len() - 1;
        let between = head.saturating_sub(reach)..cut.len() - tail.saturating_sub(reach);
        marker.find(&cut[between]).is_some()
    });
    let (_, rung) = between.or_else(|| {
        let mut starts = (head.saturating_sub(MARKER_BYTES)..head).rev();
        starts.find_map(|at| {
            MARKERS.iter().find(|(marker, _)| cut[at..].starts_with(marker.needle()))
        })
    })?;

    // When the cap falls, a result that was cut before keeps its marker.
    let was_cut = change.before.filter(|before| original.is_result() && !before.is_intact());
    let budgets = view.turn.limits.possible_budgets(request.max_output);
    let caps = budgets.filter_map(|budget| cap_under(&trace.setting.policy, budget));
    let is_cut_to = |cap: u64| {
        was_cut.is_some_and(|before| before.size.metered > cap)
            && (cap * 9 / 10..=cap).contains(&after.size.metered)
    };
    if was_cut.is_some() && caps.chain(least_cap(view)).any(is_cut_to) {
        return Some(Rung::Cap);
    }

    // The deep cut leaves the last resort's marker, on what the last resort would not touch.
    let policy = &trace.setting.policy;
    let is_last_resort = policy.last_resort
        && matches!(original.message.kind(), Kind::User | Kind::Assistant | Kind::System)
        && original.place + policy.recent_messages <= trace.history[request.history_len - 1].place
        && head + tail >= 2 * policy.keep_chars as usize
        && change.before.is_none_or(|before| before.is_intact());
    Some(if *rung == Rung::LastResort && !is_last_resort { Rung::DeepCut } else { *rung })
}
