use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::num::NonZero;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::json;
use strum::VariantArray;

use super::agent::{Agent, AgentChoice, Confirmation, SEARCH_TIME};
use super::judging::Generating;
use super::progress::Progress;
use super::saving::Saving;
use super::shared::{Testing, pool};
use super::world::WorldFlags;
use super::{Status, output};
use crate::base::files::unwritable;
use crate::base::input::InputError;
use crate::base::interrupt;
use crate::base::parallel;
use crate::base::words::{count, plain};
use crate::judge::verdict::{Violation, nothing_was_shown};
use crate::play::harness::{Files, Harness};
use crate::report::html::{Finding, Page};
use crate::report::terminal::{BAD, DIM, GOOD, UNSURE, paragraph};
use crate::report::{finding, junit};
use crate::scenario::{Key, Mark, Plan};
use crate::search::{Database, Exploration, Failure, Player, Search, Shard};

const DEFAULT_CASES: u64 = 1_000;

/// Search generated conversations for failures, and write each as a small scenario
#[derive(clap::Args)]
#[command(after_help = "Examples:
  overbrim explore --policy legacy --cases 200
  overbrim explore --time 60s --seed 7 --out findings
  overbrim explore --subject 'python3 trim.py' --window 200000 --system prompt.md
  overbrim explore --agent opencode --time 10m
  overbrim explore --cases 100000 --shard 2/8")]
pub struct Args {
    /// The same seed gives the same cases
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many cases, over all shards [default: 1000, or no limit with --time]
    #[arg(long, value_name = "N")]
    cases: Option<u64>,
    /// Stop searching after this long, such as 60s. An agent gets 5m by default, and as long again to shrink
    #[arg(long, value_parser = humantime::parse_duration)]
    time: Option<Duration>,
    /// How many threads [default: one a core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<u8>>,
    /// Take only this part of the cases
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Where failing scenarios are written
    #[arg(long, value_name = "DIR", default_value = "findings")]
    out: PathBuf,
    /// Write failures as they were found
    #[arg(long)]
    no_shrink: bool,
    /// Shrink this many failures of each kind, and keep those that come out different
    #[arg(long, value_name = "N", default_value = "1")]
    examples: NonZero<u8>,
    /// Remember failures here, and play them first next time [default: .overbrim, for a subject or an agent]
    #[arg(long, value_name = "DIR")]
    database: Option<PathBuf>,
    /// Remember none
    #[arg(long)]
    no_database: bool,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    generating: Generating,
    #[command(flatten)]
    saving: Saving,
    #[command(flatten)]
    testing: Testing,
    #[command(flatten)]
    choice: AgentChoice,
    #[command(flatten)]
    world: WorldFlags,
}

/// A failure as it is handed to the user.
#[derive(Serialize)]
struct Written {
    file: PathBuf,
    /// The case that it came from, unless it was remembered, and how many broke this invariant.
    case: Option<u64>,
    cases: u64,
    steps: usize,
    #[serde(flatten)]
    violation: Violation,
    command: String,
    #[serde(flatten)]
    confirmation: Option<Confirmation>,
    #[serde(skip)]
    toml: String,
    #[serde(skip)]
    details: Vec<String>,
}

impl Written {
    fn shown(&self, file: String) -> Finding {
        let Self { violation, cases, command, toml, confirmation, .. } = self;
        let agents_run = confirmation.as_ref().and_then(|it| it.run.as_ref());
        Finding {
            scenario: agents_run.map_or(&file, |run| &run.trace.setting.scenario).clone(),
            invariant: violation.invariant,
            file,
            cases: *cases,
            command: command.clone(),
            toml: toml.clone(),
        }
    }
}

