//! The request being put together. Nothing in it reaches the ledger until the provider accepts.

mod assemble;
mod cutting;
mod protect;
pub(crate) mod roles;

use std::cell::Cell;

pub(crate) use cutting::Proposal;

use crate::budget::{scale, share};
use crate::cut::Shortening;
use crate::heal::{Axis, Load, before_step_down};
use crate::state::{BlockKind, Fold, Ledger, Placed, Source, TriedCuts};
use crate::view::{View, ViewRef};
use crate::{
    Budget, Conversation, Event, Kind, Message, Meter, Model, OnExportFailure, Policy, Ref, Tags,
    Tokens,
};

#[derive(Clone)]
pub(crate) struct Draft<'a> {
    pub policy: &'a Policy,
    pub meter: &'a dyn Meter,
    pub ledger: &'a Ledger,
    pub history: &'a [Placed],
    ceiling: Load,
    pub room: Budget,
    pub tags: Tags,
    /// The model has the kernel's tools.
    pub has_tools: bool,
    pub items: Vec<Item<'a>>,
    /// The items that an emergency rung has cut, as they were before.
    uncut: Vec<Item<'a>>,
    tried_cuts: &'a Cell<TriedCuts>,
    /// The longest note that quotes nothing.
    pub bare_note: &'a View,
    /// The last user message.
    pub current: Option<Ref>,
    /// The user's earlier messages of this turn, from the one that opened it.
    pub task: Vec<Ref>,

    /// Schemas and the reply's priming.
    pub overhead: View,
    /// What a strict template needs between messages, and how many of them.
    pub fillers: Option<(View, u64)>,
    /// The weight of the items, the fillers and the overhead.
    pub size: Tokens,

    /// The weight of a nudge or instruction that will be appended.
    pub appended: Tokens,
    pub events: Vec<Event>,
    pub handoff: Option<Fold>,
    pub saving: ExportStatus,
    /// Whether a cut relies on an export that is not yet written.
    pub needs_export: bool,
    /// Cuts are being made for a limit on images.
    pub is_dropping_images: bool,
    /// The deep cut left something that it could have cut, for the sake of the floor.
    pub has_met_floor: bool,
}

/// Whether originals can be put in an export.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ExportStatus {
    Possible,
    /// The export failed, and the policy cuts anyway.
    Waived,
    /// The export failed, and the policy cuts nothing.
    Blocked,
}

