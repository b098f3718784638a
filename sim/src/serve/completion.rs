//! One request to the model: its edits, any compaction, and then the reply.

use overbrim_kernel::Output;
use overbrim_wire::{Compaction, ContextEdit, ModelRequest, Reply, Stop, Usage};
use serde_json::Value;

use super::admission::{Arrival, Counted, RequestCounter};
use super::answer::Answer;
use super::{Backend, ModelReply, edits, usage};
use crate::provider::Provider;

pub struct Completion<'a> {
    pub backend: &'a dyn Backend,
    pub provider: &'a Provider,
    pub arrival: Arrival,
    /// Whether the client still waits.
    pub is_wanted: &'a dyn Fn() -> bool,
}

/// Why there is no reply.
pub enum NoReply {
    /// With a few words for a log.
    Rejected(Answer, String),
    Abandoned,
}

impl Completion<'_> {
    /// Leaves `request` as the model last saw it. The reply comes with a few words for a log.
    pub fn reply(&self, request: &mut ModelRequest) -> Result<(Reply, String), NoReply> {
        let counter = &mut RequestCounter::new(self.provider);
        let mut reply = Reply { serial: self.arrival.serial, ..Reply::default() };
        for edit in request.edits.clone() {
            let ContextEdit::Compact { over, instructions, then_stop } = edit else {
                self.edit(request, counter, &edit, &mut reply);
                continue;
            };
            if over.is_some_and(|over| counter.count(request).tokens() <= over) {
                continue;
            }
            let (compaction, note) = self.summarise(request, counter, instructions.as_deref())?;
            if then_stop {
                return Ok((
                    Reply { compaction: Some(compaction), stop: Stop::Compacted, ..reply },
                    note,
                ));
            }
            // An empty summary is a compaction that failed.
            if !compaction.summary.trim().is_empty() {
                edits::compact(request, &compaction.summary);
                reply.compaction = Some(compaction);
            }
        }
        let (ModelReply { text, calls, stop }, usage, mut note) =
            self.ask(request, &counter.count(request))?;
        if reply.compaction.is_some() {
            note += " after compaction";
        }
        Ok((Reply { text: text.map(Into::into), calls, stop, usage, ..reply }, note))
    }

    /// A count makes the edits that need no model.
    pub fn count(&self, request: &mut ModelRequest) -> Value {
        let counter = &mut RequestCounter::new(self.provider);
        let before = counter.count(request).tokens();
        for edit in request.edits.clone() {
            self.edit(request, counter, &edit, &mut Reply::default());
        }
        request.format.count_body(request, before, counter.count(request).tokens())
    }

    fn edit(
        &self,
        request: &mut ModelRequest,
        counter: &mut RequestCounter,
        edit: &ContextEdit,
        reply: &mut Reply,
    ) {
        match edit {
            ContextEdit::ClearReasoning { keep_turns } => {
                reply.cleared.extend(edits::clear_reasoning(request, counter, *keep_turns));
            }
            ContextEdit::ClearToolUses(edit) => {
                reply.cleared.extend(edits::clear_tool_uses(request, counter, edit))
            }
            ContextEdit::Truncate => {
                let reserved =
                    request.max_output.filter(|_| self.provider.output == Output::Shared);
                edits::truncate(
                    request,
                    counter,
                    self.provider.window.saturating_sub(reserved.unwrap_or(0)),
                );
            }
            ContextEdit::Compact { .. } => {}
        }
    }

    fn summarise(
        &self,
        request: &ModelRequest,
        counter: &mut RequestCounter,
        instructions: Option<&str>,
    ) -> Result<(Compaction, String), NoReply> {
        // The provider's own prompt is free, so any history that fits can be compacted.
        let mut counted = counter.count(request);
        counted.messages.push(0);
        let (reply, usage, note) =
            self.ask(&edits::summary_request(request, instructions), &counted)?;
        Ok((Compaction { summary: reply.text.unwrap_or_default(), usage }, note))
    }

    fn ask(
        &self,
        request: &ModelRequest,
        counted: &Counted,
    ) -> Result<(ModelReply, Option<Usage>, String), NoReply> {
        if !(self.is_wanted)() {
            return Err(NoReply::Abandoned);
        }
        let admission = &{
            let mut simulated = self.backend.simulated().lock().expect("no holder panics");
            counted.admit(&mut simulated, self.provider, request, self.arrival)
        };
        let note =
            |fate| format!("{} of {} tokens, {fate}", admission.tokens, self.provider.window);
        let reply = self.backend.complete(request, admission).map_err(|rejection| {
            let note = note(rejection.cause.label());
            NoReply::Rejected(Answer::rejection(request, self.provider, admission, rejection), note)
        })?;
        let reply = reply.structured(request);
        let fate = match reply.stop {
            _ if admission.answer.as_ref().is_ok_and(|it| it.read < admission.tokens) => {
                "truncated"
            }
            _ if request.is_compaction => "compacted",
            Stop::MaxOutput | Stop::WindowFull => "stopped for length",
            _ if reply.calls.is_empty() => "answered",
            _ => "tool call",
        };
        let usage = usage::of(request.format, self.provider, admission, &reply);
        Ok((reply, usage, note(fate)))
    }
}
