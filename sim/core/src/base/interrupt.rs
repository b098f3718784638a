//! Ctrl-C: work that should stop in good order, and folders that must not outlast it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

static IS_RAISED: AtomicBool = AtomicBool::new(false);
static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub fn raise() {
    IS_RAISED.store(true, Ordering::Relaxed);
}

pub fn is_raised() -> bool {
    IS_RAISED.load(Ordering::Relaxed)
}

/// A private folder that is removed when it is dropped, or when Ctrl-C ends the command.
pub struct TemporaryFolder(PathBuf);

impl TemporaryFolder {
    pub fn new() -> io::Result<Self> {
        let (mut folders, mut builder) = (folders(), tempfile::Builder::new());
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let path = builder.prefix("overbrim-").tempdir()?.keep();
        folders.push(path.clone());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        remove(&self.0);
        folders().retain(|folder| *folder != self.0);
    }
}

fn folders() -> MutexGuard<'static, Vec<PathBuf>> {
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A run that is still going may add a file just as its folder is emptied.
fn remove(folder: &Path) {
    let refilled = |error: io::Error| error.kind() == io::ErrorKind::DirectoryNotEmpty;
    while std::fs::remove_dir_all(folder).is_err_and(refilled) {}
}

#[cfg(feature = "cli")]
pub use handler::{catch, clean_up, follow};

/// Only the command has one: a library leaves signals to its caller.
#[cfg(feature = "cli")]
mod handler {
    use super::{AtomicBool, IS_RAISED, Ordering, folders, remove};

    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    static IS_FOLLOWER: AtomicBool = AtomicBool::new(false);
    static WAITS: AtomicBool = AtomicBool::new(false);

    /// From now on the first Ctrl-C only asks for a stop. The second ends the process.
    pub fn catch() -> Result<(), ctrlc::Error> {
        WAITS.store(true, Ordering::Relaxed);
        if IS_INSTALLED.swap(true, Ordering::Relaxed) { Ok(()) } else { ctrlc::set_handler(handle) }
    }

    /// For a process whose parent decides when it ends: Ctrl-C only ever asks for a stop.
    pub fn follow() -> Result<(), ctrlc::Error> {
        IS_FOLLOWER.store(true, Ordering::Relaxed);
        catch()
    }

    /// From now on Ctrl-C removes the temporary folders before it ends the process. Signals that
    /// are ignored, as under `nohup`, stay so.
    pub fn clean_up() {
        if !IS_INSTALLED.load(Ordering::Relaxed) && ctrlc::try_set_handler(handle).is_ok() {
            IS_INSTALLED.store(true, Ordering::Relaxed);
        }
    }

    fn handle() {
        let is_first = WAITS.load(Ordering::Relaxed) && !IS_RAISED.swap(true, Ordering::Relaxed);
        if is_first || IS_FOLLOWER.load(Ordering::Relaxed) {
            return;
        }
        // The lock is held to the end, so that no run starts or finishes meanwhile.
        let folders = folders();
        folders.iter().for_each(|folder| remove(folder));
        std::process::exit(130);
    }
}
