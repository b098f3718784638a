//! The formats in which agents talk to providers.
//!
//! This crate is internal to the `overbrim` command. Its API may change in any release.
//!
//! A format implements [`Wire`] in a folder of `formats/`, and has a row in the list there.

#[cfg(feature = "encoding")]
mod encoding;
mod error;
mod format;
mod formats;
#[cfg(feature = "proxy")]
pub mod proxy;
mod read;
mod reply;
mod request;
mod route;
pub mod rules;
mod store;
#[cfg(test)]
mod tests;

#[cfg(feature = "encoding")]
pub use encoding::unpack;
pub use error::{ApiError, Refusal};
pub use format::{Caching, OutputRule, Profile, Wire};
pub use formats::Format;
pub use read::{Place, Reading};
pub use reply::{Cleared, Compaction, Event, Reply, Stop, ToolCall, Usage};
pub use request::{ClearToolUses, ContextEdit, ModelRequest, ToolChoice, ToolSpec, Trigger};
pub use route::{Endpoint, Route, Target};
pub use store::Store;
