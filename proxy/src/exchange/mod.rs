//! Gets one request of a client answered. The client only ever sees the upstream's own replies.

mod summary;
mod usage;

use std::collections::BTreeMap;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use overbrim_kernel::{
    Conversation, ErrorKind, Estimate, Event, Failure, Image, Message, Meter, Model,
    OnExportFailure, Protection, Refusal, Rejection, Request, Session, Step, SummaryRequest,
    Tokens,
};

use crate::call::{Call, Outgoing, Purpose};
use crate::old_reasoning;
use crate::patch::{Change, Patch};
use crate::refused::Refused;
use crate::reply::{ReplyReader, Verdict};
use crate::routing::{Fields, Routing};
use crate::store::Lease;
use crate::truncation::{self, Suspicion};

/// Ask for the [next](Self::next) effect, and [report](Self::replied) the reply to each request.
/// Dropping it saves the conversation, however the request ended.
pub struct Exchange {
    call: Call,
    model: Model,
    protections: BTreeMap<String, Protection>,
    lease: Lease,
    /// Where a request [may fit again](Refused), a `Session` that has cut nothing sends it until
    /// there is evidence that it is too large.
    trial: Option<Session<Estimate>>,
    stage: Stage,
    /// What the kernel granted to the first try.
    first_output: Option<Tokens>,
    /// The old reasoning that the window has been widened by.
    uncounted: Tokens,
    /// Of the last turn.
    weight: Tokens,
    output: Tokens,
    bytes: u64,
    /// How the last turn that was sent differs from the client's. `None` until one has been.
    last_change: Option<Option<Change>>,
    was_rejected: bool,
    has_sent_it_whole: bool,
    /// The upstream has given an error with no reason.
    has_had_no_reason: bool,
    /// Decided by the first reply to a turn, and false once the test is sent.
    needs_length_test: Option<bool>,
}

#[derive(Debug)]
pub enum Effect {
    Send(Outgoing),
    /// Give the client the reply to the last turn that was sent.
    PassOn(Ending),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Answered,
    /// A throttle or an outage. Waiting is left to the client, which has its own rules.
    MayPass,
    CannotFit(String),
    Failed(String),
}

enum Stage {
    Planning,
    /// The kernel would ask for less output in this request, which the upstream has yet to object to.
    AwaitsTurn {
        with_less_output: Option<Box<Request>>,
    },
    AwaitsSummary(SummaryRequest),
    AwaitsProbe,
    AwaitsTest(Suspicion),
    /// The turn got an empty reply that stopped for length, and a probe has passed. A long test will
    /// show whether the window was full, or the model spent its output on hidden reasoning.
    NeedsLengthTest,
    AwaitsLengthTest,
    Due(Box<Request>),
    Over(Ending),
}

impl Exchange {
    pub(crate) fn new(mut call: Call, window: Option<Tokens>, lease: Lease) -> Self {
        let mut protections = std::mem::take(&mut call.reading.protections);
        protections.extend(lease.often_rewritten().map(|id| (id.to_owned(), Protection::Kept)));
        let uncounted = match window {
            Some(_) if !lease.head.counts_old_reasoning => {
                old_reasoning::tokens(&call.reading.request.messages)
            }
            _ => 0,
        };
        let model = call.model(window.map(|window| window + uncounted));
        let mut exchange = Self {
            call,
            model,
            protections,
            lease,
            trial: None,
            stage: Stage::Planning,
            first_output: None,
            uncounted,
            weight: 0,
            output: 0,
            bytes: 0,
            last_change: None,
            was_rejected: false,
            has_sent_it_whole: false,
            has_had_no_reason: false,
            needs_length_test: None,
        };
        exchange.trial = exchange.may_fit_again().then(|| exchange.lease.session.afresh());
        exchange
    }

