//! Cuts whatever is not protected, largest first, when the request would not fit otherwise.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::draft::{Draft, Proposal};
use crate::{Kind, Rung, Tokens};

/// About what a marker takes with its path and framing. Smaller messages cannot get shorter.
const STUB_TOKENS: Tokens = 40;
/// Of a result that cannot be read back, each end is kept, so that the model sees some of it.
const LEAST_KEEP_CHARS: u32 = 16;

pub(super) fn candidates(draft: &Draft) -> Vec<usize> {
    let open_reasoning = draft.start_of_open_reasoning();
    let eligible = |&index: &usize| {
        let item = &draft.items[index];
        let in_use = item.view.is_reasoning && index >= open_reasoning;
        let is_stub = draft.cut_of(item).is_some_and(|cut| cut.is_stub(item.kind()));
        item.size > STUB_TOKENS
            && item.original.is_some()
            && !(in_use || draft.is_kept_whole(index) || draft.is_protected_tool(index))
            && (item.view.has_images() || !is_stub)
    };
    (0..draft.items.len()).filter(eligible).collect()
}

/// With `has_floor`, no cut of text leaves the request under the floor. Images and reasoning go
/// whole or not at all, and keeping them would only bring on a handoff.
pub(super) fn run(draft: &mut Draft, has_floor: bool) -> bool {
    let mut open = candidates(draft);
    let mut acted = false;
    // A plan can fall short, as where a marker is longer than supposed. Then the rest give more.
    while draft.excess() > 0 && !open.is_empty() {
        let mut spent = vec![false; draft.items.len()];
        for (index, allowance) in plan(draft, &open) {
            if draft.excess() == 0 {
                break;
            }
            // An image that went whole may have freed more than was planned.
            let needed = draft.excess().max(STUB_TOKENS);
            let allowance = allowance.max(draft.items[index].size.saturating_sub(needed));
            let has_floor = has_floor && !draft.items[index].view.goes_whole();
            let kind = draft.items[index].kind();
            let mut proposal = shorten(draft, index, allowance)
                // By a rough meter, the marker may outweigh what a gentle cut saves.
                .filter(|proposal| draft.saves(index, proposal) || proposal.cut.is_stub(kind))
                .or_else(|| shorten(draft, index, 0));
            let too_deep =
                proposal.take_if(|it| has_floor && draft.size_with(index, it) < draft.floor());
            draft.has_met_floor |= too_deep.is_some();
            let made = proposal.is_some_and(|proposal| draft.make(index, Rung::DeepCut, proposal));
            spent[index] = !made;
            acted |= made;
        }
        open.retain(|&index| !spent[index] && draft.items[index].size > STUB_TOKENS);
    }
    acted
}

/// Halves the largest item again and again, on paper, so that each is rendered only once.
/// Gives each item's allowance, largest item first.
fn plan(draft: &Draft, open: &[usize]) -> Vec<(usize, Tokens)> {
    let mut sizes: BinaryHeap<_> =
        open.iter().map(|&index| (draft.items[index].size, Reverse(index))).collect();
    let mut allowances = vec![None; draft.items.len()];
    let mut excess = draft.excess();
    while excess > 0
        && let Some((size, Reverse(index))) = sizes.pop()
    {
        let allowance = match draft.items[index].kind() {
            Kind::Reasoning(_) => STUB_TOKENS,
            // A cut must save more than its own marker adds.
            _ => size.saturating_sub(excess.max(STUB_TOKENS)).max(size / 2).max(STUB_TOKENS),
        };
        excess = excess.saturating_sub(size - allowance);
        allowances[index] = Some(allowance);
        if allowance > STUB_TOKENS {
            sizes.push((allowance, Reverse(index)));
        }
    }
    let mut plan: Vec<_> =
        open.iter().filter_map(|&index| Some((index, allowances[index]?))).collect();
    plan.sort_by_key(|&(index, _)| Reverse(draft.items[index].size));
    plan
}

fn shorten(draft: &Draft, index: usize, allowance: Tokens) -> Option<Proposal> {
    let item = &draft.items[index];
    let marker = draft.saving_marker(item)?;
    let within =
        |wrapped| draft.propose_within(index, (marker, wrapped), allowance, |_, size| size);
    match item.kind() {
        Kind::Reasoning(_) => draft.propose(index, marker, 0, false),
        Kind::ToolCall(_) if draft.cut_of(item).is_some_and(|cut| cut.wrapped) => within(true),
        Kind::ToolCall(_) => within(false)
            .filter(|cut| cut.size <= allowance + STUB_TOKENS / 2)
            .or_else(|| within(true)),
        kind => {
            let proposal = within(false)?;
            let is_unreadable = proposal.cut.rest.is_none() && proposal.cut.keep < LEAST_KEEP_CHARS;
            match kind {
                Kind::ToolResult(_) if is_unreadable => {
                    draft.under_cap(index, draft.propose(index, marker, LEAST_KEEP_CHARS, false)?)
                }
                _ => draft.under_cap(index, proposal),
            }
        }
    }
}
