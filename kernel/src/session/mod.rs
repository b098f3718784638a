//! The loop that every host needs: turn, export, send, accept or reject, and try again.

mod refusal;
mod summary;
mod tools;

use std::fmt::Display;
use std::time::Duration;

pub use summary::{SUMMARY_PROMPT, SummaryRequest};
pub use tools::{TOOL_INSTRUCTIONS, ToolDefinition, ToolReply, tool_definitions};

use crate::heal::Load;
use crate::{
    Conversation, Export, Kernel, Message, Meter, Outcome, Receipt, Refusal, Rejection, Remedy,
    Request, State, Tokens, Usage,
};

const LONGEST_DELAY: Duration = Duration::from_secs(32);

/// One conversation's way through the kernel. It has no I/O: ask for a [`Step`], carry it out,
/// report how it went, and ask again until the provider has answered.
///
/// `examples/host.rs` is a whole host.
#[derive(Debug, Clone)]
pub struct Session<M> {
    kernel: Kernel<M>,
    state: State,
    /// `None` where the model has the compress tool.
    summaries: Option<summary::Allowance>,
    export_failure: Option<String>,
    /// The message that the present request is to answer.
    answering: Option<Message>,
}

/// What the host does next.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Step {
    /// Write this to a file, then call [`Session::saved`] or [`Session::save_failed`].
    Save(Export),
    /// Send this, then call [`Session::accepted`] or [`Session::rejected`].
    Send(Request),
    /// Ask the model for this summary, then call [`Session::summarised`]. Only a session
    /// [without tools](Session::without_tools) asks for it.
    Summarise(SummaryRequest),
}

/// Why a request gets no answer. The session is ready for the next one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// The kernel would not send it.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The provider gave an error that trying again will not cure.
    #[error("the provider answered {status}: {body}")]
    #[non_exhaustive]
    Provider {
        /// The HTTP status.
        status: u16,
        /// The reply.
        body: String,
    },
}

impl<M: Meter> Session<M> {
    /// Starts from `State::default()`, or carries on from a stored state.
    pub fn new(kernel: Kernel<M>, state: State) -> Self {
        Self { kernel, state, summaries: None, export_failure: None, answering: None }
    }

    /// For a host that cannot give the model the kernel's tools. No request then carries a nudge:
    /// once the context is filling up, summaries are asked for by [`Step::Summarise`].
    pub fn without_tools(mut self) -> Self {
        // A model with the tool picks what it is done with. This one has no say, so nothing is
        // summarised while there is room.
        self.kernel.policy.nudge_growth = Tokens::MAX;
        Self { summaries: Some(summary::Allowance::default()), ..self }
    }

    /// The kernel that it runs.
    pub fn kernel(&self) -> &Kernel<M> {
        &self.kernel
    }

    /// What to store between requests.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// The kernel and the state, for what lies outside the loop, such as [`Kernel::export`].
    pub fn parts(&mut self) -> (&Kernel<M>, &mut State) {
        (&self.kernel, &mut self.state)
    }

    /// The next step towards an answer to `conversation`.
    pub fn step(&mut self, conversation: &Conversation) -> Result<Step, Failure> {
        let failure = self.begin(conversation);
        let conversation =
            failure.as_ref().map_or(*conversation, |it| conversation.with_export_failure(it));
        if self.summaries.is_none() {
            return self.advance(&conversation, Kernel::turn);
        }
        let conversation = conversation.without_nudge_text();
        match self.summary_step(&conversation) {
            Some(step) => Ok(step),
            None => self.advance(&conversation, Kernel::turn),
        }
    }

    /// As [`step`](Self::step), towards a summary of the whole conversation. Pass the reply to
    /// [`Kernel::compress_all`].
    pub fn step_to_summary(&mut self, conversation: &Conversation) -> Result<Step, Failure> {
        let failure = self.begin(conversation);
        let mut conversation =
            failure.as_ref().map_or(*conversation, |it| conversation.with_export_failure(it));
        conversation.has_nudge_text &= self.summaries.is_none();
        self.advance(&conversation, Kernel::summary_request)
    }

    /// Reports that `export` is whole on disk. Markers will name it as `path`.
    pub fn saved(&mut self, export: &Export, path: &str) {
        self.state.exported(export, path);
    }

    /// Reports that the export could not be written.
    pub fn save_failed(&mut self, reason: impl Display) {
        self.export_failure = Some(reason.to_string());
    }

