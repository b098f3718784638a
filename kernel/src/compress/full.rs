//! Folds all but the recent messages into one block that cites the export.

use super::{CompressError, Compressed, blocks};
use crate::turn::Purpose;
use crate::{Conversation, Kernel, Message, Meter, Outcome, State};

pub(crate) fn full_instruction() -> Message {
    Message::added(
        "nudge",
        "[Summarise the whole conversation so far. Keep the user's requests, decisions, facts and \
         paths. Reply with the summary only]",
    )
}

impl<M: Meter> Kernel<M> {
    /// The request that asks the model for a summary of everything: the first half of a full
    /// compression. It must fit like any other, so it follows whatever cuts that takes. Handle it
    /// as you would a [`turn`](Self::turn), then pass the reply to
    /// [`compress_all`](Self::compress_all).
    pub fn summary_request(&self, state: &mut State, conversation: &Conversation) -> Outcome {
        self.prepare(state, conversation, Purpose::Summary)
    }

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
        let saved = |&index: &usize| {
            is_summary(index) || draft.ledger.is_exported(draft.items[index].source)
        };
        let export = draft.ledger.exports.last().filter(|_| covered.iter().all(saved));
        let remark = export.map(|path| format!(" — full text in {path}")).unwrap_or_default();
        let block = blocks::check(&draft, 2, &covered, &remark, summary)?;
        Ok(blocks::commit(state, block))
    }
}
