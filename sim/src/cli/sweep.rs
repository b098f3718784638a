use super::conversations::Conversations;
use super::saving::Saving;
use super::shared::{Pricing, Testing};
use super::{Status, output, settings};
use crate::base::input::InputError;
use crate::base::parallel;
use crate::play::harness::{Files, Harness};
use crate::report::sweep::{Outcome, Row, Sweep, files, text};
use crate::scenario::Plan;

/// Try each combination of settings, and mark those that no other beats
///
/// Plays each conversation under every combination, and sets what it loses against what it costs.
/// Exits with 1 if any combination breaks an invariant or an expectation.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  overbrim sweep --set trigger=0.8,0.9,0.95 --set cap=2048,8192
  overbrim sweep --set cap=auto,1024,4096 chat.jsonl --window 32768 --html sweep.html")]
#[command(mut_arg("set", |set| set
    .required(true)
    .value_name("KEY=VALUE,...")
    .help("A key of the policy, and the values to try")))]
pub struct Args {
    #[command(flatten)]
    testing: Testing,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pricing: Pricing,
    #[command(flatten)]
    saving: Saving,
    #[command(flatten)]
    conversations: Conversations,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let combinations = settings::combinations(&self.testing.set)?;
        let harnesses = combinations.iter().map(|it| self.testing.harness_with(it, Files::Memory));
        let harnesses = harnesses.collect::<Result<Vec<_>, _>>()?;
        let is_outside = !self.testing.subject()?.features().ladder;
        let (played, notes) = self.conversations.play(
            &harnesses.iter().collect::<Vec<_>>(),
            &self.testing.set,
            is_outside,
            |_, plan| {
                let by_row = parallel::try_map(&harnesses, |it| self.play(it, plan))?;
                Ok((plan.name.clone(), by_row))
            },
        )?;
        let (scenarios, played): (Vec<_>, Vec<_>) = played.into_iter().unzip();
        let present =
            self.testing.harness_with(&Vec::new(), Files::Memory)?.policy.unwrap_or_default();
        let present = harnesses.iter().position(|it| it.policy.as_ref() == Some(&present));
        let typed = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
        let command = format!("overbrim {}", shell_words::join(typed));
        let origin = files::Origin { command, scenarios, notes, present };

        let runs = played.iter().map(|by_row| by_row[0].len()).sum();
        let mut rows: Vec<Row> = combinations.into_iter().map(Row::new).collect();
        for by_row in played {
            for (row, outcomes) in rows.iter_mut().zip(by_row) {
                outcomes.into_iter().for_each(|outcome| row.add(outcome));
            }
        }
        let sweep = Sweep::new(self.testing.name(), self.pricing.prices, runs, rows);
        let saved = self.saving.save(|| files::page(&sweep, origin), files::cases(&sweep));
        if self.json {
            output::json(&files::json(&sweep))?;
        } else {
            output::to_stdout(|out| text::write(out, &sweep, output::width()))?;
        }
        saved?;
        Ok(Status::of(sweep.rows.iter().any(|row| !row.failures.is_empty())))
    }

    fn play(&self, harness: &Harness, plan: &Plan) -> Result<Vec<Outcome>, InputError> {
        let runs = harness.play(plan, self.testing.subject()?.as_mut())?;
        Ok(runs.into_iter().map(|run| Outcome::of(run, &self.pricing.prices)).collect())
    }
}
