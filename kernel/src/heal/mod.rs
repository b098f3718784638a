//! Learns from the provider's replies. It sees sizes and replies, and nothing of the conversation.

mod classify;
mod limits;
mod load;
mod retry;
mod room;
mod truncation;

pub(crate) use classify::classify_unquoted;
pub use classify::{Diagnosis, ErrorKind, Usage, classify};
pub use limits::Limits;
pub(crate) use load::{Axis, Load, Sent};
pub use retry::Remedy;
pub(crate) use retry::{Retry, Signal, before_step_down};
pub(crate) use room::{LEAST_OUTPUT, RequestLimits};
pub(crate) use truncation::UsageCheck;
