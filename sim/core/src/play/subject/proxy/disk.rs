//! A disk that fills up, tears a write, and forgets what was not made safe.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use overbrim_proxy::{Disk, FileInfo};

pub const ROOT: &str = "/state/";

#[derive(Clone, Default)]
pub struct SimulatedDisk(Arc<Mutex<Platter>>);

#[derive(Default)]
pub struct Platter {
    files: BTreeMap<String, File>,
    writes: u32,
    pub is_full: bool,
    /// The power fails in the middle of each of these writes, and nothing works until `restart`.
    pub fatal_writes: Vec<u32>,
    pub has_lost_power: bool,
    pub has_refused_a_write: bool,
    /// Each export that was written, or `None` for one that was refused.
    pub exports: Vec<Option<(String, String)>>,
}

#[derive(Default)]
struct File {
    content: Vec<u8>,
    is_safe: bool,
    written: u32,
}

impl SimulatedDisk {
    pub fn platter(&self) -> MutexGuard<'_, Platter> {
        // A panic of the proxy's is a finding, and its run ends there.
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl Platter {
    pub fn clear(&mut self) {
        self.files.clear();
    }

    /// After a loss of power, a file that was not safe is whole, cut short, zeroed or gone.
    pub fn restart(&mut self) {
        if !std::mem::take(&mut self.has_lost_power) {
            return;
        }
        let mut fates = (self.writes..).map(|turn| turn % 5);
        self.files.retain(|_, File { content, is_safe, .. }| {
            let half = content.len() / 2;
            match fates.next().filter(|_| !*is_safe) {
                Some(0) => content.truncate(half),
                Some(1) => content[half..].fill(0),
                Some(2) => return false,
                _ => {}
            }
            true
        });
    }

    /// A write that fails leaves half of `content` in the file at `torn`.
    fn write(&mut self, path: &str, torn: &str, kept: usize, content: &[u8]) -> io::Result<()> {
        if self.has_lost_power {
            return Err(io::Error::other("the power is off"));
        }
        self.writes += 1;
        self.has_lost_power = self.fatal_writes.contains(&self.writes);
        self.has_refused_a_write |= self.is_full;
        if self.is_full {
            return Err(ErrorKind::StorageFull.into());
        }
        let (path, content) = match self.has_lost_power {
            true => (torn, &content[..content.len() / 2]),
            false => (path, content),
        };
        let file = self.files.entry(path.into()).or_default();
        file.content.resize(kept, 0);
        file.content.extend(content);
        (file.is_safe, file.written) = (false, self.writes);
        if self.has_lost_power { Err(io::Error::other("the power failed")) } else { Ok(()) }
    }
}

fn beside(path: &str) -> String {
    format!("{}.tmp", path.rsplit_once('/').map_or("", |(folder, _)| &path[..=folder.len()]))
}

impl Disk for SimulatedDisk {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.platter()
            .files
            .get(path)
            .map(|file| file.content.clone())
            .ok_or(ErrorKind::NotFound.into())
    }

    fn size(&self, path: &str) -> Option<u64> {
        self.platter().files.get(path).map(|file| file.content.len() as u64)
    }

    fn list(&self) -> io::Result<Vec<FileInfo>> {
        let describe = |(path, file): (&String, &File)| FileInfo {
            path: path.clone(),
            bytes: file.content.len() as u64,
            modified: SystemTime::UNIX_EPOCH + Duration::from_secs(file.written.into()),
        };
        Ok(self.platter().files.iter().map(describe).collect())
    }

    fn append(&self, path: &str, kept: u64, content: &[u8]) -> io::Result<()> {
        self.platter().write(path, path, kept as usize, content)
    }

    fn replace(&self, path: &str, content: &[u8]) -> io::Result<()> {
        self.platter().write(path, &beside(path), 0, content)
    }

    fn create_new(&self, path: &str, content: &[u8]) -> io::Result<()> {
        let mut platter = self.platter();
        if platter.files.contains_key(path) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let written = platter.write(path, &beside(path), 0, content);
        if let Some(file) = platter.files.get_mut(path) {
            file.is_safe = true;
        }
        if path.ends_with(".md") && !platter.has_lost_power {
            let export = || (self.locate(path), String::from_utf8_lossy(content).into());
            platter.exports.push(written.is_ok().then(export));
        }
        written
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.platter().files.remove(path).map(drop).ok_or(ErrorKind::NotFound.into())
    }

    fn locate(&self, path: &str) -> String {
        format!("{ROOT}{path}")
    }
}