impl ExportStatus {
    pub fn of(conversation: &Conversation, policy: &Policy) -> Self {
        match (conversation.export_failure, policy.on_export_failure) {
            (None, _) => Self::Possible,
            (Some(_), OnExportFailure::Cut) => Self::Waived,
            (Some(_), OnExportFailure::Keep) => Self::Blocked,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Item<'a> {
    pub source: Source,
    /// What a cut starts from. `None` for a summary, and where the host protects the message or kept
    /// only our cut.
    pub original: Option<&'a Message>,
    pub view: ViewRef<'a>,
    pub size: Tokens,
    /// It is the leading system text or the last user message, which every request carries whole.
    pub is_required: bool,
    /// It is an opening message of the user's, or an earlier one in this turn, and there is room
    /// to keep it whole.
    pub is_task: bool,
    /// The host does not want it summarised.
    pub is_kept_by_host: bool,
    /// A cut made in this draft.
    pub new_cut: Option<Box<Shortening>>,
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

impl Draft<'_> {
    /// Weighs everything afresh, as after a change of room.
    pub fn reweigh(&mut self) {
        self.size = self.overhead_weight();
        for index in 0..self.items.len() {
            self.items[index].size = self.weigh(&self.items[index].view);
            self.size += self.items[index].size;
        }
        if let Some((_, count)) = &mut self.fillers {
            *count = 0;
        }
        self.count_fillers();
        self.keep_task();
        self.keep_opening();
    }

    /// Call it when a message changes its role.
    fn count_fillers(&mut self) {
        let each = self.filler_weight();
        if let Some((_, count)) = &mut self.fillers {
            let before = *count * each;
            *count = roles::gaps(self.items.iter().map(Item::kind)).len() as u64;
            self.size = self.size - before + *count * each;
        }
    }

    pub fn filler_weight(&self) -> Tokens {
        self.fillers.as_ref().map_or(0, |(view, _)| self.weigh(view))
    }

    /// With the one ahead of what is appended.
    pub fn filler_count(&self) -> usize {
        let closing = self.appended > 0 && self.ends_on_users_side();
        self.fillers.as_ref().map_or(0, |&(_, count)| count as usize + usize::from(closing))
    }

    pub fn ends_on_users_side(&self) -> bool {
        let takes_a_turn = |kind: &&Kind| !matches!(kind, Kind::System | Kind::Reasoning(_));
        let last = self.items.iter().map(Item::kind).rfind(takes_a_turn);
        matches!(last, Some(Kind::User | Kind::ToolResult(_)))
    }

    /// Under a byte limit, a message weighs its share of that limit if that is more. One figure
    /// then serves both limits.
    #[inline]
    pub fn weigh(&self, view: &View) -> Tokens {
        let budget = &self.room;
        let by_bytes = |limit| scale(view.bytes, budget.tokens, limit) + 1;
        view.weight_for(budget).max(budget.bytes.map_or(0, by_bytes))
    }

    pub fn overhead_weight(&self) -> Tokens {
        self.weigh(&self.overhead)
    }

    pub fn required(&self) -> impl Iterator<Item = &Item<'_>> {
        self.items.iter().filter(|item| item.is_required)
    }

    /// The weight of what every request must carry.
    pub fn required_size(&self) -> Tokens {
        self.overhead_weight() + self.required().map(|item| item.size).sum::<Tokens>()
    }

    pub fn required_images(&self) -> u64 {
        self.required().map(|item| u64::from(item.view.images)).sum()
    }

    pub fn images(&self) -> u64 {
        self.items.iter().map(|item| u64::from(item.view.images)).sum()
    }

    pub fn has_too_many_images(&self) -> bool {
        self.room.images.is_some_and(|most| self.images() > most)
    }

    fn has_too_many_protected_images(&self) -> bool {
        self.has_too_many_images() && (0..self.items.len()).any(|at| self.has_protected_images(at))
    }

    pub fn has_protected_images(&self, index: usize) -> bool {
        let item = &self.items[index];
        item.original.is_none() && item.view.has_images() && !self.is_kept_whole(index)
    }

    pub fn messages(&self) -> u64 {
        (self.items.len() + self.filler_count()) as u64 + u64::from(self.appended > 0)
    }

    pub fn has_too_many_messages(&self) -> bool {
        self.room.messages.is_some_and(|most| self.messages() > most)
    }

    /// Whether it is over a limit that no cut can help with.
    pub fn has_too_many_parts(&self) -> bool {
        self.has_too_many_messages() || self.has_too_many_protected_images()
    }

    /// Whether no cut can help, however deep.
    pub fn needs_handoff(&self) -> bool {
        self.has_too_many_parts() || self.must_be_minimal()
    }

    pub fn must_be_minimal(&self) -> bool {
        self.ledger.attempt.retry.is_last
    }

    pub fn is_result(&self, index: usize) -> bool {
        matches!(self.items[index].kind(), Kind::ToolResult(_))
    }

    /// A note that this draft adds is not in the ledger yet.
    pub fn is_note(&self, index: usize) -> bool {
        let Source::Block(id) = self.items[index].source else { return false };
        self.ledger.blocks.get(id.index()).is_none_or(|block| block.kind == BlockKind::Handoff)
    }

    /// Whether the host gave this note or summary itself, in place of what it stands for.
    pub fn is_handed_back(&self, index: usize) -> bool {
        self.history.iter().any(|placed| placed.source == Some(self.items[index].source))
    }

    /// The places in the history that these items show or stand in for.
    pub fn places_of(&self, indices: &[usize]) -> Vec<usize> {
        let mut is_wanted = vec![false; self.items.len()];
        indices.iter().for_each(|&index| is_wanted[index] = true);
        self.shown_by().filter(|&(_, index)| is_wanted[index]).map(|(place, _)| place).collect()
    }

    /// Each place in the history, with the index of the item that shows it or stands in for it.
    pub fn shown_by(&self) -> impl Iterator<Item = (usize, usize)> {
        let (roots, messages) = (self.ledger.roots(), self.ledger.entries.len());
        let slot = move |source| match source {
            Source::Message(reference) => reference.index(),
            Source::Block(id) => messages + id.index(),
        };
        // With room for a note that this draft adds.
        let mut indices = vec![None; messages + roots.len() + 1];
        for (item, index) in self.items.iter().zip(0_u32..) {
            indices[slot(item.source)] = Some(index);
        }
        self.history.iter().enumerate().filter_map(move |(place, placed)| {
            let source = placed.source?;
            let root = self.ledger.cover(source).map(|id| Source::Block(roots[id.index()]));
            Some((place, indices[slot(root.unwrap_or(source))]? as usize))
        })
    }

    pub fn are_exported(&self, places: &[usize]) -> bool {
        let mut sources = places.iter().filter_map(|&place| self.history[place].source);
        sources.all(|source| self.ledger.is_exported(source))
    }

    pub fn budget(&self) -> Tokens {
        self.room.tokens
    }

    /// The output to ask for beside an input of this weight.
    pub fn output_for(&self, model: &Model, weight: Tokens) -> Tokens {
        self.ledger.limits(model).output_for(model, weight).min(self.ceiling.on(Axis::Output))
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

    /// A guess is provisional, so it does not move the cap.
    pub fn cap(&self) -> Option<Tokens> {
        self.policy.cap.under(self.room.without_guess())
    }

    /// The floor of the largest budget that the provider may truly have. A failure says little of
    /// that, since what is kept may cost less for its weight than what goes.
    pub fn floor(&self) -> Tokens {
        self.floor_of(self.room.without_guess())
    }

    pub fn floor_of(&self, room: Tokens) -> Tokens {
        let floor = |budget: Tokens| (budget as f64 * self.policy.floor).ceil() as Tokens;
        let by_bytes = self.room.bytes.map_or(0, |_| before_step_down(self.budget()));
        let widest = room.max(self.budget()).max(by_bytes);
        floor(widest).min(floor(self.budget()).midpoint(self.target()))
    }
}
