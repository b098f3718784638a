//! Measures a draft for self-heal, which sees nothing of the conversation.

use std::iter::repeat_n;

use crate::draft::{Draft, Item};
use crate::heal::{Axis, Load, Sent};
use crate::view::View;
use crate::{Event, Kind, Model, Rung};

/// The load of a request, and that of the minimal one.
#[derive(Clone, Copy)]
pub(crate) struct Loads {
    pub load: Load,
    pub minimal: Load,
}

impl Draft<'_> {
    /// `closing` is the nudge or the instruction that will be appended.
    pub fn loads(&self, model: &Model, closing: Option<&View>) -> Loads {
        let fillers = |count| self.fillers.iter().flat_map(move |(view, _)| repeat_n(view, count));
        let load = self.load_of(self.views().chain(closing).chain(fillers(self.filler_count())));
        let required =
            self.required().map(|item| &*item.view).chain([self.bare_note]).chain(fillers(2));
        let (minimal, output) =
            (self.load_of(required), self.output_for(model, load.on(Axis::Weight)));
        // A reply needs some room beside a long prompt.
        let least_output = self.ledger.limits(model).least_output(model);
        let least_output = least_output.max(minimal.on(Axis::Weight) / 16).min(output);
        Loads {
            load: load.with(Axis::Output, output),
            minimal: minimal.with(Axis::Output, least_output),
        }
    }

    /// What to remember of the request until its reply comes.
    pub fn as_sent(&self, model: &Model, loads: Loads, has_closing: bool) -> Sent {
        let is_of_this_turn =
            |item: &&Item| item.reference().is_some_and(|it| self.task.contains(&it));
        let task =
            self.items.iter().filter(|it| it.is_task && !it.is_required).filter(is_of_this_turn);
        let is_said = |item: &Item| !matches!(item.kind(), Kind::Reasoning(_));
        let only_adds = self.ledger.usage.single.is_some_and(|earlier| {
            let added = self.items.get(earlier.0..).unwrap_or_default();
            added.iter().any(is_said) && self.shape(earlier.0) == earlier
        });
        let is_for_room = |event: &Event| match event {
            Event::Cut(cut) => cut.rung != Rung::Cap && !cut.is_for_images,
            other => matches!(other, Event::Handoff(_)),
        };
        let may_be_capped =
            |item: &&Item| matches!(item.kind(), Kind::ToolResult(_)) && item.original.is_some();
        let results = self.items.iter().filter(may_be_capped);
        let image_bytes = self.views().map(|view| view.image_bytes).sum();
        // No text has more tokens than bytes.
        let text_bytes = loads.load.on(Axis::Bytes).saturating_sub(image_bytes);
        Sent {
            model: model.clone(),
            load: loads.load,
            minimal: loads.minimal,
            least_tokens: self.views().map(|view| view.least(self.meter).tokens).sum(),
            most_tokens: loads.load.on(Axis::Weight) + text_bytes,
            image_bytes,
            longest_result: results.map(|item| item.view.text_tokens).max().unwrap_or(0),
            spared_images: task.map(|item| u64::from(item.view.images)).sum(),
            // No later request repeats a nudge, so none can have this shape.
            shape: self.shape(if has_closing { usize::MAX } else { self.items.len() }),
            only_adds,
            is_cut_to_target: !only_adds && self.events.iter().any(is_for_room),
        }
    }

    fn views(&self) -> impl Iterator<Item = &View> {
        self.items.iter().map(|item| &*item.view)
    }

    fn load_of<'v>(&self, views: impl Iterator<Item = &'v View>) -> Load {
        let add = |sum: Load, view: &View| {
            let own = [view.weight_for(&self.room), 0, view.bytes, view.images.into(), 1];
            sum.zip(Load(own), u64::saturating_add)
        };
        views.fold(Load([self.overhead.weight, 0, self.overhead.bytes, 0, 0]), add)
    }

    /// Of the first `messages` of the request. Providers may strip reasoning once the user has spoken
    /// again, so that changes it too.
    fn shape(&self, messages: usize) -> (usize, u32) {
        let (mut hash, mut is_old) = (self.overhead.weight, true);
        for item in self.items.iter().take(messages) {
            is_old &= item.reference() != self.current;
            // A marker may take as many bytes as the text that it replaces, so the weight counts too.
            let size = (item.view.weight << 32) ^ item.view.bytes;
            let word = size << 1 | u64::from(is_old && item.view.least(self.meter).may_be_stripped);
            hash = item.source.mixed_with(hash ^ word);
        }
        (messages, (hash >> 32) as u32)
    }
}
