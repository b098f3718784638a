//! What every subject is given and gives back, and the trait that one in Rust implements.

use overbrim_kernel::{
    Budget, Event, Message, Meter, Model, Nudge, Policy, Receipt, Remedy, Tags, Text, Usage,
};

use serde::{Deserialize, Serialize};

use crate::judge::follow::Sources;
use crate::judge::trace::SelfReport;
use crate::text::{MeterKind, Tokenizer};

/// A context manager under test. Each conversation gets a new one.
///
/// Most need only [`turn`](Self::turn). The other methods serve the [`Feature`]s.
pub trait Subject {
    /// The messages to send. It is called before every request, retries included.
    ///
    /// A message is known by its id, or else by its content. A panic is a finding.
    fn turn(&mut self, turn: &Turn) -> Result<Vec<Message>, CannotFit>;

    /// Called in place of [`turn`](Self::turn), for a subject that has more to say than messages.
    fn next_action(&mut self, turn: &Turn) -> Action {
        self.turn(turn).into()
    }

    /// What else it does. Each feature brings more invariants.
    fn declared_features(&self) -> &[Feature] {
        &[]
    }

    /// [`Feature::Restart`], [`Feature::Ladder`]: all that it remembers.
    fn save_state(&self) -> String {
        String::new()
    }

    /// Carries on, in a new subject, from what [`save_state`](Self::save_state) gave.
    fn load_state(&mut self, _state: &str) {}

    /// [`Feature::Heal`]: the provider accepted the request.
    fn on_accepted(&mut self, _usage: Option<Usage>) -> Receipt {
        Receipt::Whole
    }

    /// [`Feature::Heal`]: the provider rejected the request.
    fn on_rejected(&mut self, _status: u16, _body: &str) -> Remedy {
        Remedy::Stop
    }

    /// [`Feature::Compress`]: the model has written a summary of `span`.
    fn on_compress(
        &mut self,
        _turn: &Turn,
        _span: &Span,
        _summary: &str,
    ) -> Result<Block, Declined> {
        Err(Declined::new("it takes no summaries", true))
    }

    /// [`Feature::Compress`]: the text that the block with this id stands for.
    fn on_decompress(&mut self, _turn: &Turn, _id: &str) -> Option<String> {
        None
    }

    /// [`Feature::Export`]: the byte at which the page of an export that starts at `offset` ends.
    fn page_end(&mut self, _turn: &Turn, export: &str, _offset: usize) -> usize {
        export.len()
    }
}

/// Something that a [`Subject`] does besides choosing messages. With `Compress`, `Export` or
/// `Ladder` it must keep the ids of messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Feature {
    /// It works on from a saved state.
    Restart,
    /// It asks the model to compress, with [`Request::nudge`], and takes its summaries.
    Compress,
    /// It hands over what it is about to lose, with [`Action::Export`].
    Export,
    /// It learns from the provider's replies itself, so the host does not lower the budget.
    Heal,
    /// It follows our kernel's policy, rungs and markers.
    Ladder,
}

/// What a [`Subject`] is given.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Turn<'a> {
    /// The whole history, uncut, with its system text.
    pub messages: &'a [Message],
    /// The tokens that the messages may take. It is lowered after an overflow.
    pub budget: u64,
    /// The provider's count for the last request that it accepted, if it gave one.
    pub last_input_tokens: Option<u64>,
    /// The last request was rejected for its size.
    pub overflowed: bool,
    /// What came of the [`Action::Summarise`] that it just asked for.
    pub summary: Option<Result<&'a str, &'a Rejected>>,
    /// What came of the [`Action::Export`] that it just asked for: a path, or why there is none.
    pub exported: Option<Result<&'a str, &'a str>>,
    /// The model as the host knows it.
    pub model: &'a Model,
    /// The tool schemas. The budget already leaves room for them.
    pub schemas: Option<&'a Text>,
    /// Which messages the host would tag.
    pub tags: Tags,
    /// [`Feature::Ladder`]: the policy to follow.
    pub policy: &'a Policy,
    /// [`Feature::Ladder`]: the request is for a full compression.
    pub is_full_compression: bool,
    pub(crate) meter: (MeterKind, Tokenizer),
    /// For finding the history in what a subject sends back.
    pub(crate) sources: &'a Sources,
    /// What the host took off the budget for the schemas. Reported usage includes them.
    #[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the protocol passes it on"))]
    pub(crate) schema_tokens: u64,
}

