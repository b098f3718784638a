//! Gets one request accepted: asks the subject, saves its exports, and tries again.

use overbrim_kernel::{LAST_RESORT_MARKER, Receipt, Remedy, Text, Usage};

use super::{Run, TurnResult};
use crate::judge::trace::{Ending, Entry, Purpose, Reply, Request, Sent};
use crate::play::subject::{Decision, DiskEvent, ProposedRequest, TurnInput};
use crate::provider::{Cause, Prompt, Rejection};
use crate::scenario::{HostKind, Restart};

const MAX_EXPORTS_A_REQUEST: usize = 4;
/// As many tries as our kernel gives a request.
const RETRIES: u32 = 63;
/// A summary is a nicety, so the host gives up on it sooner.
const SUMMARY_RETRIES: u32 = 12;
const EXPORT_FAILURE: &str = "no space left on device";

impl Run<'_> {
    pub(super) fn send(&mut self, purpose: Purpose) -> TurnResult<ProposedRequest> {
        let sent = self.send_until_accepted(purpose);
        if sent.is_err() {
            self.host.healing.give_up();
        }
        sent
    }

    fn send_until_accepted(&mut self, purpose: Purpose) -> TurnResult<ProposedRequest> {
        let retries = if purpose == Purpose::Summary { SUMMARY_RETRIES } else { RETRIES };
        let (mut status, mut held) = (200, None);
        for tries in 1..=retries + 1 {
            let proposal = loop {
                match held.take().map_or_else(|| self.propose(purpose), Ok) {
                    Err(Ending::CannotFit(_)) if self.host.healing.relent(&self.host.limits) => {}
                    proposed => break proposed?,
                }
            };
            let purpose = if proposal.is_probe { Purpose::Probe } else { purpose };
            let (mut request, answer) = self.submit(purpose, &proposal, false);
            request.is_side_request = proposal.is_probe;
            let probe = self.rerun(&request, &proposal)?;
            // Logged even if the subject crashes on the reply.
            let remedy = self.report(&mut request, answer);
            if let Reply::Rejected { status: rejected, .. } = request.reply {
                status = rejected;
            }
            let is_deep = |sent: &Sent| sent.message.text().contains(LAST_RESORT_MARKER);
            self.has_cut_text |= self.host.plan.scenario.host.compress_after_cut
                && self.recorder.new_cuts(&request).any(is_deep);
            // To ask again could use up the allowance again, on a summary. An SDK would only wait.
            let is_held =
                !self.features.heal && request.reply.cause() == Some(Cause::AllowanceUsed);
            self.recorder.log_request(request, proposal.reported.clone());
            probe.into_iter().for_each(|probe| self.recorder.log(Entry::Probe(probe)));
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

    fn propose(&mut self, purpose: Purpose) -> TurnResult<ProposedRequest> {
        let (mut failure, mut overflow) = (None, None);
        let (mut exports, mut summaries) = (0, 0);
        while exports <= MAX_EXPORTS_A_REQUEST {
            self.recorder
                .offer(self.host.ask(purpose, &self.recorder).budget + self.host.schema_tokens);
            if !self.features.heal && exports + summaries == 0 {
                let TurnInput { budget, overflowed, .. } = self.host.ask(purpose, &self.recorder);
                self.recorder.called_with(budget, overflowed);
            }
            let decision = if std::mem::take(&mut self.restart_is_due) {
                self.decide_after_restart(purpose)?
            } else {
                self.subject.turn(&TurnInput {
                    export_failure: failure.as_deref(),
                    ..self.host.ask(purpose, &self.recorder)
                })?
            };
            self.note_disk_events();
            match decision {
                Decision::Send(proposal) => return Ok(proposal),
                Decision::CannotFit(reason) => return Err(Ending::CannotFit(reason)),
                Decision::Refuse(reason) => {
                    if !overflow.take().is_some_and(|overflow| self.lowers_budget(&overflow)) {
                        return Err(Ending::Failed(reason));
                    }
                }
                Decision::Export(markdown) => {
                    (exports, failure) = (exports + 1, self.export(markdown)?)
                }
                Decision::Summarise(request) => {
                    summaries += 1;
                    overflow = self.ask_for_summary(&request, summaries)?;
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
                DiskEvent::ExportFailed => self.recorder.log(Entry::ExportFailed),
                DiskEvent::Disturbed => self.recorder.log(Entry::Restart(Restart::LoseState)),
            }
        }
    }

    /// Gives the reason if it fails.
    fn export(&mut self, markdown: Text) -> TurnResult<Option<String>> {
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
                self.subject.exported(&file.name)?;
                self.model_state.note_export(file);
                Ok(None)
            }
            Err(reason) => {
                self.recorder.log(Entry::ExportFailed);
                Ok(Some(reason))
            }
        }
    }

    /// Puts a request to the provider.
    pub(super) fn submit(
        &mut self,
        purpose: Purpose,
        proposal: &ProposedRequest,
        is_hosts_own: bool,
    ) -> (Request, Result<Option<Usage>, Rejection>) {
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
            messages,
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
        request.reply = Reply::of(&answer, request.tokens);
        let read = answer.as_ref().map_or(request.tokens, |accepted| accepted.read);
        self.output_left = self.provider.output_left(read, max_output);
        request.cached = answer.as_ref().map_or(0, |accepted| accepted.cached);
        let usage = answer.map(|accepted| self.provider.usage(accepted));
        (request, usage)
    }

    /// Tells whoever heals. `None` if the request stands.
    fn report(
        &mut self,
        request: &mut Request,
        answer: Result<Option<Usage>, Rejection>,
    ) -> TurnResult<Option<Remedy>> {
        Ok(match answer {
            Ok(usage) => {
                self.host.healing.accepted(usage);
                let is_doubted =
                    self.features.heal && self.subject.accepted(usage)? == Receipt::Truncated;
                if is_doubted && request.purpose != Purpose::Probe {
                    let is_whole = request.reply == Reply::Accepted;
                    request.reply = if is_whole {
                        Reply::FalselyTruncated
                    } else {
                        Reply::Truncated { noticed: true }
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
