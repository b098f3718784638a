//! Runs an HTTP server on loopback, on a thread of its own.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::thread::{self, JoinHandle};

use axum::Router;
use axum::serve::ListenerExt;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use super::upstream::BASE_PATH;

/// Serves until it is dropped.
#[derive(Debug)]
pub struct Server {
    port: u16,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// Port 0 is any free port.
    pub fn of_routes(port: u16, routes: Router, runtime: Runtime) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        runtime.spawn(axum::serve(listener, routes).into_future());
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
