use std::sync::Arc;

use anyhow::anyhow;
use clap::value_parser;
use overbrim_kernel::Output;

use super::{Status, log, output};
use crate::provider::rules::Rule;
use crate::provider::{Fault, Provider, SimulatedProvider, Style, UsageStyle};
use crate::scenario::{MAX_WINDOW, MIN_WINDOW};
use crate::serve::{self, CACHED_CONVERSATIONS, LogEntry, Mock};
use crate::text::Tokenizer;

/// Serve the simulated provider over HTTP, on loopback
///
/// Speaks OpenAI Chat Completions, OpenAI Responses, Anthropic Messages and Gemini, streamed and
/// plain. Prints its base URL on stdout, and one line a request on stderr. Any API key will do.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  overbrim serve --window 32768
  overbrim serve --window 8192 --port 8099 --overflow llama-cpp --usage none")]
pub struct Args {
    /// The context window, in tokens
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(MIN_WINDOW..=MAX_WINDOW))]
    window: u64,
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// How tokens are counted: o200k, cl100k, r50k, or a Hugging Face tokenizer.json
    #[arg(long, value_name = "NAME|FILE", default_value = "o200k")]
    tokenizer: Tokenizer,
    /// Whether requested output counts against the window [default: as with each format's own
    /// provider]
    #[arg(long, ignore_case = true)]
    output: Option<Accounting>,
    /// How an overflow is worded [default: as each format's own provider does]
    #[arg(long, value_name = "STYLE", ignore_case = true)]
    overflow: Option<Style>,
    /// How the input is reported [default: exclusive of cached tokens in Anthropic's format, else
    /// inclusive]
    #[arg(long, value_name = "STYLE", ignore_case = true)]
    usage: Option<UsageStyle>,
    /// Answer 413 to a larger body; over 32 MiB is always too large
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max_bytes: Option<u64>,
    /// Reject a request for more output than this
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MAX_WINDOW))]
    max_output: Option<u64>,
    /// Reject a request with more images than this
    #[arg(long, value_name = "N")]
    max_images: Option<u64>,
    /// Reject a request with more messages than this; each call and result counts as one
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max_messages: Option<u64>,
    /// Answer 429 past this many tokens of input and requested output in 60 seconds
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    tokens_per_minute: Option<u64>,
    /// Enforce these rules of a strict chat template
    #[arg(long, value_name = "RULE", value_delimiter = ',', ignore_case = true)]
    rules: Vec<Rule>,
    /// Answer the first requests with these errors, in order
    #[arg(long, value_name = "FAULT", value_delimiter = ',', ignore_case = true)]
    faults: Vec<Fault>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Accounting {
    Shared,
    Separate,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let Self {
            window,
            port,
            tokenizer,
            max_bytes,
            max_output,
            max_images,
            max_messages,
            tokens_per_minute,
            rules,
            ..
        } = self;
        let mut simulated = SimulatedProvider::new(CACHED_CONVERSATIONS);
        simulated.begin_turn(&self.faults);
        let mock = Mock {
            provider: Provider {
                tokenizer,
                max_bytes,
                max_output,
                max_images,
                max_messages,
                tokens_per_minute,
                rules,
                ..Provider::new(window)
            },
            overflow: self.overflow,
            output: self.output.map(|accounting| match accounting {
                Accounting::Shared => Output::Shared,
                Accounting::Separate => Output::Separate,
            }),
            simulated: simulated.into(),
            usage: self.usage,
            log: Box::new(logger()),
        };
        let server = serve::start(port, Arc::new(mock)).map_err(|error| {
            anyhow!("port {port} cannot be used: {error}; leave --port out for any free one")
        })?;
        output::to_stdout(|out| writeln!(out, "{}", server.base_url()))?;
        loop {
            std::thread::park();
        }
    }
}

fn logger() -> impl Fn(&LogEntry) + Send + Sync {
    let write = log::to_stderr();
    move |LogEntry { target, status, outcome, .. }| {
        let note = outcome.note();
        let line = format!("{status} {target} {note:.200}").replace('\n', " ");
        write(line.trim_end());
    }
}
