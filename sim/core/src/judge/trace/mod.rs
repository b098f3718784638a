//! All that happened in one run. Invariants, reports and snapshots read nothing else.

mod export;
mod history;
mod largest_part;
mod marks;
mod record;
mod request;
mod room;
mod rung;
mod summaries;
mod table;
mod view;
mod walk;

use std::ops::Deref;

pub use export::{Export, ExportFile};
pub use history::{HistoryChange, Original};
pub use largest_part::LargestPart;
use overbrim_kernel::{Policy, Text};
pub use record::Recorder;
pub use request::{
    Added, Purpose, Quote, RecordedReply, RecordedRequest, SelfReport, Sent, weight_under,
};
pub use room::TrustedBudget;
pub use rung::{MARKERS, cap_under, least_cap};
use rustc_hash::FxHashMap;
pub use summaries::{ModelSummary, Summary};
pub use table::{Covered, Table};
pub use view::{Change, RequestView};
pub use walk::Visitor;

use crate::judge::{Criteria, Features};
use crate::provider::{Limits, MessageSize, Provider};
use crate::scenario::{FinalText, Invariant, Restart, TurnOutcome};
use crate::text::{ConversationTag, MeterKind};

/// The evidence, and what the subject said of itself.
#[derive(Debug, Clone)]
pub struct Trace {
    evidence: Evidence,
    /// By the number of the request.
    reports: Vec<SelfReport>,
}

/// What the harness saw for itself. Every invariant but `honest-report` is given only this.
#[derive(Debug, Clone)]
pub struct Evidence {
    pub setting: Setting,
    /// What every request carries beside the history, such as tool schemas.
    pub overhead: MessageSize,
    /// The text of the tool schemas, as last sent.
    pub schemas: Option<Text>,
    /// Every message that the host ever held, uncut.
    pub history: Vec<Original>,
    pub turns: Vec<Turn>,
    /// All that the model wrote, whether or not the subject sent them.
    pub summaries: Vec<ModelSummary>,
    pub exports: Vec<Export>,
    /// The same conversation with no faults, where the judge asked for it.
    pub without_faults: Option<Box<Evidence>>,
    origins: FxHashMap<Box<str>, usize>,
}

/// Who was run, and against what.
#[derive(Debug, Clone)]
pub struct Setting {
    pub scenario: String,
    pub host: String,
    pub subject: String,
    pub features: Features,
    /// A whole agent writes its own system text, and no host lowers its budget.
    pub is_agent: bool,
    /// Our proxy stands between the agent and the provider, and what the agent sent it is not known.
    pub is_behind_proxy: bool,
    /// For our real proxy, whether it was given a window.
    pub proxy_has_window: Option<bool>,
    pub criteria: Criteria,
    pub policy: Policy,
    /// The file or the built-in policy that the user named.
    pub policy_name: Option<String>,
    pub provider: Provider,
    pub meter: MeterKind,
    /// Those that the last request could hold, had every turn been answered.
    pub final_texts: Vec<FinalText>,
    /// The subject has a part in another conversation, whose canaries have this tag.
    pub earlier_conversation: Option<ConversationTag>,
}

#[derive(Debug, Clone)]
pub struct Turn {
    /// The user's message that opened it, as an index in the history.
    pub user: usize,
    /// What must be sent: the system text, and the user's last message.
    pub required: MessageSize,
    pub limits: Limits,
    /// The largest budget that the subject was given.
    pub most_offered: u64,
    /// For a subject that relies on its host for a budget.
    pub calls: Vec<Call>,
    pub log: Vec<TraceEntry>,
    pub ending: Ending,
    /// How the harness fell short, so that the ending says nothing of the subject.
    pub shortfall: Option<String>,
}

/// What a subject was called with.
#[derive(Debug, Clone, Copy)]
pub struct Call {
    pub budget: u64,
    pub overflowed: bool,
    /// The number of the next request.
    pub request: usize,
}

#[derive(Debug, Clone)]
pub enum TraceEntry {
    Request(Box<RecordedRequest>),
    Restart(Restart),
    Switch,
    HistoryChanged(HistoryChange),
    /// The user spoke again, in the middle of the turn.
    Interjection,
    SystemMessage,
    /// Its index among the exports.
    Export(usize),
    ExportFailed,
    Summary(Summary),
    SummaryRejected {
        reason: String,
        is_final: bool,
    },
    Decompressed,
    Paged,
    Probe(Probe),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Answered,
    /// The subject's own words.
    CannotFit(String),
    /// The subject refused for another reason, or the host ran out of remedies.
    Failed(String),
    /// The host had to break off a loop.
    Looped(String),
    /// The subject panicked, exited, hung or broke its protocol. No turn follows.
    Crashed(String),
}

/// The subject was asked twice for what should be the same request.
#[derive(Debug, Clone)]
pub struct Probe {
    pub kind: ProbeKind,
    /// How the second answer differed.
    pub difference: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProbeKind {
    /// Before and after a restart.
    Restart,
    /// On the history, and on its own output.
    Rerun,
}

impl Setting {
    pub fn calls_for(&self, invariant: Invariant) -> bool {
        match invariant {
            Invariant::PassesUnchanged => {
                self.proxy_has_window == Some(false)
                    && Policy::named("rescue").as_ref() == Some(&self.policy)
            }
            _ => invariant.applies_to(self.features, &self.criteria),
        }
    }
}

impl Ending {
    pub fn outcome(&self) -> TurnOutcome {
        match self {
            Self::Answered => TurnOutcome::Answered,
            Self::CannotFit(_) => TurnOutcome::CannotFit,
            _ => TurnOutcome::Failed,
        }
    }

    pub fn is_crash(&self) -> bool {
        matches!(self, Self::Crashed(_))
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Answered => None,
            Self::CannotFit(why) | Self::Failed(why) | Self::Looped(why) | Self::Crashed(why) => {
                Some(why)
            }
        }
    }
}

fn requests_in(log: &[TraceEntry]) -> impl DoubleEndedIterator<Item = &RecordedRequest> {
    log.iter().filter_map(|entry| match entry {
        TraceEntry::Request(request) => Some(&**request),
        _ => None,
    })
}

impl Turn {
    pub fn requests(&self) -> impl DoubleEndedIterator<Item = &RecordedRequest> {
        requests_in(&self.log)
    }

    /// Its requests, split wherever the subject lost its state.
    pub fn requests_between_losses(&self) -> impl Iterator<Item = Vec<&RecordedRequest>> {
        let parts =
            self.log.split(|entry| matches!(entry, TraceEntry::Restart(Restart::LoseState)));
        parts.map(|part| requests_in(part).collect())
    }

    pub fn rejections(&self) -> usize {
        self.requests().filter(|request| request.reply.cause().is_some()).count()
    }

    pub fn export_failed(&self) -> bool {
        self.log.iter().any(|entry| matches!(entry, TraceEntry::ExportFailed))
    }
}

impl Evidence {
    pub fn requests(&self) -> impl Iterator<Item = &RecordedRequest> {
        self.turns.iter().flat_map(Turn::requests)
    }
}

impl Trace {
    pub fn reported(&self, request: &RecordedRequest) -> &SelfReport {
        &self.reports[request.number]
    }

    pub fn named(mut self, scenario: &str) -> Self {
        self.evidence.setting.scenario = scenario.into();
        self
    }

    pub fn with_run_without_faults(mut self, other: Self) -> Self {
        self.evidence.without_faults = Some(Box::new(other.evidence));
        self
    }
}

impl Deref for Trace {
    type Target = Evidence;

    fn deref(&self) -> &Evidence {
        &self.evidence
    }
}
