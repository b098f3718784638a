//! One turn: refs, fold, cap, emergency rungs, nudge.

use crate::draft::{Draft, ExportStatus, roles};
use crate::heal::{Axis, Limits, Load, Sent};
use crate::measure::Loads;
use crate::restore::lost_task;
use crate::state::{NudgeHistory, Pending, Source};
use crate::view::View;
use crate::{
    Accuracy, Conversation, Export, Kernel, Message, Meter, Nudge, Outcome, Ref, Refusal, Request,
    State, Tokens, compress, export, rungs,
};

/// What a request is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Turn,
    Summary,
}

enum Plan {
    /// With the views of its new cuts.
    Send(Request, Box<Pending>, Vec<View>),
    Export(Export),
    Refuse(Refusal),
    /// It is no smaller than a request that was too large, though the minimal one may be.
    TooLarge {
        refusal: Refusal,
        budget: Tokens,
        minimal: Load,
    },
}

/// What the kernel asks of the model at the end of a request.
struct Closing {
    nudge: Option<Nudge>,
    view: Option<View>,
    /// What to remember if the request is accepted.
    nudges: NudgeHistory,
}

impl<M: Meter> Kernel<M> {
    /// Works out the next request. Call it before every request, retries included.
    ///
    /// Its cuts last only if the provider accepts it, and are then repeated byte for byte.
    pub fn turn(&self, state: &mut State, conversation: &Conversation) -> Outcome {
        self.prepare(state, conversation, Purpose::Turn)
    }

