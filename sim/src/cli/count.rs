use std::path::PathBuf;

use overbrim_kernel::{Estimate, Meter};
use serde::Serialize;

use super::{Status, output};
use crate::input::{self, InputError};
use crate::report::words::plain;
use crate::tokenizer::Tokenizer;

/// Show the estimate meter beside the true token counts
#[derive(clap::Args)]
#[command(after_help = "Examples:
  overbrim count README.md src/*.rs
  overbrim count --json dump.log")]
pub struct Args {
    /// UTF-8 text files
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Counts {
    path: String,
    estimate: u64,
    o200k: u64,
    cl100k: u64,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let counted = self.files.iter().map(|path| {
            let text = input::read(path)?;
            input::check_runs(&text).map_err(|error| error.in_file(path))?;
            let [o200k, cl100k] = Tokenizer::ALL.map(|tokenizer| tokenizer.count(&text));
            Ok(Counts {
                path: path.display().to_string(),
                estimate: Estimate.count(&text),
                o200k,
                cl100k,
            })
        });
        let counted = counted.collect::<Result<Vec<_>, InputError>>()?;
        if self.json {
            return output::json(&counted).map(|()| Status::Sound);
        }
        output::to_stdout(|out| {
            writeln!(out, "{:>9} {:>9} {:>9} {:>6}  file", "estimate", "o200k", "cl100k", "ratio")?;
            counted.iter().try_for_each(|Counts { path, estimate, o200k, cl100k }| {
                let ratio = *estimate.max(&1) as f64 / *o200k.max(&1) as f64;
                writeln!(out, "{estimate:9} {o200k:9} {cl100k:9} {ratio:6.2}  {}", plain(path))
            })
        })?;
        Ok(Status::Sound)
    }
}
