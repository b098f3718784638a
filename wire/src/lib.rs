//! The formats in which agents talk to providers.
//!
//! This crate is internal to the `overbrim` command. Its API may change in any release.
//!
//! A format implements [`Wire`] in a folder of `formats/`, and has a row in the list there.

mod credentials;
mod encoding;
mod error;
mod format;
mod formats;
mod local;
mod read;
mod relay;
mod reply;
mod request;
mod route;
pub mod rules;
mod store;
pub mod surrogates;
#[cfg(test)]
mod tests;

pub use credentials::{is_credential, unsigned_link};
pub use encoding::unpack;
pub use error::{ApiError, Refusal};
pub use format::{Caching, OutputRule, Profile, Wire};
pub use formats::Format;
pub use local::check_local;
pub use read::image::is_pixels;
pub use read::{ATTACHMENT, Place, Reading};
pub use relay::{Relay, Seen};
pub use reply::{Cleared, Compaction, Event, Reply, Stop, ToolCall, Usage};
pub use request::{ClearToolUses, ContextEdit, ModelRequest, ToolChoice, ToolSpec, Trigger};
pub use route::{Endpoint, Route, Target};
pub use store::Store;
