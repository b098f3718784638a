//! Files that hold users' conversations.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::path::Path;

use super::input::InputError;

/// Writes a file with mode 0600, whole or not at all, and never over another.
pub fn write_new(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(content)?;
    file.persist_noclobber(path).map(drop).map_err(|error| error.error)
}

/// Creates or empties a file, and gives it mode 0600 before anything is in it.
pub fn create_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.write(true).create(true).truncate(true).open(path)?;
    // One that was there keeps its mode. A device or a pipe is not ours to change.
    #[cfg(unix)]
    if file.metadata()?.is_file() {
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    }
    Ok(file)
}

/// Makes folders with mode 0700.
pub fn private_folders() -> DirBuilder {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
}

/// Makes a folder that git ignores. One that is there already is the user's, and is left as it is.
pub fn keep_out_of_git(folder: &Path) -> io::Result<()> {
    if folder.exists() {
        return Ok(());
    }
    private_folders().recursive(true).create(folder)?;
    std::fs::write(folder.join(".gitignore"), "*\n")
}

#[cfg(unix)]
pub fn is_private(path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::PermissionsExt;
    Ok(path.metadata()?.permissions().mode() & 0o077 == 0)
}

/// Elsewhere a file has no mode, and takes its folder's rights.
#[cfg(not(unix))]
pub fn is_private(path: &Path) -> io::Result<bool> {
    path.try_exists()
}

pub fn unwritable(path: &Path, error: &io::Error) -> InputError {
    InputError::new(format!("cannot be written: {error}; choose another place")).in_file(path)
}
