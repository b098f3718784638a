use std::io::{self, BufRead, Write};
use std::path::PathBuf;

use anyhow::Context;
use serde_json::json;

use super::Status;
use super::settings::load_policy;
use crate::base::input::InputError;
use crate::base::lines::{MAX_LINE_BYTES, is_too_long, next_line};
use crate::play::subject::protocol::Feature;
use crate::play::subject::server::{Server, Settings};
use crate::text::{MeterKind, Tokenizer};

/// Serve our kernel over the subject protocol: JSON lines on stdin and stdout
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  echo '{"op": "turn", "budget": 8000, "messages": [{"role": "user", "text": "Hi"}]}' | overbrim kernel
  overbrim run --subject 'overbrim kernel'"#)]
pub struct Args {
    /// A built-in policy (default, rescue, ladder, legacy) or a policy file [default: the request's]
    #[arg(long, value_name = "NAME|FILE")]
    policy: Option<PathBuf>,
    /// How tokens are counted [default: the request's, or estimate]
    #[arg(long)]
    meter: Option<MeterKind>,
    /// The tokenizer of the exact meter [default: the request's, or o200k]
    #[arg(long)]
    tokenizer: Option<Tokenizer>,
    /// Write exports into this folder, for a host that does not save them itself
    #[arg(long, value_name = "DIR")]
    exports: Option<PathBuf>,
    /// Do not offer these features in the hello
    #[arg(long, value_name = "FEATURE", value_delimiter = ',')]
    without: Vec<Feature>,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let Self { policy, meter, tokenizer, exports, without } = self;
        let policy = policy.as_deref().map(load_policy).transpose()?;
        let exports = exports.map(prepare).transpose()?;
        let mut server = Server::new(Settings { policy, meter, tokenizer, exports, without });
        let (mut stdin, mut stdout) = (io::stdin().lock(), io::stdout().lock());
        while let Some(line) = next_line(&mut stdin)? {
            let reply = if is_too_long(&line) {
                if !line.ends_with(b"\n") {
                    stdin.skip_until(b'\n')?;
                }
                Err(format!("the line is over the limit of {} MiB", MAX_LINE_BYTES >> 20))
            } else {
                let line = str::from_utf8(&line).map_err(|_| "the line is not UTF-8".to_owned());
                line.and_then(|line| server.answer(line))
            };
            let reply = reply.unwrap_or_else(|error| json!({ "error": error }).to_string());
            writeln!(stdout, "{reply}").context("the output could not be written")?;
        }
        Ok(Status::Sound)
    }
}

/// Markers name an export by its path, which must hold from any working directory.
fn prepare(folder: PathBuf) -> Result<PathBuf, InputError> {
    std::fs::create_dir_all(&folder).and_then(|()| std::path::absolute(&folder)).map_err(|error| {
        InputError::new(format!("cannot hold exports: {error}; name another folder"))
            .in_file(&folder)
    })
}
