//! A conversation while one request has it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Arc, LazyLock};

use memchr::memmem::Finder;
use overbrim_kernel::{Estimate, Export, Kind, Message, Session};
use serde_json::Value;

use super::keys::{Key, MessageKeys, key, key_of_id};
use super::names::Id;
use super::record::{Head, Record, Seal};
use super::{Loaded, Store};
use crate::details::{Entries, with_details};

const TITLE_CHARS: usize = 80;
/// Once may be an edit, or a reminder that was taken out for good.
const REWRITES_OF_A_REMINDER: u8 = 2;

/// Dropping it saves the conversation and gives it back, however the request ended.
pub(crate) struct Lease {
    pub store: Arc<Store>,
    id: Id,
    pub session: Session<Estimate>,
    history: Vec<Message>,
    /// Of the messages that the log lacks.
    new_details: BTreeMap<String, Value>,
    /// What is on disk, and what is to be.
    saved: Head,
    pub head: Head,
}

impl Lease {
    /// `head` is the saved one, with this request's owner, model and keys.
    pub(super) fn new(
        store: Arc<Store>,
        id: Id,
        Loaded { head: mut saved, session }: Loaded,
        mut head: Head,
        entries: Entries,
    ) -> Self {
        let opening = entries.messages.iter().find(|message| *message.kind() == Kind::User);
        let title =
            opening.map(|message| message.text().trim().chars().take(TITLE_CHARS).collect());
        (head.title, head.reply) = (title.unwrap_or_default(), String::new());
        head.rewrites = count_rewrites(&saved, &head.history_keys);
        if store.disk.size(&id.messages()).unwrap_or(0) < saved.log_bytes {
            saved.forget_log();
        }
        let logged = saved.history_keys.key_set();
        // An id rests on the text alone, so an edit that swaps an attachment does not change it.
        let attached = entries.details(has_attachment);
        head.attachments = attached.iter().map(key_of_details).collect();
        let images = entries.messages.iter().flat_map(|message| message.images());
        head.attachments.extend(images.map(|image| Key::from(image.bytes)));
        if let Some(refused) = &mut head.refused {
            // What an attachment costs is not known, so one that has gone may have been the cause.
            refused.is_in_doubt |= !saved.attachments.is_subset(&head.attachments);
        }
        let mut new_details = entries.details(|message| !logged.contains(&key(message)));
        let is_new = |(id, details): &(String, Value)| {
            !saved.attachments.contains(&key_of_details((id, details)))
        };
        new_details.extend(attached.into_iter().filter(is_new));
        let history = entries.messages.to_vec();
        let mut lease = Self { store, id, session, history, new_details, saved, head };
        if !lease.may_name_its_exports(entries) {
            lease.forget_exports();
        }
        lease
    }

    /// What this history lacks may be another client's, or something that the user took back.
    fn may_name_its_exports(&self, entries: Entries) -> bool {
        let Head { history_keys, exports, in_exports, .. } = &self.head;
        if exports.is_empty() {
            // A record of version 1 does not say what its exports hold.
            return self.saved.owner.is_some();
        }
        let mut keys = history_keys.key_set();
        keys.extend(entries.details(|it| in_exports.contains(&key(it))).iter().map(key_of_details));
        in_exports.iter().all(|key| keys.contains(key))
            && exports.iter().all(|(path, seal)| {
                self.store.disk.read(path).is_ok_and(|content| Seal::of(&content) == *seal)
            })
    }

    /// The ids of the messages that the client keeps changing, and that would undo any summary.
    pub fn often_rewritten(&self) -> impl Iterator<Item = &str> {
        let often = self.head.rewrites.iter().filter(|(_, times)| *times >= REWRITES_OF_A_REMINDER);
        let messages =
            often.filter_map(|(it, _)| self.history.iter().find(|message| key(message) == *it));
        messages
            .filter(|message| matches!(message.kind(), Kind::User | Kind::System))
            .map(Message::id)
    }

    /// The upstream has taken what it once refused, so the summaries, cuts and limits go.
    pub fn start_afresh(&mut self, session: Session<Estimate>) {
        self.session = session;
        (self.head.refused, self.head.went_whole) = (None, false);
        self.forget_exports();
    }

