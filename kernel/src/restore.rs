//! Brings back what was cut, once there is more room than it was cut for.

use crate::draft::{Draft, Item};
use crate::state::{Ledger, Source};
use crate::view::{View, ViewRef};
use crate::{Conversation, Kernel, Meter, State, rungs};

/// What makes a cut worth undoing, where the provider limits the number of images.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Gain {
    Text,
    TextOrImages,
}

impl<M: Meter> Kernel<M> {
    /// Undoes handoffs and then cuts, newest first, while the request stays within the target.
    /// Gives what was undone.
    pub(crate) fn restore(&self, state: &mut State, conversation: &Conversation) -> Vec<Source> {
        let mut restored = Vec::new();
        // An older note may not quote the task. This is how things stood while the model still saw it.
        let mut with_task: Option<(Ledger, usize, String)> = None;
        loop {
            let cuts = restorable_cuts(&self.draft(state, conversation), Gain::Text);
            state.restore(&cuts);
            restored.extend(cuts);
            let Some((note, quote)) = restorable_note(&self.draft(state, conversation)) else {
                break;
            };
            let (before, count) = (state.ledger.clone(), restored.len());
            state.restore(&[note]);
            let task = with_task.as_ref().map_or(&quote, |(_, _, quote)| quote);
            let quoted = cuts_of_the_quoted(&self.draft(state, conversation), task);
            state.restore(&quoted);
            restored.push(note);
            restored.extend(quoted);
            // Images that are too many are cut from what comes back.
            let draft = self.draft(state, conversation);
            if draft.excess() > 0 || draft.has_too_many_parts() {
                state.go_back_to(before, &restored.split_off(count));
                break;
            }
            let is_shown = shows(&draft, task);
            with_task = with_task.or(Some((before, count, quote))).filter(|_| !is_shown);
        }
        if let Some((earlier, count, _)) = with_task {
            state.go_back_to(earlier, &restored.split_off(count));
        }
        // Under a limit on images, those that a note brings back may have taken their places.
        if state.ledger.room(conversation.model).images.is_some() {
            let cuts = restorable_cuts(&self.draft(state, conversation), Gain::TextOrImages);
            state.restore(&cuts);
            restored.extend(cuts);
        }
        restored
    }

    /// The turn's task comes back wherever it would now be kept, even if other text must then go.
    pub(crate) fn restore_task(
        &self,
        state: &mut State,
        conversation: &Conversation,
    ) -> Option<Source> {
        let task = lost_task(&self.draft(state, conversation))?;
        let before = state.ledger.clone();
        state.restore(&[task]);
        let draft = self.draft(state, conversation);
        let keeps_its_images =
            |item: &Item| !(item.view.has_images() && draft.has_too_many_images());
        if draft.items.iter().any(|it| it.source == task && it.is_task && keeps_its_images(it)) {
            return Some(task);
        }
        state.go_back_to(before, &[task]);
        None
    }
}

/// The message that opened this turn, if the history has it whole and the draft does not.
pub(crate) fn lost_task(draft: &Draft) -> Option<Source> {
    let reference = *draft.task.first()?;
    let (task, entry) = (Source::Message(reference), draft.ledger.entry(reference));
    let has_original = || draft.history.iter().any(|it| it.source == Some(task) && !it.frozen);
    ((entry.cut.is_some() || entry.block.is_some()) && has_original()).then_some(task)
}

fn start_of(quote: &str) -> &str {
    quote.split(rungs::QUOTE_GAP).next().unwrap_or_default().trim_end()
}

/// Whether the task that was quoted is there: itself, in a summary, or in a note that quotes it too.
fn shows(draft: &Draft, quote: &str) -> bool {
    let start = start_of(quote);
    let is_task = |&place: &usize| draft.history[place].message.text().trim().starts_with(start);
    let unquoting = (0..draft.items.len()).filter(|&index| {
        draft.is_note(index) && rungs::quoted_task(&draft.items[index].view.message).is_none()
    });
    start.is_empty() || !draft.places_of(&Vec::from_iter(unquoting)).iter().any(is_task)
}

/// With what it quotes of the user's task. A note that the host handed back has nothing behind it.
fn restorable_note(draft: &Draft) -> Option<(Source, String)> {
    let mut notes = (0..draft.items.len()).filter(|&index| draft.is_note(index));
    let note = &draft.items[notes.rfind(|&index| !draft.is_handed_back(index))?];
    Some((note.source, rungs::quoted_task(&note.view.message).unwrap_or_default().to_owned()))
}

/// The task may have been cut before the note quoted it. It must not come back as less than that.
fn cuts_of_the_quoted(draft: &Draft, quote: &str) -> Vec<Source> {
    let (start, quoted_chars) = (start_of(quote), quote.chars().count());
    let is_quoted = |item: &&Item| {
        draft.cut_of(item).is_some_and(|cut| 2 * (cut.keep as usize) < quoted_chars)
            && item.original.is_some_and(|original| original.text().trim().starts_with(start))
    };
    draft.items.iter().filter(is_quoted).map(|item| item.source).collect()
}

/// A result that is over the cap stays as it is, unless the cap has more of it to show.
fn restorable_cuts(draft: &Draft, wanted: Gain) -> Vec<Source> {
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
        let gains_only_images = images > item.view.images && shown <= item.view.text_tokens;
        if gains_only_images && wanted == Gain::Text && draft.room.images.is_some() {
            continue;
        }
        let before = draft.size;
        let gains_images = images != item.view.images;
        (draft.size, draft.items[index].view) =
            (before - item.size + size, ViewRef::New(whole.into()));
        let has_room = draft.excess() == 0
            && !draft.has_too_many_messages()
            && !(gains_images && draft.has_too_many_images());
        if gains && has_room {
            restored.push(item.source);
        } else {
            (draft.size, draft.items[index].view) = (before, item.view);
        }
    }
    restored
}
