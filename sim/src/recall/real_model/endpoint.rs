//! An OpenAI-compatible endpoint. Its replies are stored, so that a second run is free.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs, io, thread};

use indicatif::ProgressBar;
use overbrim_kernel::Message;
use overbrim_proxy::http::Upstream;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use ureq::tls::TlsConfig;

use super::as_chat;
use crate::base::files::{keep_out_of_git, private_folders};
use crate::play::real_model::{RealModel, Written};

pub const KEY_VARIABLE: &str = "OVERBRIM_SUMMARISER_KEY";
/// A local model on a CPU is slow.
const LONGEST_REQUEST: Duration = Duration::from_secs(600);
/// The seconds before each further try, after a throttle or a server's error.
const WAITS: [u64; 2] = [1, 4];

pub struct Endpoint {
    url: String,
    model: String,
    key: Option<String>,
    root: PathBuf,
    client: ureq::Agent,
    progress: ProgressBar,
}

/// Without the key.
impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.model, self.url)
    }
}

impl Endpoint {
    /// Replies are stored under `root`.
    pub fn new(base: &Upstream, model: &str, root: &Path, progress: ProgressBar) -> Self {
        // The key goes to that host alone.
        let config =
            ureq::Agent::config_builder().max_redirects(0).proxy(None).http_status_as_error(false);
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds far faster"
        )]
        let ring = rustls::crypto::ring::default_provider().into();
        let config = config
            .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(ring).build());
        Self {
            url: format!("{base}/chat/completions"),
            model: model.into(),
            key: std::env::var(KEY_VARIABLE)
                .ok()
                .map(|key| key.trim().to_owned())
                .filter(|key| !key.is_empty()),
            root: root.into(),
            client: config.timeout_global(Some(LONGEST_REQUEST)).build().into(),
            progress,
        }
    }

    fn ask(&self, mut body: Value) -> Result<Written, String> {
        let mut waits = WAITS.into_iter();
        loop {
            match self
                .post(&body)
                .map_err(|error| format!("{} gave no reply: {error}", self.url))?
            {
                (200, reply) => return read(&reply),
                // OpenAI's reasoning models know the limit only by this name.
                (400, reply)
                    if reply.contains("max_completion_tokens")
                        && body["max_tokens"].is_number() =>
                {
                    let most = body.as_object_mut().and_then(|it| it.shift_remove("max_tokens"));
                    body["max_completion_tokens"] = most.into();
                }
                (429 | 500.., _) if let Some(seconds) = waits.next() => {
                    thread::sleep(Duration::from_secs(seconds))
                }
                (status, reply) => {
                    return Err(format!("{} answered {status}: {reply:.300}", self.url));
                }
            }
        }
    }

    /// The status and the body. An error may quote the key, so that is taken out.
    fn post(&self, body: &Value) -> Result<(u16, String), ureq::Error> {
        let mut request = self.client.post(&self.url).content_type("application/json");
        if let Some(key) = &self.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        let mut reply = request.send(body.to_string())?;
        let text = reply.body_mut().read_to_string()?;
        let is_error = !reply.status().is_success();
        let key = self.key.as_ref().filter(|_| is_error);
        Ok((
            reply.status().as_u16(),
            key.map_or(text.clone(), |key| text.replace(key, "[the key]")),
        ))
    }

    fn store(&self, file: &Path, written: &Written) -> io::Result<()> {
        let folder = file.parent().expect("it is in a folder");
        keep_out_of_git(&self.root)?;
        private_folders().recursive(true).create(folder)?;
        let mut new = NamedTempFile::new_in(folder)?;
        new.write_all(&serde_json::to_vec(written)?)?;
        Ok(new.persist(file).map(drop)?)
    }
}

fn read(reply: &str) -> Result<Written, String> {
    let reply: Value = serde_json::from_str(reply).unwrap_or_default();
    let choice = &reply["choices"][0];
    if !choice["message"].is_object() {
        return Err("its reply is no chat completion; check the URL".into());
    }
    let text = choice["message"]["content"].as_str().unwrap_or_default().into();
    Ok(Written { text, is_cut_off: choice["finish_reason"] == "length" })
}

impl RealModel for Endpoint {
    fn write(&self, shown: &[Message], max_tokens: u64) -> Result<Written, String> {
        let body =
            json!({ "model": self.model, "messages": as_chat(shown), "max_tokens": max_tokens });
        let name = xxhash_rust::xxh3::xxh3_128(format!("{} {body}", self.url).as_bytes());
        let file = self.root.join(format!("summaries/{name:032x}.json"));
        let written =
            match fs::read(&file).ok().and_then(|stored| serde_json::from_slice(&stored).ok()) {
                Some(stored) => stored,
                None => {
                    let written = self.ask(body)?;
                    let stored = self.store(&file, &written);
                    stored.map_err(|error| {
                        format!("its reply cannot be stored as {}: {error}", file.display())
                    })?;
                    written
                }
            };
        self.progress.inc(1);
        Ok(written)
    }
}
