//! Starts a draft: the history with its blocks folded and its stored cuts repeated.

use super::{Draft, FRAMING_TOKENS, Item, Saving, View};
use crate::cut::Shortening;
use crate::message::KERNEL_ID_PREFIX;
use crate::state::{Cache, Placed, Source, State};
use crate::{Conversation, Kind, Message, Meter, Policy, Text, Tokens};

impl<'a> Draft<'a> {
    pub fn new(
        policy: &'a Policy,
        meter: &'a dyn Meter,
        state: &'a mut State,
        conversation: &Conversation,
    ) -> Self {
        state.settle();
        state.use_meter(meter, conversation);
        state.align(conversation.messages);
        let State { ledger, cache } = state;
        let (schema_tokens, schema_bytes) =
            conversation.schemas.map_or((0, 0), |schemas| measure_schemas(cache, schemas, meter));
        let Cache { history, unfolded, message_views, block_views, .. } = cache;
        let (ledger, history, tags) = (&*ledger, &*history, conversation.tags);

        let last_user = history.iter().rposition(is_users_own);
        let roots = ledger.roots();
        let mut shown = vec![false; roots.len()];
        let (mut items, mut current) = (Vec::with_capacity(unfolded.len()), None);
        unfolded.retain(|&position| {
            let placed = &history[position as usize];
            let Some(source) = placed.source else { return false };
            // After the host rewinds, the last user message may be one that was cut or folded.
            let is_current = Some(position as usize) == last_user;
            let (source, view) = match (source, ledger.cover(source).filter(|_| !is_current)) {
                (Source::Block(block), _) | (_, Some(block)) => {
                    let root = roots[block.index()];
                    if std::mem::replace(&mut shown[root.index()], true) {
                        return false;
                    }
                    let view = block_views[root.index()].get_or_insert_with(|| {
                        View::of(Message::added(root, ledger.block(root).text.clone()), meter)
                    });
                    (Source::Block(root), view.clone())
                }
                (Source::Message(reference), None) => {
                    let cut = ledger.entry(reference).cut.as_deref().filter(|_| !placed.frozen);
                    let render = |cut: Option<&Shortening>| {
                        let original = &placed.message;
                        let apply = |cut: &Shortening| cut.apply(original, &ledger.exports);
                        let message = cut.map_or_else(|| original.clone(), apply);
                        View::tagged(message, reference, tags, meter)
                    };
                    let cached = &mut message_views[reference.index()];
                    let view = match cut {
                        Some(_) if is_current => render(None),
                        _ => cached.get_or_insert_with(|| render(cut)).clone(),
                    };
                    (source, view)
                }
            };
            if is_current {
                current = Some(items.len());
            }
            let has_original = matches!(source, Source::Message(_)) && !placed.frozen;
            let original = has_original.then_some(&placed.message);
            items.push(Item { source, original, view, size: 0, new_cut: None });
            true
        });

        let mut draft = Self {
            policy,
            meter,
            ledger,
            history,
            room: ledger.room(conversation.model),
            tags,
            items,
            current,
            overhead: (schema_tokens + FRAMING_TOKENS, schema_bytes, 0),
            size: 0,
            added_to_text: 0,
            appended: 0,
            events: Vec::new(),
            handoff: None,
            saving: Saving::Possible,
            needs_export: false,
        };
        draft.reweigh();
        draft
    }
}

fn is_users_own(Placed { message, .. }: &Placed) -> bool {
    matches!(message.kind(), Kind::User) && !message.id().starts_with(KERNEL_ID_PREFIX)
}

/// Their tokens and bytes.
fn measure_schemas(cache: &mut Cache, schemas: &Text, meter: &dyn Meter) -> (Tokens, u64) {
    let counted = cache.schemas.take().filter(|(text, _)| text == schemas);
    let tokens = counted.map_or_else(|| meter.count(schemas), |(_, tokens)| tokens);
    cache.schemas = Some((schemas.clone(), tokens));
    (tokens, schemas.len() as u64)
}
