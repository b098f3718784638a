//! Carries on from a fresh context: system text, a note, the user's message, what fits of the
//! newest results and of the summaries, and the newest turns up to the floor.

use std::collections::BTreeSet;
use std::ops::Range;

use super::prompts::Exchanges;
use super::{deep_cut, note};
use crate::budget::scale;
use crate::draft::{Draft, ExportStatus, Item, roles};
use crate::heal::{Axis, before_step_down};
use crate::state::{BlockKind, Fold, Placed, Source};
use crate::view::ViewRef;
use crate::{BlockId, Event, Handoff, Kind, Ref, Tokens};

pub(super) fn is_due(draft: &Draft) -> bool {
    // A context that is all markers would be cut again on every turn, and show the model nothing.
    let all_markers = draft.policy.deep_cut
        && !draft.has_met_floor
        && draft.size > draft.target()
        && draft.required_size() <= draft.target() / 2;
    draft.size > draft.budget() || all_markers || draft.needs_handoff()
}

/// Everything that may go, but an earlier note.
pub(super) fn candidates(draft: &Draft) -> Vec<usize> {
    let may_go = |&index: &usize| !draft.is_kept_whole(index) && !draft.is_note(index);
    (0..draft.items.len()).filter(may_go).collect()
}

/// Starts again from `fresh`, the draft as it was ahead of the deep cut. `cut` shows how small
/// each item can get, and `before` is the size ahead of all the emergency rungs.
pub(super) fn run<'a>(cut: &mut Draft<'a>, mut fresh: Draft<'a>, before: Tokens) -> bool {
    let selection = Selection::make(&fresh, cut);
    let (place, follows) = selection.place_for_note(&[]);
    let Selection { stays, results_left, task_tokens, .. } = selection;
    let leaving: Vec<usize> = (0..stays.len()).filter(|&index| !stays[index]).collect();
    let places = fresh.places_of(&leaving);
    let is_saved = are_saved(&fresh, &leaving, &places);
    let (Some(export), Some(&first), Some(&last)) =
        (note::export(&fresh, is_saved), places.first(), places.last())
    else {
        return false;
    };
    let view = note::write(&fresh, export.as_deref(), &places, results_left, task_tokens);
    let size = fresh.weigh(&view);
    let freed: Tokens = leaving.iter().map(|&index| cut.items[index].size).sum();
    // An earlier note is worth replacing only to be rid of the task that it quotes. One that the
    // host handed back cannot be written again, so an estimate is no reason to do that.
    let has_failed = fresh.ledger.attempt.retry.failed.is_some() || fresh.must_be_minimal();
    let is_worth_it = |&index: &usize| {
        !fresh.is_note(index)
            || (cut.size > cut.budget()
                && (has_failed || !fresh.is_handed_back(index))
                && note::quoted_task(&fresh.items[index].view.message).is_some())
    };
    // The room for the note is set aside generously, which is no reason to drop a result either.
    let is_needless = freed <= size
        || (results_left > 0
            && cut.size <= room_for_results(cut, &Vec::from_iter(0..cut.items.len())));
    if (is_needless && !cut.needs_handoff()) || !leaving.iter().any(is_worth_it) {
        return false;
    }

    // If the prompt that the note follows is edited, the note must be placed anew.
    let is_followed =
        |placed: &Placed| follows.is_some_and(|it| placed.source == Some(Source::Message(it)));
    let first = fresh.history[..first].iter().position(is_followed).unwrap_or(first);
    fresh.handoff = Some(Fold {
        kind: BlockKind::Handoff,
        text: view.message.text().clone(),
        covers: leaving.iter().map(|&index| fresh.items[index].source).collect(),
        span: fresh.ledger.span_of(&fresh.history[first..=last]),
        follows,
    });
    fresh.needs_export |= !is_saved && fresh.saving == ExportStatus::Possible;
    let place = stays[..place].iter().filter(|&&stays| stays).count();
    let mut stays = stays.into_iter();
    fresh.items.retain(|_| stays.next() == Some(true));

    let source = Source::Block(BlockId::at(fresh.ledger.blocks.len()));
    let note = Item {
        source,
        original: None,
        view: ViewRef::New(view.into()),
        size,
        is_required: false,
        is_task: false,
        is_kept_by_host: false,
        new_cut: None,
    };
    fresh.items.insert(place, note);
    fresh.reweigh();
    let kept: BTreeSet<_> = fresh.items.iter().filter_map(Item::reference).collect();
    fresh.events.retain(|event| matches!(event, Event::Cut(cut) if kept.contains(&cut.reference)));
    if fresh.policy.deep_cut {
        // What was kept on the promise of a cut must get it.
        deep_cut::run(&mut fresh, false);
    }
    fresh.refill();
    let handoff = Handoff { messages: leaving.len(), before, after: fresh.size, export };
    fresh.events.push(Event::Handoff(handoff));
    *cut = fresh;
    true
}

