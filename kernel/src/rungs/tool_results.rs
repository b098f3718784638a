//! Cuts large tool results, recent ones too. A tool can be run again, so this needs no export.

use crate::Rung;
use crate::cut::Marker;
use crate::draft::{Draft, Proposal};

pub(crate) fn run(draft: &mut Draft) -> bool {
    let end = draft.start_of_last(draft.policy.spare_recent_results);

    let mut acted = false;
    for index in super::large_items(draft, end, |index| draft.is_result(index)) {
        if draft.excess() == 0 {
            break;
        }
        if let Some(proposal) = shorten(draft, index).and_then(|cut| draft.under_cap(index, cut)) {
            acted |= draft.make(index, Rung::ToolResults, proposal);
        }
    }
    acted
}

fn shorten(draft: &Draft, index: usize) -> Option<Proposal> {
    let (item, keep) = (&draft.items[index], draft.policy.keep_chars);
    match draft.cut_of(item) {
        // Swapping one marker for another is no cut.
        Some(cut) if cut.keep <= keep && !item.view.has_images() => None,
        // What a later rung has cut is still bound by the floor.
        Some(cut) if cut.marker > Marker::ToolResult => {
            draft.propose_above_floor(index, cut.marker)
        }
        Some(cut) => draft.propose(index, Marker::ToolResult, cut.keep.min(keep), false),
        None => draft.propose(index, Marker::ToolResult, keep, false),
    }
}
