//! Asks the subject twice for what should be the same request.

use overbrim_kernel::{Kind, Message};

use super::{Run, TurnResult};
use crate::judge::trace::{Probe, ProbeKind, Purpose, RecordedRequest, TraceEntry};
use crate::play::subject::{Action, Request, Turn};
use crate::provider::Cause;

/// How many of a subject's marked requests are handed back to it.
const MAX_MARKED: usize = 8;
/// A rerun copies the subject's whole state, so the longer the history, the fewer requests get one.
const MESSAGES_A_SKIPPED_RERUN: usize = 100;
/// In a history of so many messages, search makes only one in [`SAMPLE`] of the probes.
const LEAST_MESSAGES_TO_SAMPLE: usize = 25;
const SAMPLE: usize = 4;

/// A request in which a subject without our ladder left a new marker.
pub(super) struct Marked {
    turn: usize,
    budget: u64,
    messages: Vec<Message>,
}

impl Run<'_> {
    /// One in so many probes is made. Whatever they show, all of them would show too.
    fn stride(&self) -> usize {
        let is_long = self.host.history.messages().len() >= LEAST_MESSAGES_TO_SAMPLE;
        if self.options.samples_probes && is_long { SAMPLE } else { 1 }
    }

    /// Whether a restart that keeps the state is left out of turn `number`. It never is the first
    /// time that a step is played.
    pub(super) fn skips_restart(&self, number: usize) -> bool {
        let is_repeated = matches!(&self.host.plan.turns[..number], [.., (a, _), (b, _)] if a == b);
        is_repeated && !number.is_multiple_of(self.stride())
    }

    pub(super) fn decide_after_restart(&mut self, purpose: Purpose) -> TurnResult<Action> {
        let ask = self.host.ask(purpose, &self.recorder);
        let without = self.subject.rehearse_restart(&ask)?;
        self.subject.restart()?;
        let with = self.subject.turn(&ask)?;
        let difference = match (&without, &with) {
            (Action::Send(a), Action::Send(b)) if a.max_output != b.max_output => Some(format!(
                "it asks for {:?} tokens of output, not {:?}",
                b.max_output, a.max_output
            )),
            (Action::Send(a), Action::Send(b)) => first_difference(&a.messages, &b.messages),
            (Action::Export(a), Action::Export(b)) => {
                (a != b).then(|| "it exports another text".into())
            }
            (a, b) => (name(a) != name(b))
                .then(|| format!("it {}, where it otherwise {}", name(b), name(a))),
        };
        self.recorder.log(TraceEntry::Probe(Probe { kind: ProbeKind::Restart, difference }));
        Ok(with)
    }

    /// Where something was cut, hands the subject its own output as the history.
    pub(super) fn rerun(
        &mut self,
        request: &RecordedRequest,
        proposal: &Request,
    ) -> TurnResult<Option<Probe>> {
        let purpose = request.purpose;
        // A request that was too large is no output to hand back: it may well be cut further.
        if purpose != Purpose::Turn || request.reply.cause().is_some_and(Cause::is_size) {
            return Ok(None);
        }
        if !self.features.ladder {
            self.keep_if_marked(request, proposal);
            return Ok(None);
        }
        let stride = self.stride() * (1 + request.history_len / MESSAGES_A_SKIPPED_RERUN);
        if !request.number.is_multiple_of(stride) {
            return Ok(None);
        }
        if !self.recorder.rewrites_the_prefix() && self.recorder.new_cuts(request).next().is_none()
        {
            return Ok(None);
        }
        let messages = without_nudge(proposal);
        let exported = self.has_export_failed.then_some(Err("as before"));
        let again = self.subject.rehearse(&Turn {
            messages,
            exported,
            ..self.host.ask(purpose, &self.recorder)
        })?;
        let difference = match &again {
            Action::Send(again) => first_difference(messages, without_nudge(again)),
            // It takes its own output for a new request, with summaries still to be had.
            Action::SummariseWith(_) | Action::Export(_) if self.host.setup.is_without_tools => {
                None
            }
            other => Some(format!("it {}", name(other))),
        };
        Ok(Some(Probe { kind: ProbeKind::Rerun, difference }))
    }

    fn keep_if_marked(&mut self, request: &RecordedRequest, proposal: &Request) {
        let Some(marker) = &self.options.criteria.marker else { return };
        if self.marked.len() < MAX_MARKED
            && self.recorder.new_cuts(request).any(|sent| marker.is_match(sent.message.text()))
        {
            self.marked.push(Marked {
                turn: self.recorder.trace().turns.len() - 1,
                budget: self.host.ask(Purpose::Turn, &self.recorder).budget,
                messages: without_nudge(proposal).to_vec(),
            });
        }
    }

    /// Such a subject cannot be asked without changing its state, so this waits until the
    /// conversation is over, and starts a new one for each request.
    pub(super) fn rerun_marked(&mut self) {
        let Some(marker) = &self.options.criteria.marker else { return };
        for Marked { turn, budget, messages } in std::mem::take(&mut self.marked) {
            let ask = Turn {
                messages: &messages,
                budget,
                last_input_tokens: None,
                overflowed: false,
                ..self.host.ask(Purpose::Turn, &self.recorder)
            };
            let Ok(Action::Send(again)) =
                self.subject.begin(&self.host.setup).and_then(|()| self.subject.turn(&ask))
            else {
                continue;
            };
            let mut marked =
                messages.iter().zip(1..).filter(|(message, _)| marker.is_match(message.text()));
            let difference = marked.find_map(|(was, number)| {
                let is =
                    again.messages.iter().find(|is| is.id() == was.id() && !is.id().is_empty())?;
                (is.text() != was.text()).then(|| changed(number, was, is))
            });
            self.recorder.log_probe_of(turn, Probe { kind: ProbeKind::Rerun, difference });
        }
    }
}

fn without_nudge(proposal: &Request) -> &[Message] {
    match (&proposal.nudge, &proposal.messages[..]) {
        // Under a strict template, the assistant says something ahead of it.
        (Some(_), [rest @ .., filler, _]) if *filler.kind() == Kind::Assistant => rest,
        (Some(_), [rest @ .., _]) | (_, rest) => rest,
    }
}

fn name(action: &Action) -> &'static str {
    match action {
        Action::Send(_) => "sends",
        Action::Summarise(_) | Action::SummariseWith(_) => "asks for a summary",
        Action::Export(_) => "exports",
        Action::CannotFit(_) | Action::Refuse(_) => "refuses",
    }
}

fn changed(number: usize, was: &Message, is: &Message) -> String {
    let (label, was, is) = (was.kind().label(), was.text().len(), is.text().len());
    format!(
        "message {number} of the request ({label}, {was} bytes) comes out otherwise, with {is} bytes"
    )
}

fn first_difference(first: &[Message], second: &[Message]) -> Option<String> {
    match first.iter().zip(second).position(|(a, b)| a != b) {
        Some(at) => Some(changed(at + 1, &first[at], &second[at])),
        None => (first.len() != second.len())
            .then(|| format!("it has {} messages, not {}", second.len(), first.len())),
    }
}
