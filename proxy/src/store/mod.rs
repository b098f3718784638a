//! The conversations that the proxy knows, in memory and on disk.

mod archive;
mod keys;
mod lease;
mod names;
mod record;
mod space;

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use archive::Stored;
pub(crate) use lease::Lease;
use overbrim_kernel::{Estimate, Kernel, Message, Role, Session, State};
use rustc_hash::FxBuildHasher;

use self::keys::{MessageKeys, Relation};
use self::names::{Id, Names, SALT, digest};
use self::record::{Head, Record};
use crate::details::Entries;
use crate::routing::{Fields, Routing};
use crate::{Disk, Log, Settings};

/// The text that stays in memory between requests, so that it need not be counted again.
const MAX_CACHED_BYTES: usize = 8 << 20;

pub(crate) struct Store {
    disk: Box<dyn Disk>,
    max_bytes: u64,
    kernel: Kernel<Estimate>,
    pub log: Log,
    names: Names,
    salt: String,
    index: Mutex<Index>,
}

struct Index {
    /// Least recently used first.
    known: Vec<Known>,
    /// At least what the folder holds. Measuring corrects it.
    used_bytes: u64,
}

struct Known {
    id: Id,
    /// A record of version 1 has none, and may name any export of its family.
    owner: Option<String>,
    headers: Routing,
    model: String,
    history_keys: MessageKeys,
    exports: Vec<String>,
    slot: Slot,
}

enum Slot {
    OnDisk,
    /// With the bytes of its text.
    Cached(Box<Loaded>, usize),
    /// A request has it.
    Leased,
}

#[derive(Clone)]
struct Loaded {
    /// Its keys and the size of its log are as they were last saved.
    head: Head,
    session: Session<Estimate>,
}

impl Store {
    pub fn open(settings: Settings, disk: Box<dyn Disk>, random: [u8; 32]) -> io::Result<Self> {
        let Settings { policy, log, max_disk_bytes: max_bytes, .. } = settings;
        let (kernel, names) =
            (Kernel::new(policy, Estimate).map_err(io::Error::other)?, Names::new(random));
        let known = Stored::all(&*disk, &*log)?.into_iter().map(|Stored { id, head, .. }| {
            let Head { owner, headers, model, history_keys, exports, .. } = head;
            let exports = exports.into_keys().collect();
            Known { id, owner, headers, model, history_keys, exports, slot: Slot::OnDisk }
        });
        // The first write measures the folder.
        let index = Mutex::new(Index { known: known.collect(), used_bytes: u64::MAX });
        let salt = disk
            .read(SALT)
            .map_or_else(|_| names.secret(), |it| String::from_utf8_lossy(&it).into());
        Ok(Self { disk, max_bytes, kernel, log, names, salt, index })
    }

    pub fn owner(&self, upstream: &str, credential: BTreeSet<(&str, &[u8])>) -> String {
        let credential = credential.into_iter().flat_map(|(name, value)| [name.as_bytes(), value]);
        digest([self.salt.as_bytes(), upstream.as_bytes()].into_iter().chain(credential))
    }

    /// What may be stored of something that could hold a key.
    pub fn salted(&self, value: impl Hash) -> u64 {
        let unsalted = FxBuildHasher.hash_one(value).to_le_bytes();
        keys::key_of_id(&digest([self.salt.as_bytes(), &unsalted]))
    }

