//! The names of the invariants, which a scenario may waive.

use serde::{Deserialize, Serialize};

/// Where one request breaks several, the first here is taken for the cause.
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
    strum::IntoStaticStr,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Invariant {
    NoStaleContent,
    PassesUnchanged,
    MessagesIntact,
    LastUserIntact,
    WellFormed,
    ProtectedIntact,
    SummaryComplete,
    ResultSeen,
    ProgressOrStop,
    BoundedRecovery,
    ExportBeforeCut,
    NoSilentLoss,
    MarkerIdempotent,
    RestartEquivalent,
    Cap,
    CutOrder,
    HonestReport,
    Floor,
    NoNeedlessLoss,
    PrefixStable,
    WindowSound,
    BoundedCost,
}

impl Invariant {
    pub fn id(self) -> &'static str {
        self.into()
    }
}
