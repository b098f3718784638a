//! Plays generated cases on several threads. The result does not depend on how many.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};

use strum::VariantArray;

use super::Player;
use super::symptom::Symptom;
use crate::base::input::InputError;
use crate::base::interrupt;
use crate::base::parallel;
use crate::judge::invariants::{Invariant, shortfall};
use crate::judge::verdict::{RunResult, Violation};
use crate::scenario::{Key, Mark, Scenario};

/// One of `count` equal parts of a search.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    first: u64,
    count: u64,
}

impl Default for Shard {
    fn default() -> Self {
        Self { first: 0, count: 1 }
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    /// Shards may be numbered from 0 or from 1: N/N is 0/N.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.parse::<u32>().ok().zip(count.parse::<u32>().ok()));
        let (index, count) = numbers
            .filter(|&(index, count)| count > 0 && index <= count)
            .ok_or("write I/N, with I from 1 to N, such as 2/8")?;
        Ok(Self { first: (index % count).into(), count: count.into() })
    }
}

impl Shard {
    /// How many of the first `cases` are this shard's.
    pub fn share_of(self, cases: u64) -> u64 {
        cases.saturating_sub(self.first).div_ceil(self.count)
    }
}

#[derive(Debug, Clone)]
pub struct Search {
    pub seed: u64,
    /// Of all shards together.
    pub cases: u64,
    pub shard: Shard,
    /// How many failing cases to keep for each symptom of each invariant.
    pub examples: usize,
}

#[derive(Debug, Clone)]
pub struct Failure {
    /// `None` for one that was remembered from an earlier search.
    pub case: Option<u64>,
    pub violation: Violation,
    pub symptom: Symptom,
    pub scenario: Scenario,
}

#[derive(Debug, Clone, Default)]
pub struct Exploration {
    pub cases: u64,
    pub turns: u64,
    pub requests: u64,
    /// The cases in which the harness, not the subject, kept a turn from being answered.
    pub fell_short: u64,
    /// Those, and the cases that never came near the window.
    pub inconclusive: u64,
    /// How many cases used each optional key.
    pub keys: BTreeMap<Key, u64>,
    pub reached: BTreeMap<Mark, u64>,
    /// How often each invariant in force had something to judge.
    pub judged: BTreeMap<Invariant, u64>,
    pub failures: Findings,
    pub warnings: Findings,
}

/// For each invariant that broke: in how many cases, and the first of those.
pub type Findings = BTreeMap<&'static str, (u64, Vec<Failure>)>;

impl Search {
    /// Runs on each thread of the current pool, until the cases are done or `go_on` says no.
    /// That is called after each case, with whether it failed.
    pub fn explore<P: Player>(
        &self,
        player: impl Fn() -> Result<P, InputError> + Sync,
        go_on: impl Fn(bool) -> bool + Sync,
    ) -> Result<Exploration, InputError> {
        let next = AtomicU64::new(0);
        let parts = parallel::try_map(0..rayon::current_num_threads(), |_| {
            self.explore_with(&mut player()?, &next, &go_on)
        })?;
        let merge = |all: Exploration, part| all.merged(part, self.examples);
        Ok(parts.into_iter().fold(Exploration::default(), merge))
    }

    /// Takes cases from `next`, on this thread.
    pub fn explore_with(
        &self,
        player: &mut dyn Player,
        next: &AtomicU64,
        go_on: impl Fn(bool) -> bool,
    ) -> Result<Exploration, InputError> {
        let mut found = Exploration::default();
        loop {
            let nth = next.fetch_add(1, Ordering::Relaxed);
            if nth >= self.shard.share_of(self.cases) {
                return Ok(found);
            }
            let case = self.shard.first + nth * self.shard.count;
            let scenario = player.case(self.seed, case);
            let runs = player.play_quickly(&scenario)?;
            // Ctrl-C also reaches a subject's process, whose death is then no finding.
            if interrupt::is_raised() {
                return Ok(found);
            }
            let has_failed = runs.iter().any(|run| !run.violations.is_empty());
            runs.into_iter().for_each(|run| found.add(case, &scenario, run, self.examples));
            if !go_on(has_failed) {
                return Ok(found);
            }
        }
    }
}

fn add_up<K: Ord>(totals: &mut BTreeMap<K, u64>, counts: impl IntoIterator<Item = (K, u64)>) {
    counts.into_iter().for_each(|(key, count)| *totals.entry(key).or_default() += count);
}

impl Exploration {
    fn add(&mut self, case: u64, scenario: &Scenario, run: RunResult, examples: usize) {
        self.cases += 1;
        self.turns += run.trace.turns.len() as u64;
        self.requests += run.trace.requests().count() as u64;
        self.fell_short +=
            u64::from(run.trace.turns.iter().any(|turn| shortfall(&run.trace, turn).is_some()));
        self.inconclusive += u64::from(run.inconclusive.is_some());
        let mut rest = scenario.clone();
        add_up(
            &mut self.keys,
            Key::VARIANTS.iter().map(|&key| (key, key.remove(&mut rest).into())),
        );
        add_up(&mut self.reached, run.trace.marks());
        add_up(
            &mut self.judged,
            run.findings.iter().map(|finding| (finding.invariant, finding.judged)),
        );
        for violation in run.violations.into_iter().chain(run.warnings) {
            let findings =
                if violation.is_warning { &mut self.warnings } else { &mut self.failures };
            let (count, first) = findings.entry(violation.invariant).or_default();
            *count += 1;
            let symptom = Symptom::of(&run.trace, &violation);
            if first.iter().filter(|failure| failure.symptom == symptom).count() < examples {
                first.push(Failure {
                    case: Some(case),
                    violation,
                    symptom,
                    scenario: scenario.clone(),
                });
            }
        }
    }

    fn merged(mut self, other: Self, examples: usize) -> Self {
        self.cases += other.cases;
        self.turns += other.turns;
        self.requests += other.requests;
        self.fell_short += other.fell_short;
        self.inconclusive += other.inconclusive;
        add_up(&mut self.keys, other.keys);
        add_up(&mut self.reached, other.reached);
        add_up(&mut self.judged, other.judged);
        merge(&mut self.failures, other.failures, examples);
        merge(&mut self.warnings, other.warnings, examples);
        self
    }

    /// Adds the remembered failures that this search did not find again.
    pub fn include(&mut self, remembered: Vec<Failure>) {
        for failure in remembered {
            let (_, first) =
                self.failures.entry(failure.violation.invariant).or_insert((1, Vec::new()));
            if first.iter().all(|found| found.symptom != failure.symptom) {
                first.push(failure);
            }
        }
    }

    /// The first of each symptom, errors ahead of warnings.
    pub fn examples(&self) -> impl Iterator<Item = &Failure> {
        self.failures.values().chain(self.warnings.values()).flat_map(|(_, first)| first)
    }

    /// How many cases gave an error or a warning like this one.
    pub fn cases_like(&self, violation: &Violation) -> u64 {
        let findings = if violation.is_warning { &self.warnings } else { &self.failures };
        findings.get(violation.invariant).map_or(0, |(cases, _)| *cases)
    }
}

fn merge(findings: &mut Findings, others: Findings, examples: usize) {
    for (invariant, (more, others)) in others {
        let (count, first) = findings.entry(invariant).or_default();
        *count += more;
        first.extend(others);
        first.sort_by_key(|failure| failure.case);
        let mut seen = BTreeMap::new();
        first.retain(|failure| {
            *seen.entry(failure.symptom.clone()).and_modify(|seen| *seen += 1).or_insert(1)
                <= examples
        });
    }
}
