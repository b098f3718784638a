//! The flags that several commands take.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clap::builder::{PathBufValueParser, TypedValueParser};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use super::judging::Judging;
use super::saving::Saving;
use super::settings::load_policy;
use super::settings::{self, Combination, Setting};
use super::{Status, ignored, output};
use crate::base::input::InputError;
use crate::base::interrupt;
use crate::judge::verdict::{RunResult, Verdict};
use crate::play::harness::{Files, Harness};
use crate::play::subject::{Bug, BuiltIn, Launcher, Planted, SubjectDriver};
use crate::report::baseline::Baseline;
use crate::report::cost::Prices;
use crate::report::{json, table};
use crate::scenario::Plan;
use crate::search::SubjectPlayer;

pub const SUBJECT_TIMEOUT: Duration = Duration::from_secs(60);

pub const NO_POLICY: &str =
    "only a subject with the feature `ladder` takes a policy; set yours up in its own command";

/// What is tested, and against what.
#[derive(clap::Args)]
pub struct Testing {
    /// A built-in policy (default, rescue, ladder, legacy) or a policy file
    #[arg(long, value_name = "NAME|FILE")]
    pub policy: Option<PathBuf>,
    /// Change a key of the policy
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<Setting>,
    /// Test this command in place of our kernel, or an adapter: langchain, litellm, 'acp-kernel MODULE'
    #[arg(long, value_name = "COMMAND")]
    pub subject: Option<String>,
    /// How long the subject may take to start, and over each reply [default: 60s]
    #[arg(long, value_name = "TIME", requires = "subject", value_parser = humantime::parse_duration)]
    subject_timeout: Option<Duration>,
    /// Plant this bug in our kernel, to see the checks bite
    #[arg(
        long,
        value_name = "BUG",
        conflicts_with = "subject",
        ignore_case = true,
        hide_possible_values = true
    )]
    planted: Option<Bug>,
    #[arg(skip)]
    launcher: OnceLock<Arc<Launcher>>,
    #[command(flatten)]
    pub judging: Judging,
    /// Count every request afresh with tiktoken-rs, and fail on any difference
    #[arg(long)]
    pub recount: bool,
}

/// How runs are reported.
#[derive(clap::Args)]
pub struct Reporting {
    /// Print JSON instead of text
    #[arg(long)]
    pub json: bool,
    /// Write each run's requests and exports into a folder under this one
    #[arg(long, value_name = "DIR")]
    pub dump: Option<PathBuf>,
    /// Exit with 1 only for a failure that this earlier --json report lacks
    #[arg(long, value_name = "REPORT", value_parser = PathBufValueParser::new().try_map(|path| Baseline::load(&path)))]
    baseline: Option<Baseline>,
    #[command(flatten)]
    pub pricing: Pricing,
    #[command(flatten)]
    pub saving: Saving,
}

#[derive(clap::Args)]
pub struct Pricing {
    /// What cost is reckoned by: the price of each kind of token, in uncached input tokens
    #[arg(long, value_name = "KIND=RATIO,...", default_value_t)]
    pub prices: Prices,
}

impl Testing {
    pub fn harness(&self, files: Files) -> Result<Harness, InputError> {
        self.harness_with(&settings::single(&self.set)?, files)
    }

    /// With `changed` in place of `--set`.
    pub fn harness_with(&self, changed: &Combination, files: Files) -> Result<Harness, InputError> {
        let mut policy = self.policy.as_deref().map(load_policy).transpose()?;
        if (policy.is_some() || !changed.is_empty()) && !self.subject()?.features().ladder {
            return Err(ignored::error(
                if policy.is_some() { "--policy" } else { "--set" },
                NO_POLICY,
            ));
        }
        if !changed.is_empty() {
            policy = Some(settings::apply(changed, &policy.unwrap_or_default())?);
        }
        Ok(Harness {
            policy,
            policy_name: self.policy_name(),
            criteria: self.judging.criteria(),
            recount: self.recount,
            files,
            ..Harness::default()
        })
    }

    pub fn check_via_proxy(&self, is_via_proxy: bool) -> Result<(), InputError> {
        match is_via_proxy && (self.subject.is_some() || !self.subject()?.comes_with_a_proxy()) {
            true => Err(InputError::new(
                "--via proxy plays our own proxy; leave out --subject, and plant no bug of the kernel's",
            )),
            false => Ok(()),
        }
    }