    #[expect(clippy::should_implement_trait, reason = "it never runs out")]
    pub fn next(&mut self) -> Effect {
        loop {
            let outgoing = match std::mem::replace(&mut self.stage, Stage::Planning) {
                Stage::Over(ending) => {
                    self.stage = Stage::Over(ending.clone());
                    if let Some(refused) = &mut self.lease.head.refused {
                        refused.is_in_doubt |=
                            matches!(ending, Ending::Failed(_) | Ending::CannotFit(_));
                    }
                    if self.last_change.is_some() {
                        return Effect::PassOn(ending);
                    }
                    // The upstream has not been asked yet, and may well take it.
                    self.last_change = Some(None);
                    Some(self.call.unchanged())
                }
                Stage::Due(request) => self.prepare(*request),
                Stage::NeedsLengthTest => {
                    (self.stage, self.needs_length_test) = (Stage::AwaitsLengthTest, Some(false));
                    Some(self.length_test())
                }
                _ if let Some(suspicion) = self.lease.head.suspicion => {
                    self.stage = Stage::AwaitsTest(suspicion);
                    Some(self.call.asking(Purpose::Probe, &suspicion.prompt(), suspicion.output))
                }
                _ => self.plan(),
            };
            if let Some(outgoing) = outgoing {
                if outgoing.purpose == Purpose::Turn {
                    self.bytes = outgoing.body.len() as u64;
                }
                return Effect::Send(outgoing);
            }
        }
    }

    /// For the reply to the request that was sent last.
    pub fn reader(&self, status: StatusCode, headers: &HeaderMap) -> ReplyReader {
        let request = &self.call.reading.request;
        ReplyReader::new(request.format.relay(), request.stream, status, headers)
    }

    /// How the last turn that was sent differs from the client's own, if it does.
    pub fn change(&self) -> Option<&Change> {
        self.last_change.as_ref()?.as_ref()
    }

    pub fn replied(&mut self, verdict: Verdict) {
        let stage = std::mem::replace(&mut self.stage, Stage::Planning);
        self.was_rejected |=
            matches!(verdict, Verdict::Rejected(_)) && !matches!(stage, Stage::AwaitsTest(_));
        if matches!(stage, Stage::AwaitsTurn { .. }) {
            self.needs_length_test =
                self.needs_length_test.or(Some(self.may_be_reasoning(&verdict)));
        }
        self.stage = match (stage, verdict) {
            (Stage::AwaitsProbe, Verdict::Answered(_)) if self.needs_length_test == Some(true) => {
                Stage::NeedsLengthTest
            }
            (Stage::AwaitsLengthTest, verdict) if truncation::is_plain(&verdict) => {
                // As a probe that failed, it leaves no evidence behind for the client's own retry.
                self.rejected(Rejection::new(502, ""));
                self.lease
                    .note("the reply was empty, but a long test shows that this was no overflow");
                Stage::Over(Ending::Answered)
            }
            (Stage::AwaitsSummary(request), verdict) => self.summarised(&request, verdict),
            (Stage::AwaitsTest(suspicion), verdict) => self.tested(suspicion, &verdict),
            (Stage::AwaitsProbe, Verdict::Answered(_)) | (Stage::AwaitsLengthTest, _) => {
                self.session().accepted(None);
                Stage::Planning
            }
            (Stage::AwaitsProbe, Verdict::Lost(_)) => self.rejected(Rejection::new(502, "")),
            (Stage::Over(_), Verdict::Answered(answer)) => {
                (self.lease.head.reply, self.lease.head.went_whole) = (answer.text, true);
                Stage::Over(Ending::Answered)
            }
            (over @ Stage::Over(_), _) => over,
            (_, Verdict::Answered(answer)) => self.answered(answer),
            (Stage::AwaitsTurn { with_less_output: Some(request) }, Verdict::Rejected(it))
                if it.is_overflow() || it.diagnosis.kind == ErrorKind::OutputLimit =>
            {
                self.lease.head.needs_less_output = true;
                Stage::Due(request)
            }
            (_, Verdict::Rejected(complaint)) => {
                let body = if complaint.may_be_shared_room() { "" } else { &complaint.body };
                let rejection = Rejection::new(complaint.status, body);
                let stage = self.rejected(rejection.with_retry_after(complaint.retry_after));
                // What the proxy changed may be what is invalid, so the client's own gets a try.
                let is_invalid = matches!(stage, Stage::Over(Ending::Failed(_)))
                    && complaint.diagnosis.kind == ErrorKind::InvalidRequest;
                self.last_change.take_if(|_| is_invalid && !self.has_sent_it_whole);
                stage
            }
            (_, Verdict::Lost(reason)) => Stage::Over(Ending::Failed(reason)),
        };
    }

