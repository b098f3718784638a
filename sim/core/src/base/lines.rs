//! Lines from another process, of bounded length.

use std::io::{self, BufRead, Read};

pub const MAX_LINE_BYTES: u64 = 256 << 20;

/// The next line that is not blank. One over the limit is given as far as it was read.
pub fn next_line(source: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    loop {
        let mut line = Vec::new();
        if source.take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        if is_too_long(&line) || !line.trim_ascii().is_empty() {
            return Ok(Some(line));
        }
    }
}

pub fn is_too_long(line: &[u8]) -> bool {
    line.len() as u64 > MAX_LINE_BYTES
}