    /// The request that asks the model for a summary of everything: the first half of a full
    /// compression. It must fit like any other, so it follows whatever cuts that takes. Handle it
    /// as you would a [`turn`](Self::turn), then pass the reply to
    /// [`compress_all`](Self::compress_all).
    pub fn summary_request(&self, state: &mut State, conversation: &Conversation) -> Outcome {
        self.prepare(state, conversation, Purpose::Summary)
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

    fn prepare(&self, state: &mut State, conversation: &Conversation, purpose: Purpose) -> Outcome {
        state.settle();
        state.ledger.begin_attempt(conversation);
        if state.ledger.attempt.retry.is_probing {
            let output = state.ledger.limits(conversation.model).least_output(conversation.model);
            return Outcome::Send(probe(
                state.ledger.room(conversation.model),
                output,
                &self.meter,
            ));
        }
        let mut first_refusal = None;
        let refusal = loop {
            match self.plan_with_restored(state, conversation, purpose) {
                Plan::Export(export) => return Outcome::ExportFirst(export),
                Plan::Send(request, pending, views) => {
                    (state.ledger.pending, state.cache.pending_views) = (Some(*pending), views);
                    return Outcome::Send(request);
                }
                Plan::Refuse(refusal) => break refusal,
                Plan::TooLarge { refusal, budget, minimal } => {
                    let is_proved = matches!(refusal, Refusal::CannotFit { .. });
                    first_refusal.take_if(|_| is_proved);
                    let refusal = first_refusal.get_or_insert(refusal);
                    let retry = &mut state.ledger.attempt.retry;
                    if purpose == Purpose::Summary || !retry.tighten(budget, minimal) {
                        break refusal.clone();
                    }
                }
            }
        };
        // The next try starts afresh, so that no refusal stands for good.
        state.ledger.attempt = Default::default();
        Outcome::Refuse(refusal)
    }

    /// Brings back what was cut for less room than there now is.
    fn plan_with_restored(
        &self,
        state: &mut State,
        conversation: &Conversation,
        purpose: Purpose,
    ) -> Plan {
        let draft = self.draft(state, conversation);
        let lasting = draft.ledger.lasting_limits(conversation.model);
        let room = lasting.zip(draft.ledger.attempt.retry.ceiling, u64::min);
        let has_lost = |at: usize| draft.is_note(at) || draft.cut_of(&draft.items[at]).is_some();
        let may_restore =
            room.exceeds(draft.ledger.cut_for) && (0..draft.items.len()).any(has_lost);
        // Cuts that were made for one retry stay, but the model must know what it is working on.
        let may_restore_task =
            room.exceeds(draft.ledger.accepted_under) && lost_task(&draft).is_some();
        if !(may_restore || may_restore_task) {
            return self.plan(draft, conversation, purpose, Vec::new());
        }
        // What comes back stays only if the request is accepted, so this plans on a copy.
        let images = draft.images();
        let mut copy = state.clone();
        let mut restored =
            if may_restore { self.restore(&mut copy, conversation) } else { Vec::new() };
        restored.extend(self.restore_task(&mut copy, conversation));
        let mut plan =
            self.plan(self.draft(&mut copy, conversation), conversation, purpose, restored);
        // If it is too large, the images that came back go again before any other does.
        if let Plan::Send(_, pending, _) = &mut plan
            && let Some(sent) = pending.sent.as_mut().filter(|it| it.load.on(Axis::Images) > images)
        {
            let beside_minimal = images.saturating_sub(sent.minimal.on(Axis::Images));
            sent.spared_images = sent.spared_images.max(beside_minimal);
        }
        plan
    }

    fn plan(
        &self,
        mut draft: Draft,
        conversation: &Conversation,
        purpose: Purpose,
        restored: Vec<Source>,
    ) -> Plan {
        draft.saving = ExportStatus::of(conversation, &self.policy);
        let cannot_fit = |draft: &Draft| {
            let (tokens, budget) = (draft.required_size(), draft.room.without_guess());
            Refusal::CannotFit { tokens, budget }
        };
        if is_too_large_by_exact_count(&draft) {
            return Plan::Refuse(cannot_fit(&draft));
        }
        rungs::cap::run(&mut draft);
        rungs::images::run(&mut draft);
        let closing = match purpose {
            Purpose::Turn => {
                let uncut = draft.size;
                rungs::descend(&mut draft, true);
                nudge(&mut draft, conversation, uncut)
            }
            Purpose::Summary => {
                let view = append(&mut draft, compress::full_instruction());
                rungs::descend(&mut draft, false);
                Closing { nudge: None, view: Some(view), nudges: draft.ledger.nudges.clone() }
            }
        };
        if purpose == Purpose::Summary
            || (closing.nudge.is_some() && conversation.exports_summarised)
        {
            draft.needs_export |=
                draft.saving == ExportStatus::Possible && export::has_unsaved(&draft);
        }

        draft.needs_export |= draft.saving == ExportStatus::Possible
            && draft.ledger.blocks.iter().any(|block| block.awaits_export);

        let loads @ Loads { load, minimal } =
            draft.loads(conversation.model, closing.view.as_ref());
        let (weight, budget) = (draft.size + draft.appended, draft.budget());
        let blocked = conversation.export_failure.filter(|_| draft.saving == ExportStatus::Blocked);
        // An estimate alone refuses no turn: an oversized request goes out unless one that was no
        // larger has just been rejected.
        let retry = &draft.ledger.attempt.retry;
        let was_tried = retry.failed.is_some_and(|it| !it.exceeds(load))
            || (retry.is_last && draft.handoff.is_none());
        let is_hopeless = match purpose {
            Purpose::Turn => was_tried,
            Purpose::Summary => was_tried || weight > budget || blocked.is_some(),
        };
        let has_slack = |axis| load.on(axis) > minimal.on(axis);
        let may_shrink = has_slack(Axis::Weight)
            || has_slack(Axis::Images)
            || (has_slack(Axis::Bytes) && draft.room.bytes.is_some())
            || (has_slack(Axis::Messages) && draft.room.messages.is_some());
        match blocked {
            _ if !is_hopeless && draft.needs_export => Plan::Export(export::unsaved(&draft)),
            _ if !is_hopeless => {
                draft.finish_cuts();
                let sent = draft.as_sent(conversation.model, loads, closing.view.is_some());
                send(draft, sent, closing, restored)
            }
            // A budget of 0 goes straight to the minimal request.
            _ if purpose == Purpose::Turn && !may_shrink => match rungs::may_be_over_a_note(&draft)
            {
                true => Plan::TooLarge { refusal: cannot_fit(&draft), budget: 0, minimal },
                false => Plan::Refuse(cannot_fit(&draft)),
            },
            Some(reason) => Plan::Refuse(Refusal::ExportFailed { reason: reason.into() }),
            None => Plan::TooLarge {
                refusal: Refusal::NoRungLeft { tokens: weight, budget },
                budget,
                minimal,
            },
        }
    }
}

/// A tiny request, with none of the conversation in it.
fn probe(budget: crate::Budget, output: Tokens, meter: &dyn Meter) -> Request {
    let view = View::of(Message::added("probe", "Reply with the word OK."), meter);
    Request {
        tokens: view.weight,
        messages: vec![view.message],
        max_output: output.min(Limits::LEAST_OUTPUT),
        budget,
        events: Vec::new(),
        nudge: None,
        drop_stale_reasoning: false,
        is_probe: true,
    }
}

fn is_too_large_by_exact_count(draft: &Draft) -> bool {
    let required = draft.required().map(|item| &*item.view).chain([&draft.overhead]);
    draft.meter.accuracy() == Accuracy::Exact
        && required.map(|view| view.text_tokens).sum::<Tokens>() > draft.room.without_guess()
}

/// It comes after the rungs, so that its ranges are those of the request as it is sent.
fn nudge(draft: &mut Draft, conversation: &Conversation, uncut: Tokens) -> Closing {
    let (mut nudge, nudges) = compress::nudge(draft, uncut);
    let message = nudge.as_ref().filter(|_| conversation.has_nudge_text).map(Nudge::message);
    let mut view = message.map(|message| append(draft, message));
    // A nudge is advice. It must never be what makes a request too large.
    if draft.size + draft.appended >= draft.trigger() || draft.has_too_many_messages() {
        (nudge, view, draft.appended) = (None, None, 0);
    }
    Closing { nudge, view, nudges }
}

fn append(draft: &mut Draft, message: Message) -> View {
    let view = View::of(message, draft.meter);
    let filler = if draft.ends_on_users_side() { draft.filler_weight() } else { 0 };
    draft.appended = draft.weigh(&view) + filler;
    view
}

fn send(draft: Draft, sent: Sent, closing: Closing, mut restored: Vec<Source>) -> Plan {
    let (max_output, limits) = (sent.load.on(Axis::Output), draft.ledger.limits(&sent.model));
    // A message that was cut may have become the last prompt. Its cut must not return unreported.
    let were_cut = draft.required().filter(|item| draft.cut_of(item).is_some());
    restored.extend(were_cut.map(|item| item.source));
    let mut pending = Pending {
        sent: Some(sent),
        restored,
        cuts: Vec::new(),
        handoff: draft.handoff,
        nudges: closing.nudges,
    };
    let mut messages = Vec::with_capacity(draft.items.len() + 1);
    let mut cut_views = Vec::new();
    for item in draft.items {
        messages.push(item.view.message.clone());
        if let Some((reference, cut)) = item.reference().zip(item.new_cut) {
            pending.cuts.push((reference, *cut));
            cut_views.push(View::clone(&item.view));
        }
    }
    messages.extend(closing.view.map(|view| view.message));

    let request = Request {
        messages: if limits.strict_roles { roles::alternate(messages) } else { messages },
        max_output,
        tokens: draft.size + draft.appended,
        budget: draft.room,
        events: draft.events,
        nudge: closing.nudge,
        drop_stale_reasoning: limits.drop_stale_reasoning,
        is_probe: false,
    };
    Plan::Send(request, Box::new(pending), cut_views)
}
