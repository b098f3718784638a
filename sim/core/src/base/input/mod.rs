//! Reads users' files, and says what is wrong with them.

mod explain;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

pub use explain::{misfit, parse_toml};

/// A larger file is refused before it is read.
pub const MAX_FILE_BYTES: u64 = 128 << 20;
/// A tokenizer takes such a run as one piece, at some 60 bytes of memory a byte.
const MAX_RUN_BYTES: usize = 16 << 20;

/// Something that the user must mend, with its place and its remedy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InputError {
    pub file: Option<PathBuf>,
    pub line: Option<usize>,
    pub message: String,
}

impl InputError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { file: None, line: None, message: message.into() }
    }

    pub fn at_line(self, line: Option<usize>) -> Self {
        Self { line, ..self }
    }

    pub fn in_file(self, file: &Path) -> Self {
        Self { file: self.file.or_else(|| Some(file.to_owned())), ..self }
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for InputError {}

/// The line of a byte offset, counting from 1.
pub fn line_at(source: impl AsRef<[u8]>, offset: usize) -> usize {
    source.as_ref().iter().take(offset).filter(|&&byte| byte == b'\n').count() + 1
}

/// A UTF-8 file, without its byte-order mark.
pub fn read(path: &Path) -> Result<String, InputError> {
    decode(read_bytes(path)?).map_err(|error| error.in_file(path))
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, InputError> {
    let read = || {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        // A pipe or a device has no size, so the limit holds while reading too.
        let fits = file.metadata()?.len() <= MAX_FILE_BYTES
            && file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 <= MAX_FILE_BYTES;
        Ok::<_, std::io::Error>(fits.then_some(bytes))
    };
    let message = match read() {
        Ok(Some(bytes)) => return Ok(bytes),
        Ok(None) => format!("is over the limit of {} MiB; split it", MAX_FILE_BYTES >> 20),
        Err(error) => format!("cannot be read: {error}; check the path"),
    };
    Err(InputError::new(message).in_file(path))
}

pub fn decode(bytes: Vec<u8>) -> Result<String, InputError> {
    match String::from_utf8(bytes) {
        Ok(text) => Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text)),
        Err(error) => {
            let (bytes, valid) = (error.as_bytes(), error.utf8_error().valid_up_to());
            let message = match bytes[valid..] {
                [0xED, 0xA0..=0xBF, ..] => {
                    "is not UTF-8 text: it holds a lone surrogate, which is half of a character \
                     such as an emoji; delete it"
                }
                _ => "is not UTF-8 text; save it as UTF-8",
            };
            Err(InputError::new(message).at_line(Some(line_at(bytes, valid))))
        }
    }
}

/// Refuses a text with an unbroken run of letters, blanks or signs that is too long to count.
pub fn check_runs(text: &str) -> Result<(), InputError> {
    if text.len() <= MAX_RUN_BYTES {
        return Ok(());
    }
    let class = |byte: &u8| match byte {
        b'0'..=b'9' => None,
        _ => Some((byte.is_ascii_whitespace(), byte.is_ascii_punctuation())),
    };
    let mut runs = text.as_bytes().chunk_by(|a, b| class(a).is_some() && class(a) == class(b));
    if runs.any(|run| run.len() > MAX_RUN_BYTES) {
        return Err(InputError::new(format!(
            "a text has over {} MiB of letters, blanks or signs in one unbroken run; shorten it",
            MAX_RUN_BYTES >> 20
        )));
    }
    Ok(())
}
