//! The kernel between a client and its provider.
//!
//! This crate is internal to the `overbrim` command. Its API may change in any release.
//!
//! The core does no I/O. A [`Proxy`] turns each request for a reply into an [`Exchange`], which says
//! what to send and is told what came back, and it keeps conversations on a [`Disk`]. `http` is the
//! shell that gives it sockets and files. Search drives the same core with neither.

mod body;
mod call;
mod details;
mod disk;
mod exchange;
#[cfg(feature = "http")]
pub mod http;
mod old_reasoning;
mod patch;
mod proxy;
mod refused;
mod reply;
mod routing;
mod store;
mod truncation;

pub use call::{Endpoint, Outgoing, Purpose};
pub use disk::{Disk, FileInfo};
pub use exchange::{Effect, Ending, Exchange};
pub use patch::{Change, Numbering};
pub use proxy::{Log, Proxy, Settings};
pub use reply::{Answer, Complaint, ReplyReader, Verdict};
pub use store::Stored;
