//! One request, and what became of it.

use std::sync::Arc;

use overbrim_kernel::{Budget, Cut, Event, Message, Text};
use overbrim_wire::rules::Broken;
use serde::{Deserialize, Serialize};

use crate::judge::follow::{Fate, Source};
use crate::provider::{Accepted, Cause, MessageSize, Rejection};
use crate::text::Canary;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    Turn,
    Summary,
    /// A tiny request that tests whether the provider is up.
    #[serde(skip_deserializing)]
    Probe,
    /// Any other side request of an agent, such as for a title.
    #[serde(skip_deserializing)]
    Side,
}

/// Stored as its difference from the last accepted request. A walk gives it whole.
#[derive(Debug, Clone)]
pub struct RecordedRequest {
    /// Its place among all the requests of the run.
    pub number: usize,
    pub purpose: Purpose,
    /// It is not the subject's rendering of the history, so no invariant judges it and no later
    /// request is compared with it.
    pub is_side_request: bool,
    /// A side request that the host made, past the subject.
    pub is_hosts_own: bool,
    /// How many messages the host had held by then, with those that have left the history.
    pub history_len: usize,
    /// The history as it then stood, uncut.
    pub history_size: MessageSize,
    /// The user's last message.
    pub prompt: usize,
    /// How many messages it starts with that the last accepted request started with.
    pub kept: usize,
    pub tail: Vec<Sent>,
    /// Its messages and schemas, by every measure.
    pub size: MessageSize,
    /// As the provider counted them.
    pub tokens: u64,
    pub bytes: u64,
    /// The tokens that the provider's prefix cache held.
    pub cached: u64,
    pub max_output: u64,
    /// The budget that the subject was given, with the room for the schemas.
    pub offered: u64,
    /// Why no provider could read it, such as text that is not Unicode.
    pub malformed: Option<String>,
    /// The first rule of the strictest provider that it breaks, with the place of the message.
    pub broken: Option<Broken<usize>>,
    /// For a proxy: whether these are the very bytes that the client sent it.
    pub is_as_received: Option<bool>,
    /// A file that it names, and that is not on the disk.
    pub missing_export: Option<String>,
    /// The count by the reference tokenizer, under `--recount`.
    pub recounted: Option<u64>,
    pub reply: RecordedReply,
    /// What the subject was told of a request for a summary that gave none.
    pub error: Option<Text>,
}

/// What the subject says of its own request.
#[derive(Debug, Clone, Default)]
pub struct SelfReport {
    pub tokens: Option<u64>,
    pub budget: Option<Budget>,
    pub events: Vec<Event>,
    /// The tier that it asks the model for.
    pub nudge: Option<u8>,
}

impl SelfReport {
    pub fn cuts(&self) -> impl DoubleEndedIterator<Item = &Cut> + Clone {
        self.events.iter().filter_map(|it| if let Event::Cut(cut) = it { Some(cut) } else { None })
    }

    pub fn hands_off(&self) -> bool {
        self.events.iter().any(|event| matches!(event, Event::Handoff(_)))
    }
}

/// What a cautious count, such as our ladder's, takes a message's frame for beyond the provider's.
pub(super) const MORE_FRAMING_BYTES: u64 = 16;

/// The weight of one message, or of the schemas: under a limit on bytes, its share of that limit
/// if that is more.
pub fn weight_under(budget: &Budget, size: MessageSize) -> u64 {
    let bytes = u128::from(size.bytes + MORE_FRAMING_BYTES) * u128::from(budget.tokens);
    let share = |limit: u64| (bytes / u128::from(limit.max(1))).min(1 << 36) as u64 + 1;
    let weight = size.weight + if budget.bills_image_bytes { size.image_bytes / 3 } else { 0 };
    weight.max(budget.bytes.map_or(0, share))
}

#[derive(Debug, Clone)]
pub struct Sent {
    pub message: Message,
    /// Its index in the trace's history. `None` for what the subject added.
    pub origin: Option<usize>,
    pub size: MessageSize,
    /// How much of its original it holds: whole, altered, cut, or gone for a stub.
    pub fate: Fate,
    pub has_fact: bool,
    /// `None` if what the subject wrote in it leads nowhere.
    pub added: Option<Arc<Added>>,
}

/// What is found in the text that a subject wrote.
#[derive(Debug)]
pub struct Added {
    pub quotes: Vec<Quote>,
    /// It has no words of its own to show that they are quotations.
    pub is_only_quotes: bool,
    /// The exports that the message names.
    pub exports: Vec<usize>,
    /// A canary of another conversation.
    pub foreign: Option<Canary>,
}

/// Some or all of a message or a summary, inside another message.
#[derive(Debug, Clone, Copy)]
pub struct Quote {
    pub source: Source,
    pub fate: Fate,
    pub has_fact: bool,
    /// It can be no other text, and is not there by chance.
    pub is_certain: bool,
}

impl Sent {
    pub fn is_intact(&self) -> bool {
        self.fate.is_intact()
    }

    pub fn quotes(&self) -> impl Iterator<Item = &Quote> + Clone {
        self.added.iter().flat_map(|added| &added.quotes)
    }

    /// The messages of the history that it surely quotes, each with how much of it.
    pub fn quoted_messages(&self) -> impl Iterator<Item = (usize, Fate)> + Clone {
        self.quotes().filter(|quote| quote.is_certain).filter_map(|quote| match quote.source {
            Source::Message(origin) => Some((origin, quote.fate)),
            Source::Summary(_) => None,
        })
    }

    pub fn exports(&self) -> &[usize] {
        self.added.as_ref().map_or(&[], |added| &added.exports)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecordedReply {
    Accepted,
    /// The provider dropped input and answered. If that was noticed, the answer was thrown away.
    Truncated {
        noticed: bool,
    },
    /// It was answered whole, but the subject took it for truncated.
    FalselyTruncated,
    Rejected {
        cause: Cause,
        status: u16,
    },
}

impl RecordedReply {
    /// From what the provider read of a request of `tokens`.
    pub fn of(answer: &Result<Accepted, Rejection>, tokens: u64) -> Self {
        match answer {
            Ok(accepted) if accepted.read < tokens => Self::Truncated { noticed: false },
            Ok(_) => Self::Accepted,
            Err(rejection) => Self::Rejected { cause: rejection.cause, status: rejection.status },
        }
    }

    /// Whether the conversation went on from this request.
    pub fn is_kept(self) -> bool {
        matches!(self, Self::Accepted | Self::Truncated { noticed: false })
    }

    pub fn cause(self) -> Option<Cause> {
        match self {
            Self::Rejected { cause, .. } => Some(cause),
            _ => None,
        }
    }

    /// Whether the request really was too large.
    pub fn was_too_large(self) -> bool {
        matches!(self, Self::Truncated { .. }) || self.cause().is_some_and(Cause::is_size)
    }

    /// Whether a client may fairly take it to mean that the request was too large.
    pub fn may_mean_too_large(self) -> bool {
        self.was_too_large()
            || matches!(self.cause(), Some(Cause::Fault(fault)) if fault.gives_no_reason())
    }
}
