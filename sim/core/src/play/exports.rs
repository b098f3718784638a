//! A conversation's own folder, where the host saves what is about to be cut.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use overbrim_kernel::Text;

use crate::base::files::{is_private, write_new};
use crate::judge::trace::ExportFile;

/// Where the virtual clock starts: 2026-01-01.
const EPOCH_SECONDS: u64 = 1_767_225_600;

#[derive(Debug, Clone, Default)]
pub enum Folder {
    /// For search, where a file system would cost more than the run.
    #[default]
    Memory,
    Disk(PathBuf),
}

impl Folder {
    /// Saves an export at a time of the virtual clock. What is recorded is read back from the disk.
    pub fn save(&self, seconds: u64, markdown: Text) -> io::Result<ExportFile> {
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(EPOCH_SECONDS + seconds);
        let stamp = humantime::format_rfc3339_seconds(time).to_string().replace(['-', ':'], "");
        let name = format!("chat-{stamp}-overflow.md");
        let Self::Disk(folder) = self else {
            return Ok(ExportFile { name, is_private: true, content: markdown });
        };
        let path = folder.join(&name);
        write_new(&path, markdown.as_bytes())?;
        Ok(ExportFile {
            name,
            is_private: is_private(&path)?,
            content: std::fs::read_to_string(&path)?.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_export_is_private_and_never_replaces_another() {
        let directory = tempfile::tempdir().unwrap();
        let folder = Folder::Disk(directory.path().into());
        let first = folder.save(61, "first".into()).unwrap();
        assert_eq!(
            (first.name.as_str(), first.is_private),
            ("chat-20260101T000101Z-overflow.md", true)
        );
        assert!(folder.save(61, "second".into()).is_err());
        assert_eq!(std::fs::read_to_string(directory.path().join(first.name)).unwrap(), "first");
        assert_eq!(directory.path().read_dir().unwrap().count(), 1);
    }
}