/// All the room that there may be for a request with these `items`, though the budget is less.
fn room_for_results(draft: &Draft, items: &[usize]) -> Tokens {
    let room = &draft.room;
    let failed = draft.ledger.attempt.retry.failed.unwrap_or_default();
    let untried = |axis| failed.on(axis).saturating_sub(1);
    // What images cost is only an estimate, and so no reason to drop a result.
    let newest = draft.units().filter(|unit| draft.holds_newest_results(unit)).flatten();
    let results = newest.filter(|&at| draft.is_result(at)).map(|at| &draft.items[at]);
    let images = draft.required().chain(results).map(|item| item.view.image_weight(room));
    let stated = room.without_guess() + images.sum::<Tokens>();
    let most = stated.min(untried(Axis::Weight)).max(room.tokens);
    let Some(limit) = room.bytes else { return most };
    // One item's weight may be for its bytes and another's for its tokens, which do not add up.
    let sum = |of: &dyn Fn(&Item) -> u64| items.iter().map(|&at| of(&draft.items[at])).sum::<u64>();
    let tokens = draft.overhead.weight + sum(&|it| it.view.weight_for(room));
    let bytes = draft.overhead.bytes + sum(&|it| it.view.bytes);
    let most_bytes = before_step_down(limit).min(untried(Axis::Bytes)).max(limit);
    let bytes_left = most_bytes.checked_sub(bytes).map(|left| scale(left, room.tokens, limit));
    let left = most.checked_sub(tokens).zip(bytes_left).map(|(tokens, bytes)| tokens.min(bytes));
    let size = draft.overhead_weight() + sum(&|it| it.size);
    left.map_or(0, |left| size + left).max(room.tokens)
}

/// Whether exports hold these items, and the `places` of the history that they stand for.
fn are_saved(draft: &Draft, items: &[usize], places: &[usize]) -> bool {
    draft.are_exported(places)
        && items.iter().all(|&index| draft.ledger.is_exported(draft.items[index].source))
}

/// What is left of a prompt that was cut matters less than a result that the model has not seen.
fn is_cut_task(draft: &Draft, index: usize) -> bool {
    let item = &draft.items[index];
    item.is_task && !item.is_required && draft.cut_of(item).is_some()
}

/// What stays, and the sums of it.
struct Selection<'d, 'a> {
    fresh: &'d Draft<'a>,
    cut: &'d Draft<'a>,
    /// The items that need a filler ahead of them.
    gaps: BTreeSet<usize>,
    exchanges: Exchanges,
    stays: Vec<bool>,
    /// As it stands, and as small as it can get.
    size: Tokens,
    least: Tokens,
    /// The part of both that is set aside for the note and for fillers, and may not all be used.
    reserved: Tokens,
    /// How many more images the provider would take, of those that cannot be cut from their messages.
    images_left: u64,
    /// How many of the newest results go.
    results_left: usize,
    /// The room in the note for the user's task.
    task_tokens: Tokens,
}

impl<'d, 'a> Selection<'d, 'a> {
    fn make(fresh: &'d Draft<'a>, cut: &'d Draft<'a>) -> Self {
        let kinds = fresh.items.iter().map(Item::kind).filter(|_| fresh.fillers.is_some());
        let gaps = roles::gaps(kinds).into_iter().map(|(index, _)| index).collect();
        let size = fresh.overhead_weight() + fresh.room_for_note();
        let mut selection = Self {
            fresh,
            cut,
            gaps,
            exchanges: Exchanges::of(fresh),
            stays: vec![false; fresh.items.len()],
            size,
            least: size,
            reserved: size - fresh.overhead_weight(),
            images_left: fresh.room.images.unwrap_or(u64::MAX),
            results_left: 0,
            task_tokens: 0,
        };
        let stays = |&index: &usize| match fresh.must_be_minimal() {
            true => fresh.items[index].is_required,
            false => fresh.is_kept_whole(index) && !is_cut_task(fresh, index),
        };
        selection.keep(&Vec::from_iter((0..fresh.items.len()).filter(stays)), Tokens::MAX);
        if fresh.saving == ExportStatus::Blocked {
            // No new export is to be had, so only what is in an earlier one may go.
            let unsaved = fresh.shown_by().filter(|&(place, _)| !fresh.are_exported(&[place]));
            let unsaved: BTreeSet<usize> = unsaved.map(|(_, index)| index).collect();
            for unit in fresh.units().map(Vec::from_iter) {
                if !are_saved(fresh, &unit, &[]) || unit.iter().any(|at| unsaved.contains(at)) {
                    selection.keep(&unit, Tokens::MAX);
                }
            }
        }
        selection.fill();
        selection
    }

