//! `--dump`: a folder for each run, with its exports and every request.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use overbrim_kernel::Message;
use serde::Serialize;

use crate::base::files::{create_private, private_folders, unwritable};
use crate::base::input::InputError;
use crate::judge::trace::{Purpose, RequestView, Trace};

const MAX_NAME_CHARS: usize = 60;

#[derive(Serialize)]
struct Line<'a> {
    turn: usize,
    purpose: Purpose,
    accepted: bool,
    tokens: u64,
    max_output: u64,
    cached: u64,
    messages: Vec<&'a Message>,
}

/// A name that is safe as one part of a path.
pub fn file_name(name: &str) -> String {
    let safe = |c: char| if c.is_alphanumeric() || c == '_' { c } else { '-' };
    name.chars().take(MAX_NAME_CHARS).map(safe).collect()
}

/// A new private folder under `root`. An earlier run's is left alone, and this one gets a number.
pub fn create(root: &Path, scenario: &str, host: &str) -> Result<PathBuf, InputError> {
    private_folders().recursive(true).create(root).map_err(|error| unwritable(root, &error))?;
    let name = format!("{}-{}", file_name(scenario), file_name(host));
    let mut folder = root.join(&name);
    for number in 2.. {
        match private_folders().create(&folder) {
            Ok(()) => break,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                folder = root.join(format!("{name}-{number}"))
            }
            Err(error) => return Err(unwritable(&folder, &error)),
        }
    }
    Ok(folder)
}

pub fn write_requests(folder: &Path, trace: &Trace) -> Result<(), InputError> {
    let path = folder.join("requests.jsonl");
    let write = || {
        let mut file = BufWriter::new(create_private(&path)?);
        let mut written = Ok(());
        trace.walk(&mut |view: &RequestView| {
            if written.is_ok() {
                written = write_line(&mut file, view);
            }
        });
        written.and_then(|()| file.flush())
    };
    write().map_err(|error| unwritable(&path, &error))
}

fn write_line(file: &mut impl Write, view: &RequestView) -> io::Result<()> {
    let request = view.request;
    let line = Line {
        turn: view.number,
        purpose: request.purpose,
        accepted: request.reply.cause().is_none(),
        tokens: request.tokens,
        max_output: request.max_output,
        cached: request.cached,
        messages: view.messages().map(|sent| &sent.message).collect(),
    };
    serde_json::to_writer(&mut *file, &line)?;
    writeln!(file)
}
