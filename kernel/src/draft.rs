//! The request being put together. Nothing in it reaches the ledger until the provider accepts.

use crate::budget::{scale, share};
use crate::cut::{Marker, Shortening, search};
use crate::heal::{Room, is_repetitive};
use crate::message::KERNEL_ID_PREFIX;
use crate::state::{Digest, Fold, Ledger, Placed, Source, State, View};
use crate::{
    Accuracy, Conversation, Cut, Estimate, Event, Image, Kind, Message, Meter, Policy, Ref, Rung,
    Tags, Tokens,
};

/// What a provider is assumed to add to each message, and once to prime the reply.
pub(crate) const FRAMING_TOKENS: Tokens = 4;
const FRAMING_BYTES: u64 = 64;

pub(crate) struct Draft<'a> {
    pub policy: &'a Policy,
    pub meter: &'a dyn Meter,
    pub ledger: &'a Ledger,
    pub history: &'a [Placed],
    pub room: Room,
    tags: Tags,
    pub items: Vec<Item<'a>>,
    /// The index of the last user message.
    pub current: Option<usize>,
    /// Schemas and priming: as metered, in bytes, and as weighed.
    pub overhead: (Tokens, u64, Tokens),
    /// The weight of the items and the overhead.
    pub size: Tokens,
    /// What corrections have added to the reading of text.
    added_to_text: Tokens,
    /// The weight of a nudge or instruction that will be appended.
    pub appended: Tokens,
    pub events: Vec<Event>,
    pub handoff: Option<Fold>,
    pub saving: Saving,
    /// Whether a cut relies on an export that is not yet written.
    pub needs_export: bool,
}

/// Whether originals can be put in an export.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Saving {
    Possible,
    /// The export failed, and the policy cuts anyway.
    Waived,
    /// The export failed, and the policy cuts nothing.
    Blocked,
}

#[derive(Clone)]
pub(crate) struct Item<'a> {
    pub source: Source,
    /// `None` for a summary, and where the host kept only our cut.
    pub original: Option<&'a Message>,
    pub view: View,
    pub size: Tokens,
    /// A cut made in this draft.
    pub new_cut: Option<Box<Shortening>>,
}

/// A cut that is sized but not yet made.
pub(crate) struct Proposal {
    cut: Shortening,
    pub view: View,
    pub size: Tokens,
}

impl Item<'_> {
    pub fn kind(&self) -> &Kind {
        self.view.message.kind()
    }

    pub fn reference(&self) -> Option<Ref> {
        match self.source {
            Source::Message(reference) => Some(reference),
            Source::Block(_) => None,
        }
    }
}

impl View {
    pub fn of(message: Message, meter: &dyn Meter) -> Self {
        let text_tokens = meter.count(message.text());
        let tag = message.tag().map_or(0, |reference| meter.count(&reference.tag()));
        let tool = message.kind().tool();
        let name = tool.map_or(0, |tool| meter.count(&tool.name));
        let images: Tokens = message.images().iter().map(image_tokens).sum();
        let bytes = message.text().len() as u64
            + tool.map_or(0, |tool| tool.call_id.len() as u64)
            + message.images().iter().map(|image| u64::from(image.bytes)).sum::<u64>()
            + FRAMING_BYTES;
        let beside = tag + name + images + FRAMING_TOKENS;
        let likely = match meter.accuracy() {
            Accuracy::Rough => Estimate.count(message.text()),
            _ => text_tokens,
        };
        let repetitive = meter.accuracy() != Accuracy::Exact && is_repetitive(message.text());
        Self {
            message,
            text_tokens,
            repetitive,
            metered: text_tokens + beside,
            likely: likely + beside,
            bytes,
        }
    }
}

/// Providers bill by pixels, and scale large images down. Reported usage corrects the rest.
fn image_tokens(image: &Image) -> Tokens {
    let patches = u64::from(image.width.div_ceil(28)) * u64::from(image.height.div_ceil(28));
    patches.clamp(85, 1_600)
}

fn tagged(message: Message, reference: Ref, tags: Tags) -> Message {
    let tag = tags.cover(message.kind()).then_some(reference);
    message.with_tag(tag)
}

