//! The `overbrim` command.

mod adapter;
mod agent;
mod classify;
mod completions;
mod conversations;
mod count;
mod diff;
mod explore;
mod export;
mod ignored;
mod judging;
mod kernel;
mod log;
mod out_file;
mod output;
mod package;
mod progress;
mod proxy;
mod recall;
mod replay;
mod run;
mod saving;
mod serve;
mod settings;
mod shared;
mod shrink;
mod snapshots;
mod sweep;
mod world;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::base::words::plain;

/// Finds the conversations that overflow an LLM agent's context window, offline and in seconds.
#[derive(Parser)]
#[command(name = "overbrim", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  overbrim run                                 the built-in catalogue
  overbrim run outage --policy legacy          two outages, as they happened
  overbrim diff legacy default                 what a change of policy does
  overbrim replay chat.json --window 32768     your own conversation

Exit status: 0 nothing broken, 1 an invariant or expectation broken, 2 bad usage or input.";

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Replay(replay::Args),
    Explore(explore::Args),
    Shrink(shrink::Args),
    Diff(diff::Args),
    Sweep(sweep::Args),
    Recall(recall::Args),
    Count(count::Args),
    Classify(classify::Args),
    Serve(serve::Args),
    Proxy(proxy::Args),
    Export(export::Args),
    Agent(agent::Args),
    Scoreboard(agent::scoreboard::Args),
    Kernel(kernel::Args),
    Adapter(adapter::Args),
    Package(package::Args),
    Completions(completions::Args),
}

/// How a command ended, if not in an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Status {
    Sound,
    Broken,
}

impl Status {
    fn of(is_broken: bool) -> Self {
        if is_broken { Self::Broken } else { Self::Sound }
    }
}

/// The commands and their flags, against which the manual is checked.
pub fn grammar() -> clap::Command {
    Cli::command()
}

fn run() -> anyhow::Result<Status> {
    let arguments = grammar().get_matches();
    out_file::check_apart(&arguments)?;
    ignored::check(&grammar(), &arguments)?;
    match Cli::from_arg_matches(&arguments)?.command {
        Command::Run(args) => args.run(),
        Command::Replay(args) => args.run(),
        Command::Explore(args) => args.run(),
        Command::Shrink(args) => args.run(),
        Command::Diff(args) => args.run(),
        Command::Sweep(args) => args.run(),
        Command::Recall(args) => args.run(),
        Command::Count(args) => args.run(),
        Command::Classify(args) => args.run(),
        Command::Serve(args) => args.run(),
        Command::Proxy(args) => args.run(),
        Command::Export(args) => args.run(),
        Command::Agent(args) => args.run(),
        Command::Scoreboard(args) => args.run(),
        Command::Kernel(args) => args.run(),
        Command::Adapter(args) => args.run(),
        Command::Package(args) => args.run(),
        Command::Completions(args) => args.run(),
    }
}

pub fn main() -> ExitCode {
    match run() {
        Ok(Status::Sound) => ExitCode::SUCCESS,
        Ok(Status::Broken) => ExitCode::from(1),
        Err(error) => {
            // Whoever closed the pipe has read enough.
            let is_closed = error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe);
            if !is_closed {
                let _ = writeln!(io::stderr(), "error: {}", plain(&format!("{error:#}")));
            }
            ExitCode::from(2)
        }
    }
}
