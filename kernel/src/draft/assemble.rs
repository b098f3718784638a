//! Starts a draft: the history with its blocks folded and its stored cuts repeated.

use std::cell::Cell;

use super::{Draft, ExportStatus, Item, roles};
use crate::cut::marker::{export_path, note_heading};
use crate::cut::{Original, Shortening};
use crate::message::KERNEL_ID_PREFIX;
use crate::state::{BlockKind, Cache, Ledger, Placed, Source, State};
use crate::view::{View, ViewRef};
use crate::{Conversation, Kernel, Kind, Message, Meter, Protection, Ref, Role};

impl<M: Meter> Kernel<M> {
    pub(crate) fn draft<'a>(
        &'a self,
        state: &'a mut State,
        conversation: &Conversation,
    ) -> Draft<'a> {
        let meter: &dyn Meter = &self.meter;
        state.settle();
        state.align(conversation, meter);
        let State { ledger, cache } = state;
        let Cache {
            history,
            unfolded,
            message_views,
            block_views,
            schemas,
            bare_note,
            tried_cuts,
            ..
        } = cache;
        let (ledger, history, tags) = (&*ledger, &*history, conversation.tags);
        let (message_views, block_views) = (&*message_views, &*block_views);
        let wanted = conversation.schemas;
        schemas.take_if(|view| {
            let known = view.message.text();
            wanted.map_or(!known.is_empty(), |wanted| known != wanted)
        });

        let system = history.iter().take_while(|p| *p.message.kind() == Kind::System).count();
        let last_user = history.iter().rposition(|placed| users_own(placed).is_some());
        let roots = ledger.roots();
        let mut shown = vec![false; roots.len()];
        let mut items = Vec::with_capacity(unfolded.len());
        let mut notes = Vec::new();
        unfolded.retain(|&position| {
            let placed = &history[position as usize];
            let Some(source) = placed.source else { return false };
            // After the host rewinds, such a message may be one that was cut or folded.
            let is_required = (position as usize) < system || Some(position as usize) == last_user;
            let (source, view) = match (source, ledger.cover(source).filter(|_| !is_required)) {
                (Source::Block(block), _) | (_, Some(block)) => {
                    let root = roots[block.index()];
                    if std::mem::replace(&mut shown[root.index()], true) {
                        return false;
                    }
                    let view = block_views[root.index()].get_or_init(|| {
                        View::of(Message::added(root, ledger.block(root).text.clone()), meter)
                    });
                    (Source::Block(root), ViewRef::Cached(view))
                }
                (Source::Message(reference), None) => {
                    let cut = ledger.entry(reference).cut.as_deref().filter(|_| !placed.frozen);
                    let render = |cut: Option<&Shortening>| {
                        let original = &placed.message;
                        let apply =
                            |cut: &Shortening| cut.apply(&Original::new(original), &ledger.exports);
                        let message = cut.map_or_else(|| original.clone(), apply);
                        View::tagged(message, reference, tags, meter)
                    };
                    let cached = &message_views[reference.index()];
                    let view = match cut {
                        Some(_) if is_required => ViewRef::New(render(None).into()),
                        _ => ViewRef::Cached(cached.get_or_init(|| render(cut))),
                    };
                    (source, view)
                }
            };
            let is_message = matches!(source, Source::Message(_));
            let protections = conversation.protections.filter(|_| is_message);
            let protection = protections.and_then(|all| all.get(placed.message.id()));
            let original = Some(&placed.message)
                .filter(|_| is_message && !placed.frozen && protection.is_none());
            items.push(Item {
                source,
                original,
                view,
                size: 0,
                is_required,
                is_task: false,
                is_kept_by_host: protection == Some(&Protection::Kept),
                new_cut: None,
            });
            if let Source::Block(id) = source {
                let earlier = &items[..items.len() - 1];
                let at = match ledger.block(id).kind {
                    // The host handed it back where it stood.
                    BlockKind::Handoff if placed.source == Some(source) => earlier.len(),
                    // A note leads, since it may cover half of a batch.
                    BlockKind::Handoff => {
                        notes.extend(ledger.block(id).follows.map(|prompt| (source, prompt)));
                        after_opening(earlier, ledger)
                    }
                    _ => start_of_open_batch(earlier),
                };
                items[at..].rotate_right(1);
            }
            true
        });
        for (note, prompt) in notes {
            move_behind(&mut items, note, prompt, ledger);
        }

        let (model, limits) = (conversation.model, ledger.limits(conversation.model));
        let ceiling = ledger.ceiling(model);
        let filler = || (View::of(roles::filler(Kind::User, ""), meter), 0);
        let mut draft = Draft {
            policy: &self.policy,
            meter,
            ledger,
            history,
            ceiling,
            room: limits.budget(model, ceiling),
            tags,
            has_tools: conversation.has_nudge_text && self.policy.nudge_repeats > 0,
            items,
            uncut: Vec::new(),
            tried_cuts: Cell::from_mut(tried_cuts),
            bare_note: bare_note.get_or_insert_with(|| longest_bare_note(ledger, meter)),
            current: last_user.and_then(|place| users_own(&history[place])),
            task: task(ledger, history),
            overhead: schemas
                .get_or_insert_with(|| {
                    View::of(Message::added("schemas", wanted.cloned().unwrap_or_default()), meter)
                })
                .clone(),
            fillers: limits.strict_roles.then(filler),
            size: 0,
            appended: 0,
            events: Vec::new(),
            handoff: None,
            saving: ExportStatus::Possible,
            needs_export: false,
            is_dropping_images: false,
            has_met_floor: false,
        };
        draft.reweigh();
        // A guess is not worth a handoff: the provider may well take the request. That it truncated
        // the last one is no guess, though a host that streams could not send it again.
        let is_too_tight = draft.required_size() > draft.target()
            || draft.room.images.is_some_and(|most| draft.required_images() > most);
        if is_too_tight && ledger.usage.truncated_to.is_none() {
            draft.ceiling = ledger.attempt.retry.ceiling;
            draft.room = limits.budget(model, draft.ceiling);
            draft.reweigh();
        }
        draft
    }
}