    /// Whether [`accepted`](Self::accepted) would find something amiss in `usage`. It changes nothing,
    /// so a host can look into the matter first.
    pub fn doubts(&self, usage: Usage) -> bool {
        self.state.ledger.doubts(usage)
    }

    /// Reports an answer. After [`Receipt::Truncated`], discard it and take the next step.
    pub fn accepted(&mut self, usage: Option<Usage>) -> Receipt {
        let ceiling = self.state.ledger.attempt.retry.ceiling;
        let receipt = self.kernel.accepted(&mut self.state, usage);
        self.renew_summaries_if_under(ceiling);
        if receipt != Receipt::Truncated {
            self.end_request();
        }
        receipt
    }

    /// Reports an error, and gives the time to wait before the next step. For an error inside a
    /// stream, `status` is 200.
    pub fn rejected(&mut self, status: u16, body: &str) -> Result<Duration, Failure> {
        self.rejected_with(Rejection::new(status, body))
    }

    /// As [`rejected`](Self::rejected), with more than a status and a body.
    pub fn rejected_with(&mut self, rejection: Rejection) -> Result<Duration, Failure> {
        let ceiling = self.state.ledger.attempt.retry.ceiling;
        let remedy = self.kernel.rejected_with(&mut self.state, rejection);
        self.renew_summaries_if_under(ceiling);
        match remedy {
            Remedy::Retry => Ok(Duration::ZERO),
            Remedy::Wait => {
                let waits = self.state.ledger.attempt.waits;
                let backoff = Duration::from_secs(2_u64.saturating_pow(waits.into()) / 2);
                Ok(backoff.min(LONGEST_DELAY).max(rejection.retry_after.unwrap_or_default()))
            }
            Remedy::Stop => {
                self.end_request();
                Err(Failure::Provider { status: rejection.status, body: rejection.body.to_owned() })
            }
        }
    }

    /// A session with no summaries, cuts or limits, to try whether the whole history fits again. It
    /// keeps what usage has shown of how the provider counts, without which truncation goes unseen.
    pub fn afresh(&self) -> Self
    where
        M: Clone,
    {
        let state = State { ledger: self.state.ledger.afresh(), ..State::default() };
        let summaries = self.summaries.map(|_| summary::Allowance::default());
        Self { summaries, ..Self::new(self.kernel.clone(), state) }
    }

    /// Takes over `conversation` from `other`, whose request for it was too large. If probes have shown
    /// that the provider gives no reason for an overflow, that is not proved over again.
    pub fn take_over(&mut self, other: &Self, conversation: &Conversation) {
        self.state.ledger.begin_attempt(conversation);
        let passed = &mut self.state.ledger.attempt.retry.probes_passed;
        *passed = other.state.ledger.attempt.retry.probes_passed.max(*passed);
    }

    /// Reports that the last request was not sent after all, so that its cuts do not last.
    pub fn abandon(&mut self) {
        self.state.ledger.pending = None;
        self.end_request();
    }

    fn renew_summaries_if_under(&mut self, earlier: Load) {
        if let Some(summaries) = &mut self.summaries
            && earlier.exceeds(self.state.ledger.attempt.retry.ceiling)
        {
            summaries.renew();
        }
    }

    fn end_request(&mut self) {
        self.summaries = self.summaries.map(|_| summary::Allowance::default());
    }

    /// Gives the reason if an export has just failed.
    fn begin(&mut self, conversation: &Conversation) -> Option<String> {
        // A host may give up on a request without a word.
        if self.answering.as_ref() != conversation.messages.last() {
            self.answering = conversation.messages.last().cloned();
            self.end_request();
        }
        self.export_failure.clone()
    }

    fn advance(
        &mut self,
        conversation: &Conversation,
        plan: fn(&Kernel<M>, &mut State, &Conversation) -> Outcome,
    ) -> Result<Step, Failure> {
        self.export_failure = None;
        match plan(&self.kernel, &mut self.state, conversation) {
            Outcome::Send(mut request) => {
                request.nudge.take_if(|_| self.summaries.is_some());
                Ok(Step::Send(request))
            }
            Outcome::ExportFirst(export) => Ok(Step::Save(export)),
            Outcome::Refuse(refusal) => {
                self.end_request();
                Err(refusal.into())
            }
        }
    }
}
