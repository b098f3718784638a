//! Summaries and handoff notes: texts that stand in for part of the history.

use serde::{Deserialize, Serialize};

use super::{Ledger, Source};

use crate::{BlockId, Ref, Text};

/// Messages and other blocks that one text stands in for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Block {
    pub kind: BlockKind,
    /// What is sent in their place.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub text: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<Span>,
    /// The prompt that a handoff's note stands behind, since the reply after it answers another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<Ref>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<BlockId>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exported: bool,
    /// It named an export that was forgotten, and will name the next one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub awaits_export: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BlockKind {
    Summary {
        tier: u8,
    },
    Handoff,
    /// Undone. It keeps its number, so that no id ever names two blocks.
    #[default]
    Dissolved,
}

/// The stretch of history that a block's text was written from. The block stands as long as that
/// does. Version 1 stored none.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Span {
    pub first: Source,
    pub messages: u32,
    pub checksum: u32,
}

/// A block that is yet to be made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Fold {
    pub kind: BlockKind,
    pub text: Text,
    pub covers: Vec<Source>,
    #[serde(default)]
    pub span: Option<Span>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<Ref>,
}

impl Ledger {
    pub fn block(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }

    pub fn has_block(&self, id: BlockId) -> bool {
        self.blocks.get(id.index()).is_some_and(|block| block.kind != BlockKind::Dissolved)
    }

    /// The block that directly covers `source`.
    pub fn cover(&self, source: Source) -> Option<BlockId> {
        match source {
            Source::Message(reference) => self.entry(reference).block,
            Source::Block(id) => self.block(id).parent,
        }
    }

    /// For each block, its outermost ancestor: the one that is sent.
    pub fn roots(&self) -> Vec<BlockId> {
        let mut roots: Vec<BlockId> = (0..self.blocks.len()).map(BlockId::at).collect();
        for (index, block) in self.blocks.iter().enumerate().rev() {
            if let Some(parent) = block.parent {
                roots[index] = roots[parent.index()];
            }
        }
        roots
    }

    pub fn fold(&mut self, Fold { kind, text, covers, span, follows }: Fold) -> BlockId {
        let id = BlockId::at(self.blocks.len());
        self.blocks.push(Block { kind, text, span, follows, ..Block::default() });
        for source in covers {
            match source {
                Source::Message(reference) => {
                    let entry = &mut self.entries[reference.index()];
                    entry.block = Some(id);
                    entry.was_handed_off |= kind == BlockKind::Handoff;
                }
                Source::Block(child) => self.blocks[child.index()].parent = Some(id),
            }
        }
        id
    }

    /// Undoes each block that is marked, and those that were made from it.
    pub fn dissolve(&mut self, mut marked: Vec<bool>) {
        for (index, block) in self.blocks.iter_mut().enumerate() {
            if marked[index] {
                let parent = std::mem::take(block).parent;
                if let Some(parent) = parent {
                    marked[parent.index()] = true;
                }
            }
        }
        let messages = self.entries.iter_mut().map(|entry| &mut entry.block);
        for cover in messages.chain(self.blocks.iter_mut().map(|child| &mut child.parent)) {
            cover.take_if(|id| marked[id.index()]);
        }
    }
}
