//! The note that a handoff leaves: where the rest is, what went, and what the user asked for.

use crate::cut::marker::{export_path, note_heading};
use crate::cut::{ends, search};
use crate::draft::{Draft, ExportStatus};
use crate::state::Source;
use crate::view::View;
use crate::{BlockId, Kind, Message, Tokens};

const MAX_TASK_TOKENS: Tokens = 500;
/// Shorter ends of a task would tell the model nothing, and the next note might not have them.
const LEAST_QUOTED_CHARS: u64 = 24;
const TASK_HEADING: &str = "\nThe user's task was:\n";
pub(crate) const QUOTE_GAP: &str = "[…]";

/// The export to name, if there will be one. `None` if nothing unsaved may go.
pub(super) fn export(draft: &Draft, is_saved: bool) -> Option<Option<String>> {
    let exports = &draft.ledger.exports;
    match (is_saved, draft.saving) {
        (true, _) => Some(exports.last().map(|path| path.to_string())),
        (_, ExportStatus::Possible) => {
            Some(Some(export_path(exports, exports.len() as u32).into()))
        }
        (_, ExportStatus::Waived) => Some(None),
        (_, ExportStatus::Blocked) => None,
    }
}

/// What to set aside for the user's task, out of `spare`.
pub(super) fn room_for_task(draft: &Draft, spare: Tokens) -> Tokens {
    let most = spare.min(MAX_TASK_TOKENS);
    let needs = |place: usize| {
        let text = draft.history[place].message.text();
        let start = &text[..text.floor_char_boundary(16 * most as usize)];
        draft.weigh(&view(draft, format!("{TASK_HEADING}{start}")))
    };
    task_places(draft).map(needs).max().unwrap_or(0).min(most)
}

pub(crate) fn quoted_task(note: &Message) -> Option<&str> {
    Some(note.text().split_once(TASK_HEADING)?.1)
}

/// `places` are those of the history that go.
pub(super) fn write(
    draft: &Draft,
    export: Option<&str>,
    places: &[usize],
    results: usize,
    task_tokens: Tokens,
) -> View {
    let heading = note_heading(export, places.len(), results);
    let bare = view(draft, heading.clone());
    let Some(task) = task(draft, places) else { return bare };
    let (allowance, half) = (draft.weigh(&bare) + task_tokens, task.len().div_ceil(2) as u64);
    // Bounds the counting: only runs of blanks take more characters a token.
    let most = half.min(4 * task_tokens);
    let whole = (most == half).then(|| view(draft, format!("{heading}{TASK_HEADING}{task}")));
    if let Some(whole) = whole.filter(|whole| draft.weigh(whole) <= allowance) {
        return whole;
    }
    search::largest_within(allowance, (most, 2 * allowance), |keep| {
        let is_whole = task.chars().nth(2 * keep as usize).is_none();
        let quote = if is_whole { task.to_owned() } else { ends(task, keep as usize, QUOTE_GAP) };
        let note = match keep {
            ..LEAST_QUOTED_CHARS if !is_whole => bare.clone(),
            _ => view(draft, format!("{heading}{TASK_HEADING}{quote}")),
        };
        let size = draft.weigh(&note);
        (note, size)
    })
}

/// The message that opened this turn, and the user's first.
fn task_places(draft: &Draft) -> impl Iterator<Item = usize> + use<> {
    let place_of = |reference| {
        draft.history.iter().rposition(|placed| placed.source == Some(Source::Message(reference)))
    };
    let first = draft.history.iter().position(|placed| {
        *placed.message.kind() == Kind::User && matches!(placed.source, Some(Source::Message(_)))
    });
    draft.task.first().copied().and_then(place_of).into_iter().chain(first)
}

fn task<'a>(draft: &Draft<'a>, leaving: &[usize]) -> Option<&'a str> {
    let place = task_places(draft).find(|place| leaving.contains(place))?;
    Some(draft.history[place].message.text().trim()).filter(|text| !text.is_empty())
}

fn view(draft: &Draft, text: String) -> View {
    View::of(Message::added(BlockId::at(draft.ledger.blocks.len()), text), draft.meter)
}
