//! The smallest scenario that breaks the same invariant. It works on the TOML form, where dropping
//! a key brings back its default, so that a new setting shrinks with no code here.

use std::time::Instant;

use toml::Value;

use super::symptom::Symptom;
use super::{Failure, Player};
use crate::base::input::InputError;
use crate::base::interrupt;
use crate::judge::verdict::{EXPECTATION, RunResult, Violation};
use crate::scenario::{Expect, Scenario};

const MAX_RUNS: u32 = 3_000;
/// Sizes that are lowered one by one...
const SIZES: [&str; 10] = [
    "rewind",
    "turn",
    "clear_results",
    "repeat",
    "count",
    "decompress",
    "tokens",
    "chars",
    "id_chars",
    "bytes",
];
/// ...and those that are halved together.
const SCALED: [&str; 7] =
    ["tokens_per_minute", "window", "belief", "max_output", "max_bytes", "tokens", "chars"];
/// Under this, a window makes nearly anything fail.
const LEAST_WINDOW: u64 = 2_048;

/// The way to a value: indices into tables and arrays alike.
type Path = Vec<usize>;

struct Shrinker<'a> {
    player: &'a mut dyn Player,
    deadline: Option<Instant>,
    best: (Scenario, Violation),
    symptom: Symptom,
    tree: Value,
    runs: u32,
}

/// `violation` is what `scenario` breaks. Stops early on Ctrl-C or at the deadline, with the best
/// so far.
pub fn shrink(
    player: &mut dyn Player,
    mut scenario: Scenario,
    violation: Violation,
    deadline: Option<Instant>,
) -> Result<(Scenario, Violation), InputError> {
    if interrupt::is_raised() {
        return Ok((scenario, violation));
    }
    if violation.invariant != EXPECTATION {
        scenario.expect = Expect::default();
        scenario.steps.iter_mut().for_each(|step| step.outcome = None);
    }
    let runs = player.play(&scenario)?;
    // An agent's figures differ from run to run, and so do the words of its violation.
    let is_it =
        |found: &Violation| (found.invariant, found.turn) == (violation.invariant, violation.turn);
    let run = runs.iter().find(|run| run.errors_and_warnings().any(is_it));
    let mut shrinker = Shrinker {
        symptom: run.map_or(Symptom::Any, |run| Symptom::of(&run.trace, &violation)),
        player,
        deadline,
        tree: tree_of(&scenario),
        best: (scenario, violation),
        runs: 0,
    };
    loop {
        let before = shrinker.tree.to_string();
        shrinker.end_at_the_failure()?;
        shrinker.drop_runs_of_steps()?;
        shrinker.halve_everything()?;
        shrinker.each_value(Shrinker::drop)?;
        shrinker.fold_steps()?;
        shrinker.each_value(Shrinker::lower)?;
        if shrinker.tree.to_string() == before {
            return Ok(shrinker.best);
        }
    }
}

impl Failure {
    pub fn shrunk(
        &self,
        player: &mut dyn Player,
        deadline: Option<Instant>,
    ) -> Result<Self, InputError> {
        let Self { case, symptom, scenario, violation } = self.clone();
        let (scenario, violation) = shrink(player, scenario, violation, deadline)?;
        Ok(Self { case, symptom, scenario, violation })
    }
}

fn tree_of(scenario: &Scenario) -> Value {
    toml::from_str(&scenario.to_toml()).expect("a written scenario is TOML")
}

fn children(value: &mut Value) -> Vec<(&str, &mut Value)> {
    match value {
        Value::Table(table) => table.iter_mut().map(|(key, value)| (key.as_str(), value)).collect(),
        Value::Array(items) => items.iter_mut().map(|item| ("", item)).collect(),
        _ => Vec::new(),
    }
}

fn find<'a>(tree: &'a mut Value, path: &[usize]) -> Option<(&'a str, &'a mut Value)> {
    path.iter().try_fold(("", tree), |(_, value), &index| children(value).into_iter().nth(index))
}

/// Children before their parents and last first, so that a removal moves no path that is to come.
fn paths(value: &mut Value, path: &Path, found: &mut Vec<Path>) {
    for (index, (_, child)) in children(value).into_iter().enumerate().rev() {
        let path = [&path[..], &[index]].concat();
        paths(child, &path, found);
        found.push(path);
    }
}

fn halve(key: &str, value: &mut Value) {
    match value {
        Value::Integer(size) if SCALED.contains(&key) => *size = (*size + 1) / 2,
        _ => children(value).into_iter().for_each(|(key, child)| halve(key, child)),
    }
}

