//! What a turn returns.

use serde::{Deserialize, Serialize};

use crate::{Budget, Event, Export, Message, Nudge, Tokens};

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
    /// Its weight: the meter's reading, with framing and images. Under a byte limit, a message
    /// weighs its share of that limit if that is more.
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
    /// It holds none of the conversation, and only tests whether the provider is up. Send it
    /// without tools, report the reply as any other, and show it to nobody.
    #[serde(default)]
    pub is_probe: bool,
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
