//! The shell around the core: `routes` serves the client, `upstream` asks the provider, `reply`
//! carries the answer back, and `files` is the disk.

mod files;
mod reply;
mod routes;
mod upstream;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use axum::serve::ListenerExt;
pub use files::Folder;
use tokio::sync::oneshot;
pub use upstream::Upstream;

use self::upstream::{BASE_PATH, Client};
use crate::{Proxy, Settings};

/// Why a proxy did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("port {0} cannot be used: {1}; leave --port out for any free one")]
    Port(u16, io::Error),
    #[error("{0} cannot be used: {1}; choose another --dir")]
    Dir(PathBuf, io::Error),
    #[error("there are no certificates to trust: {0}; install them, or set SSL_CERT_FILE")]
    Certificates(io::Error),
}

/// What every request needs.
struct Shared {
    client: Client,
    proxy: Proxy,
}

/// Serves until it is dropped.
#[derive(Debug)]
pub struct Server {
    port: u16,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// `port` is on loopback, and 0 is any free one.
    pub fn start(
        upstream: Upstream,
        port: u16,
        dir: &Path,
        settings: Settings,
    ) -> Result<Self, StartError> {
        let open = || {
            let (folder, mut random) = (Folder::at(dir)?, [0; 32]);
            folder.claim()?;
            getrandom::fill(&mut random)?;
            Proxy::open(&upstream.to_string(), settings, Box::new(folder), random)
        };
        let proxy = open().map_err(|error| StartError::Dir(dir.into(), error))?;
        let client = Client::new(upstream).map_err(StartError::Certificates)?;
        Self::serve(port, Shared { client, proxy }).map_err(|error| StartError::Port(port, error))
    }

    fn serve(port: u16, shared: Shared) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        // A request takes a few milliseconds of work, and seconds of waiting. One thread is enough.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        runtime.spawn(axum::serve(listener, routes::router(shared)).into_future());
        let (stop, stopped) = oneshot::channel();
        let thread = thread::spawn(move || drop(runtime.block_on(stopped)));
        Ok(Self { port, running: Some((stop, thread)) })
    }

    pub fn base_url(&self) -> String {
        format!("http://{}:{}{BASE_PATH}", Ipv4Addr::LOCALHOST, self.port)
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