impl Args {
    pub(super) fn run(mut self) -> anyhow::Result<Status> {
        let is_via_proxy = self.choice.is_proxy_alone();
        self.testing.check_via_proxy(is_via_proxy)?;
        let agent =
            if is_via_proxy { None } else { self.choice.enter(&self.testing.judging, None)? };
        let mut harness = Harness { is_via_proxy, ..self.testing.harness(Files::Memory)? };
        harness.world = self.world.world()?;
        let is_theirs = agent.is_some() || self.testing.subject.is_some();
        self.generating.add_to(&mut harness, if is_theirs { &Key::OURS_ALONE } else { &[] })?;
        let root = self.database.clone().or(is_theirs.then(|| Database::DEFAULT.into()));
        let test =
            agent.as_ref().map_or_else(|| self.testing.name(), |it| it.driver.preset.name.clone());
        let database = root.filter(|_| !self.no_database).map(|root| Database::new(&root, &test));
        self.check_out()?;
        interrupt::catch()?;
        // The next case needs the memory again, so giving it back to the system only costs time.
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
        // A panic is a finding, and is reported as one.
        std::panic::set_hook(Box::new(|_| {}));
        let (found, mut failures) = match &agent {
            Some(agent) => {
                let player = agent
                    .player_in(&harness.world)?
                    .without(harness.keys_left_out_beside(&Key::OURS_ALONE));
                self.time = self.time.or(self.cases.is_none().then_some(SEARCH_TIME));
                self.find(
                    || Ok(player.clone()),
                    database.as_ref(),
                    self.time.or(Some(SEARCH_TIME)),
                )?
            }
            None => self.find(|| self.testing.player(&harness), database.as_ref(), None)?,
        };
        // So that each file plays by itself.
        failures.iter_mut().for_each(|failure| harness.world.apply_to(&mut failure.scenario));
        let write = |failure| self.write(failure, &found, &harness, agent.as_ref());
        let written = pool(self.jobs)?.install(|| parallel::try_map(&failures, write))?;
        let saved = self.save(&harness, &found, failures.iter().zip(&written).collect());
        let (warnings, errors): (Vec<_>, Vec<_>) =
            written.iter().partition(|it| it.violation.is_warning);
        if self.json {
            let reached: BTreeMap<_, _> = reach(&found).collect();
            output::json(&json!({
                "version": 1, "seed": self.seed, "cases": found.cases, "turns": found.turns, "requests": found.requests,
                "interrupted": interrupt::is_raised(), "failures": errors, "warnings": warnings, "reached": reached, "judged": found.judged,
                "keys": found.keys, "inconclusive": found.fell_short,
            }))?;
        } else {
            output::to_stdout(|out| write_text(out, &found, &written))?;
        }
        saved?;
        Ok(Status::of(!errors.is_empty()))
    }

    /// Searches, and then shrinks for at most `shrink_time`.
    fn find<P: Player>(
        &self,
        player: impl Fn() -> Result<P, InputError> + Sync,
        database: Option<&Database>,
        shrink_time: Option<Duration>,
    ) -> anyhow::Result<(Exploration, Vec<Failure>)> {
        pool(self.jobs)?.install(|| {
            let note = &mut |line: String| output::note(&line);
            let remembered = database.map(|it| it.replay(&mut player()?, note)).transpose()?;
            let mut found = self.search(&player)?;
            found.include(remembered.unwrap_or_default());
            let failures = self.shrink_all(&player, &found, shrink_time)?;
            if let Some(database) = database {
                database.remember(&failures, note);
            }
            Ok((found, failures))
        })
    }

