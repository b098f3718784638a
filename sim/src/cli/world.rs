//! The flags that put the user's own model, system text and tools into a search.

use std::path::Path;

use clap::value_parser;

use crate::base::input::{self, InputError};
use crate::scenario::{MAX_WINDOW, MIN_WINDOW, Tools, World};
use crate::text::Tokenizer;

#[derive(clap::Args)]
#[command(next_help_heading = "Your own model")]
pub struct WorldFlags {
    /// Its window, which every conversation then fills [default: any from 2k to 1M, or 32768 for an agent]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(MIN_WINDOW..=MAX_WINDOW))]
    pub window: Option<u64>,
    /// The output that you ask it for [default: an eighth of the window, up to 4096]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MAX_WINDOW))]
    max_output: Option<u64>,
    /// How it counts: o200k, cl100k, r50k, or a Hugging Face tokenizer.json
    #[arg(long, value_name = "NAME|FILE")]
    pub tokenizer: Option<Tokenizer>,
    /// Your system text. A single word is taken for the name of a file
    #[arg(long, value_name = "TEXT|FILE", value_parser = system_text)]
    system: Option<String>,
    /// For the packages, which know a text from a path
    #[arg(long, hide = true, conflicts_with = "system")]
    system_text: Option<String>,
    /// Your tool definitions, in any provider's shape. Calls use their names
    #[arg(long, value_name = "JSON|FILE", value_parser = tools)]
    tools: Option<Tools>,
}

impl WorldFlags {
    pub fn world(&self) -> Result<World, InputError> {
        let Self { window, max_output, tokenizer, .. } = *self;
        let system = self.system.clone().or(self.system_text.clone());
        let world = World { window, max_output, tokenizer, system, tools: self.tools.clone() };
        world.check().map(|()| world)
    }
}

fn system_text(value: &str) -> Result<String, InputError> {
    match Path::new(value).is_file() || !value.contains(char::is_whitespace) {
        true => Ok(input::read(value.as_ref())?.replace("\r\n", "\n")),
        false => Ok(value.into()),
    }
}

fn tools(value: &str) -> Result<Tools, InputError> {
    if value.trim_start().starts_with(['[', '{']) {
        return Tools::parse(value);
    }
    Tools::parse(&input::read(value.as_ref())?).map_err(|error| error.in_file(value.as_ref()))
}
