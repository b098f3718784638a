//! The raw requests and responses of a conversation, as files.

use std::path::Path;
use std::{fs, io};

use crate::serve::LogEntry;

pub const FOLDER: &str = "bodies";

/// Into a new [`FOLDER`] under `parent`.
pub fn write<'a>(parent: &Path, log: impl IntoIterator<Item = &'a LogEntry>) -> io::Result<()> {
    let folder = parent.join(FOLDER);
    fs::create_dir(&folder)?;
    log.into_iter().try_for_each(|entry| {
        let path = |part| folder.join(format!("{:03}-{part}", entry.serial));
        fs::write(path("request.json"), &entry.request)?;
        fs::write(path("response.txt"), &entry.response)
    })
}
