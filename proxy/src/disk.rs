//! The proxy's folder, as the core sees it.

use std::io;
use std::time::SystemTime;

/// Paths are relative to the folder, with `/` between their parts. Files are private to the user,
/// and their folders are made as they are needed.
pub trait Disk: Send + Sync {
    fn read(&self, path: &str) -> io::Result<Vec<u8>>;

    /// `None` if there is no such file.
    fn size(&self, path: &str) -> Option<u64>;

    /// Every file in the folder, whoever wrote it.
    fn list(&self) -> io::Result<Vec<FileInfo>>;

    /// Puts `content` after the first `kept` bytes of a file. A crash may leave any part of it.
    fn append(&self, path: &str, kept: u64, content: &[u8]) -> io::Result<()>;

    /// Whole or not at all, though a loss of power may still undo or damage it.
    fn replace(&self, path: &str, content: &[u8]) -> io::Result<()>;

    /// Whole or not at all, never over another file, and safe from a loss of power once it returns.
    fn create_new(&self, path: &str, content: &[u8]) -> io::Result<()>;

    fn remove(&self, path: &str) -> io::Result<()>;

    /// The path by which a program in any working directory can open it.
    fn locate(&self, path: &str) -> String;
}

#[derive(Debug, Clone)]
pub struct FileInfo {
    pub path: String,
    pub bytes: u64,
    pub modified: SystemTime,
}
