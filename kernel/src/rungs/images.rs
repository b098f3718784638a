//! Drops the oldest images where the provider limits their number. Their text stays.

use crate::cut::Marker;
use crate::draft::Draft;
use crate::{Image, Kind, Rung};

pub(crate) fn run(draft: &mut Draft) {
    let Some(most) = draft.room.images.filter(|_| draft.has_too_many_images()) else {
        return;
    };
    // A few more go than must, so that the next image does not break the prompt cache again.
    let target = (most as f64 * draft.policy.target_ratio).ceil() as u64;
    let mut images = draft.images();
    // The user's task loses its images last.
    let mut order: Vec<usize> = (0..draft.items.len()).collect();
    order.sort_by_key(|&index| (!may_be_to_blame(draft, index), draft.is_kept_whole(index)));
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
        let whole = || item.view.message.text().char_count() as u32;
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

/// Where no limit on their number was stated, images go on the guess that they are billed by their
/// bytes. A small one must not go in the place of one that would then outweigh all the rest.
fn may_be_to_blame(draft: &Draft, index: usize) -> bool {
    let item = &draft.items[index];
    draft.ledger.attempt.retry.is_particular
        && Image::tokens_as_text(item.view.image_bytes) > draft.size
        && item.reference().is_none_or(|it| !draft.task.contains(&it))
}
