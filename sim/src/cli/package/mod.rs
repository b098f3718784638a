//! What the Python and JavaScript packages run. The subjects are in the caller, on stdin and stdout.
//!
//! The first line names a function and gives its options. The last is `{"op": "done"}` with its
//! result, or with `error` for bad usage. A caller that is interrupted just closes our stdin, and
//! what was found by then goes to stderr.

mod check;
mod compare;
mod options;
mod recall;

use std::io::{self, Write};

use anyhow::Context;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::judging::{Generating, Judging};
use super::out_file::{Content, OutFile};
use super::world::WorldFlags;
use super::{Status, output};
use crate::base::input::InputError;
use crate::base::interrupt;
use crate::base::lines::next_line;
use crate::play::harness::Harness;
use crate::play::subject::External;
use crate::recording::Source;
use crate::scenario::Key;

/// Used by the Python and JavaScript packages
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {}

#[derive(Deserialize)]
struct Call {
    function: String,
    options: Map<String, Value>,
}

#[derive(clap::Parser)]
enum Function {
    Check(check::Args),
    Compare(compare::Args),
    Recall(recall::Args),
}

/// The options that say what is played, and what it is held to.
#[derive(clap::Args)]
struct Playing {
    #[arg(long)]
    cases: Option<u64>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[arg(long)]
    scenarios: Vec<std::path::PathBuf>,
    #[arg(long, value_parser = Content::Page.parser())]
    html: Option<OutFile>,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    generating: Generating,
    #[command(flatten)]
    world: WorldFlags,
    /// The keys that the package's own classes have no place for.
    #[arg(long, hide = true)]
    lacks: Vec<Key>,
}

impl Playing {
    fn harness(&self, subject: &External) -> Result<Harness, InputError> {
        let (criteria, world) = (self.judging.criteria(), self.world.world()?);
        let mut harness = Harness { criteria, world, ..Harness::default() };
        self.generating.add_to(&mut harness, &Key::OURS_ALONE)?;
        harness.without.extend(subject.keys_that_it_cannot_meet().iter().chain(&self.lacks));
        Ok(harness)
    }

    fn sources(&self, harness: &Harness) -> Result<Vec<Source>, InputError> {
        Source::find(&self.scenarios, &harness.world, &mut |line| output::note(&line))
    }
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let line = next_line(&mut io::stdin().lock())?.unwrap_or_default();
        let call: Call =
            serde_json::from_slice(&line).context("this command is for the packages")?;
        let result =
            options::parse(&call.function, call.options).and_then(|function| match function {
                Function::Check(args) => args.run(),
                Function::Compare(args) => args.run(),
                Function::Recall(args) => args.run(),
            });
        let mut done = result.unwrap_or_else(|error| json!({ "error": format!("{error:#}") }));
        if interrupt::is_raised() {
            output::note(done["interrupted"].as_str().unwrap_or_default());
            return Ok(Status::Broken);
        }
        done["op"] = "done".into();
        writeln!(io::stdout(), "{done}")?;
        Ok(Status::Sound)
    }
}
