//! Gets one request accepted: asks the subject, saves its exports, and tries again.

use overbrim_kernel::{LAST_RESORT_MARKER, Receipt, Remedy, Text, Usage};

use super::{Run, TurnResult};
use crate::judge::trace::{Ending, Purpose, RecordedReply, RecordedRequest, Sent, TraceEntry};
use crate::play::subject::{Action, DiskEvent, Request, Turn};
use crate::provider::{Cause, Prompt, Rejection};
use crate::scenario::{HostKind, Restart};

const MAX_EXPORTS_A_REQUEST: usize = 4;
/// As many tries as our kernel gives a request.
const RETRIES: u32 = 63;
/// A summary is a nicety, so the host gives up on it sooner.
const SUMMARY_RETRIES: u32 = 12;
const EXPORT_FAILURE: &str = "no space left on device";

impl Run<'_> {
    pub(super) fn send(&mut self, purpose: Purpose) -> TurnResult<Request> {
        let sent = self.send_until_accepted(purpose);
        if sent.is_err() {
            self.host.healing.give_up();
        }
        sent
    }

    fn send_until_accepted(&mut self, purpose: Purpose) -> TurnResult<Request> {
        let retries = if purpose == Purpose::Summary { SUMMARY_RETRIES } else { RETRIES };
        let (mut status, mut held) = (200, None);
        for tries in 1..=retries + 1 {
            let proposal = loop {
                match held.take().map_or_else(|| self.propose(purpose), Ok) {
                    Err(Ending::CannotFit(_))
                        if self.host.healing.raise_budget(&self.host.limits) => {}
                    proposed => break proposed?,
                }
            };
            let purpose = if proposal.is_probe { Purpose::Probe } else { purpose };
            let (mut request, answer) = self.submit(purpose, &proposal, false);
            request.is_side_request = proposal.is_probe;
            let probe = self.rerun(&request, &proposal)?;
            // Logged even if the subject crashes on the reply.
            let remedy = self.report(&mut request, answer);
            if let RecordedReply::Rejected { status: rejected, .. } = request.reply {
                status = rejected;
            }
            let is_deep = |sent: &Sent| sent.message.text().contains(LAST_RESORT_MARKER);
            self.has_cut_text |= self.host.plan.scenario.host.compress_after_cut
                && self.recorder.new_cuts(&request).any(is_deep);
            // To ask again could use up the allowance again, on a summary. An SDK would only wait.
            let is_held =
                !self.features.heal && request.reply.cause() == Some(Cause::AllowanceUsed);
            self.recorder.log_request(request, proposal.self_report());
            if let Some(probe) = probe {
                self.recorder.log(TraceEntry::Probe(probe));
            }
            self.clock += match (remedy?, self.host.kind) {
                (None, _) if proposal.is_probe => 0,
                (None, _) => return Ok(proposal),
                // A proxy passes the error on, and its client backs off before it tries again.
                (Some(Remedy::Wait), _) | (Some(Remedy::Retry), HostKind::Proxy) => {
                    1 << tries.min(5)
                }
                (Some(Remedy::Retry), HostKind::Extension) => 0,
                (Some(_), _) => {
                    return Err(Ending::Failed(format!("stopped at the provider's {status}")));
                }
            };
            held = is_held.then_some(proposal);
        }
        Err(Ending::Failed(format!("still {status} after {retries} retries")))
    }

    fn propose(&mut self, purpose: Purpose) -> TurnResult<Request> {
        let (mut exported, mut summary, mut overflow) = (None, None, None);
        let (mut exports, mut summaries) = (0, 0);
        while exports <= MAX_EXPORTS_A_REQUEST {
            self.recorder
                .offer(self.host.ask(purpose, &self.recorder).budget + self.host.schema_tokens);
            if !self.features.heal && exports + summaries == 0 {
                let Turn { budget, overflowed, .. } = self.host.ask(purpose, &self.recorder);
                self.recorder.called_with(budget, overflowed);
            }
            let action = if std::mem::take(&mut self.restart_is_due) {
                self.decide_after_restart(purpose)?
            } else {
                self.subject.turn(&Turn {
                    exported: exported
                        .as_ref()
                        .map(|it: &Result<String, String>| it.as_deref().map_err(String::as_str)),
                    summary: summary.as_ref().map(Result::as_deref),
                    ..self.host.ask(purpose, &self.recorder)
                })?
            };
            // A failed export holds for the rest of this request.
            (exported, summary) = (exported.filter(Result::is_err), None);
            self.has_export_failed = exported.is_some();
            self.note_disk_events();
            match action {
                Action::Send(proposal) => return Ok(proposal),
                Action::CannotFit(reason) => return Err(Ending::CannotFit(reason)),
                Action::Refuse(reason) => {
                    if !overflow.take().is_some_and(|overflow| self.lowers_budget(&overflow)) {
                        return Err(Ending::Failed(reason));
                    }
                }
                Action::Export(markdown) => {
                    (exports, exported) = (exports + 1, Some(self.export(markdown.into())))
                }
                Action::Summarise(_) => unreachable!("each driver gives a whole request"),
                Action::SummariseWith(request) => {
                    summaries += 1;
                    let answer = self.ask_for_summary(&request, summaries)?;
                    (summary, overflow) = (Some(answer.summary), answer.overflow);
                }
            }
        }
        Err(Ending::Looped(format!(
            "it asked for more than {MAX_EXPORTS_A_REQUEST} exports for one request"
        )))
    }

    fn note_disk_events(&mut self) {
        for event in self.subject.disk_events() {
            match event {
                DiskEvent::Exported(file) => self.recorder.exported(&file),
                DiskEvent::ExportFailed => self.recorder.log(TraceEntry::ExportFailed),
                DiskEvent::Disturbed => self.recorder.log(TraceEntry::Restart(Restart::LoseState)),
            }
        }
    }

    /// Gives the file's name, or why there is none.
    fn export(&mut self, markdown: Text) -> Result<String, String> {
        self.clock += 1;
        let saved = match self.export_fails {
            true => Err(EXPORT_FAILURE.to_owned()),
            false => {
                self.options.folder.save(self.clock, markdown).map_err(|error| error.to_string())
            }
        };
        match saved {
            Ok(file) => {
                self.recorder.exported(&file);
                let name = file.name.clone();
                self.model_state.note_export(file);
                Ok(name)
            }
            Err(reason) => {
                self.recorder.log(TraceEntry::ExportFailed);
                Err(reason)
            }
        }
    }

    /// Puts a request to the provider.
    pub(super) fn submit(
        &mut self,
        purpose: Purpose,
        proposal: &Request,
        is_hosts_own: bool,
    ) -> (RecordedRequest, Result<Option<Usage>, Rejection>) {
        let (host, messages) = (&self.host, &proposal.messages);
        let max_output = proposal.max_output.unwrap_or_else(|| host.healing.output(&host.limits));
        let mut request = self.recorder.request(purpose, messages, max_output);
        request.malformed = proposal.malformed.clone();
        request.is_hosts_own = is_hosts_own;
        request.is_as_received = proposal.is_as_received;
        request.missing_export = proposal.missing_export.clone();
        request.recounted = self
            .options
            .recount
            .then(|| self.recorder.counter.recount(messages, host.plan.schemas.as_ref()));

        // Asking the provider to drop stale reasoning is the host's job, where the subject cannot.
        let mut load = self.recorder.load(
            &request,
            proposal.drop_stale_reasoning || !self.features.heal,
            self.clock,
        );
        // No provider caches so little.
        load.uncached = if proposal.is_probe { messages.len() } else { 0 };
        let speed = self.provider.summary_tokens_per_second.filter(|_| purpose == Purpose::Summary);
        let seconds = speed.map_or(1, |speed| request.tokens.div_ceil(speed));
        let deadline = host.plan.scenario.host.deadline.unwrap_or(u64::MAX);
        let prompt = Prompt {
            head: host.limits.window,
            head_tokens: self.recorder.trace().overhead.tokens,
            messages,
            tokens_at: &|place| self.recorder.tokens_at(place),
        };
        let mut answer = self.simulated.receive(&self.provider, &load, &prompt);
        if let Ok(accepted) = &answer
            && (seconds > deadline || is_hosts_own)
        {
            self.simulated.leave_out_of_sum(accepted);
        }
        if answer.is_ok() && seconds > deadline {
            answer = Err(Rejection::new(Cause::Timeout, 408, "timeout", "Request timed out."));
        }
        self.clock += seconds.min(deadline);
        request.reply = RecordedReply::of(&answer, request.tokens);
        let read = answer.as_ref().map_or(request.tokens, |accepted| accepted.read);
        self.output_left = self.provider.output_left(read, max_output);
        request.cached = answer.as_ref().map_or(0, |accepted| accepted.cached);
        let usage = answer.map(|accepted| self.provider.usage(accepted));
        (request, usage)
    }

    /// Tells whoever heals. `None` if the request stands.
    fn report(
        &mut self,
        request: &mut RecordedRequest,
        answer: Result<Option<Usage>, Rejection>,
    ) -> TurnResult<Option<Remedy>> {
        Ok(match answer {
            Ok(usage) => {
                self.host.healing.accepted(usage);
                let is_doubted =
                    self.features.heal && self.subject.accepted(usage)? == Receipt::Truncated;
                if is_doubted && request.purpose != Purpose::Probe {
                    let is_whole = request.reply == RecordedReply::Accepted;
                    request.reply = if is_whole {
                        RecordedReply::FalselyTruncated
                    } else {
                        RecordedReply::Truncated { noticed: true }
                    };
                }
                is_doubted.then_some(Remedy::Retry)
            }
            Err(rejection) => {
                let remedy = match self.features.heal {
                    true => self.subject.rejected(rejection.status, &rejection.body)?,
                    false => self.host.healing.rejected(&rejection, &self.host.limits),
                };
                Some(if rejection.cause == Cause::Timeout { Remedy::Stop } else { remedy })
            }
        })
    }
}