    /// Plays the findings once more. A search that found nothing is one test case, which passes.
    fn save(
        &self,
        harness: &Harness,
        found: &Exploration,
        findings: Vec<(&Failure, &Written)>,
    ) -> Result<(), InputError> {
        if self.saving.html.is_none() && self.saving.junit.is_none() {
            return Ok(());
        }
        let name = |written: &Written| written.file.display().to_string();
        let searched = format!("{} of seed {}", count(found.cases as usize, "case"), self.seed);
        let mut cases: Vec<_> = (findings.iter())
            .map(|(failure, written)| {
                let found = std::slice::from_ref(&failure.violation);
                let (warnings, errors) = found.split_at(usize::from(failure.violation.is_warning));
                let mut case = junit::case(&name(written), &searched, errors);
                junit::note_warnings(&mut case, warnings);
                case
            })
            .collect();
        cases.extend(findings.is_empty().then(|| junit::case("explore", &searched, &[])));
        let shown: Vec<Finding> = findings.iter().map(|(_, it)| it.shown(name(it))).collect();
        let (of_agent, of_subject): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|(_, written)| written.confirmation.is_some());
        let mut runs = self.testing.play_all(harness, of_subject, |(failure, written)| {
            Plan::new(name(written), failure.scenario.clone())
        })?;
        runs.extend(of_agent.iter().filter_map(|(_, it)| it.confirmation.as_ref()?.run.clone()));
        self.saving.save(|| Page::of_findings(&searched, &shown, &runs), cases)
    }

    /// Before the search, whose findings would otherwise be lost. It leaves nothing behind.
    fn check_out(&self) -> Result<(), InputError> {
        let nearest = self.out.ancestors().find(|folder| folder.exists()).unwrap_or(".".as_ref());
        tempfile::tempfile_in(nearest).map(drop).map_err(|error| unwritable(&self.out, &error))
    }

    fn search<P: Player>(
        &self,
        player: impl Fn() -> Result<P, InputError> + Sync,
    ) -> Result<Exploration, InputError> {
        let cases =
            self.cases.unwrap_or(if self.time.is_some() { u64::MAX } else { DEFAULT_CASES });
        let search = Search {
            seed: self.seed,
            cases,
            shard: self.shard.unwrap_or_default(),
            examples: self.examples.get().into(),
        };
        let progress = Progress::new(search.shard.share_of(cases), self.time);
        search.explore(player, |has_failed| progress.go_on(has_failed))
    }

    fn shrink_all<P: Player>(
        &self,
        player: impl Fn() -> Result<P, InputError> + Sync,
        found: &Exploration,
        time: Option<Duration>,
    ) -> Result<Vec<Failure>, InputError> {
        let failures: Vec<&Failure> = found.examples().collect();
        let bar = output::progress(failures.len() as u64).with_message("shrinking");
        let rounds = failures.len().div_ceil(rayon::current_num_threads()) as u32;
        let mut shrunk = parallel::try_map(failures, |failure| {
            let deadline = time.and_then(|time| Instant::now().checked_add(time / rounds));
            let shrunk = match self.no_shrink || interrupt::is_raised() {
                true => failure.clone(),
                false => failure.shrunk(&mut player()?, deadline)?,
            };
            bar.inc(1);
            Ok::<_, InputError>(shrunk)
        })?;
        // Those that differ only in their figures show the same fault.
        let mut shapes = BTreeSet::new();
        shrunk.retain(|Failure { scenario, violation, symptom, .. }| {
            shapes.insert((
                symptom.clone(),
                (violation.invariant, violation.is_warning),
                scenario.to_toml().replace(|c: char| c.is_ascii_digit(), ""),
            ))
        });
        Ok(shrunk)
    }

    fn write(
        &self,
        failure: &Failure,
        found: &Exploration,
        harness: &Harness,
        agent: Option<&Agent>,
    ) -> Result<Written, InputError> {
        let Failure { case, violation, mut scenario, .. } = failure.clone();
        scenario.description = violation.headline();
        let content = scenario.to_toml();
        // Named by its content, so that it never replaces another finding, or one that was edited.
        let name = |seed| {
            let hash = xxhash_rust::xxh3::xxh3_64_with_seed(content.as_bytes(), seed) as u32;
            self.out.join(format!("{}-{hash:08x}.toml", violation.invariant))
        };
        let is_free = |file: &PathBuf| {
            !file.is_symlink() && !file.exists()
                || std::fs::read(file).is_ok_and(|held| held == content.as_bytes())
        };
        let file = (0..).map(name).find(is_free).expect("a folder does not hold every name");
        std::fs::create_dir_all(&self.out)
            .and_then(|()| std::fs::write(&file, &content))
            .map_err(|error| unwritable(&file, &error))?;
        let confirmation =
            agent.map(|it| it.confirm(&file, &scenario, violation.invariant)).transpose()?;
        let runs = match &confirmation {
            Some(confirmation) => Vec::from_iter(confirmation.run.clone()),
            None if self.json || interrupt::is_raised() => Vec::new(),
            None => self.testing.player(harness)?.play(&scenario)?,
        };
        let details = runs.iter().find_map(|run| {
            let is_it = |it: &&Violation| {
                (it.invariant, it.is_warning) == (violation.invariant, violation.is_warning)
            };
            Some(finding::details(&run.trace, run.errors_and_warnings().find(is_it)?))
        });
        Ok(Written {
            command: agent
                .map_or_else(|| self.testing.command_to_run(&file), |it| it.command_to_run(&file)),
            confirmation,
            file,
            case,
            cases: found.cases_like(&violation),
            steps: scenario.steps.len(),
            violation,
            toml: content,
            details: details.unwrap_or_default(),
        })
    }
}

