//! Learns from the provider's replies. It sees sizes and replies, and nothing of the conversation.

mod classify;
mod limits;
mod load;
mod retry;
mod room;
mod usage;

pub(crate) use classify::classify_unquoted;
pub use classify::{Diagnosis, ErrorKind, classify};
pub use limits::Limits;
pub(crate) use load::{Axis, Load, Sent};
pub use retry::Remedy;
pub(crate) use retry::{LEAST_OUTPUT, Retry, Signal, Tried, before_step_down};
pub(crate) use room::RequestLimits;
pub use usage::Usage;
pub(crate) use usage::{Growth, Shape, UsageCheck};
