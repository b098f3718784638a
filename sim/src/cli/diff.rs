use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use overbrim_kernel::Policy;

use super::conversations::Conversations;
use super::judging::Judging;
use super::saving::Saving;
use super::settings::load_policy;
use super::settings::{self, Combination, Setting};
use super::shared::{NO_POLICY, Pricing, SUBJECT_TIMEOUT};
use super::{Status, ignored, output};
use crate::base::input::InputError;
use crate::judge::verdict::RunResult;
use crate::play::harness::Harness;
use crate::play::subject::{BuiltIn, Launcher, SubjectDriver};
use crate::report::cost::Prices;
use crate::report::diff::{Both, Change, Diff, Pair, files, markdown, text};
use crate::scenario::Plan;

/// A page holds every changed run, twice.
const MAX_CASES_ON_A_PAGE: u64 = 1_000;

/// Show what a change of policy or of subject loses, and what it costs
///
/// Plays each conversation under both. Exits with 1 if B breaks an invariant or an expectation
/// that A does not.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  overbrim diff legacy default
  overbrim diff default default --set trigger=0.9
  overbrim diff default mine.toml --cases 500 --markdown
  overbrim diff default mine.toml chat.jsonl --window 32768 --html diff.html
  overbrim diff --subjects 'python3 main/trim.py' 'python3 branch/trim.py'")]
pub struct Args {
    /// The policy before: default, rescue, ladder, legacy or a file
    a: PathBuf,
    /// The policy after
    b: PathBuf,
    /// Change a key of the policy after
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Setting>,
    /// A and B are commands or adapters, as for run --subject. A built-in policy means our kernel
    #[arg(long, alias = "subject")]
    subjects: bool,
    /// How long a subject may take to start, and over each reply [default: 60s]
    #[arg(long, value_name = "TIME", requires = "subjects", value_parser = humantime::parse_duration)]
    subject_timeout: Option<Duration>,
    #[command(flatten)]
    judging: Judging,
    /// List every changed scenario
    #[arg(long)]
    all: bool,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    pricing: Pricing,
    #[command(flatten)]
    saving: Saving,
    #[command(flatten)]
    conversations: Conversations,
}

/// A or B.
pub struct Side {
    pub name: String,
    pub harness: Harness,
    /// `None` for our kernel.
    pub launcher: Option<Arc<Launcher>>,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        if self.saving.html.is_some() && self.conversations.cases > Some(MAX_CASES_ON_A_PAGE) {
            anyhow::bail!(
                "--html shows at most {MAX_CASES_ON_A_PAGE} generated cases; ask for fewer"
            );
        }
        let changed = settings::single(&self.set)?;
        let sides = [self.side(&self.a, &Combination::new())?, self.side(&self.b, &changed)?];
        let mut is_outside = false;
        for side in &sides {
            is_outside |= !side.subject()?.features().ladder;
        }
        if !changed.is_empty() && !sides[1].subject()?.features().ladder {
            return Err(ignored::error("--set", NO_POLICY).into());
        }
        let (prices, is_shown) = (&self.pricing.prices, self.saving.html.is_some());
        let compare = |place, plan: &Plan| compare(place, plan, &sides, prices, is_shown);
        let (pairs, _) = self.conversations.play(
            &sides.each_ref().map(|side| &side.harness),
            &self.set,
            is_outside,
            compare,
        )?;

        let names = sides.each_ref().map(|side| side.name.clone());
        let policies = sides.map(|side| side.harness.policy.unwrap_or_default());
        let pairs = pairs.into_iter().flatten().collect();
        let diff = Diff::new(names, policies, self.pricing.prices, pairs);
        let saved = self.saving.save(|| files::page(&diff), files::cases(&diff));
        if self.json {
            output::json(&files::json(&diff))?;
        } else if self.markdown {
            output::to_stdout(|out| markdown::write(out, &diff, self.all))?;
        } else {
            output::to_stdout(|out| text::write(out, &diff, self.all, output::width()))?;
        }
        saved?;
        Ok(Status::of(diff.count(Change::Broken) > 0))
    }

    fn side(&self, typed: &Path, changed: &Combination) -> Result<Side, InputError> {
        let name = typed.display().to_string();
        let (policy, launcher) = if self.subjects && Policy::named(&name).is_none() {
            let timeout = self.subject_timeout.unwrap_or(SUBJECT_TIMEOUT);
            (Policy::default(), Some(Launcher::new(&name, timeout)))
        } else {
            let policy = load_policy(typed).map_err(|mut error| {
                if !typed.exists() {
                    error.message += ", or add --subjects if it is a command";
                }
                error
            });
            (policy?, None)
        };
        let policy = Some(settings::apply(changed, &policy)?);
        let harness = Harness { policy, criteria: self.judging.criteria(), ..Harness::default() };
        Ok(Side { name: settings::name(&name, changed), harness, launcher })
    }
}

/// With `is_shown`, the runs are kept for a page.
pub fn compare(
    place: usize,
    plan: &Plan,
    [a, b]: &Both<Side>,
    prices: &Prices,
    is_shown: bool,
) -> Result<Vec<Pair>, InputError> {
    let pair = |(a, b)| Pair::new(place, &plan.scenario.description, [a, b], prices, is_shown);
    Ok(a.play(plan)?.into_iter().zip(b.play(plan)?).map(pair).collect())
}

impl Side {
    fn subject(&self) -> Result<Box<dyn SubjectDriver>, InputError> {
        Ok(match &self.launcher {
            Some(launcher) => Box::new(launcher.subject().map_err(InputError::new)?),
            None => Box::new(BuiltIn::default()),
        })
    }

    fn play(&self, plan: &Plan) -> Result<Vec<RunResult>, InputError> {
        self.harness.play_until_stuck(plan, self.subject()?.as_mut())
    }
}
