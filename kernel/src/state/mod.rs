//! What the kernel remembers of one conversation.

mod align;
mod pending;
mod stored;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use align::{Cache, Placed};
pub(crate) use pending::{Fold, Part, Pending};

use crate::compress::Prompting;
use crate::cut::Shortening;
use crate::heal::{Calibration, Gauge, Learned};
use crate::{BlockId, Export, Ref, Text};

/// What the kernel remembers of one conversation: refs, cuts, summaries, exports and learned
/// windows. It holds no message text.
///
/// Store it with serde between requests. Its form is private, but it carries a version, and every
/// later release reads it.
#[derive(Debug, Clone, Default)]
pub struct State {
    pub(crate) ledger: Ledger,
    pub(crate) cache: Cache,
}

/// The stored part of [`State`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    version: stored::Version,
    /// Indexed by [`Ref`].
    pub entries: Vec<Entry>,
    /// Indexed by [`BlockId`]. A parent always comes after its children.
    pub blocks: Vec<Block>,
    /// Paths, oldest first.
    pub exports: Vec<Arc<str>>,
    pub models: BTreeMap<String, Learned>,
    pub calibration: Calibration,
    pub prompting: Prompting,
    pub pending: Option<Pending>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub id: Arc<str>,
    pub content: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut: Option<Box<Shortening>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub block: Option<BlockId>,
    /// Index of the export that holds the original.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub export: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gauge: Option<Gauge>,
}

/// A fingerprint cut to 52 bits, so that it survives a trip through JavaScript.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Digest(u64);

impl Digest {
    pub fn of(message: &crate::Message) -> Self {
        Self(message.fingerprint() >> 12)
    }
}

/// Messages and other blocks that one text stands in for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Block {
    pub kind: BlockKind,
    /// What is sent in their place.
    pub text: Text,
    pub parent: Option<BlockId>,
    pub exported: bool,
    pub gauge: Option<Gauge>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BlockKind {
    Summary {
        tier: u8,
    },
    Handoff,
    /// Unfolded again. It keeps its number, so that later ids do not move.
    Dissolved,
}

/// Where a part of a request comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Source {
    Message(Ref),
    Block(BlockId),
}

impl State {
    /// Records that `export` is now whole on disk. Markers will name it as `path`.
    pub fn exported(&mut self, export: &Export, path: &str) {
        let ledger = &mut self.ledger;
        let index = ledger.exports.len() as u32;
        ledger.exports.push(path.into());
        for source in export.sources() {
            match *source {
                Source::Message(reference) => {
                    if let Some(entry) = ledger.entries.get_mut(reference.index()) {
                        entry.export = Some(index);
                    }
                }
                Source::Block(id) => {
                    if let Some(block) = ledger.blocks.get_mut(id.index()) {
                        block.exported = true;
                    }
                }
            }
        }
    }
}

impl Ledger {
    pub fn entry(&self, reference: Ref) -> &Entry {
        &self.entries[reference.index()]
    }

    pub fn block(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }

    pub fn gauge(&self, source: Source) -> Option<Gauge> {
        match source {
            Source::Message(reference) => self.entry(reference).gauge,
            // A draft's own note is not in the ledger yet.
            Source::Block(id) => self.blocks.get(id.index())?.gauge,
        }
    }

    pub fn is_exported(&self, source: Source) -> bool {
        match source {
            Source::Message(reference) => self.entry(reference).export.is_some(),
            // A note holds nothing to save.
            Source::Block(id) => {
                self.block(id).exported || self.block(id).kind == BlockKind::Handoff
            }
        }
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

    pub fn fold(&mut self, Fold { kind, text, covers }: Fold) -> BlockId {
        let id = BlockId::at(self.blocks.len());
        self.blocks.push(Block { kind, text, parent: None, exported: false, gauge: None });
        for source in covers {
            match source {
                Source::Message(reference) => self.entries[reference.index()].block = Some(id),
                Source::Block(child) => self.blocks[child.index()].parent = Some(id),
            }
        }
        id
    }
}
