//! What a turn returns.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Budget, Export, Message, Nudge, Ref, Role, Tokens};

/// What the host should do next.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Outcome {
    /// Send this, then call [`accepted`](crate::Kernel::accepted) or
    /// [`rejected`](crate::Kernel::rejected).
    Send(Request),
    /// Save this, call [`State::exported`](crate::State::exported), and ask again. If it cannot be
    /// saved, ask again [with the reason](crate::Conversation::with_export_failure).
    ExportFirst(Export),
    /// Send nothing, and tell the user. The history is as it was.
    Refuse(Refusal),
}

/// A request that is ready to send.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Request {
    /// What to send, in order, with any nudge last.
    pub messages: Vec<Message>,
    /// The output to ask for.
    pub max_output: Tokens,
    /// The kernel's reading of its size. Under a byte limit, heavy parts count for more.
    pub tokens: Tokens,
    /// The room that it had.
    pub budget: Budget,
    /// What was done to it since the last accepted request.
    pub events: Vec<Event>,
    /// What the model is being asked to compress.
    pub nudge: Option<Nudge>,
    /// The provider binds reasoning to all that precedes it: ask it to drop blocks that no longer
    /// match.
    pub drop_stale_reasoning: bool,
}

/// Why nothing is sent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "refusal", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Refusal {
    /// System text, schemas and the current user message alone are too large.
    #[error(
        "the system text, tool schemas and this message take about {tokens} tokens, and {}; send \
         a shorter message",
        if tokens > budget {
            format!("there is room for {budget}")
        } else {
            "the provider refused them with nothing beside them".to_owned()
        }
    )]
    #[non_exhaustive]
    CannotFit {
        /// Their size.
        tokens: Tokens,
        /// The room. It is the larger figure if the provider's limit or count is not the known one.
        budget: Tokens,
    },
    /// The request was rejected, and only a cut that needs an export would make it smaller.
    #[error("nothing was cut, because the export could not be written: {reason}")]
    #[non_exhaustive]
    ExportFailed {
        /// What the host said.
        reason: String,
    },
    /// The request is too large, and nothing that is allowed would make it smaller.
    #[error("the request takes {tokens} tokens of {budget}, and no rung can shorten it")]
    #[non_exhaustive]
    NoRungLeft {
        /// Its size.
        tokens: Tokens,
        /// The room.
        budget: Tokens,
    },
}

/// The steps that shorten a request, gentlest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rung {
    /// One tool result was over the cap.
    Cap,
    /// Large tool results, from the trigger.
    ToolResults,
    /// Old user and assistant text, after an export.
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
    /// How many messages the next rung could act on.
    pub next_candidates: usize,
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
