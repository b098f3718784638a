//! Carries on from a fresh context: system text, a note, the summaries that fit, and the current
//! user message.

use crate::cut::marker::export_path;
use crate::draft::{Draft, Item, Saving, View};
use crate::state::{BlockKind, Fold, Source};
use crate::{BlockId, Event, Handoff, Message, Tokens};

pub(super) fn is_due(draft: &Draft) -> bool {
    // A context that is all markers would be cut again on every turn, and show the model nothing.
    let all_markers = draft.policy.deep_cut
        && draft.size > draft.target()
        && draft.core_size() <= draft.target() / 2;
    draft.size > draft.budget() || all_markers
}

/// Everything but the core and an earlier note.
pub(super) fn candidates(draft: &Draft) -> Vec<usize> {
    (0..draft.items.len()).filter(|&index| !draft.is_core(index) && !draft.is_note(index)).collect()
}

/// `before` and `earlier_events` are from ahead of the emergency rungs, whose cuts all leave.
pub(super) fn run(draft: &mut Draft, (before, earlier_events): (Tokens, usize)) -> bool {
    let exports = &draft.ledger.exports;
    let leaving = leaving(draft);
    let unsaved = draft.history.iter().filter_map(|placed| placed.source);
    let unsaved = (leaving.iter().map(|&index| draft.items[index].source))
        .chain(unsaved.filter(|&source| draft.ledger.cover(source).is_some()))
        .any(|source| !draft.ledger.is_exported(source));
    let export = match (unsaved, draft.saving) {
        (false, _) => exports.last().map(|path| path.to_string()),
        (true, Saving::Possible) => Some(export_path(exports, exports.len() as u32).to_owned()),
        (true, Saving::Waived) => None,
        (true, Saving::Blocked) => return false,
    };
    let text = match &export {
        Some(path) => format!("[Fresh context. The earlier conversation is in {path}]"),
        None => "[Fresh context. The earlier conversation could not be saved]".to_owned(),
    };
    let id = BlockId::at(draft.ledger.blocks.len());
    let view = View::of(Message::added(id, text), draft.meter);
    let size = draft.weigh(None, &view);
    let freed: Tokens = leaving.iter().map(|&index| draft.items[index].size).sum();
    if leaving.iter().all(|&index| draft.is_note(index)) || freed <= size {
        return false;
    }

    let items = std::mem::take(&mut draft.items);
    let covers = leaving.iter().map(|&index| items[index].source).collect();
    let fold = Fold { kind: BlockKind::Handoff, text: view.message.text().clone(), covers };
    let mut note =
        Some(Item { source: Source::Block(id), original: None, view, size, new_cut: None });
    let current = draft.current.map(|index| items[index].source);
    draft.items = (items.into_iter().enumerate())
        .filter_map(|(index, item)| match leaving.binary_search(&index) {
            Ok(_) => note.take(),
            Err(_) => Some(item),
        })
        .collect();
    draft.current = draft.items.iter().position(|item| Some(item.source) == current);
    draft.size = draft.overhead.2 + draft.items.iter().map(|item| item.size).sum::<Tokens>();
    draft.needs_export = unsaved && draft.saving == Saving::Possible;
    draft.handoff = Some(fold);
    draft.events.truncate(earlier_events);
    draft.events.push(Event::Handoff(Handoff {
        messages: leaving.len(),
        before,
        after: draft.size,
        export,
    }));
    true
}

/// In order. The newest summaries stay, in half of the room that the core leaves, so that the
/// fresh context has room to grow.
fn leaving(draft: &Draft) -> Vec<usize> {
    let mut room = draft.target().saturating_sub(draft.core_size()) / 2;
    let mut leaving: Vec<usize> = (0..draft.items.len())
        .rev()
        .filter(|&index| {
            let item = &draft.items[index];
            let stays = item.reference().is_none() && !draft.is_note(index) && item.size <= room;
            room -= if stays { item.size } else { 0 };
            !stays && !draft.is_core(index)
        })
        .collect();
    leaving.reverse();
    leaving
}

impl Draft<'_> {
    /// The size of what every request must carry.
    pub fn core_size(&self) -> Tokens {
        let core = (0..self.items.len()).filter(|&index| self.is_core(index));
        self.overhead.2 + core.map(|index| self.items[index].size).sum::<Tokens>()
    }

    /// A note that this draft adds is not in the ledger yet.
    pub fn is_note(&self, index: usize) -> bool {
        let Source::Block(id) = self.items[index].source else { return false };
        self.ledger.blocks.get(id.index()).is_none_or(|block| block.kind == BlockKind::Handoff)
    }
}