    pub fn policy_name(&self) -> Option<String> {
        self.policy.as_ref().map(|policy| policy.display().to_string())
    }

    /// Tells what is tested from whatever else is searched in this folder.
    pub fn name(&self) -> String {
        let ours = self.planted.map(|bug| bug.to_string()).or(self.policy_name());
        self.subject.clone().or(ours).unwrap_or("default".into())
    }

    /// The command that plays `file` as it is played here.
    pub fn command_to_run(&self, file: &Path) -> String {
        let mut words = vec!["overbrim".to_owned(), "run".into(), file.display().to_string()];
        let mut flag = |name: &str, value: Option<String>| {
            words.extend(value.into_iter().flat_map(|value| [name.into(), value]))
        };
        flag("--policy", self.policy.as_ref().map(|policy| policy.display().to_string()));
        self.set.iter().for_each(|setting| flag("--set", Some(setting.typed())));
        flag("--subject", self.subject.clone());
        flag("--planted", self.planted.map(|bug| bug.to_string()));
        let timeout = self.subject_timeout.map(humantime::format_duration);
        flag("--subject-timeout", timeout.map(|timeout| timeout.to_string()));
        words.extend(self.judging.words());
        words.extend(self.recount.then(|| "--recount".into()));
        shell_words::join(words)
    }

    /// A subject for one thread.
    pub fn subject(&self) -> Result<Box<dyn SubjectDriver>, InputError> {
        if let Some(bug) = self.planted {
            return Ok(Box::new(Planted::new(bug)));
        }
        let Some(command) = &self.subject else { return Ok(Box::new(BuiltIn::default())) };
        let timeout = self.subject_timeout.unwrap_or(SUBJECT_TIMEOUT);
        let launcher = self.launcher.get_or_init(|| Launcher::new(command, timeout));
        Ok(Box::new(launcher.subject().map_err(InputError::new)?))
    }

    pub fn player<'a>(&self, harness: &'a Harness) -> Result<SubjectPlayer<'a>, InputError> {
        Ok(SubjectPlayer::new(harness, self.subject()?))
    }

    /// Plays each item on its hosts, on all cores. The runs come back in order.
    pub fn play_all<T: Send>(
        &self,
        harness: &Harness,
        items: Vec<T>,
        plan: impl Fn(T) -> Plan + Sync,
    ) -> Result<Vec<RunResult>, InputError> {
        let bar = output::progress(items.len() as u64);
        let played = items.into_par_iter().map_init(
            || self.subject(),
            |subject, item| {
                let runs = harness
                    .play(&plan(item), subject.as_mut().map_err(|error| error.clone())?.as_mut());
                bar.inc(1);
                runs
            },
        );
        Ok(played.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }
}

impl Reporting {
    pub fn files(&self) -> Files {
        interrupt::clean_up();
        self.dump.clone().map_or(Files::Temporary, Files::Dump)
    }

    pub fn finish(&self, runs: &[RunResult]) -> anyhow::Result<Status> {
        self.finish_with(runs, |runs| json::report(runs, &self.pricing.prices))
    }

    /// As `finish`, for a command that adds to the JSON.
    pub fn finish_with(
        &self,
        runs: &[RunResult],
        json: impl FnOnce(&[RunResult]) -> serde_json::Value,
    ) -> anyhow::Result<Status> {
        // Each is tried whatever became of the other.
        let prices = &self.pricing.prices;
        let saved = self.saving.save_runs(runs, prices);
        let compared = self.baseline.as_ref().map(|baseline| baseline.compare(runs));
        if self.json {
            let mut report = json(runs);
            if let Some(compared) = &compared {
                report["baseline"] = serde_json::json!(compared);
            }
            output::json(&report)?;
        } else {
            output::to_stdout(|out| {
                table::write(out, runs, prices, output::width())?;
                compared.iter().try_for_each(|compared| write!(out, "{compared}"))
            })?;
        }
        saved?;
        let has_failed = || runs.iter().any(|run| run.verdict == Verdict::Fail);
        Ok(Status::of(compared.map_or_else(has_failed, |compared| !compared.new.is_empty())))
    }
}

/// As many threads as `--jobs` says, or one a core.
pub fn pool(jobs: Option<NonZero<u8>>) -> Result<ThreadPool, ThreadPoolBuildError> {
    ThreadPoolBuilder::new().num_threads(jobs.map_or(0, |jobs| jobs.get().into())).build()
}
