use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;

use anyhow::Context;
use serde::Deserialize;
use serde_json::Value;
use serde_json::error::Category;

use super::Status;
use crate::base::input;
use crate::base::input::{InputError, MAX_FILE_BYTES};
use overbrim_wire::surrogates;

/// Read providers' error replies: JSON lines {"status", "body"} in, {"kind", "window"} out
#[derive(clap::Args)]
#[command(after_help = r#"Example:
  echo '{"status": 400, "body": "prompt is too long: 210000 tokens > 200000 maximum"}' | overbrim classify"#)]
pub struct Args {
    /// Read this file instead of stdin
    file: Option<PathBuf>,
}

#[derive(Deserialize)]
struct ErrorReply {
    status: u16,
    /// The body as text, or as the JSON that it holds.
    #[serde(default)]
    body: Value,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let name = self.file.clone().unwrap_or_else(|| "stdin".into());
        let mut source: Box<dyn BufRead> = match &self.file {
            Some(file) => Box::new(io::Cursor::new(input::read(file)?)),
            None => Box::new(io::stdin().lock()),
        };
        // A line at a time, so that it can serve as a filter.
        for number in 1.. {
            let fault =
                |message: String| InputError::new(message).at_line(Some(number)).in_file(&name);
            let mut line = Vec::new();
            if source.by_ref().take(MAX_FILE_BYTES + 1).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            if line.len() as u64 > MAX_FILE_BYTES {
                return Err(fault(format!(
                    "the line is over {} MiB; shorten its body",
                    MAX_FILE_BYTES >> 20
                ))
                .into());
            }
            let line = input::decode(line).map_err(|error| fault(error.message))?;
            if line.trim().is_empty() {
                continue;
            }
            let (line, _) = surrogates::replace_lone(&line);
            let ErrorReply { status, body } = serde_json::from_str(&line).map_err(|error| {
                let cause = match error.classify() {
                    Category::Eof => "the JSON is cut off",
                    Category::Data => "there is no `status` with an HTTP status as a number",
                    _ => "this is not JSON",
                };
                fault(format!(
                    r#"{cause}; write each reply as one line of {{"status": 400, "body": "..."}}"#
                ))
            })?;
            let body = match body {
                Value::Null => String::new(),
                Value::String(text) => text,
                json => json.to_string(),
            };
            let diagnosis = serde_json::to_string(&overbrim_kernel::classify(status, &body))?;
            writeln!(io::stdout(), "{diagnosis}").context("the output could not be written")?;
        }
        Ok(Status::Sound)
    }
}
