//! What the rungs report.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Ref, Role, Tokens};

/// The steps that shorten a request, gentlest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rung {
    /// One tool result was over the cap.
    Cap,
    /// Large tool results, from the trigger, and images of results past the provider's limit.
    ToolResults,
    /// Old text, after an export.
    LastResort,
    /// Anything unprotected, after an export.
    DeepCut,
    /// A fresh context, after an export.
    Handoff,
}

impl fmt::Display for Rung {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cap => "cap",
            Self::ToolResults => "tool-results",
            Self::LastResort => "last-resort",
            Self::DeepCut => "deep-cut",
            Self::Handoff => "handoff",
        })
    }
}

/// Something that a rung did, or why it did nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A message was shortened.
    Cut(Cut),
    /// The conversation carries on from a fresh context.
    Handoff(Handoff),
    /// A rung was needed, and did nothing.
    Idle(Idle),
}

/// A message that was shortened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cut {
    /// Which rung cut it.
    pub rung: Rung,
    /// The host's id for it.
    pub id: String,
    /// Its ref.
    #[serde(rename = "ref")]
    pub reference: Ref,
    /// Who said it.
    pub role: Role,
    /// Its size before.
    pub before: Tokens,
    /// Its size after.
    pub after: Tokens,
    /// It drops images to keep to the provider's limit on their number, whatever the weight.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_for_images: bool,
}

/// A move to a fresh context.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Handoff {
    /// How many messages and summaries were left behind.
    pub messages: usize,
    /// The request's size before.
    pub before: Tokens,
    /// The request's size after.
    pub after: Tokens,
    /// The export that the note names.
    pub export: Option<String>,
}

/// A rung that was needed, and did nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Idle {
    /// Which one.
    pub rung: Rung,
    /// Why.
    pub reason: IdleReason,
}

/// Why a rung did nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum IdleReason {
    /// The policy turns it off.
    Off,
    /// Nothing that it may cut would get shorter.
    NoCandidates,
    /// Its export could not be written.
    ExportFailed,
}

impl fmt::Display for IdleReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Off => "turned off",
            Self::NoCandidates => "no candidates",
            Self::ExportFailed => "export failed",
        })
    }
}
