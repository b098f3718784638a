//! The simulated provider over HTTP, on loopback.

mod admission;
mod answer;
mod completion;
mod defaults;
mod edits;
pub mod example;
mod mock;
mod reply;
mod routes;
mod usage;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::num::NonZero;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use admission::Admission;
use axum::body::Bytes;
pub use mock::Mock;
use overbrim_wire::{Format, ModelRequest};
pub use reply::ModelReply;
use tokio::sync::oneshot;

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

/// Serves until it is dropped.
#[derive(Debug)]
pub struct Server {
    port: u16,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// Port 0 is any free port.
    pub fn start(port: u16, backend: Arc<dyn Backend>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        // Each counting thread keeps a memo of its own, so they are few and long-lived.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(thread::available_parallelism().map_or(1, NonZero::get))
            .thread_keep_alive(Duration::from_secs(3_600))
            .enable_all()
            .build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        runtime.spawn(axum::serve(listener, routes::router(backend)).into_future());
        let (stop, stopped) = oneshot::channel();
        let thread = thread::spawn(move || drop(runtime.block_on(stopped)));
        Ok(Self { port, running: Some((stop, thread)) })
    }

    pub fn base_url(&self) -> String {
        format!("http://{}:{}/v1", Ipv4Addr::LOCALHOST, self.port)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