    /// Larger than the turn by any count: an old vocabulary may take a token for each byte that is not
    /// a letter or a digit, and a relay may bill an image as the text of its bytes.
    fn length_test(&self) -> Outgoing {
        let most_unweighed = |message: &Message| {
            let images =
                message.images().iter().map(|image| Image::tokens_as_text(image.bytes.into()));
            images.sum::<u64>()
                + message.text().bytes().filter(|it| !it.is_ascii_alphanumeric()).count() as u64
        };
        let unweighed: Tokens = self.call.reading.request.messages.iter().map(most_unweighed).sum();
        let prompt = truncation::filler(2 * self.weight + unweighed);
        self.call.asking(Purpose::Probe, &prompt, self.model.max_output)
    }

    /// Only a limit that the client set is low enough for reasoning to take all of it.
    fn may_be_reasoning(&self, reply: &Verdict) -> bool {
        reply.is_length_stop_without_usage() && self.call.reading.request.max_output.is_some()
    }

    fn may_fit_again(&mut self) -> bool {
        let Some(mut refused) = self.lease.head.refused else { return false };
        let settings = self.salted_settings();
        refused.is_in_doubt |= self.lease.head.routing.differs_from(&settings);
        self.lease.head.routing.update(&settings, self.call.reading.request.messages.len());
        self.lease.head.refused = Some(refused);
        let has_just_fitted = self.lease.head.went_whole && !refused.is_silent();
        (has_just_fitted || refused.is_over(&self.call) || refused.is_due_for_a_test())
            && !self.would_go_whole()
    }

    fn salted_settings(&self) -> Fields {
        self.lease.store.salted_fields(self.call.named_settings())
    }

    fn would_go_whole(&self) -> bool {
        let conversation = conversation(&self.call, &self.model, &self.protections);
        self.is_whole(&self.lease.session.clone().step(&conversation))
    }

    fn session(&mut self) -> &mut Session<Estimate> {
        self.trial.as_mut().unwrap_or(&mut self.lease.session)
    }

    fn is_whole(&self, step: &Result<Step, Failure>) -> bool {
        matches!(step, Ok(Step::Send(it)) if it.messages == self.call.reading.request.messages)
    }

    /// Takes one step of the kernel.
    fn plan(&mut self) -> Option<Outgoing> {
        if self.uncounted > 0
            && self.last_change.is_none()
            && self.trial.is_none()
            && !self.would_go_whole()
        {
            // Something has to go anyway, and the reasoning may go with it.
            self.model.window -= std::mem::take(&mut self.uncounted);
        }
        let conversation = conversation(&self.call, &self.model, &self.protections);
        let step = self.trial.as_mut().unwrap_or(&mut self.lease.session).step(&conversation);
        let is_probe = matches!(&step, Ok(Step::Send(request)) if request.is_probe);
        let is_too_large = self.trial.is_some() && !is_probe && !self.is_whole(&step);
        if let Some(trial) = self.trial.take_if(|_| is_too_large) {
            self.lease.session.take_over(&trial, &conversation);
            return None;
        }
        match step {
            Ok(Step::Send(probe)) if is_probe => {
                (self.stage, self.has_had_no_reason) = (Stage::AwaitsProbe, true);
                return Some(self.call.asking(
                    Purpose::Probe,
                    probe.messages[0].text(),
                    probe.max_output,
                ));
            }
            Ok(Step::Send(request)) => return self.prepare(request),
            Ok(Step::Summarise(request)) => {
                let outgoing =
                    self.call.asking(Purpose::Summary, &request.prompt, request.max_output);
                self.stage = Stage::AwaitsSummary(request);
                return Some(outgoing);
            }
            Ok(Step::Save(export)) => self.lease.export(&export, self.call.entries()),
            Ok(step) => unreachable!("the kernel of this release has no {step:?}"),
            Err(failure @ Failure::Refused(Refusal::CannotFit { .. })) => {
                self.give_up(Ending::CannotFit, &failure.to_string());
            }
            Err(failure) => self.give_up(Ending::Failed, &failure.to_string()),
        }
        None
    }

