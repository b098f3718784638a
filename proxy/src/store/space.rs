//! Keeps the folder within its bounds, at the cost of the oldest conversations.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};

use super::names::is_own;
use super::{Index, Known, Slot, Store};
use crate::FileInfo;

const MAX_CONVERSATIONS: usize = 1_000;

impl Store {
    /// Makes room for `bytes` more on disk.
    pub(super) fn reserve(&self, bytes: usize) -> io::Result<()> {
        let (mut index, bytes) = (self.index(), bytes as u64);
        if index.used_bytes.saturating_add(bytes) > self.max_bytes {
            let mut files = self.disk.list().unwrap_or_default();
            let used = |files: &[FileInfo]| files.iter().map(|file| file.bytes).sum::<u64>();
            // With a tenth to spare, so that it is seldom measured.
            let is_full =
                |files: &[FileInfo]| used(files) + bytes > self.max_bytes - self.max_bytes / 10;
            if is_full(&files) {
                self.remove_unnamed(&index, &mut files);
            }
            // Nothing is removed for a write that would not fit even then.
            let foreign = files.iter().filter(|file| !is_own(&file.path)).map(|file| file.bytes);
            let may_fit = foreign.sum::<u64>() + bytes <= self.max_bytes;
            while may_fit
                && is_full(&files)
                && self.forget_oldest(&mut index, &mut files, "--max-disk")
            {}
            index.used_bytes = used(&files);
        }
        if index.used_bytes + bytes > self.max_bytes {
            let reason = format!("it would take the folder over {} bytes", self.max_bytes);
            return Err(io::Error::new(ErrorKind::QuotaExceeded, reason));
        }
        index.used_bytes += bytes;
        Ok(())
    }

    pub(super) fn forget_surplus(&self, index: &mut Index) {
        if index.known.len() > MAX_CONVERSATIONS {
            let (mut files, bound) = (
                self.disk.list().unwrap_or_default(),
                format!("{MAX_CONVERSATIONS} conversations"),
            );
            while index.known.len() > MAX_CONVERSATIONS
                && self.forget_oldest(index, &mut files, &bound)
            {}
        }
    }

    /// False if every conversation is in use.
    fn forget_oldest(&self, index: &mut Index, files: &mut Vec<FileInfo>, bound: &str) -> bool {
        let oldest = index.known.iter().position(|known| !matches!(known.slot, Slot::Leased));
        let Some(Known { id, .. }) = oldest.map(|oldest| index.known.remove(oldest)) else {
            return false;
        };
        (self.log)(&format!("{}: removed, to keep the folder within {bound}", id.as_str()));
        let (mut family, others) =
            files.drain(..).partition(|file| file.path.starts_with(id.family()));
        self.remove_unnamed(index, &mut family);
        *files = [family, others].concat();
        true
    }

    /// Removes those of our `files` that no conversation needs, such as what a kill left behind.
    /// What cannot be removed stays in the list, and is still counted.
    fn remove_unnamed(&self, index: &Index, files: &mut Vec<FileInfo>) {
        let own = |known: &Known| [known.id.record(), known.id.messages()];
        let named: BTreeSet<String> = index
            .known
            .iter()
            .flat_map(|known| known.exports.iter().cloned().chain(own(known)))
            .collect();
        let without_list = index.known.iter().filter(|known| known.owner.is_none());
        let exports: Vec<String> =
            without_list.map(|known| format!("{}/export-", known.id.family())).collect();
        files.retain(|FileInfo { path, .. }| {
            let is_needed =
                named.contains(path) || exports.iter().any(|start| path.starts_with(start));
            is_needed || !is_own(path) || self.disk.remove(path).is_err()
        });
    }
}