    pub fn salted_fields<'a>(&self, fields: impl Iterator<Item = (&'a str, u64)>) -> Fields {
        fields.map(|(name, value)| (self.salted(name), self.salted(value))).collect()
    }

    /// The conversation that a request belongs to, for that request. Each model has its own, since
    /// what had to go for one may fit another.
    pub fn lease(
        self: &Arc<Self>,
        owner: String,
        unknown_headers: &Fields,
        model: String,
        entries: Entries,
    ) -> Lease {
        let (history_keys, mut index) = (MessageKeys::of(entries.messages), self.index());
        // Whoever sends all of a conversation that has no owner yet can learn nothing from it.
        let may_have = |(_, known): &(usize, &Known)| match &known.owner {
            _ if known.model != model => false,
            Some(its) => *its == owner,
            None => history_keys.keys.starts_with(&known.history_keys.keys),
        };
        let known = index.known.iter().enumerate().filter(may_have);
        let known = known.map(|(at, known)| ((at, known), &known.history_keys));
        let is_alike =
            |known: &Known| known.owner.is_none() || !known.headers.differs_from(unknown_headers);
        let alike = history_keys.closest(known.clone().filter(|((_, it), _)| is_alike(it)));
        // A conversation with other headers hands on nothing but how often those have changed.
        let mut headers = match alike.or_else(|| history_keys.closest(known)) {
            Some(((_, known), _)) if known.owner.is_some() => known.headers.clone(),
            _ => Routing::of(unknown_headers, 0),
        };
        headers.update(unknown_headers, entries.messages.len());
        let (id, loaded) = match alike.map(|((at, _), relation)| (at, relation)) {
            Some((at, relation)) => self.continuation(&mut index, at, relation, entries.messages),
            None => (self.names.conversation(), self.fresh()),
        };
        let head = Head { owner: Some(owner), headers, model, history_keys, ..loaded.head.clone() };
        index.known.push(Known {
            id: id.clone(),
            owner: head.owner.clone(),
            headers: head.headers.clone(),
            model: head.model.clone(),
            history_keys: head.history_keys.clone(),
            exports: head.exports.keys().cloned().collect(),
            slot: Slot::Leased,
        });
        self.forget_surplus(&mut index);
        drop(index);
        Lease::new(self.clone(), id, loaded, head, entries)
    }

    /// The conversation at `at` itself if `history` surely carries it on, or else a branch of it.
    fn continuation(
        &self,
        index: &mut Index,
        at: usize,
        relation: Relation,
        history: &[Message],
    ) -> (Id, Loaded) {
        let Known { id, slot, history_keys, .. } = &mut index.known[at];
        let (id, is_leased) = (id.clone(), matches!(slot, Slot::Leased));
        let (loaded, cached_bytes) = match std::mem::replace(slot, Slot::OnDisk) {
            Slot::Cached(loaded, bytes) => (*loaded, Some(bytes)),
            _ => (self.load(&id).unwrap_or_else(|| self.fresh()), None),
        };
        let is_carried_on = match relation {
            Relation::Sequel => true,
            Relation::Edit => follows_its_last_request(history, history_keys, &loaded.head.reply),
            Relation::Branch => false,
        };
        if is_carried_on && !is_leased {
            index.known.remove(at);
            return (id, loaded);
        }
        let mut branch = loaded.clone();
        branch.head.forget_log();
        *slot = match cached_bytes {
            Some(bytes) => Slot::Cached(loaded.into(), bytes),
            None if is_leased => Slot::Leased,
            None => Slot::OnDisk,
        };
        (self.names.branch(&id), branch)
    }

    /// A damaged log is written again from the next request, which holds the whole history.
    fn load(&self, id: &Id) -> Option<Loaded> {
        let Record::<State> { mut head, state, .. } = Record::read(&*self.disk, id).ok()?;
        if head.messages(&*self.disk, id).is_err() {
            head.forget_log();
        }
        Some(Loaded { head, session: Session::new(self.kernel.clone(), state).without_tools() })
    }

    fn fresh(&self) -> Loaded {
        let session = Session::new(self.kernel.clone(), State::default()).without_tools();
        Loaded { head: Head::default(), session }
    }

    /// From now on, no other file of its family is kept for this conversation's sake.
    fn note_exports(&self, id: &Id, head: &Head) {
        if let Some(known) = self.index().known.iter_mut().rfind(|known| known.id == *id) {
            known.exports = head.exports.keys().cloned().collect();
        }
    }

    fn give_back(&self, id: &Id, loaded: Loaded, text_bytes: usize) {
        let mut index = self.index();
        if let Some(known) = index.known.iter_mut().rfind(|known| known.id == *id) {
            known.slot = Slot::Cached(Box::new(loaded), text_bytes);
        }
        // The newest stays whatever its size: it was in memory a moment ago.
        let mut cached = 0;
        for Known { slot, .. } in index.known.iter_mut().rev() {
            if let Slot::Cached(_, bytes) = *slot {
                if cached > 0 && cached + bytes > MAX_CACHED_BYTES {
                    *slot = Slot::OnDisk;
                }
                cached += bytes;
            }
        }
    }

    /// Without it, no stored conversation would be known again after a restart.
    fn save_salt(&self) -> io::Result<()> {
        if self.disk.size(SALT).is_some() {
            return Ok(());
        }
        self.reserve(self.salt.len())?;
        self.disk.create_new(SALT, self.salt.as_bytes())
    }

    fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A fork has a next reply too, but neither the last message of `earlier` nor the reply to that.
fn follows_its_last_request(history: &[Message], earlier: &MessageKeys, reply: &str) -> bool {
    let is_last = |message: &Message| earlier.keys.last() == Some(&keys::key(message));
    let later = history.iter().skip(earlier.keys.len());
    let replies = later.filter(|message| message.kind().role() == Role::Assistant);
    history.iter().any(is_last)
        || match reply.trim() {
            "" => replies.into_iter().any(|message| message.kind().tool().is_some()),
            reply => replies.into_iter().any(|message| message.text().trim() == reply),
        }
}
