//! The names in the proxy's folder.
//!
//! | Path | Holds |
//! |---|---|
//! | `ID/ID.json` | A conversation's [`Record`](super::record::Record) |
//! | `ID/ID.jsonl` | Its messages |
//! | `ID/ID-BRANCH.*` | The same, for a conversation that branched off it |
//! | `ID/export-*.md` | The exports that their markers name |
//! | `salt` | What is hashed together with each credential |
//! | `lock` | Nothing. The proxy that uses the folder has it locked |

use std::sync::atomic::{AtomicU64, Ordering};

use sha2::{Digest, Sha256};

pub(super) const SALT: &str = "salt";
const ID_DIGITS: usize = 8;

/// A conversation's name. One that branched off another starts with that one's first part.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id(String);

/// Makes names that nobody could guess.
pub(super) struct Names {
    random: [u8; 32],
    made: AtomicU64,
}

impl Names {
    pub fn new(random: [u8; 32]) -> Self {
        Self { random, made: AtomicU64::new(0) }
    }

    pub fn secret(&self) -> String {
        digest([&self.random[..], &self.made.fetch_add(1, Ordering::Relaxed).to_le_bytes()])
    }

    fn short(&self) -> String {
        self.secret()[..ID_DIGITS].to_owned()
    }

    pub fn conversation(&self) -> Id {
        Id(self.short())
    }

    pub fn branch(&self, parent: &Id) -> Id {
        Id(format!("{}-{}", parent.family(), self.short()))
    }

    pub fn export(&self, id: &Id) -> String {
        format!("{}/export-{}.md", id.family(), self.short())
    }
}

/// In hexadecimal.
pub(super) fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Id {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn family(&self) -> &str {
        &self.0[..ID_DIGITS]
    }

    pub fn record(&self) -> String {
        format!("{}/{}.json", self.family(), self.0)
    }

    pub fn messages(&self) -> String {
        format!("{}l", self.record())
    }

    /// The conversation whose record is at `path`.
    pub fn of_record(path: &str) -> Option<Self> {
        let name = path.split_once('/')?.1.strip_suffix(".json")?;
        let id = name.split('-').all(is_part_of_an_id).then(|| Self(name.to_owned()))?;
        (id.record() == path).then_some(id)
    }
}

fn is_part_of_an_id(name: &str) -> bool {
    name.len() == ID_DIGITS && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Only what is named as the proxy names things is its own, to remove. That includes a write that
/// a kill left half done.
pub(super) fn is_own(path: &str) -> bool {
    path.split_once('/').is_some_and(|(folder, name)| {
        let is_named = [folder, "export-", ".tmp"].iter().any(|start| name.starts_with(start));
        is_part_of_an_id(folder) && is_named && !name.contains('/')
    })
}
