use std::path::PathBuf;

use overbrim_kernel::{Estimate, Meter};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Status, output};
use crate::base::input;
use crate::base::input::InputError;
use crate::base::words::plain;
use crate::text::Tokenizer;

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
    /// By the name of the tokenizer.
    #[serde(flatten)]
    exact: Map<String, Value>,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let counted = self.files.iter().map(|path| {
            let text = input::read(path)?;
            input::check_runs(&text).map_err(|error| error.in_file(path))?;
            let exact =
                Tokenizer::BUILT_IN.iter().map(|it| (it.name().into(), it.count(&text).into()));
            Ok(Counts {
                path: path.display().to_string(),
                estimate: Estimate.count(&text),
                exact: exact.collect(),
            })
        });
        let counted = counted.collect::<Result<Vec<_>, InputError>>()?;
        if self.json {
            return output::json(&counted).map(|()| Status::Sound);
        }
        output::to_stdout(|out| {
            let names: String =
                Tokenizer::BUILT_IN.iter().map(|it| format!(" {:>9}", it.name())).collect();
            writeln!(out, "{:>9}{names} {:>6}  file", "estimate", "ratio")?;
            counted.iter().try_for_each(|Counts { path, estimate, exact }| {
                let exact: Vec<u64> = exact.values().filter_map(Value::as_u64).collect();
                let ratio = *estimate.max(&1) as f64 / exact[0].max(1) as f64;
                let cells: String = exact.iter().map(|tokens| format!(" {tokens:9}")).collect();
                writeln!(out, "{estimate:9}{cells} {ratio:6.2}  {}", plain(path))
            })
        })?;
        Ok(Status::Sound)
    }
}
