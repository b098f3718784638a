//! Sizes a cut to one item of a draft, and makes it.

use std::sync::Arc;

use super::{Draft, ExportStatus, Item};
use crate::budget::scale;
use crate::cut::{Marker, Original, Rest, Shortening, search};
use crate::message::Digest;
use crate::view::{View, ViewRef};
use crate::{Cut, Event, Ref, Rung, Tokens};

/// A cut that is sized but not yet made.
pub(crate) struct Proposal {
    pub cut: Shortening,
    pub view: Arc<View>,
    pub size: Tokens,
}

impl<'a> Draft<'a> {
    /// The cut in force on an item.
    pub fn cut_of(&self, item: &Item) -> Option<Shortening> {
        let stored = || self.ledger.entry(item.reference()?).cut.as_deref().copied();
        item.new_cut.as_deref().copied().or_else(stored)
    }

    /// The marker for a cut that needs the original saved, or `None` if such a cut is blocked.
    pub fn saving_marker(&self, item: &Item) -> Option<Marker> {
        let export = item.reference().and_then(|reference| self.ledger.entry(reference).export);
        match (export, self.saving) {
            (Some(index), _) => Some(Marker::Exported(index)),
            (None, ExportStatus::Possible) => {
                Some(Marker::Exported(self.ledger.exports.len() as u32))
            }
            (None, ExportStatus::Waived) => Some(Marker::Unsaved),
            (None, ExportStatus::Blocked) => None,
        }
    }

    /// `None` where the model has no tool for it, and no file can be had.
    fn rest(&self, reference: Ref) -> Option<Rest> {
        let entry = self.ledger.entry(reference);
        match (entry.export, self.saving) {
            _ if self.has_tools => Some(Rest::Tool(reference)),
            (Some(export), _) => Some(Rest::File { export, lines: entry.lines }),
            (None, ExportStatus::Possible) => {
                Some(Rest::File { export: self.ledger.exports.len() as u32, lines: Some((1, 1)) })
            }
            (None, _) => None,
        }
    }

    /// Sizes a cut that starts from the original. `None` if the item cannot be cut at all.
    pub fn propose(
        &self,
        index: usize,
        marker: Marker,
        keep: u32,
        wrapped: bool,
    ) -> Option<Proposal> {
        let item = &self.items[index];
        self.propose_from(item, &Original::new(item.original?), (marker, wrapped), keep)
    }

    fn propose_from(
        &self,
        item: &Item,
        original: &Original,
        (marker, wrapped): (Marker, bool),
        keep: u32,
    ) -> Option<Proposal> {
        let reference = item.reference()?;
        let earlier = self.cut_of(item);
        let marker = match earlier.map_or(marker, |earlier| earlier.marker.max(marker)) {
            // The disk may work again.
            Marker::Unsaved => self.saving_marker(item).unwrap_or(Marker::Unsaved),
            marker => marker,
        };
        let cut = Shortening {
            keep,
            marker,
            rest: self.rest(reference),
            original: earlier.map_or(item.view.text_tokens, |earlier| earlier.original),
            wrapped,
            shown: Digest::default(),
        };
        let render = || {
            let exports = &self.ledger.exports;
            let is_only_text = original.message.images().is_empty() && !item.view.is_reasoning;
            if is_only_text {
                return item.view.with_text(cut.text(original, exports).into(), self.meter);
            }
            View::of(self.tags.apply(cut.apply(original, exports), reference), self.meter)
        };
        let mut tried = self.tried_cuts.take();
        let view = tried.entry((reference, cut)).or_insert_with(|| render().into()).clone();
        self.tried_cuts.set(tried);
        Some(Proposal { cut, size: self.weigh(&view), view })
    }

    /// The longest cut whose `measure` is within `allowance`, or else the shortest there is.
    pub fn propose_within(
        &self,
        index: usize,
        (marker, wrapped): (Marker, bool),
        allowance: Tokens,
        measure: fn(&View, Tokens) -> Tokens,
    ) -> Option<Proposal> {
        let item = &self.items[index];
        let original = Original::new(item.original?);
        let half = || original.message.text().char_count().div_ceil(2) as u64;
        let (most, whole) = match self.cut_of(item) {
            Some(cut) if cut.wrapped == wrapped => {
                (cut.keep.into(), measure(&item.view, item.size))
            }
            Some(cut) => (half(), scale(measure(&item.view, item.size), half(), cut.keep.into())),
            None => (half(), measure(&item.view, item.size)),
        };
        search::largest_within(allowance, (most.min(u32::MAX.into()), whole), |keep| {
            let proposal = self.propose_from(item, &original, (marker, wrapped), keep as u32);
            let size = proposal.as_ref().map_or(Tokens::MAX / 2, |p| measure(&p.view, p.size));
            (proposal, size)
        })
    }

