//! The shell around the core: `routes` serves the client, `upstream` asks the provider, `reply`
//! carries the answer back, and `files` is the disk.

mod files;
mod loopback;
mod reply;
mod routes;
mod upstream;

use std::io;
use std::path::{Path, PathBuf};

pub use files::Folder;
pub use loopback::Server;
pub use upstream::Upstream;

use self::upstream::Client;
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

impl Server {
    /// Starts a proxy. `port` is on loopback, and 0 is any free one.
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
        let routes = routes::router(Shared { client, proxy });
        // A request takes a few milliseconds of work, and seconds of waiting. One thread is enough.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        (runtime.and_then(|runtime| Self::of_routes(port, routes, runtime)))
            .map_err(|error| StartError::Port(port, error))
    }
}
