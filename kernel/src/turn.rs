//! One turn: refs, fold, cap, nudge, emergency rungs.

use crate::compress::{self, Prompting};
use crate::draft::{Draft, FRAMING_TOKENS, Saving, View};
use crate::heal::Size;
use crate::state::{Part, Pending, Source};
use crate::{
    Accuracy, Conversation, Export, Kernel, Meter, Nudge, OnExportFailure, Outcome, Ref, Refusal,
    Request, State, Tokens, export, rungs,
};

/// What a request is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Turn,
    Summary,
}

/// History no larger than a handoff note is not worth leaving behind.
const NOTE_TOKENS: Tokens = 64;

enum Plan {
    /// With the views of its new cuts.
    Send(Request, Box<Pending>, Vec<View>),
    Export(Export),
    Refuse(Refusal),
}

impl<M: Meter> Kernel<M> {
    /// Works out the next request. Call it before every request, retries included.
    ///
    /// Its cuts last only if the provider accepts it, and are then repeated byte for byte.
    pub fn turn(&self, state: &mut State, conversation: &Conversation) -> Outcome {
        self.prepare(state, conversation, Purpose::Turn)
    }

    /// The messages that the last resort would have to choose from if the turn ran now, largest
    /// first. Empty if the gentler rungs are enough, so that no export is worth writing for it.
    pub fn find_last_resort_candidates(
        &self,
        state: &State,
        conversation: &Conversation,
    ) -> Vec<Ref> {
        let mut state = state.clone();
        let mut draft = self.draft(&mut state, conversation);
        rungs::cap::run(&mut draft);
        if draft.is_emergency() {
            rungs::tool_results::run(&mut draft);
        }
        if !(draft.is_emergency() && self.policy.last_resort) {
            return Vec::new();
        }
        let candidates = rungs::last_resort::candidates(&draft);
        candidates.into_iter().filter_map(|index| draft.items[index].reference()).collect()
    }

    /// The history with its blocks folded and its stored cuts repeated.
    pub(crate) fn draft<'a>(
        &'a self,
        state: &'a mut State,
        conversation: &Conversation,
    ) -> Draft<'a> {
        Draft::new(&self.policy, &self.meter, state, conversation)
    }

    pub(crate) fn prepare(
        &self,
        state: &mut State,
        conversation: &Conversation,
        purpose: Purpose,
    ) -> Outcome {
        let mut draft = self.draft(state, conversation);
        draft.saving = match (conversation.export_failure, self.policy.on_export_failure) {
            (None, _) => Saving::Possible,
            (Some(_), OnExportFailure::Cut) => Saving::Waived,
            (Some(_), OnExportFailure::Keep) => Saving::Blocked,
        };
        // A guess is not worth a handoff: the provider may well take the request.
        let drops_guess = draft.room.rests_on_guess() && draft.core_size() > draft.target();
        if drops_guess {
            draft.room = draft.room.without_guess();
            draft.reweigh();
        }
        let plan = plan(draft, conversation, purpose);
        let learned = state.ledger.learned_mut(conversation.model);
        if drops_guess {
            learned.drop_guess();
        }
        match plan {
            Plan::Export(export) => Outcome::ExportFirst(export),
            Plan::Refuse(refusal) => {
                // The next try starts afresh, so that no refusal stands for good.
                learned.end_trouble();
                Outcome::Refuse(refusal)
            }
            Plan::Send(request, pending, views) => {
                (state.ledger.pending, state.cache.pending_views) = (Some(*pending), views);
                Outcome::Send(request)
            }
        }
    }
}