    fn give_up(&mut self, ending: fn(String) -> Ending, reason: &str) {
        self.lease
            .note(format_args!("nothing was cut, and the upstream's reply goes on: {reason}"));
        self.stage = Stage::Over(ending(reason.into()));
        // What the proxy changed may be at fault, so the client's own gets a try.
        self.last_change.take_if(|_| !self.has_sent_it_whole && self.has_had_no_reason);
    }

    fn prepare(&mut self, request: Request) -> Option<Outgoing> {
        // Under a limit on bytes, the kernel's figure is a share of that, and no count of tokens.
        let texts =
            request.messages.iter().map(Message::text).chain(&self.call.reading.request.schemas);
        self.weight = match request.budget.bytes {
            Some(_) => texts.map(|text| Estimate.count(text)).sum(),
            None => request.tokens,
        };
        self.output = request.max_output;
        let patch = Patch::new(&self.call, &request);
        let lowers_output = patch.max_output().is_some();
        // The kernel lowers it further only on evidence.
        self.lease.head.needs_less_output |=
            request.max_output < *self.first_output.get_or_insert(request.max_output);
        let is_needed = patch.changes_history()
            || request.drop_stale_reasoning
            || (lowers_output && self.lease.head.needs_less_output);
        if !is_needed {
            (self.last_change, self.has_sent_it_whole) = (Some(None), true);
            let with_less_output = lowers_output.then(|| request.into());
            self.stage = Stage::AwaitsTurn { with_less_output };
            return Some(self.call.unchanged());
        }
        if self.was_rejected {
            if self.lease.head.refused.is_none() {
                let messages = self.call.reading.request.messages.len();
                self.lease.head.routing = Routing::of(&self.salted_settings(), messages);
            }
            self.lease.head.refused = Some(Refused::of(&self.call).and(self.lease.head.refused));
        }
        let must_save =
            self.lease.session.kernel().policy().on_export_failure == OnExportFailure::Keep;
        let patched = match must_save && !self.lease.has_exported(patch.altered()) {
            true => Err("what would go could not be saved".to_owned()),
            false => patch.apply(),
        };
        let (outgoing, change) = match patched {
            Ok(patched) => patched,
            Err(reason) => {
                self.session().abandon();
                self.give_up(Ending::Failed, &reason);
                return None;
            }
        };
        for event in &request.events {
            if let Event::Handoff(handoff) = event {
                let place = handoff.export.as_deref().unwrap_or("no file");
                self.lease.note(format_args!(
                    "left out {} old messages, which are in {place}",
                    handoff.messages
                ));
            }
        }
        self.lease.note(&change.line);
        self.last_change = Some(Some(change));
        self.stage = Stage::AwaitsTurn { with_less_output: None };
        Some(outgoing)
    }

    fn rejected(&mut self, rejection: Rejection) -> Stage {
        match self.session().rejected_with(rejection) {
            Ok(Duration::ZERO) => Stage::Planning,
            Ok(_) => Stage::Over(Ending::MayPass),
            Err(failure) => Stage::Over(Ending::Failed(failure.to_string())),
        }
    }
}

fn conversation<'a>(
    call: &'a Call,
    model: &'a Model,
    protections: &'a BTreeMap<String, Protection>,
) -> Conversation<'a> {
    let asked = &call.reading.request;
    let conversation = Conversation::new(&asked.messages, model).with_protections(protections);
    asked.schemas.as_ref().map_or(conversation, |schemas| conversation.with_schemas(schemas))
}
