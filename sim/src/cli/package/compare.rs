//! `compare`: what `diff --subjects` gives, for two functions.

use serde_json::{Value, json};

use super::Playing;
use crate::base::input::InputError;
use crate::cli::conversations::plan_to_compare;
use crate::cli::diff::{Side, compare};
use crate::cli::output;
use crate::cli::progress::Progress;
use crate::play::subject::{Launcher, SubjectDriver};
use crate::recording::Source;
use crate::report::cost::Prices;
use crate::report::diff::{Diff, files, markdown, text};
use crate::scenario::catalogue::{self, Named};
use crate::search::{Player, SubjectPlayer};

#[derive(clap::Args)]
#[group(id = "compare")]
pub struct Args {
    #[command(flatten)]
    playing: Playing,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Value> {
        let Playing { cases, seed, html, .. } = &self.playing;
        let launchers = [0, 1].map(Launcher::parent);
        let subject = |side: usize| launchers[side].subject().map_err(InputError::new);
        let harness = self.playing.harness(&subject(0)?)?;
        let mut names = [subject(0)?.name(), subject(1)?.name()];
        if names[0] == names[1] {
            names = ["old".into(), "new".into()];
        }
        let sides = [0, 1].map(|side| Side {
            name: names[side].clone(),
            harness: harness.clone(),
            launcher: Some(launchers[side].clone()),
        });

        let mut sources = self.playing.sources(&harness)?;
        if sources.is_empty() {
            let mut scenarios = catalogue::built_in();
            catalogue::suit_to_others(&mut scenarios, harness.world.window);
            sources.extend(scenarios.into_iter().map(Source::from));
        }
        let (cases, player) =
            (cases.unwrap_or(0), SubjectPlayer::new(&harness, Box::new(subject(0)?)));
        let generate =
            |case| Named { name: format!("generated/{case}"), scenario: player.case(*seed, case) };
        let progress = Progress::new(cases.saturating_add(sources.len() as u64), None);
        let (prices, mut pairs) = (Prices::default(), Vec::new());
        for (place, source) in
            sources.into_iter().chain((0..cases).map(generate).map(Source::from)).enumerate()
        {
            let plan = plan_to_compare(source, &harness.world)?;
            let own = compare(place, &plan, &sides, &prices, html.is_some())?;
            if !progress.go_on(false) {
                break;
            }
            pairs.extend(own);
        }

        let diff = Diff::new(names, Default::default(), prices, pairs);
        if let Some(file) = html {
            file.write(|out| files::page(&diff).write(out))?;
        }
        let text = output::to_string(|out| text::write(out, &diff, false, 100));
        Ok(json!({
            "text": text,
            "markdown": output::to_string(|out| markdown::write(out, &diff, false)),
            "json": files::json(&diff),
            "interrupted": format!("\noverbrim was interrupted, with this so far:\n{text}"),
        }))
    }
}