    fn forget_exports(&mut self) {
        self.head.forget_exports(self.session.parts().1);
        self.store.note_exports(&self.id, &self.head);
    }

    pub fn note(&self, line: impl std::fmt::Display) {
        (self.store.log)(&format!("{}: {line}", self.id.as_str()));
    }

    /// Writes an export, and tells the session how it went.
    pub fn export(&mut self, export: &Export, entries: Entries) {
        let ids: BTreeSet<&str> = export.message_ids().collect();
        let details = entries.details(|message| ids.contains(message.id()));
        let content = with_details(export, entries.messages, &details);
        let path = self.store.names.export(&self.id);
        let room = self.store.reserve(content.len());
        match room.and_then(|()| self.store.disk.create_new(&path, content.as_bytes())) {
            Ok(()) => {
                self.session.saved(export, &self.store.disk.locate(&path));
                self.head.exports.insert(path, Seal::of(content.as_bytes()));
                self.head.in_exports.extend(ids.into_iter().map(key_of_id));
                self.head.in_exports.extend(details.iter().map(key_of_details));
                self.store.note_exports(&self.id, &self.head);
            }
            Err(error) => {
                self.note(format_args!("an export could not be saved: {error}"));
                self.session.save_failed(error);
            }
        }
    }

    pub fn has_exported<'a>(&self, mut messages: impl Iterator<Item = &'a Message>) -> bool {
        messages.all(|message| self.head.in_exports.contains(&key(message)))
    }

    fn save(&mut self) -> io::Result<()> {
        let (disk, log) = (&self.store.disk, self.id.messages());
        if disk.size(&log).unwrap_or(0) < self.saved.log_bytes {
            // The details of older messages are known only to a request, so the next one writes it.
            self.saved.forget_log();
            return Err(io::Error::other("its log was removed during the request"));
        }
        let lines = self.saved.unlogged(&self.history, &self.new_details)?;
        self.head.log_bytes = self.saved.log_bytes + lines.len() as u64;
        let record = Record::new(self.head.clone(), self.session.state());
        let stored = serde_json::to_vec(&record)?;
        self.store.save_salt()?;
        self.store.reserve(lines.len() + stored.len())?;
        disk.append(&log, self.saved.log_bytes, &lines)?;
        disk.replace(&self.id.record(), &stored)?;
        self.saved = record.head;
        Ok(())
    }
}

fn has_attachment(message: &Message) -> bool {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(overbrim_wire::ATTACHMENT));
    !message.images().is_empty() || FINDER.find(message.text().as_bytes()).is_some()
}

fn key_of_details((id, details): (&String, &Value)) -> Key {
    key_of_id(&format!("{id}{details}"))
}

/// Carries each count on to the message that now stands in that place.
fn count_rewrites(earlier: &Head, history_keys: &MessageKeys) -> Vec<(Key, u8)> {
    let is_sequel = history_keys.keys.starts_with(&earlier.history_keys.keys);
    let mut counts = earlier.rewrites.clone();
    if is_sequel {
        return counts;
    }
    for (old, new) in history_keys.rewrites_of(&earlier.history_keys) {
        match counts.iter_mut().find(|(key, _)| *key == old) {
            Some((key, times)) => (*key, *times) = (new, times.saturating_add(1)),
            None => counts.push((new, 1)),
        }
    }
    let keys = history_keys.key_set();
    counts.retain(|(key, _)| keys.contains(key));
    counts
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Err(error) = self.save() {
            self.note(format_args!("not saved under {}: {error}", self.store.disk.locate("")));
        }
        let mut loaded = self.store.fresh();
        std::mem::swap(&mut loaded.session, &mut self.session);
        let Head { history_keys, log_bytes, attachments, .. } = std::mem::take(&mut self.saved);
        loaded.head =
            Head { history_keys, log_bytes, attachments, ..std::mem::take(&mut self.head) };
        let text_bytes = self.history.iter().map(|message| message.text().len()).sum();
        self.store.give_back(&self.id, loaded, text_bytes);
    }
}
