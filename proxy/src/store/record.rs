//! One conversation on disk: a record that is replaced whole, and a log of messages that only grows.
//!
//! The record says how much of the log is whole, so a kill at any moment leaves the two in step.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use overbrim_kernel::{Kind, Message, State, Tokens};
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::keys::{Key, MessageKeys, key};
use super::names::Id;
use crate::Disk;
use crate::refused::Refused;
use crate::routing::Routing;
use crate::truncation::Suspicion;

/// Version 1 had no owner, and no list of exports.
const VERSION: u32 = 2;

/// `S` is the kernel's state, or something that passes over it.
#[derive(Serialize, Deserialize)]
pub(super) struct Record<S> {
    version: u32,
    #[serde(flatten)]
    pub head: Head,
    pub state: S,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    /// A salted hash of the upstream, the wire and the credential.
    pub(super) owner: Option<String>,
    /// Those that may hold a key too.
    #[serde(default)]
    pub(super) headers: Routing,
    pub(super) model: String,
    /// How the user began.
    pub(super) title: String,
    /// The history of the last request, all of which is in the log.
    #[serde(rename = "outline")]
    pub(super) history_keys: MessageKeys,
    pub(super) log_bytes: u64,
    /// The details that the log has for the messages with attachments, and the sizes of the images.
    #[serde(default)]
    pub(super) attachments: BTreeSet<Key>,
    /// The answer to the last request, which no history has shown yet.
    pub reply: String,
    /// The files that the state may name, and the messages and details that they hold.
    #[serde(default)]
    pub(super) exports: BTreeMap<String, Seal>,
    #[serde(default)]
    pub(super) in_exports: BTreeSet<Key>,
    /// The messages that the client has rewritten in place, and how often.
    #[serde(default)]
    pub(super) rewrites: Vec<(Key, u8)>,
    /// The upstream has refused the output that the client asks for.
    #[serde(default)]
    pub needs_less_output: bool,
    /// The upstream's usage has included the reasoning of finished turns.
    #[serde(default)]
    pub counts_old_reasoning: bool,
    /// The last figure of usage that was taken to lack that reasoning, and what it was raised to.
    #[serde(default)]
    pub raised_usage: (Tokens, Tokens),
    /// A salted hash, of the last request that was answered. Usage is compared only while it stays the same.
    #[serde(default)]
    pub way_of_counting: Option<u64>,
    /// A reply that streamed is tested ahead of the next request.
    #[serde(default)]
    pub suspicion: Option<Suspicion>,
    /// The weight of the last request that was suspected of being truncated, and cleared.
    #[serde(default)]
    pub cleared_weight: Tokens,
    /// The input tokens that the last answer reported, or 0.
    #[serde(default)]
    pub last_usage: Tokens,
    /// The last request was answered as it came, without what the state had made of it.
    #[serde(default)]
    pub went_whole: bool,
    #[serde(default)]
    pub refused: Option<Refused>,
    /// All the headers and fields, since that refusal.
    #[serde(default)]
    pub routing: Routing,
}

/// Shows whether a file still has what was written to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Seal {
    bytes: u64,
    hash: u64,
}

impl Seal {
    pub fn of(content: &[u8]) -> Self {
        Self { bytes: content.len() as u64, hash: xxh3_64(content) }
    }
}

/// A line of the log.
#[derive(Serialize, Deserialize)]
struct Line {
    #[serde(flatten)]
    message: Message,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    details: Value,
}

impl<S> Record<S> {
    pub fn new(head: Head, state: S) -> Self {
        Self { version: VERSION, head, state }
    }

    pub fn read(disk: &dyn Disk, id: &Id) -> io::Result<Self>
    where
        S: DeserializeOwned,
    {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let stored = disk.read(&id.record())?;
        match serde_json::from_slice(&stored)? {
            Versioned { version: 1..=VERSION } => Ok(serde_json::from_slice(&stored)?),
            Versioned { version } => Err(io::Error::other(format!(
                "this release reads versions up to {VERSION}, not {version}; upgrade it"
            ))),
        }
    }
}

impl Head {
    /// The lines of `messages` that the log may lack, or that have new `details`.
    pub(super) fn unlogged(
        &self,
        messages: &[Message],
        details: &BTreeMap<String, Value>,
    ) -> io::Result<Vec<u8>> {
        let (logged, mut lines) = (self.history_keys.key_set(), Vec::new());
        let is_new = |it: &&Message| !logged.contains(&key(it)) || details.contains_key(it.id());
        for message in messages.iter().filter(is_new) {
            let details = details.get(message.id()).cloned().unwrap_or_default();
            serde_json::to_writer(&mut lines, &Line { message: message.clone(), details })?;
            lines.push(b'\n');
        }
        Ok(lines)
    }

    /// What is still cut or summarised is then exported again.
    pub(super) fn forget_exports(&mut self, state: &mut State) {
        state.forget_exports();
        (self.exports, self.in_exports) = Default::default();
    }

    /// From here on, the log is written again from its start.
    pub(super) fn forget_log(&mut self) {
        (self.history_keys, self.log_bytes) = (MessageKeys::default(), 0);
    }

    /// The history and the reply to it, and their details.
    pub(super) fn messages(
        &self,
        disk: &dyn Disk,
        id: &Id,
    ) -> io::Result<(Vec<Message>, BTreeMap<String, Value>)> {
        let mut log = disk.read(&id.messages())?;
        log.truncate(self.log_bytes as usize);
        let (mut logged, mut all_details) = (FxHashMap::default(), BTreeMap::new());
        for line in serde_json::Deserializer::from_slice(&log).into_iter() {
            let Line { message, details } = line?;
            all_details.extend((!details.is_null()).then(|| (message.id().into(), details)));
            logged.insert(key(&message), message);
        }
        let history = self.history_keys.keys.iter().map(|key| logged.get(key).cloned());
        let mut messages: Vec<_> = history
            .collect::<Option<_>>()
            .ok_or_else(|| io::Error::other("a message is missing from its log"))?;
        if !self.reply.is_empty() {
            messages.push(Message::new("reply", Kind::Assistant, &*self.reply));
        }
        Ok((messages, all_details))
    }
}
