//! The ladder: each rung acts only where the gentler ones were not enough.

pub(crate) mod cap;
mod deep_cut;
mod handoff;
pub(crate) mod images;
pub(crate) mod last_resort;
mod note;
mod prompts;
pub(crate) mod tool_results;

use std::cmp::Reverse;

pub(crate) use note::{QUOTE_GAP, quoted_task};

use crate::draft::{Draft, ExportStatus};
use crate::view::View;
use crate::{Event, Idle, IdleReason, Rung};

/// Runs the emergency rungs.
pub(crate) fn descend(draft: &mut Draft, may_hand_off: bool) {
    let (policy, uncut) = (draft.policy, draft.size);
    if draft.is_emergency() {
        step(draft, Rung::ToolResults, true, tool_results::run);
    }
    if draft.is_emergency() {
        step(draft, Rung::LastResort, policy.last_resort, last_resort::run);
    }
    let is_over = draft.size + draft.appended > draft.budget();
    let fresh = (may_hand_off && (is_over || draft.needs_handoff())).then(|| draft.clone());
    if is_over {
        step(draft, Rung::DeepCut, policy.deep_cut, |draft| deep_cut::run(draft, true));
    }
    if let Some(fresh) = fresh.filter(|_| handoff::is_due(draft)) {
        step(draft, Rung::Handoff, policy.handoff, |draft| handoff::run(draft, fresh, uncut));
    }
    draft.refill();
}

/// Whether a note may take fewer tokens than the history does. No text has more tokens than bytes,
/// but what the host protects may stand for more than its text, as for a document.
pub(crate) fn may_be_over_a_note(draft: &Draft) -> bool {
    let is_history = |&at: &usize| !draft.items[at].is_required && !draft.is_note(at);
    let history = || (0..draft.items.len()).filter(is_history).map(|at| &draft.items[at]);
    let most = |view: &View| view.weight - view.text_tokens + view.message.text().len() as u64;
    history().any(|item| item.is_kept_by_host)
        || history().map(|item| most(&item.view)).sum::<u64>() > draft.bare_note.weight
}

/// Runs one rung, and says why if it did nothing.
fn step<'a>(
    draft: &mut Draft<'a>,
    rung: Rung,
    enabled: bool,
    run: impl FnOnce(&mut Draft<'a>) -> bool,
) {
    if enabled && run(draft) {
        return;
    }
    let count = |rung| match rung {
        Rung::LastResort => last_resort::candidates(draft).len(),
        Rung::DeepCut => deep_cut::candidates(draft).len(),
        _ => handoff::candidates(draft).len(),
    };
    let blocked =
        draft.saving == ExportStatus::Blocked && rung != Rung::ToolResults && count(rung) > 0;
    let reason = match (enabled, blocked) {
        (false, _) => IdleReason::Off,
        (true, true) => IdleReason::ExportFailed,
        (true, false) => IdleReason::NoCandidates,
    };
    draft.events.push(Event::Idle(Idle { rung, reason }));
}

/// Items before `end` that are large enough for a cut to both ends, largest first.
fn large_items(draft: &Draft, end: usize, eligible: impl Fn(usize) -> bool) -> Vec<usize> {
    let large = |&index: &usize| {
        let item = &draft.items[index];
        item.size >= draft.policy.min_cut_tokens && item.original.is_some() && eligible(index)
    };
    let mut found: Vec<usize> = (0..end).filter(large).collect();
    found.sort_by_key(|&index| Reverse(draft.items[index].size));
    found
}
