//! Folds all but the recent messages into one block that cites the export.

use super::{CompressError, Compressed, blocks};
use crate::{Conversation, Kernel, Message, Meter, State};

pub(crate) fn full_instruction() -> Message {
    Message::added(
        "nudge",
        "[Summarise the whole conversation so far. Keep the user's requests, decisions, facts and \
         paths. Reply with the summary only]",
    )
}

impl<M: Meter> Kernel<M> {
    /// Folds all but the recent messages and protected tools into one tier-2 block. On an error
    /// the request stays as it was.
    pub fn compress_all(
        &self,
        state: &mut State,
        conversation: &Conversation,
        summary: &str,
    ) -> Result<Compressed, CompressError> {
        let draft = self.draft(state, conversation);
        let free = draft.compressible_before(draft.start_of_last(self.policy.recent_messages));
        let is_summary =
            |index: usize| draft.items[index].reference().is_none() && !draft.is_note(index);
        let covered: Vec<usize> =
            (0..free.len()).filter(|&at| free[at] || is_summary(at)).collect();
        if covered.is_empty() {
            return Err(CompressError::Final);
        }
        // The model wrote it with the recent messages in view.
        let block = blocks::check(&draft, 2, &covered, None, summary, blocks::Read::ToTheEnd)?;
        Ok(blocks::commit(state, block))
    }
}
