//! Forgets what rests on messages that were undone, edited or replaced.

use super::{BlockKind, Ledger, LedgerEntry, NudgeHistory, Placed, Source, Span, State};
use crate::cut::Marker;
use crate::{Kind, Ref};

impl Ledger {
    /// `None` if `stretch` is empty.
    pub fn span_of(&self, stretch: &[Placed]) -> Option<Span> {
        Some(Span {
            first: stretch.first()?.source?,
            messages: stretch.len() as u32,
            checksum: stretch.iter().map(|placed| self.checksum(placed)).fold(0, u32::wrapping_add),
        })
    }

    /// An older note would come out from under what is undone, though it may say less and what
    /// called for it may be gone. So it is undone too, and made again if need be.
    fn dissolve_with_inner_handoffs(&mut self, stale: Vec<bool>, in_place: &[bool]) {
        let parents: Vec<_> = self.blocks.iter().map(|block| block.parent).collect();
        self.dissolve(stale);
        let mut uncovered = vec![false; parents.len()];
        for (index, block) in self.blocks.iter().enumerate().rev() {
            uncovered[index] = block.kind == BlockKind::Handoff
                && !in_place[index]
                && parents[index].is_some_and(|id| uncovered[id.index()] || !self.has_block(id));
        }
        self.dissolve(uncovered);
    }

    /// Takes back the cuts whose marker `is_chosen`, where the original is there. True if it found any.
    fn take_back_cuts(&mut self, history: &[Placed], is_chosen: fn(Marker) -> bool) -> bool {
        let mut were_any = false;
        for placed in history.iter().filter(|placed| !placed.frozen) {
            if let Some(Source::Message(reference)) = placed.source {
                let cut = &mut self.entries[reference.index()].cut;
                were_any |= cut.take_if(|cut| is_chosen(cut.marker)).is_some();
            }
        }
        were_any
    }

    fn checksum(&self, placed: &Placed) -> u32 {
        let Some(source @ Source::Message(reference)) = placed.source else { return 0 };
        (source.mixed_with(self.entry(reference).content.0) >> 32) as u32
    }
}

impl State {
    /// Call it when the history has changed other than by growing. The first `known` entries are
    /// from before. True if anything was forgotten: the history must then be placed afresh.
    pub(super) fn forget_stale(&mut self, known: usize) -> bool {
        let in_place = self.blocks_in_place_of_originals();
        let mut stale = self.blocks_written_from_other_text(&in_place);
        let Self { ledger, cache } = self;
        let (mut kept, mut gone) = (0, 0);
        for (index, entry) in ledger.entries[..known].iter_mut().enumerate() {
            if cache.position(Ref::at(index)).is_some() {
                kept += 1;
            } else if !(entry.content.is_none()
                || entry.block.is_some_and(|id| in_place[id.index()]))
            {
                if let Some(id) = entry.block {
                    stale[id.index()] = true;
                }
                (*entry, gone) = (LedgerEntry::default(), gone + 1);
            }
        }
        // A history that ends on a summarised prompt was rewound to it, or repeats its words.
        if let Some(Placed { message, source: Some(source), .. }) = cache.history.last()
            && let Some(id) = ledger.cover(*source).filter(|_| *message.kind() == Kind::User)
        {
            stale[id.index()] |= !in_place[id.index()];
        }
        let is_new = |placed: &Placed| matches!(placed.source, Some(Source::Message(it)) if it.index() >= known);
        let from_first_new = cache.history.iter().skip_while(|placed| !is_new(placed));
        let is_edited = gone > 0 || from_first_new.filter(|it| !it.frozen).any(|it| !is_new(it));
        // After an edit, an id that comes from content may have passed to a like message, with its
        // cut. The prompt cache is lost anyway, so the disk gets another try.
        let had_unsaved_cuts =
            is_edited && ledger.take_back_cuts(&cache.history, |marker| marker == Marker::Unsaved);
        if gone == 0 && !had_unsaved_cuts && !stale.contains(&true) {
            return false;
        }
        // After a rewind, what called for the cuts may be gone. They are made again if need be.
        if gone > 0 && ledger.entries.len() - known <= gone && kept > 0 {
            ledger.take_back_cuts(&cache.history, |marker| marker != Marker::Cap);
            for (index, block) in ledger.blocks.iter().enumerate() {
                stale[index] |= block.kind == BlockKind::Handoff && !in_place[index];
            }
        }
        ledger.dissolve_with_inner_handoffs(stale, &in_place);
        let last = ledger.entries[..known].iter().rposition(|entry| !entry.content.is_none());
        ledger.entries.truncate(last.map_or(0, |last| last + 1));
        if ledger.entries.iter().all(|entry| entry.export.is_none()) {
            ledger.exports.clear();
        }
        ledger.nudges = NudgeHistory { due: ledger.nudges.due, ..NudgeHistory::default() };
        ledger.usage.single = None;
        true
    }

    /// For each block, whether the host handed back that block or one over it. What it covers is
    /// then rightly missing.
    fn blocks_in_place_of_originals(&self) -> Vec<bool> {
        let mut in_place = vec![false; self.ledger.blocks.len()];
        for placed in &self.cache.history {
            if let Some(Source::Block(id)) = placed.source {
                in_place[id.index()] = true;
            }
        }
        for (index, block) in self.ledger.blocks.iter().enumerate().rev() {
            in_place[index] |= block.parent.is_some_and(|parent| in_place[parent.index()]);
        }
        in_place
    }

    /// Ids that are derived from content can outlive their message, so spans are compared too.
    fn blocks_written_from_other_text(&self, in_place: &[bool]) -> Vec<bool> {
        let Self { ledger, cache } = self;
        let running = cache.history.iter().scan(0_u32, |sum, placed| {
            *sum = sum.wrapping_add(ledger.checksum(placed));
            Some(*sum)
        });
        let sums: Vec<u32> = std::iter::once(0).chain(running).collect();
        let checksum = |span: Span| {
            let start = match span.first {
                Source::Message(reference) => cache.position(reference)?,
                block => cache.history.iter().position(|placed| placed.source == Some(block))?,
            };
            Some(sums.get(start + span.messages as usize)?.wrapping_sub(sums[start]))
        };
        let differs = |span: Span| checksum(span) != Some(span.checksum);
        let blocks = ledger.blocks.iter().zip(in_place);
        blocks.map(|(block, in_place)| !in_place && block.span.is_some_and(differs)).collect()
    }
}