    /// The usual cut or, where that would cross the floor, one that keeps longer ends. An image
    /// goes whole, whatever that leaves.
    pub fn propose_above_floor(&self, index: usize, marker: Marker) -> Option<Proposal> {
        let floor = self.floor();
        let stays_above = |proposal: &Proposal| self.size_with(index, proposal) >= floor;
        self.propose(index, marker, self.policy.keep_chars, false).filter(stays_above).or_else(
            || {
                let least = floor.saturating_sub(self.size - self.items[index].size);
                // The search may land a little under its allowance.
                let allowance = least + least / 50 + 8;
                self.propose_within(index, (marker, false), allowance, |_, size| size)
                    .filter(|it| stays_above(it) || self.items[index].view.has_images())
            },
        )
    }

    pub fn saves(&self, index: usize, proposal: &Proposal) -> bool {
        proposal.size < self.items[index].size
    }

    /// A cut that drops only an image adds a marker to the text, which may take it over the cap.
    pub fn under_cap(&self, index: usize, proposal: Proposal) -> Option<Proposal> {
        let is_result = self.is_result(index);
        match self.cap().filter(|&cap| is_result && proposal.view.text_tokens > cap) {
            Some(cap) => {
                self.propose_within(index, (proposal.cut.marker, false), cap, |view, _| {
                    view.text_tokens
                })
            }
            None => Some(proposal),
        }
    }

    pub fn size_with(&self, index: usize, proposal: &Proposal) -> Tokens {
        self.size - self.items[index].size + proposal.size
    }

    /// Takes back this draft's cuts, newest first, while the request is under the floor.
    /// What has to go whole may have made them needless.
    pub fn refill(&mut self) {
        // Otherwise a result that came back would only leave a lighter one cut in its place.
        let went_whole = self.handoff.is_some() || self.uncut.iter().any(|it| it.view.goes_whole());
        for index in (0..self.items.len()).rev() {
            if self.size >= self.floor() {
                break;
            }
            if self.is_result(index) && !went_whole {
                continue;
            }
            let source = self.items[index].source;
            let may_come_back = |View { is_reasoning, images, .. }: &View| {
                !is_reasoning && (*images == 0 || self.room.images.is_none())
            };
            let uncut = self.uncut.iter().find(|item| item.source == source);
            if let Some(uncut) = uncut.filter(|it| may_come_back(&it.view)).cloned() {
                self.take_back(index, uncut);
            }
        }
    }

    /// Puts `uncut` in the place of the item, or a gentler cut of it, if the target allows.
    fn take_back(&mut self, index: usize, uncut: Item<'a>) {
        let (reference, marker) = (uncut.reference(), self.saving_marker(&uncut));
        let rung_of = |event: &Event| match event {
            Event::Cut(cut) if Some(cut.reference) == reference => Some(cut.rung),
            _ => None,
        };
        let last_resort = self.events.iter().position(|it| rung_of(it) == Some(Rung::LastResort));
        let cut = self.replace(index, uncut);
        // Where all of it is too much, the last resort can keep longer ends.
        let gentler = (marker.filter(|_| last_resort.is_some() && self.excess() > 0))
            .and_then(|marker| self.propose_above_floor(index, marker))
            .filter(|it| self.saves(index, it))
            .filter(|it| self.size_with(index, it) + self.appended <= self.target());
        if self.excess() > 0 && gentler.is_none() {
            self.replace(index, cut);
            return;
        }
        self.events.retain(|event| rung_of(event).is_none_or(|rung| rung == Rung::Cap));
        if let Some((proposal, place)) = gentler.zip(last_resort) {
            self.make(index, Rung::LastResort, proposal);
            // It is reported where the first cut was.
            let place = place.min(self.events.len() - 1);
            self.events[place..].rotate_right(1);
        }
    }

    fn replace(&mut self, index: usize, item: Item<'a>) -> Item<'a> {
        self.size = self.size - self.items[index].size + item.size;
        std::mem::replace(&mut self.items[index], item)
    }

    /// Reads the new cuts through, once they are sure to be sent. Most cuts never are.
    pub fn finish_cuts(&mut self) {
        for Item { new_cut, view, .. } in &mut self.items {
            if let Some(cut) = new_cut {
                cut.shown = Digest::of(&view.message);
            }
        }
    }

    /// Makes the cut if it saves anything.
    pub fn make(&mut self, index: usize, rung: Rung, proposal: Proposal) -> bool {
        let is_for_images =
            proposal.view.images < self.items[index].view.images && self.is_dropping_images;
        let saves = match rung {
            Rung::Cap => proposal.view.text_tokens < self.items[index].view.text_tokens,
            _ => is_for_images || self.saves(index, &proposal),
        };
        let (true, Some(reference)) = (saves, self.items[index].reference()) else {
            return false;
        };
        self.size = self.size_with(index, &proposal);
        let Proposal { cut, view, size } = proposal;
        self.needs_export |= cut.export() == Some(self.ledger.exports.len() as u32);
        let item = &mut self.items[index];
        self.uncut.extend((rung != Rung::Cap).then(|| item.clone()));
        self.events.push(Event::Cut(Cut {
            rung,
            id: view.message.id().to_owned(),
            reference,
            role: view.message.kind().role(),
            before: item.size,
            after: size,
            is_for_images,
        }));
        let was_reasoning = item.view.is_reasoning;
        (item.view, item.size, item.new_cut) = (ViewRef::New(view), size, Some(Box::new(cut)));
        if was_reasoning {
            self.count_fillers();
        }
        true
    }
}
