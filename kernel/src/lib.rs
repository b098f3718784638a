//! Keeps an LLM conversation inside its context window without losing anything.
//!
//! The kernel is pure: it has no I/O, clock or randomness. A host keeps the whole history and a
//! [`State`], asks [`Kernel::turn`] for each request, and reports the provider's reply with
//! [`Kernel::accepted`] or [`Kernel::rejected`].
//!
//! ```
//! use overbrim_kernel::{Conversation, Estimate, Kernel, Kind, Message, Model, Outcome, Policy, State};
//!
//! let kernel = Kernel::new(Policy::default(), Estimate)?;
//! let model = Model::new("small", 4_096, 512);
//! let history = [
//!     Message::new("1", Kind::User, "A line of a long paste.\n".repeat(2_000)),
//!     Message::new("2", Kind::Assistant, "Noted."),
//!     Message::new("3", Kind::User, "What did I paste?"),
//! ];
//! let conversation = Conversation::new(&history, &model);
//! let mut state = State::default();
//!
//! // The paste has to be cut, so the kernel first hands over the originals to be saved.
//! let Outcome::ExportFirst(export) = kernel.turn(&mut state, &conversation) else { panic!() };
//! assert!(export.markdown().contains(history[0].text().as_str()));
//! state.exported(&export, "chat-1-overflow.md");
//!
//! let Outcome::Send(request) = kernel.turn(&mut state, &conversation) else { panic!() };
//! assert!(request.tokens <= request.budget.tokens);
//! assert!(request.messages[0].text().contains("chat-1-overflow.md"));
//! # Ok::<(), overbrim_kernel::PolicyError>(())
//! ```
//!
//! `examples/host.rs` is a whole host, with real export files and self-heal.

#![warn(missing_docs)]

mod budget;
mod compress;
mod conversation;
mod cut;
mod draft;
mod event;
mod export;
mod heal;
mod measure;
mod message;
mod meter;
mod outcome;
mod policy;
mod pre_tokens;
mod read;
mod refs;
mod reply;
mod restore;
#[cfg(test)]
mod retry_check;
mod rungs;
mod session;
mod state;
mod text;
mod turn;
mod version;
mod view;

pub use budget::{Budget, Model, Output, Protocol};
pub use compress::{CompressError, Compressed, Depth, Nudge, Range, Summary};
pub use conversation::{Conversation, Protection, Tags};
pub use cut::marker::{CAP_MARKER, LAST_RESORT_MARKER, SUMMARY_HEADER, TOOL_RESULT_MARKER};
pub use event::{Cut, Event, Handoff, Idle, IdleReason, Rung};
pub use export::{Export, ExportForm};
pub use heal::{Diagnosis, ErrorKind, Limits, Remedy, Usage, classify};
pub use message::{ContentIds, Image, Kind, Message, Role, Tool};
pub use meter::{Accuracy, CharsOverFour, Estimate, Meter};
pub use outcome::{Outcome, Refusal, Request};
pub use policy::{Cap, OnExportFailure, Policy, PolicyError};
pub use read::{Excerpt, Page};
pub use refs::{BadRef, BlockId, Ref};
pub use reply::{Receipt, Rejection};
pub use session::{
    Failure, SUMMARY_PROMPT, Session, Step, SummaryRequest, TOOL_INSTRUCTIONS, ToolDefinition,
    ToolReply, tool_definitions,
};
pub use state::State;
pub use text::Text;

/// A number of tokens.
pub type Tokens = u64;

/// A policy and a meter. It holds nothing else, so one kernel serves any number of conversations.
#[derive(Debug, Clone)]
pub struct Kernel<M> {
    policy: Policy,
    meter: M,
}

impl<M: Meter> Kernel<M> {
    /// Fails if the policy makes no sense.
    pub fn new(policy: Policy, meter: M) -> Result<Self, PolicyError> {
        policy.validate()?;
        Ok(Self { policy, meter })
    }

    /// The policy in force.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }
}