    fn fill(&mut self) {
        let (fresh, target) = (self.fresh, self.fresh.target());
        let is_turn = |unit: &Range<usize>| {
            let is_open = |at: usize| !self.stays[at] && !fresh.is_kept_whole(at);
            unit.clone().any(|at| fresh.items[at].reference().is_some() && is_open(at))
        };
        let mut units: Vec<_> = fresh.units().filter(is_turn).collect();
        let newest_results = units.pop_if(|unit| fresh.holds_newest_results(unit));
        let is_unbroken = newest_results.is_none_or(|batch| self.keep_batch(batch));
        for index in (0..fresh.items.len()).filter(|&index| is_cut_task(fresh, index)) {
            self.keep(&[index], fresh.budget());
        }

        let spare = if fresh.must_be_minimal() { 0 } else { target.saturating_sub(self.least) };
        self.task_tokens = note::room_for_task(fresh, spare / 8);
        self.reserved += self.task_tokens;
        self.size += self.task_tokens;
        self.least += self.task_tokens;

        // Prompts that the host keeps, such as those with a document, and then summaries take half
        // of what is left at most, so that the fresh context has room to grow.
        let most = self.least.midpoint(target);
        for (index, item) in fresh.items.iter().enumerate().rev() {
            if item.is_kept_by_host && matches!(item.kind(), Kind::User | Kind::System) {
                self.keep(&[index], most);
            }
        }
        let is_summary = |&at: &usize| fresh.items[at].reference().is_none() && !fresh.is_note(at);
        let summaries = (0..fresh.items.len()).rev().filter(is_summary);
        for index in summaries.clone() {
            self.keep(&[index], most);
        }
        // Under a limit on messages, the rest of the places are for the conversation to grow into.
        let half = fresh.room.messages.map(|most| most.div_ceil(2));
        let is_crowded = fresh.has_too_many_parts() && fresh.size <= fresh.budget();
        let floor = if is_crowded { target } else { fresh.floor() };
        let has_floor = |it: &Self| it.size >= floor + it.reserved;
        let is_half_full = |it: &Self| half.is_some_and(|half| it.messages_with(&[]) >= half);
        // The note can stand behind only one prompt. Turns that make a second one seem to be answered
        // by another's reply stay only if their own prompt does too.
        let mistaken = |it: &Self| it.exchanges.mistaken_prompts(|at| it.stays[at]).len();
        let most_mistaken = mistaken(self).max(1);
        let mut without_prompt = Vec::new();
        for unit in units.into_iter().rev().take_while(|_| is_unbroken) {
            let is_enough = (has_floor(self) && without_prompt.is_empty()) || is_half_full(self);
            let added: Vec<usize> = unit.filter(|&at| !self.stays[at]).collect();
            if is_enough || !self.keep(&added, target) {
                break;
            }
            match mistaken(self) > most_mistaken {
                true => without_prompt.extend(added),
                false => without_prompt.clear(),
            }
        }
        without_prompt.into_iter().for_each(|index| self.stays[index] = false);
        // A summary was paid for, so none goes from a request that leaves half the budget unused,
        // however low the target is.
        let half_budget = fresh.budget() / 2;
        for index in summaries {
            if self.size < floor.max(half_budget) + self.reserved && !is_half_full(self) {
                self.keep(&[index], target.max(half_budget.midpoint(fresh.trigger())));
            }
        }
    }

    /// The index of the item that the note goes ahead of, if these items stay too. If that is not
    /// right after the opening messages, also the prompt that it follows.
    fn place_for_note(&self, indices: &[usize]) -> (usize, Option<Ref>) {
        let items = &self.fresh.items;
        let stays = |at: usize| self.stays[at] || indices.contains(&at);
        let start = self.fresh.after_opening((0..items.len()).take_while(|&at| stays(at)).count());
        match self.exchanges.mistaken_prompts(stays).pop() {
            Some(prompt) if prompt >= start => (prompt + 1, items[prompt].reference()),
            _ => (start, None),
        }
    }

