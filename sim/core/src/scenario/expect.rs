//! The `[expect]` section.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What a run must show, beside the invariants.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    /// Of every turn.
    pub outcome: Option<TurnOutcome>,
    pub reaches: Vec<Mark>,
    pub avoids: Vec<Mark>,
    pub at_most: BTreeMap<Mark, u64>,
    /// Texts that the last request holds. Unlike the rest, this binds any subject.
    pub keeps: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum TurnOutcome {
    Answered,
    CannotFit,
    Failed,
}

/// Something that can happen in a run. Scenarios expect these, and search counts them.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Mark {
    Cap,
    Nudge,
    ToolResults,
    LastResort,
    DeepCut,
    Handoff,
    /// A rung said why it did nothing.
    Idle,
    Export,
    ExportFailed,
    #[serde(rename = "tier-1")]
    #[strum(serialize = "tier-1")]
    Tier1,
    #[serde(rename = "tier-2")]
    #[strum(serialize = "tier-2")]
    Tier2,
    #[serde(rename = "tier-3")]
    #[strum(serialize = "tier-3")]
    Tier3,
    FullCompression,
    SummaryRejected,
    SummaryFinal,
    Decompress,
    Page,
    Answered,
    CannotFit,
    Failed,
    Overflow,
    Truncated,
    TooManyBytes,
    TooManyImages,
    TooManyMessages,
    /// A tiny request that tests whether the provider is up.
    Probe,
    OverAllowance,
    AllowanceUsed,
    Template,
    OutputLimit,
    StaleReasoning,
    Timeout,
    Throttle,
    TokenThrottle,
    EmptyThrottle,
    Overloaded,
    ServerError,
    BrokenStream,
    EmptyBadRequest,
    Unauthorized,
    /// A request under a smaller window than the host believed in.
    LearnedWindow,
    /// A request under a limit that no provider stated.
    Guess,
    CacheHit,
    Restart,
    StateLost,
    Switch,
    Rewind,
    Edit,
    ClearResults,
    ClientCompacts,
    SystemMessage,
    Interjection,
}