fn longest_bare_note(ledger: &Ledger, meter: &dyn Meter) -> View {
    let path = export_path(&ledger.exports, u32::MAX);
    View::of(Message::added("note", note_heading(Some(path), 999_999, 999)), meter)
}

/// Where a handoff's note stands, given the items ahead of the first that it covers.
pub(super) fn after_opening(items: &[Item], ledger: &Ledger) -> usize {
    let leads = |item: &&Item| match item.kind() {
        Kind::System => item.is_required,
        _ => item.reference().is_some_and(|reference| ledger.entry(reference).opens),
    };
    items.iter().take_while(leads).count()
}

/// Moves a note behind a later prompt, or behind the summary that has since taken that prompt's place.
fn move_behind(items: &mut [Item], note: Source, prompt: Ref, ledger: &Ledger) {
    let prompt = Some(Source::Message(prompt)).filter(|&prompt| ledger.holds(prompt));
    let outwards = std::iter::successors(prompt, |&it| ledger.cover(it).map(Source::Block));
    let index_of = |source| items.iter().position(|item| item.source == source);
    if let Some((from, to)) = index_of(note).zip(outwards.filter_map(index_of).next())
        && from < to
    {
        items[from..=to].rotate_left(1);
    }
}

/// A summary of the half of a batch that a handoff kept may outlive that handoff.
fn start_of_open_batch(items: &[Item]) -> usize {
    let is_open = matches!(items.last().map(Item::kind), Some(Kind::ToolCall(_)));
    let is_reply = |item: &&Item| is_open && item.kind().role() == Role::Assistant;
    items.len() - items.iter().rev().take_while(is_reply).count()
}

fn users_own(Placed { message, source, .. }: &Placed) -> Option<Ref> {
    let Some(Source::Message(reference)) = *source else { return None };
    (*message.kind() == Kind::User && !message.id().starts_with(KERNEL_ID_PREFIX))
        .then_some(reference)
}

/// The user's earlier messages whose turn the last one interrupts, oldest first.
fn task(ledger: &Ledger, history: &[Placed]) -> Vec<Ref> {
    let mut said = history.iter().rev().filter_map(users_own);
    let mut task = Vec::new();
    let mut later = said.next();
    while later.is_some_and(|reference| ledger.entry(reference).interrupts) {
        later = said.next();
        task.extend(later);
    }
    task.reverse();
    task
}
