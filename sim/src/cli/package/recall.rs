//! `recall`, with a function in place of an endpoint.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::base::input::InputError;
use crate::cli::out_file::{Content, OutFile};
use crate::cli::output;
use crate::cli::recall::{Conversation, play};
use crate::cli::world::WorldFlags;
use crate::judge::Criteria;
use crate::play::harness::Harness;
use crate::play::subject::Launcher;
use crate::recall::Recall;
use crate::recall::real_model::Function;
use crate::report;

#[derive(clap::Args)]
#[group(id = "recall")]
#[command(mut_arg("scenario", |scenario| scenario.long("scenario")))]
pub struct Args {
    #[command(flatten)]
    conversation: Conversation,
    #[arg(long, default_value = "0", value_parser = Criteria::parse_floor)]
    min: f64,
    /// The caller has a model of its own.
    #[arg(long)]
    summarise: bool,
    #[arg(long, value_parser = Content::Page.parser())]
    html: Option<OutFile>,
    #[command(flatten)]
    world: WorldFlags,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Value> {
        let planted = self.conversation.planted(&self.world.world()?, true)?;
        let harness = Harness {
            real_model: self.summarise.then(|| Arc::new(Function) as _),
            ..Harness::default()
        };
        let run =
            play(&harness, &planted, &mut Launcher::parent(0).subject().map_err(InputError::new)?)?;
        let all = [Recall::of(&run.trace, &planted)];
        if let Some(file) = &self.html {
            file.write(|out| report::recall::page(&all, &[run]).write(out))?;
        }
        let text = output::to_string(|out| report::recall::write(out, &all[0], self.min));
        Ok(json!({
            "json": report::recall::json(&all),
            "is_under": !all[0].under(self.min).is_empty(),
            "interrupted": format!("\n{text}"),
            "text": text,
        }))
    }
}
