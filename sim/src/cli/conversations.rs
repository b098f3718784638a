//! The conversations that `diff` and `sweep` play more than once.

use std::path::PathBuf;

use clap::value_parser;

use super::output;
use super::replay::RecordingFlags;
use super::settings::Setting;
use crate::base::input::InputError;
use crate::base::parallel;
use crate::base::words::count;
use crate::play::harness::Harness;
use crate::recording::Source;
use crate::recording::is_recording;
use crate::scenario::catalogue::Named;
use crate::scenario::{Key, MAX_WINDOW, MIN_WINDOW, Plan, World, catalogue};
use crate::search;

const MAX_CASES: u64 = 100_000;

#[derive(clap::Args)]
pub struct Conversations {
    /// Scenarios, as for run, or recordings [default: the whole catalogue]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also play this many generated cases
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(..=MAX_CASES))]
    pub cases: Option<u64>,
    /// The same seed gives the same cases, as in explore
    #[arg(long, value_name = "N", default_value_t = 0, requires = "cases")]
    seed: u64,
    /// The provider's true window, in tokens
    #[arg(
        long,
        value_name = "N",
        value_parser = value_parser!(u64).range(MIN_WINDOW..=MAX_WINDOW),
        help_heading = "For transcripts"
    )]
    window: Option<u64>,
    #[command(flatten, next_help_heading = "For transcripts")]
    world: RecordingFlags,
}

enum Conversation {
    Named(Source),
    Generated(u64),
}

impl Conversations {
    /// Gives `play` each plan with its place, on all cores. The results come back in order, with
    /// the notes on settings that were not applied.
    pub fn play<T: Send>(
        &self,
        sides: &[&Harness],
        settings: &[Setting],
        is_for_outside_subject: bool,
        play: impl Fn(usize, &Plan) -> Result<T, InputError> + Sync,
    ) -> Result<(Vec<T>, Vec<String>), InputError> {
        let mut scenarios = self.scenarios()?;
        if self.paths.is_empty() && is_for_outside_subject {
            suit_to_others(&mut scenarios);
        }
        let mut notes = leave_out_unsuited(&mut scenarios, sides);
        notes.extend(own_keys(&scenarios, settings));
        notes.iter().for_each(|note| output::note(note));
        let named = scenarios.into_iter().map(Source::from).chain(self.recordings()?);
        let sources: Vec<_> = (named.map(Conversation::Named))
            .chain((0..self.cases.unwrap_or(0)).map(Conversation::Generated))
            .collect();
        let bar = output::progress(sources.len() as u64);
        let played = parallel::try_map(sources.into_iter().enumerate(), |(place, source)| {
            play(place, &self.plan(source, is_for_outside_subject)?).inspect(|_| bar.inc(1))
        })?;
        Ok((played, notes))
    }

    fn scenarios(&self) -> Result<Vec<Named>, InputError> {
        let written: Vec<PathBuf> =
            self.paths.iter().filter(|path| !is_recording(path)).cloned().collect();
        if self.window.is_some() && written.len() == self.paths.len() {
            let message = "--window is for recordings; name one, or leave it out";
            return Err(InputError::new(message));
        }
        let has_only_transcripts = written.is_empty() && !self.paths.is_empty();
        if has_only_transcripts { Ok(Vec::new()) } else { catalogue::find(&written) }
    }

    fn recordings(&self) -> Result<Vec<Source>, InputError> {
        let read = |file: &PathBuf| {
            let lacks = || InputError::new("is a transcript; add --window N").in_file(file);
            let (plan, _) = self.world.plan(file, self.window.ok_or_else(lacks)?)?;
            Ok(Source::Recorded(plan.into()))
        };
        self.paths.iter().filter(|path| is_recording(path)).map(read).collect()
    }

    fn plan(
        &self,
        conversation: Conversation,
        is_for_outside_subject: bool,
    ) -> Result<Plan, InputError> {
        let source = match conversation {
            Conversation::Named(source) => source,
            Conversation::Generated(case) => {
                let mut scenario = search::from_seed(self.seed, case, Default::default());
                // The policies are compared as they are.
                scenario.policy.clear();
                for key in Key::OURS_ALONE.into_iter().filter(|_| is_for_outside_subject) {
                    key.remove(&mut scenario);
                }
                Named { name: format!("generated/{case}"), scenario }.into()
            }
        };
        plan_to_compare(source, &World::default())
    }
}

/// Marks bind only a scenario's own policy, and all sides must be held to the same.
pub fn plan_to_compare(source: Source, world: &World) -> Result<Plan, InputError> {
    let mut plan = source.plan(world)?;
    let expect = &mut plan.scenario.expect;
    (expect.reaches, expect.avoids, expect.at_most) = Default::default();
    Ok(plan)
}

/// A subject that is sent the whole history for each request takes minutes over them.
pub fn suit_to_others(scenarios: &mut Vec<Named>) {
    let long = catalogue::suit_to_others(scenarios, None).join(", ");
    output::note(&format!("left out for their length, unless you name them: {long}"));
}

/// A scenario's own keys may make no valid policy with those of one side. All sides then go without
/// it, so that their totals compare. If none would be left, playing them gives the error.
fn leave_out_unsuited(scenarios: &mut Vec<Named>, sides: &[&Harness]) -> Vec<String> {
    let misfit = |named: &Named| {
        sides.iter().find_map(|side| named.scenario.policy(side.policy.as_ref()).err())
    };
    let mut notes = Vec::new();
    if scenarios.iter().any(|named| misfit(named).is_none()) {
        scenarios.retain(|named| {
            let note =
                |error| notes.push(format!("{} is left out for its [policy]: {error}", named.name));
            misfit(named).map(note).is_none()
        });
    }
    notes
}

/// A scenario's own keys win over `--set`, which would otherwise seem to do nothing.
fn own_keys(scenarios: &[Named], settings: &[Setting]) -> Vec<String> {
    let note = |Setting { key, .. }: &Setting| {
        let sets =
            |named: &&Named| named.scenario.policy.keys().any(|it| it.eq_ignore_ascii_case(key));
        let own = Some(scenarios.iter().filter(sets).count()).filter(|&own| own > 0)?;
        let own = count(own, "scenario");
        Some(format!("--set {key} leaves alone {own} with a `{key}` under [policy]"))
    };
    settings.iter().filter(|setting| setting.key != "base").filter_map(note).collect()
}
