//! What is under test: our kernel, a broken copy of it, or somebody else's.

mod bugs;
mod built_in;
#[cfg(feature = "cli")]
mod external;
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only outside subjects are read back"))]
pub mod format;
mod identify;
mod planted;
#[cfg(feature = "cli")]
pub mod protocol;
mod proxy;
#[cfg(feature = "cli")]
mod server;

pub use bugs::Bug;
pub use built_in::BuiltIn;
#[cfg(feature = "cli")]
pub use external::{External, Launcher, Script, ask_parent};
pub use identify::{PartialMessage, identify};
use overbrim_kernel::{Message, Model, Nudge, Policy, Receipt, Remedy, Tags, Text, Usage};
pub use planted::Planted;
pub use proxy::ProxyDriver;
use serde::Serialize;
#[cfg(feature = "cli")]
pub use server::{Server, Settings};

use crate::judge::Features;
use crate::judge::follow::Sources;
use crate::judge::trace::{ExportFile, Purpose, SelfReport, Summary};
use crate::scenario::Step;
use crate::text::{MeterKind, Tokenizer};

/// What a host is configured with, for a whole conversation.
#[derive(Debug, Clone)]
pub struct Setup {
    pub policy: Policy,
    pub meter: MeterKind,
    /// The tokenizer behind an exact meter.
    pub tokenizer: Tokenizer,
    /// A message format gets each text as a list of parts.
    pub has_parts: bool,
    /// The model has none of the subject's tools.
    pub is_without_tools: bool,
}

/// What a host hands its subject.
#[derive(Debug, Clone, Copy)]
pub struct TurnInput<'a> {
    pub purpose: Purpose,
    /// The whole history, uncut.
    pub messages: &'a [Message],
    /// For finding the history in what a subject sends back.
    pub sources: &'a Sources,
    pub schemas: Option<&'a Text>,
    pub model: &'a Model,
    pub tags: Tags,
    /// Why the export that was just asked for could not be written.
    pub export_failure: Option<&'a str>,
    /// The room for messages as the host sees it, for a subject that does not heal.
    pub budget: u64,
    /// What the host took off that room for the schemas. Reported usage includes them.
    pub schema_tokens: u64,
    pub last_input_tokens: Option<u64>,
    /// The last reply was a rejection for size.
    pub overflowed: bool,
}

#[derive(Debug, Clone)]
pub enum Decision {
    Send(ProposedRequest),
    /// Put this to the model for a summary, and ask again.
    Summarise(ProposedRequest),
    /// Save this Markdown, and ask again.
    Export(Text),
    CannotFit(String),
    Refuse(String),
}

#[derive(Debug, Clone, Default)]
pub struct ProposedRequest {
    pub messages: Vec<Message>,
    pub max_output: Option<u64>,
    pub reported: SelfReport,
    pub nudge: Option<Nudge>,
    pub drop_stale_reasoning: bool,
    /// It only tests whether the provider is up.
    pub is_probe: bool,
    /// Why no provider could read it, such as text that is not Unicode.
    pub malformed: Option<String>,
    /// For a proxy: whether these are the very bytes that the client sent it.
    pub is_as_received: Option<bool>,
    /// A file that it names, and that is not on the disk.
    pub missing_export: Option<String>,
}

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

/// What a subject that has a disk of its own did, or had done to it.
#[derive(Debug, Clone)]
pub enum DiskEvent {
    Exported(ExportFile),
    ExportFailed,
    /// It may have lost some of what it knew.
    Disturbed,
}

/// The subject exited, hung or broke its protocol.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Crash(pub String);

/// A subject, as the host drives it. It holds the state of one conversation at a time.
/// A method is called only if its feature is declared.
pub trait SubjectDriver {
    fn name(&self) -> String;
    fn features(&self) -> Features;

    /// It is our kernel, in this process.
    fn is_ours(&self) -> bool {
        false
    }

    /// A scenario with a `[proxy]` section plays our proxy in its place.
    fn comes_with_a_proxy(&self) -> bool {
        false
    }

    fn planted_bug(&self) -> Option<Bug> {
        None
    }

    /// For a subject with a disk of its own: a turn opens, which may fill that or kill the subject.
    fn stage(&mut self, _step: &Step) {}

    /// Those since the last call.
    fn disk_events(&mut self) -> Vec<DiskEvent> {
        Vec::new()
    }

    /// Starts from an empty state.
    fn begin(&mut self, setup: &Setup) -> Result<(), Crash>;
    fn turn(&mut self, ask: &TurnInput) -> Result<Decision, Crash>;

    /// What came of [`Decision::Summarise`], for the next `turn`.
    fn summarised(&mut self, _summary: Result<String, Rejected>) {}

    /// `ladder`, `restart`: what `turn` would give, with the state left as it is.
    fn rehearse(&mut self, _ask: &TurnInput) -> Result<Decision, Crash> {
        Err(undeclared("rehearse"))
    }

    /// `restart`: as `rehearse`, for a driver whose rehearsal would itself go by the stored state.
    fn rehearse_restart(&mut self, ask: &TurnInput) -> Result<Decision, Crash> {
        self.rehearse(ask)
    }

    /// `restart`: stores the state, and carries on from what was stored.
    fn restart(&mut self) -> Result<(), Crash> {
        Err(undeclared("restart"))
    }

    /// `export`: what was just handed over is now in this file.
    fn exported(&mut self, _path: &str) -> Result<(), Crash> {
        Err(undeclared("exported"))
    }

    /// `export`: where the page of `text` that starts at byte `offset` ends.
    fn page(&mut self, _ask: &TurnInput, _text: &str, _offset: usize) -> Result<usize, Crash> {
        Err(undeclared("page"))
    }

    /// `heal`
    fn accepted(&mut self, _usage: Option<Usage>) -> Result<Receipt, Crash> {
        Err(undeclared("accepted"))
    }

    /// `heal`
    fn rejected(&mut self, _status: u16, _body: &str) -> Result<Remedy, Crash> {
        Err(undeclared("rejected"))
    }

    /// `compress`
    fn compress(
        &mut self,
        _ask: &TurnInput,
        _span: &Span,
        _text: &str,
    ) -> Result<Result<Summary, Declined>, Crash> {
        Err(undeclared("compress"))
    }

    /// `compress`: what the summary with this message id stands in for.
    fn decompress(&mut self, _ask: &TurnInput, _id: &str) -> Result<Option<String>, Crash> {
        Err(undeclared("decompress"))
    }
}

fn undeclared(operation: &str) -> Crash {
    Crash(format!("the subject declares a feature, but has no `{operation}`"))
}
