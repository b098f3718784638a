//! Decides which requests are managed.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use http::HeaderMap;
use overbrim_kernel::{Policy, Tokens};

use crate::call::{Call, Endpoint};
use crate::store::Store;
use crate::{Disk, Exchange};

/// Clients choose the paths, so there is no end to them.
const MAX_REMARKS: usize = 256;

/// Takes a line for the user. No line holds a key or a message's text.
pub type Log = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone)]
pub struct Settings {
    /// Without it, the window is learned from the first overflow.
    pub window: Option<Tokens>,
    pub max_disk_bytes: u64,
    pub policy: Policy,
    pub log: Log,
}

impl Settings {
    pub const MAX_DISK_BYTES: u64 = 1 << 30;
    pub const POLICY: &str = "rescue";
}

impl Default for Settings {
    /// In silence.
    fn default() -> Self {
        Self {
            window: None,
            max_disk_bytes: Self::MAX_DISK_BYTES,
            policy: Policy::named(Self::POLICY).expect("it is built in"),
            log: Arc::new(|_| {}),
        }
    }
}

pub struct Proxy {
    upstream: String,
    window: Option<Tokens>,
    store: Arc<Store>,
    /// What has been said once, and is not said again.
    remarks: Mutex<BTreeSet<String>>,
}

impl Proxy {
    /// `random` must differ each time that a folder is opened. Names and the salt come from it.
    pub fn open(
        upstream: &str,
        settings: Settings,
        disk: Box<dyn Disk>,
        random: [u8; 32],
    ) -> io::Result<Self> {
        let (upstream, window) = (upstream.to_owned(), settings.window);
        let store = Arc::new(Store::open(settings, disk, random)?);
        Ok(Self { upstream, window, store, remarks: Mutex::default() })
    }

    /// `None` for a request that is to pass through as it is, whatever its body.
    pub fn endpoint(&self, method: &str, target: &str) -> Option<Endpoint> {
        let endpoint = Endpoint::find(method, target);
        if endpoint.is_none() {
            self.passes_unmanaged(
                &format!("{method} {}", path_of(target)),
                "it asks for no reply in a format that the proxy knows",
            );
        }
        endpoint
    }

    /// `None` for a request that is to pass through as it is. What the proxy cannot read is for the
    /// upstream to judge.
    pub fn begin(&self, endpoint: Endpoint, headers: &HeaderMap, body: &Bytes) -> Option<Exchange> {
        let path = path_of(&endpoint.target).to_owned();
        let call = Call::read(endpoint, headers, body)
            .inspect_err(|reason| self.passes_unmanaged(&format!("POST {path}"), reason))
            .ok()?;
        // Each wire has its own details and signatures for the same text.
        let upstream = format!("{} {:?}", self.upstream, call.reading.request.format);
        let owner = self.store.owner(&upstream, call.credential());
        let headers = self.store.salted_fields(call.unknown_headers());
        let lease = self.store.lease(owner, &headers, call.model_name(), call.entries());
        Some(Exchange::new(call, self.window, lease))
    }

    pub fn log(&self, line: &str) {
        (self.store.log)(line);
    }

    fn passes_unmanaged(&self, request: &str, reason: &str) {
        let line = format!("{request:.200} passes unmanaged: {reason}");
        let mut remarks = self.remarks.lock().unwrap_or_else(PoisonError::into_inner);
        if remarks.len() < MAX_REMARKS && remarks.insert(line.clone()) {
            self.log(&line);
        }
    }
}

/// Not the query, which may hold a key.
fn path_of(target: &str) -> &str {
    target.split_once('?').map_or(target, |(path, _)| path)
}
