//! Drops the oldest images where the provider limits their number. Their text stays.

use crate::cut::Marker;
use crate::draft::Draft;

use crate::{Kind, Rung};

pub(crate) fn run(draft: &mut Draft) {
    let Some(most) = draft.room.budget.images.filter(|_| draft.has_too_many_images()) else {
        return;
    };
    // A few more go than must, so that the next image does not break the prompt cache again.
    let target = (most as f64 * draft.policy.target_ratio).ceil() as u64;
    let mut images = draft.images();
    // The user's task loses its images last.
    let mut order: Vec<usize> = (0..draft.items.len()).collect();
    order.sort_by_key(|&index| draft.is_kept_whole(index));
    draft.is_dropping_images = true;
    for index in order {
        let item = &draft.items[index];
        let own = u64::from(item.view.images);
        if images <= target || own == 0 || item.is_required {
            continue;
        }
        let (rung, marker) = match item.kind() {
            Kind::ToolResult(_) => (Rung::ToolResults, Some(Marker::ToolResult)),
            _ => (Rung::DeepCut, draft.saving_marker(item)),
        };
        let whole = || item.view.message.text().chars().count() as u32;
        let keep = draft.cut_of(item).map_or_else(whole, |cut| cut.keep);
        if let Some(proposal) = marker.and_then(|marker| draft.propose(index, marker, keep, false))
            && let Some(proposal) = draft.under_cap(index, proposal)
            && draft.make(index, rung, proposal)
        {
            images -= own;
        }
    }
    draft.is_dropping_images = false;
}