impl<'a> Draft<'a> {
    /// Folds blocks and repeats stored cuts. The history must be aligned.
    pub fn new(
        policy: &'a Policy,
        meter: &'a dyn Meter,
        state: &'a mut State,
        conversation: &Conversation,
    ) -> Self {
        let State { ledger, cache } = state;
        let tags = conversation.tags;
        let schemas = conversation.schemas.map_or((0, 0), |schemas| {
            let counted = cache.schemas.take().filter(|(text, _)| text == schemas);
            let tokens = counted.map_or_else(|| meter.count(schemas), |(_, tokens)| tokens);
            cache.schemas = Some((schemas.clone(), tokens));
            (tokens, schemas.len() as u64)
        });
        let mut draft = Self {
            policy,
            meter,
            ledger,
            history: &cache.history,
            room: ledger.room(conversation.model),
            tags,
            items: Vec::new(),
            current: None,
            overhead: (schemas.0 + FRAMING_TOKENS, schemas.1, 0),
            size: 0,
            added_to_text: 0,
            appended: 0,
            events: Vec::new(),
            handoff: None,
            saving: Saving::Possible,
            needs_export: false,
        };

        let is_user = |placed: &Placed| {
            *placed.message.kind() == Kind::User
                && !placed.message.id().starts_with(KERNEL_ID_PREFIX)
        };
        let current = cache.history.iter().rposition(is_user);
        let roots = ledger.roots();
        let mut shown = vec![false; roots.len()];
        for (position, placed) in cache.history.iter().enumerate() {
            let Some(source) = placed.source else { continue };
            // After the host rewinds, the last user message may be one that was cut or folded.
            let is_current = Some(position) == current;
            let block = match source {
                Source::Block(id) => Some(id),
                Source::Message(_) => ledger.cover(source).filter(|_| !is_current),
            };
            let (source, view) = match (block, source) {
                (Some(block), _) => {
                    let root = roots[block.index()];
                    if std::mem::replace(&mut shown[root.index()], true) {
                        continue;
                    }
                    let view = cache.block_views[root.index()].get_or_insert_with(|| {
                        View::of(Message::added(root, ledger.block(root).text.clone()), meter)
                    });
                    (Source::Block(root), view.clone())
                }
                (None, Source::Message(reference)) => {
                    let cut = ledger.entry(reference).cut.as_deref().filter(|_| !placed.frozen);
                    let render = |cut: Option<&Shortening>| {
                        let original = &placed.message;
                        let message = cut.map_or_else(
                            || original.clone(),
                            |c| c.apply(original, &ledger.exports),
                        );
                        View::of(tagged(message, reference, tags), meter)
                    };
                    let cached = &mut cache.message_views[reference.index()];
                    let view = match cut {
                        Some(_) if is_current => render(None),
                        _ => cached.get_or_insert_with(|| render(cut)).clone(),
                    };
                    (source, view)
                }
                (None, Source::Block(_)) => continue,
            };
            if is_current {
                draft.current = Some(draft.items.len());
            }
            let original = Some(&placed.message).filter(|_| block.is_none() && !placed.frozen);
            draft.items.push(Item { source, original, view, size: 0, new_cut: None });
        }
        draft.reweigh();
        draft
    }

    /// Weighs everything afresh, as after a change of room.
    pub fn reweigh(&mut self) {
        let (metered, bytes, _) = self.overhead;
        let calibration = &self.ledger.calibration;
        self.overhead.2 =
            self.room.weigh(calibration.correct(calibration.overhead, metered, false), bytes);
        self.size = self.overhead.2;
        self.added_to_text = self.overhead.2.saturating_sub(metered);
        for index in 0..self.items.len() {
            let item = &self.items[index];
            let size = self.weigh(Some(item.source), &item.view);
            if item.view.message.images().is_empty() {
                self.added_to_text += size.saturating_sub(item.view.metered);
            }
            self.items[index].size = size;
            self.size += size;
        }
    }

    pub fn weigh(&self, source: Option<Source>, view: &View) -> Tokens {
        self.room.weigh(self.corrected(source, view), view.bytes)
    }

    fn corrected(&self, source: Option<Source>, view: &View) -> Tokens {
        let gauge = source.and_then(|source| self.ledger.gauge(source));
        self.ledger.calibration.correct(gauge, view.metered, !view.message.images().is_empty())
    }

    /// The request in tokens alone, which under a byte limit is less than its weight.
    pub fn tokens(&self, appended: Option<&View>) -> Tokens {
        if !self.room.limits_bytes() {
            return self.size + self.appended;
        }
        let calibration = &self.ledger.calibration;
        let items = self.items.iter().map(|item| self.corrected(Some(item.source), &item.view));
        calibration.correct(calibration.overhead, self.overhead.0, false)
            + items.chain(appended.map(|view| self.corrected(None, view))).sum::<Tokens>()
    }