fn reach(found: &Exploration) -> impl Iterator<Item = (Mark, u64)> {
    Mark::VARIANTS.iter().map(|&mark| (mark, found.reached.get(&mark).copied().unwrap_or(0)))
}

fn write_text(out: &mut dyn Write, found: &Exploration, written: &[Written]) -> io::Result<()> {
    let reached: Vec<String> =
        reach(found).map(|(mark, times)| format!("{mark}={times}")).collect();
    let judged: Vec<String> = found
        .judged
        .iter()
        .map(|(invariant, times)| format!("{}={times}", invariant.id()))
        .collect();
    let keys: Vec<String> =
        found.keys.iter().map(|(key, cases)| format!("{key}={cases}")).collect();
    for (title, counts) in [("keys", keys), ("reached", reached), ("judged", judged)] {
        let options = textwrap::Options::new(output::width().min(100))
            .initial_indent("  ")
            .subsequent_indent("  ");
        let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
        writeln!(out, "{title}\n{DIM}{}{DIM:#}", textwrap::fill(&counts.join(" "), options))?;
    }
    for Written { violation, case, cases, steps, command, confirmation, details, .. } in written {
        let Violation { invariant, turn, message, why, remedy, is_warning, .. } = violation;
        let (style, verb) = if *is_warning { (UNSURE, "gave a warning") } else { (BAD, "broke") };
        writeln!(
            out,
            "\n{style}{invariant}{style:#} {verb} in {}. In {}, at turn {turn}:",
            case.map_or("a remembered case".into(), |_| count(*cases as usize, "case")),
            count(*steps, "step")
        )?;
        writeln!(out, "  {}", plain(message).replace('\n', "\n    "))?;
        paragraph(out, "  why: ", why, output::width())?;
        paragraph(out, "  fix: ", remedy, output::width())?;
        finding::write_details(out, details, output::width())?;
        writeln!(out, "  {}", plain(command))?;
        confirmation.iter().try_for_each(|confirmation| writeln!(out, "  {confirmation}"))?;
    }
    let ending = match found.failures.len() {
        0 => format!("{GOOD}nothing broken{GOOD:#}"),
        broken => format!("{BAD}{} broken{BAD:#}", count(broken, "invariant")),
    };
    let ending = match found.warnings.len() {
        0 => ending,
        warnings => format!("{ending}, {UNSURE}{}{UNSURE:#}", count(warnings, "warning")),
    };
    if found.fell_short > 0 {
        let cases = count(found.fell_short as usize, "case");
        writeln!(
            out,
            "\n{DIM}In {cases}, the host fell short, and those turns were not judged.{DIM:#}"
        )?;
    }
    if let Some(note) = nothing_was_shown(found.inconclusive, found.cases) {
        writeln!(out, "\n{UNSURE}{note}{UNSURE:#}")?;
    }
    let stopped = if interrupt::is_raised() { ", interrupted" } else { "" };
    writeln!(
        out,
        "\n{}, {}{stopped}: {ending}",
        count(found.cases as usize, "case"),
        count(found.turns as usize, "turn")
    )
}