    /// The model has not seen these, so they may take all the room that there may be. False if
    /// any must go.
    fn keep_batch(&mut self, batch: Range<usize>) -> bool {
        let (items, batch) = (&self.fresh.items, Vec::from_iter(batch));
        let staying =
            (0..items.len()).filter(|at| self.stays[*at] || batch.binary_search(at).is_ok());
        if self.keep(&batch, room_for_results(self.cut, &Vec::from_iter(staying))) {
            return true;
        }
        // A call stays only with its result, and with the reasoning that came with it.
        let is = |wanted: fn(&Kind) -> bool| {
            batch.iter().copied().filter(move |&at| wanted(items[at].kind()))
        };
        let mut beside: Vec<usize> = is(|kind| matches!(kind, Kind::Reasoning(_))).collect();
        let id = |at: usize| items[at].kind().tool().map(|tool| &tool.call_id);
        let mut calls: Vec<usize> = is(|kind| matches!(kind, Kind::ToolCall(_))).collect();
        for result in is(|kind| matches!(kind, Kind::ToolResult(_))).rev() {
            let call = calls.iter().rposition(|&call| id(call) == id(result));
            let pair = call.map(|at| [&beside[..], &[calls.remove(at), result]].concat());
            let most = if self.size < self.fresh.target() { self.fresh.budget() } else { 0 };
            match pair.is_some_and(|pair| self.keep(&pair, most)) {
                true => beside.clear(),
                false => self.results_left += 1,
            }
        }
        false
    }

    /// The messages of the request if these items stay too, with the note and any fillers.
    fn messages_with(&self, indices: &[usize]) -> u64 {
        let items = &self.fresh.items;
        let stays = |at: &usize| self.stays[*at] || indices.contains(at);
        let note = self.place_for_note(indices).0;
        let staying = |range: Range<usize>| range.filter(stays).map(|at| items[at].kind());
        let kinds: Vec<&Kind> =
            staying(0..note).chain([&Kind::User]).chain(staying(note..items.len())).collect();
        let reasoning = kinds.iter().filter(|kind| matches!(kind, Kind::Reasoning(_))).count();
        let fillers = roles::gaps(kinds.iter().copied()).len() + reasoning;
        (kinds.len() + if self.fresh.fillers.is_some() { fillers } else { 0 }) as u64
    }

    /// Keeps all of these items, if they can be cut to fit within `most`.
    fn keep(&mut self, indices: &[usize], most: Tokens) -> bool {
        let new = || indices.iter().copied().filter(|&index| !self.stays[index]);
        let view = |index: usize| &self.fresh.items[index].view;
        // Reasoning that is cut becomes text, and summaries become neighbours. Either may need a filler.
        let may_need_filler = |&index: &usize| {
            !self.gaps.contains(&index)
                && (view(index).is_reasoning || self.fresh.items[index].reference().is_none())
        };
        let each = self.fresh.filler_weight();
        let spare = each * new().filter(may_need_filler).count() as u64;
        let fillers = spare + each * new().filter(|it| self.gaps.contains(it)).count() as u64;
        let sum = |draft: &Draft| new().map(|index| draft.items[index].size).sum::<Tokens>();
        let (mut size, least) = (sum(self.fresh), sum(self.cut));
        if self.size + size > self.fresh.target() {
            // What cannot be cut in part will then be gone, and do nothing for the floor.
            let saved =
                |at: usize| self.fresh.items[at].size.saturating_sub(self.cut.items[at].size);
            size -= new().filter(|&at| view(at).goes_whole()).map(saved).sum::<Tokens>();
        }
        let is_fixed =
            |&at: &usize| self.fresh.is_kept_whole(at) || self.fresh.has_protected_images(at);
        let images: u64 = new().filter(is_fixed).map(|at| u64::from(view(at).images)).sum();
        let is_too_much = self.least + least + fillers > most
            || self.fresh.must_be_minimal()
            || self.fresh.room.messages.is_some_and(|most| self.messages_with(indices) > most)
            || images > self.images_left;
        if most < Tokens::MAX && is_too_much {
            return false;
        }
        self.images_left = self.images_left.saturating_sub(images);
        (self.size, self.least) = (self.size + size + fillers, self.least + least + fillers);
        self.reserved += spare;
        indices.iter().for_each(|&index| self.stays[index] = true);
        true
    }
}