impl Shrinker<'_> {
    /// Keeps the edited tree if it is a valid scenario that breaks the same invariant.
    fn attempt(&mut self, edit: impl FnOnce(&mut Value)) -> Result<bool, InputError> {
        let mut tree = self.tree.clone();
        edit(&mut tree);
        // By way of text, since a second reader of scenarios would slow every build.
        let text = tree.as_table().map(ToString::to_string);
        let scenario = text.and_then(|text| toml::from_str::<Scenario>(&text).ok());
        let Some(mut scenario) = scenario.filter(|_| self.may_go_on()) else { return Ok(false) };
        if scenario.check().is_err() || !self.player.admits(&scenario) {
            return Ok(false);
        }
        let mut shown = None;
        for _ in 0..self.player.confirmations() {
            shown = self.failure_in(&scenario)?;
            if shown.is_none() {
                break;
            }
        }
        let Some(violation) = shown else { return Ok(false) };
        (self.best, self.tree) = ((scenario, violation), tree);
        Ok(true)
    }

    fn may_go_on(&self) -> bool {
        self.runs < MAX_RUNS
            && !interrupt::is_raised()
            && self.deadline.is_none_or(|deadline| Instant::now() < deadline)
    }

    /// The failure that is being shrunk, if `scenario` shows it.
    fn failure_in(&mut self, scenario: &Scenario) -> Result<Option<Violation>, InputError> {
        self.runs += 1;
        let runs = self.player.play(scenario)?;
        let shows = |run: &RunResult, found: &Violation| {
            self.symptom == Symptom::Any || Symptom::of(&run.trace, found) == self.symptom
        };
        let mut violations = runs
            .iter()
            .flat_map(|run| run.errors_and_warnings().filter(move |found| shows(run, found)))
            .cloned();
        let wanted = &self.best.1;
        // An expectation is known by its words, or an empty conversation would miss them all.
        let is_same = |found: &Violation| {
            (found.invariant, found.is_warning) == (wanted.invariant, wanted.is_warning)
                && (found.invariant != EXPECTATION || found.message == wanted.message)
        };
        Ok(violations.find(is_same).filter(|_| !interrupt::is_raised()))
    }

    fn attempt_steps(&mut self, edit: impl FnOnce(&mut Scenario)) -> Result<bool, InputError> {
        let mut scenario = self.best.0.clone();
        edit(&mut scenario);
        scenario.fit_changes();
        self.attempt(|tree| *tree = tree_of(&scenario))
    }

    fn end_at_the_failure(&mut self) -> Result<bool, InputError> {
        let mut turns = self.best.1.turn as u32;
        self.attempt_steps(|scenario| {
            scenario.steps.retain_mut(|step| {
                step.repeat = step.repeat.min(turns);
                turns -= step.repeat;
                step.repeat > 0
            });
        })
    }

    fn drop_runs_of_steps(&mut self) -> Result<(), InputError> {
        let mut length = self.best.0.steps.len().next_power_of_two();
        while length > 0 {
            for start in (0..self.best.0.steps.len()).step_by(length).rev() {
                let end = (start + length).min(self.best.0.steps.len());
                self.attempt_steps(|scenario| drop(scenario.steps.drain(start..end)))?;
            }
            length /= 2;
        }
        Ok(())
    }

    /// Where steps only add bulk, one of them said more often does as well.
    fn fold_steps(&mut self) -> Result<(), InputError> {
        for gone in (0..self.best.0.steps.len()).rev() {
            for (kept, times) in
                (0..self.best.0.steps.len() - 1).flat_map(|kept| [1, 4].map(|times| (kept, times)))
            {
                let fold = |scenario: &mut Scenario| {
                    let repeat = scenario.steps.remove(gone).repeat;
                    scenario.steps[kept].repeat += repeat * times;
                };
                if self.attempt_steps(fold)? {
                    break;
                }
            }
        }
        Ok(())
    }

    fn halve_everything(&mut self) -> Result<(), InputError> {
        let smallest = |scenario: &Scenario| {
            scenario
                .steps
                .iter()
                .filter_map(|step| Some(step.switch?.window))
                .fold(scenario.provider.window, u64::min)
        };
        while smallest(&self.best.0) >= 2 * LEAST_WINDOW && self.attempt(|tree| halve("", tree))? {}
        Ok(())
    }

    fn each_value(
        &mut self,
        pass: fn(&mut Self, &Path) -> Result<(), InputError>,
    ) -> Result<(), InputError> {
        self.tree = tree_of(&self.best.0);
        let mut found = Vec::new();
        paths(&mut self.tree, &Path::new(), &mut found);
        found.iter().try_for_each(|path| pass(self, path))
    }

    fn drop(&mut self, path: &Path) -> Result<(), InputError> {
        let Some(((index, parent), (key, _))) = path.split_last().zip(find(&mut self.tree, path))
        else {
            return Ok(());
        };
        let key = key.to_owned();
        let remove = |tree: &mut Value| match find(tree, parent) {
            Some((_, Value::Table(table))) => drop(table.remove(&key)),
            Some((_, Value::Array(items))) => drop(items.remove(*index)),
            _ => {}
        };
        if key == "version" { Ok(()) } else { self.attempt(remove).map(drop) }
    }

    fn lower(&mut self, path: &Path) -> Result<(), InputError> {
        let (size, text) = match find(&mut self.tree, path) {
            Some((key, Value::Integer(size))) if SIZES.contains(&key) => (*size, None),
            Some(("window_pct", size)) => (size.as_float().unwrap_or(0.0) as i64, None),
            Some((
                "user" | "reply" | "args" | "result" | "system" | "schemas" | "interjection"
                | "commentary",
                Value::String(text),
            )) => (text.chars().count() as i64, Some(text.clone())),
            _ => return Ok(()),
        };
        let mut attempt = |size: i64| {
            let smaller: Value = text.as_ref().map_or(size.into(), |text| {
                text.chars().take(size as usize).collect::<String>().into()
            });
            self.attempt(|tree| {
                if let Some((_, value)) = find(tree, path) {
                    *value = smaller.clone();
                }
            })
        };
        // To two digits: the last few tokens are not worth the runs, and round figures read better.
        let (mut too_small, mut enough) = (0, size);
        loop {
            let half = (too_small + enough) / 2;
            let unit = 10_i64.pow(half.max(10).ilog10() - 1);
            let middle = half / unit * unit;
            if middle <= too_small {
                return Ok(());
            }
            *if attempt(middle)? { &mut enough } else { &mut too_small } = middle;
        }
    }
}
