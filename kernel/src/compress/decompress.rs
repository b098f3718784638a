//! Gives back what a block stands in for.

use serde::{Deserialize, Serialize};

use crate::state::Source;
use crate::{BlockId, Conversation, Export, Kernel, Meter, State};

/// How far [`Kernel::decompress`] opens a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Depth {
    /// The blocks inside it stay summaries.
    OneLevel,
    /// Down to the original messages.
    Full,
}

impl<M: Meter> Kernel<M> {
    /// What `block` stands in for, to be returned as the result of the model's decompress call.
    /// The block stays. `None` if there is no such block.
    pub fn decompress(
        &self,
        state: &mut State,
        conversation: &Conversation,
        block: BlockId,
        depth: Depth,
    ) -> Option<String> {
        let draft = self.draft(state, conversation);
        let ledger = draft.ledger;
        ledger.has_block(block).then_some(())?;
        let mut content = Export::new(&format!("Block {block}"));
        let mut shown = vec![false; ledger.blocks.len()];
        for placed in draft.history {
            let Some(source) = placed.source else { continue };
            let mut path =
                std::iter::successors(Some(source), |&s| ledger.cover(s).map(Source::Block));
            match (path.find(|&step| ledger.cover(step) == Some(block)), depth) {
                (None, _) => {}
                (Some(child @ Source::Block(id)), Depth::OneLevel) => {
                    if !std::mem::replace(&mut shown[id.index()], true) {
                        content.push_block(child, ledger);
                    }
                }
                (Some(_), _) => content.push_message(source, &placed.message),
            }
        }
        Some(content.markdown().to_owned())
    }
}
