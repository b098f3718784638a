//! No one tool result may take more than the cap, at any usage.

use crate::cut::Marker;
use crate::draft::Draft;
use crate::{CAP_MARKER, Kind, Rung, Tokens};

/// Room for a marker by itself, which is all that is left under a tiny cap. A result that is no
/// larger is left alone: whether a cut saved anything would depend on the length of a path.
const MARKER_TOKENS: Tokens = 64;

pub(crate) fn run(draft: &mut Draft) {
    let Some(cap) = draft.cap() else { return };
    for index in 0..draft.items.len() {
        let item = &draft.items[index];
        let tokens = item.view.text_tokens;
        if tokens <= cap.max(MARKER_TOKENS) || !matches!(item.kind(), Kind::ToolResult(_)) {
            continue;
        }
        let passes = match draft.cut_of(item) {
            Some(cut) => cut.keep == 0,
            // Another kernel may have capped it, with a meter that reads a little lower.
            None => tokens <= cap + cap / 4 && item.view.message.text().contains(CAP_MARKER),
        };
        if passes {
            continue;
        }
        let within =
            draft.propose_within(index, (Marker::Cap, false), cap, |view, _| view.text_tokens);
        if let Some(proposal) = within {
            draft.make(index, Rung::Cap, proposal);
        }
    }
}