fn plan(mut draft: Draft, conversation: &Conversation, purpose: Purpose) -> Plan {
    let cannot_fit = |draft: &Draft| {
        let (tokens, budget) = (draft.core_size(), draft.room.budget.firm());
        Plan::Refuse(Refusal::CannotFit { tokens, budget })
    };
    if is_surely_too_large(&draft) {
        return cannot_fit(&draft);
    }
    rungs::cap::run(&mut draft);

    let (mut nudge, prompting) = match purpose {
        Purpose::Turn => compress::nudge(&draft),
        Purpose::Summary => (None, draft.ledger.prompting.clone()),
    };
    let mut appended = match purpose {
        Purpose::Turn => nudge.as_ref().map(Nudge::message),
        Purpose::Summary => Some(compress::full_instruction()),
    }
    .map(|message| View::of(message, draft.meter));
    draft.appended = appended.as_ref().map_or(0, |view| draft.weigh(None, view));

    rungs::descend(&mut draft, purpose == Purpose::Turn);

    // A nudge is advice. It must never be what makes a request too large.
    let crowded = draft.size + draft.appended >= draft.trigger() || draft.handoff.is_some();
    if purpose == Purpose::Turn && crowded {
        (nudge, appended, draft.appended) = (None, None, 0);
    }
    if purpose == Purpose::Summary {
        draft.needs_export |= draft.saving == Saving::Possible && export::has_unsaved(&draft);
    }

    let (size, weight) = (measure(&draft, appended.as_ref()), draft.size + draft.appended);
    let blocked = conversation.export_failure.filter(|_| draft.saving == Saving::Blocked);
    // An estimate alone refuses no turn: an oversized request goes out unless it was just rejected.
    let hopeless = match purpose {
        Purpose::Turn => weight > draft.budget() && draft.room.just_rejected(&size),
        Purpose::Summary => weight > draft.budget() || blocked.is_some(),
    };
    if hopeless {
        return match blocked {
            Some(reason) => Plan::Refuse(Refusal::ExportFailed { reason: reason.to_owned() }),
            None if draft.core_size() > draft.room.budget.firm() => cannot_fit(&draft),
            None => Plan::Refuse(Refusal::NoRungLeft { tokens: weight, budget: draft.budget() }),
        };
    }
    if draft.needs_export {
        return Plan::Export(export::unsaved(&draft));
    }
    send(draft, conversation, size, (nudge, appended), prompting)
}

/// True only on the word of the provider or its own tokenizer.
fn is_surely_too_large(draft: &Draft) -> bool {
    let counted = || {
        let core = (0..draft.items.len()).filter(|&index| draft.is_core(index));
        draft.overhead.0 - FRAMING_TOKENS
            + core.map(|index| draft.items[index].view.text_tokens).sum::<Tokens>()
    };
    draft.room.refused_alone(draft.current_ref())
        || (draft.meter.accuracy() == Accuracy::Exact && counted() > draft.room.budget.firm())
}

fn measure(draft: &Draft, appended: Option<&View>) -> Size {
    let views = draft.items.iter().map(|item| &item.view).chain(appended);
    let (metered, bytes) = views.fold((draft.overhead.0, draft.overhead.1), |sums, view| {
        (sums.0 + view.metered, sums.1 + view.bytes)
    });
    let tokens = draft.tokens(appended);
    Size { tokens, metered, bytes, output: draft.room.output_for(tokens, draft.current_ref()) }
}

/// Whether nothing beside the core is worth leaving behind.
fn is_bare(draft: &Draft) -> bool {
    let history = || (0..draft.items.len()).filter(|&index| !draft.is_core(index));
    let left = history().try_fold(NOTE_TOKENS, |left, index| {
        left.checked_sub(draft.items[index].size.max(draft.items[index].view.likely))
    });
    left.is_some() || history().all(|index| draft.is_note(index))
}

fn send(
    draft: Draft,
    conversation: &Conversation,
    size: Size,
    (nudge, appended): (Option<Nudge>, Option<View>),
    prompting: Prompting,
) -> Plan {
    let mut pending = Pending {
        model: conversation.model.clone(),
        size,
        current: draft.current_ref(),
        is_bare: is_bare(&draft) && appended.is_none(),
        parts: Vec::with_capacity(draft.items.len()),
        overhead: draft.overhead.0,
        extra: appended.as_ref().map_or(0, |view| view.metered),
        cuts: Vec::new(),
        handoff: draft.handoff,
        prompting,
    };
    let mut messages = Vec::with_capacity(draft.items.len() + 1);
    let mut cut_views = Vec::new();
    for item in draft.items {
        if matches!(item.source, Source::Block(id) if id.index() == draft.ledger.blocks.len()) {
            pending.extra += item.view.metered;
        } else {
            pending.parts.push(Part::of(item.source, &item.view));
        }
        if let Some((reference, cut)) = item.reference().zip(item.new_cut) {
            pending.cuts.push((reference, *cut));
            cut_views.push(item.view.clone());
        }
        messages.push(item.view.message);
    }
    messages.extend(appended.map(|view| view.message));
    let request = Request {
        messages,
        max_output: size.output,
        tokens: draft.size + draft.appended,
        budget: draft.room.budget,
        events: draft.events,
        nudge,
        drop_stale_reasoning: draft.room.drop_stale_reasoning,
    };
    Plan::Send(request, Box::new(pending), cut_views)
}