    pub fn budget(&self) -> Tokens {
        self.room.budget.tokens
    }

    pub fn is_emergency(&self) -> bool {
        self.size >= self.trigger()
    }

    pub fn trigger(&self) -> Tokens {
        share(self.budget(), self.policy.trigger)
    }

    pub fn target(&self) -> Tokens {
        share(self.budget(), self.policy.trigger * self.policy.target_ratio)
    }

    /// What must still go to reach the target.
    pub fn excess(&self) -> Tokens {
        (self.size + self.appended).saturating_sub(self.target())
    }

    /// The floor, with a margin for what the meter may over-read.
    pub fn floor(&self) -> Tokens {
        let floor = (self.budget() as f64 * self.policy.floor).ceil() as Tokens;
        let margin = match self.meter.accuracy() {
            Accuracy::Exact => {
                FRAMING_TOKENS * (self.items.len() as Tokens + 1) + self.added_to_text
            }
            _ => share(floor, 0.35),
        };
        floor + margin.min(self.target().saturating_sub(floor) / 2)
    }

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
            (None, Saving::Possible) => Some(Marker::Exported(self.ledger.exports.len() as u32)),
            (None, Saving::Waived) => Some(Marker::Unsaved),
            (None, Saving::Blocked) => None,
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
        let (original, reference) = (item.original?, item.reference()?);
        let earlier = self.cut_of(item);
        let cut = Shortening {
            keep,
            marker: earlier.map_or(marker, |earlier| earlier.marker.max(marker)),
            original: earlier.map_or(item.view.text_tokens, |earlier| earlier.original),
            wrapped,
            shown: Digest::default(),
        };
        let message = cut.apply(original, &self.ledger.exports);
        let view = View::of(tagged(message, reference, self.tags), self.meter);
        Some(Proposal { cut, size: self.weigh(Some(item.source), &view), view })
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
        let half = item.original?.text().chars().count().div_ceil(2) as u64;
        let (most, whole) = match self.cut_of(item) {
            Some(cut) if cut.wrapped == wrapped => {
                (cut.keep.into(), measure(&item.view, item.size))
            }
            Some(cut) => (half, scale(measure(&item.view, item.size), half, cut.keep.into())),
            None => (half, measure(&item.view, item.size)),
        };
        search::largest_within(allowance, (most.min(u32::MAX.into()), whole), |keep| {
            let proposal = self.propose(index, marker, keep as u32, wrapped);
            let size = proposal.as_ref().map_or(Tokens::MAX / 2, |p| measure(&p.view, p.size));
            (proposal, size)
        })
    }

    pub fn saves(&self, index: usize, proposal: &Proposal) -> bool {
        let item = &self.items[index];
        proposal.size < item.size && proposal.view.metered < item.view.metered
    }

    /// A guess is provisional, so it does not move the cap.
    pub fn cap(&self) -> Option<Tokens> {
        self.policy.cap.under(self.room.budget.firm())
    }

    /// A cut that drops only an image adds a marker to the text, which may take it over the cap.
    pub fn under_cap(&self, index: usize, proposal: Proposal) -> Option<Proposal> {
        let is_result = matches!(self.items[index].kind(), Kind::ToolResult(_));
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

    /// Makes the cut if it saves anything.
    pub fn make(&mut self, index: usize, rung: Rung, proposal: Proposal) -> bool {
        let saves = match rung {
            Rung::Cap => proposal.view.text_tokens < self.items[index].view.text_tokens,
            _ => self.saves(index, &proposal),
        };
        let (true, Some(reference)) = (saves, self.items[index].reference()) else {
            return false;
        };
        self.size = self.size_with(index, &proposal);
        let Proposal { mut cut, view, size } = proposal;
        cut.shown = Digest::of(&view.message);
        self.needs_export |= cut.marker == Marker::Exported(self.ledger.exports.len() as u32);
        let item = &mut self.items[index];
        self.events.push(Event::Cut(Cut {
            rung,
            id: view.message.id().to_owned(),
            reference,
            role: view.message.kind().role(),
            before: item.size,
            after: size,
        }));
        (item.view, item.size, item.new_cut) = (view, size, Some(Box::new(cut)));
        true
    }
}
