//! The simulated provider over HTTP, on loopback.

mod admission;
mod answer;
mod completion;
mod edits;
pub mod example;
mod mock;
mod reply;
mod routes;
mod usage;

use std::io;
use std::num::NonZero;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

pub use admission::Admission;
use axum::body::Bytes;
pub use mock::Mock;
use overbrim_proxy::http::Server;
use overbrim_wire::{Format, ModelRequest};
pub use reply::ModelReply;

use crate::provider::{Provider, Rejection, SimulatedProvider};

/// The name in `/v1/models`. A request may name any model.
pub const MODEL: &str = "overbrim";

/// How many conversations the prompt cache holds.
pub const CACHED_CONVERSATIONS: usize = 32;

/// What stands behind the endpoints.
pub trait Backend: Send + Sync {
    /// The provider as it shows itself in `format`.
    fn provider(&self, format: Format) -> Provider;

    /// Its faults to come, and its cache.
    fn simulated(&self) -> &Mutex<SimulatedProvider>;

    /// Answers a well-formed request, given as the model would see it. It may block.
    /// To compact a history, the provider first makes a request of its own.
    fn complete(
        &self,
        request: &ModelRequest,
        admission: &Admission,
    ) -> Result<ModelReply, Rejection>;

    /// Hears of every request that its client still waits for, once the answer is ready.
    fn log(&self, entry: &LogEntry);
}

/// What became of one HTTP request.
#[derive(Debug, Clone)]
pub struct LogEntry {
    pub serial: u64,
    /// Such as `POST /v1/messages`.
    pub target: String,
    pub status: u16,
    pub outcome: Outcome,
    /// The two bodies. The request's is unpacked.
    pub request: Bytes,
    pub response: Bytes,
}

#[derive(Debug, Clone)]
pub enum Outcome {
    /// Answered or rejected by the backend, or a look-up. With a few words for a log.
    Handled(String),
    /// A completion whose body could not be read, and why.
    Malformed(String),
    /// A 501, or a 404 on a model route, with the feature or the route. The server fell short.
    Unsupported(String),
}

impl Outcome {
    pub fn note(&self) -> &str {
        let (Self::Handled(note) | Self::Malformed(note) | Self::Unsupported(note)) = self;
        note
    }
}

/// Port 0 is any free port.
pub fn start(port: u16, backend: Arc<dyn Backend>) -> io::Result<Server> {
    // Each counting thread keeps a memo of its own, so they are few and long-lived.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(thread::available_parallelism().map_or(1, NonZero::get))
        .thread_keep_alive(Duration::from_secs(3_600))
        .enable_all()
        .build()?;
    Server::of_routes(port, routes::router(backend), runtime)
}
