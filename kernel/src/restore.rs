//! Brings back what was cut, once there is more room than it was cut for.

use crate::draft::Draft;
use crate::state::Source;
use crate::view::View;
use crate::{Conversation, Kernel, Meter, State};

impl<M: Meter> Kernel<M> {
    /// Undoes handoffs and then cuts, newest first, while the request stays within the target.
    /// Gives what was undone.
    pub(crate) fn restore(&self, state: &mut State, conversation: &Conversation) -> Vec<Source> {
        let mut restored = Vec::new();
        loop {
            let cuts = restorable_cuts(&self.draft(state, conversation));
            state.restore(&cuts);
            restored.extend(cuts);
            let Some(note) = restorable_note(&self.draft(state, conversation)) else {
                return restored;
            };
            let mut trial = state.clone();
            trial.restore(&[note]);
            if !is_within_target(&self.draft(&mut trial, conversation)) {
                return restored;
            }
            *state = trial;
            restored.push(note);
        }
    }
}

fn is_within_target(draft: &Draft) -> bool {
    draft.excess() == 0 && !draft.has_too_many_images() && !draft.has_too_many_messages()
}

/// A note that the host handed back has nothing behind it.
fn restorable_note(draft: &Draft) -> Option<Source> {
    let is_in_history = |source| draft.history.iter().any(|placed| placed.source == Some(source));
    let notes = (0..draft.items.len()).filter(|&index| draft.is_note(index));
    notes.map(|index| draft.items[index].source).rfind(|&source| !is_in_history(source))
}

/// A result that is over the cap stays as it is, unless the cap has more of it to show.
fn restorable_cuts(draft: &Draft) -> Vec<Source> {
    let mut draft = draft.clone();
    let mut restored = Vec::new();
    for index in (0..draft.items.len()).rev() {
        let item = draft.items[index].clone();
        let (Some(original), Some(reference), Some(cut)) =
            (item.original, item.reference(), draft.cut_of(&item))
        else {
            continue;
        };
        let whole = View::tagged(original.clone(), reference, draft.tags, draft.meter);
        let cap = draft.cap().filter(|_| draft.is_result(index)).unwrap_or(whole.text_tokens);
        let (images, shown) = (whole.images, whole.text_tokens.min(cap));
        let size = draft.weigh(&whole) - (whole.text_tokens - shown);
        let gains =
            shown == cut.original || images > item.view.images || shown > 2 * item.view.text_tokens;
        let before = draft.size;
        (draft.size, draft.items[index].view.images) = (before - item.size + size, images);
        if gains && is_within_target(&draft) {
            restored.push(item.source);
        } else {
            (draft.size, draft.items[index].view.images) = (before, item.view.images);
        }
    }
    restored
}
