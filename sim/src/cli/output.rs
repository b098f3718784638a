//! Results go to stdout, and progress to stderr.

use std::io::{self, BufWriter, Write};

use anstream::AutoStream;
use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

const MIN_WIDTH: usize = 40;
const MAX_WIDTH: usize = 1_000;

/// Lets `write` fill stdout. Colour is dropped for a pipe or under `NO_COLOR`.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::new(AutoStream::auto(io::stdout().lock()));
    unless_closed(write(&mut out).and_then(|()| out.flush()))
}

/// What `write` would print to a pipe.
pub fn to_string(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).expect("memory takes any write");
    anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string()
}

pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut json = serde_json::to_string_pretty(value)? + "\n";
    // JSON allows these unescaped, and a terminal acts on them. They can only be inside strings.
    for control in '\u{7f}'..='\u{9f}' {
        if json.contains(control) {
            json = json.replace(control, &format!("\\u{:04x}", u32::from(control)));
        }
    }
    raw(json.as_bytes())
}

/// Byte for byte, with anything in it that looks like colour.
pub fn raw(bytes: &[u8]) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    unless_closed(out.write_all(bytes).and_then(|()| out.flush()))
}

/// Whoever closed the pipe has read enough, and the exit status still gives the verdict.
fn unless_closed(written: io::Result<()>) -> anyhow::Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("the output could not be written"),
    }
}

/// A line for the user, beside the results.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", crate::base::words::plain(text));
}

/// The columns to fill: `COLUMNS`, the terminal's, or plenty for a pipe.
pub fn width() -> usize {
    let set = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    set.or(terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into()))
        .unwrap_or(140)
        .clamp(MIN_WIDTH, MAX_WIDTH)
}

/// Drawn only on a terminal, and cleared when it is dropped.
pub fn progress(length: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{wide_bar} {percent}% {msg}").expect("the template is valid");
    ProgressBar::new(length).with_style(style)
}