impl Turn<'_> {
    /// How the scenario's host counts tokens.
    pub fn meter(&self) -> &'static (dyn Meter + Sync) {
        self.meter.0.meter(self.meter.1)
    }
}

/// What a [`Subject`] wants the host to do.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Action {
    /// Send this.
    Send(Request),
    /// Put these messages to the model, and ask again with [`Turn::summary`].
    Summarise(Vec<Message>),
    /// As [`Summarise`](Self::Summarise), with a [`max_output`](Request::max_output) for the summary.
    SummariseWith(Request),
    /// Save this Markdown, and ask again with [`Turn::exported`].
    Export(String),
    /// No request would fit, for this reason.
    CannotFit(String),
    /// Send nothing, for any other reason.
    Refuse(String),
}

impl From<Result<Vec<Message>, CannotFit>> for Action {
    fn from(sent: Result<Vec<Message>, CannotFit>) -> Self {
        match sent {
            Ok(messages) => Self::Send(Request::new(messages)),
            Err(CannotFit(reason)) => Self::CannotFit(reason),
        }
    }
}

/// Messages to send, and what a [`Feature`] adds to them.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Request {
    /// In order.
    pub messages: Vec<Message>,
    /// [`Feature::Compress`]: what the last message asks the model to compress.
    pub nudge: Option<Nudge>,
    /// [`Feature::Heal`]: the output to ask for.
    pub max_output: Option<u64>,
    /// [`Feature::Heal`]: asks the provider to drop signed reasoning that follows an edit.
    pub drop_stale_reasoning: bool,
    /// [`Feature::Ladder`]: its size, by the subject's meter.
    pub tokens: Option<u64>,
    /// [`Feature::Ladder`]: the limits that the subject worked to.
    pub room: Option<Budget>,
    /// [`Feature::Ladder`]: which rungs fired.
    pub events: Vec<Event>,
    /// [`Feature::Heal`]: it holds none of the conversation, and only tests whether the provider is up.
    pub is_probe: bool,
    /// Why no provider could read it, such as text that is not Unicode.
    pub(crate) malformed: Option<String>,
    /// For a proxy: whether these are the very bytes that the client sent it.
    pub(crate) is_as_received: Option<bool>,
    /// A file that it names, and that is not on the disk.
    pub(crate) missing_export: Option<String>,
}

impl Request {
    /// Just these messages.
    pub fn new(messages: Vec<Message>) -> Self {
        Self { messages, ..Self::default() }
    }

    pub(crate) fn self_report(&self) -> SelfReport {
        SelfReport {
            tokens: self.tokens,
            budget: self.room,
            events: self.events.clone(),
            nudge: self.nudge.as_ref().map(|nudge| nudge.tier),
        }
    }
}

/// A summary that a [`Subject`] took.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Block {
    /// The id of the message that shows it.
    pub id: String,
    /// 1 for a summary of messages, and one more for each level of summaries under it.
    pub tier: u8,
    /// The ids of the messages and blocks that it replaces.
    pub covered: Vec<String>,
}

impl Block {
    /// See the fields.
    pub fn new(id: impl Into<String>, tier: u8, covered: Vec<String>) -> Self {
        Self { id: id.into(), tier, covered }
    }
}

/// Says why no request would fit. That is a finding unless it is true.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CannotFit(pub String);

/// What a summary is to replace.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Span {
    /// Both ends are included.
    Range {
        /// The subject's names for the ends, from its nudge or its tags. They may be empty.
        refs: [String; 2],
        /// The ids of the first and the last message.
        ids: [String; 2],
    },
    /// All but the recent messages.
    All,
}

/// Why a summary was not taken.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Declined {
    /// What the model is told.
    pub reason: String,
    /// The model is told not to try again in this turn.
    pub is_final: bool,
}

impl Declined {
    /// See the fields.
    pub fn new(reason: impl Into<String>, is_final: bool) -> Self {
        Self { reason: reason.into(), is_final }
    }
}

/// Why the provider gave no summary.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Rejected {
    /// The HTTP status.
    pub status: u16,
    /// The provider's reply.
    pub body: String,
    /// The request was too large.
    pub overflowed: bool,
    /// What the model had written, if it was stopped for length. The status is then 200.
    pub cut_off: Option<String>,
}
