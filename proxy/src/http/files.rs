//! The proxy's folder on a real disk.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::NamedTempFile;
use walkdir::WalkDir;

use crate::{Disk, FileInfo};

const LOCK: &str = "lock";

#[derive(Debug)]
pub struct Folder {
    root: PathBuf,
    lock: Mutex<Option<File>>,
}

impl Folder {
    /// To read from. A proxy may be using it meanwhile.
    pub fn at(root: &Path) -> io::Result<Self> {
        Ok(Self { root: std::path::absolute(root)?, lock: Mutex::default() })
    }

    /// Makes the folder, and keeps other proxies out of it for as long as this value lives.
    pub(super) fn claim(&self) -> io::Result<()> {
        create_folder(&self.root)?;
        let file = open_to_write(&self.root.join(LOCK))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(io::Error::new(ErrorKind::ResourceBusy, "another proxy is using it"));
            }
            locked => locked?,
        }
        *self.lock.lock().unwrap_or_else(PoisonError::into_inner) = Some(file);
        Ok(())
    }

    /// The place of a file that is about to be written. The user may have cleared the folder.
    fn prepare(&self, path: &str) -> io::Result<PathBuf> {
        if self.size(LOCK).is_none() {
            self.claim()?;
        }
        let path = self.root.join(path);
        create_folder(parent(&path))?;
        Ok(path)
    }
}

impl Disk for Folder {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        fs::read(self.root.join(path))
    }

    fn size(&self, path: &str) -> Option<u64> {
        self.root.join(path).metadata().ok().map(|file| file.len())
    }

    fn list(&self) -> io::Result<Vec<FileInfo>> {
        self.root.read_dir()?;
        let describe = |entry: walkdir::DirEntry| {
            let file = entry.metadata().ok().filter(|file| file.is_file())?;
            let parts = entry.path().strip_prefix(&self.root).ok()?.iter();
            let path = parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
            Some(FileInfo { path, bytes: file.len(), modified: file.modified().ok()? })
        };
        Ok(WalkDir::new(&self.root).into_iter().flatten().filter_map(describe).collect())
    }

    fn append(&self, path: &str, kept: u64, content: &[u8]) -> io::Result<()> {
        let mut file = open_to_write(&self.prepare(path)?)?;
        file.seek(SeekFrom::Start(kept))?;
        file.write_all(content)
    }

    fn replace(&self, path: &str, content: &[u8]) -> io::Result<()> {
        let path = self.prepare(path)?;
        Ok(beside(&path, content)?.persist(path).map(drop)?)
    }

    fn create_new(&self, path: &str, content: &[u8]) -> io::Result<()> {
        let path = self.prepare(path)?;
        let file = beside(&path, content)?;
        file.as_file().sync_all()?;
        Ok(file.persist_noclobber(path).map(drop)?)
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        let path = self.root.join(path);
        fs::remove_file(&path)?;
        // This fails unless that was its last file.
        let _ = fs::remove_dir(parent(&path));
        Ok(())
    }

    fn locate(&self, path: &str) -> String {
        self.root.join(path).to_string_lossy().into()
    }
}

fn create_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

fn open_to_write(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}

fn beside(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(parent(path))?;
    file.as_file_mut().write_all(content)?;
    Ok(file)
}

fn parent(path: &Path) -> &Path {
    path.parent().expect("every file is inside the proxy's folder")
}
