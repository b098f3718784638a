//! What a change of policy or of subject does: the same conversations, played under A and under B.

mod divergence;
pub mod files;
pub mod markdown;
pub mod review;
pub mod text;
mod trade;

use std::cmp::Reverse;

use overbrim_kernel::Policy;
use serde::Serialize;

use self::divergence::Divergence;
use self::trade::Trade;
use crate::base::words::count;
use crate::judge::trace::Ending;
use crate::judge::verdict::{EXPECTATION, RunResult, Verdict, Violation};
use crate::report::cost::Prices;
use crate::report::measures::Measures;
use crate::report::{brief, words};

/// Something under A, and under B.
pub type Both<T> = [T; 2];

pub struct Diff {
    pub names: Both<String>,
    pub policies: Both<Policy>,
    pub prices: Prices,
    /// The most telling first.
    pub pairs: Vec<Pair>,
}

/// One scenario on one host, on both sides.
pub struct Pair {
    /// Tells apart scenarios that have the same name.
    pub place: usize,
    pub scenario: String,
    pub description: String,
    pub host: String,
    pub change: Change,
    pub verdicts: Both<Verdict>,
    pub violations: Both<Vec<Violation>>,
    pub measures: Both<Measures>,
    pub divergence: Option<Divergence>,
    /// Where the verdict turned.
    pub story: Option<Story>,
    /// Kept only where a page will show them.
    pub runs: Option<Both<RunResult>>,
}

/// In the order in which they are told.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Change {
    /// B breaks something that A does not, whatever else it mends.
    Broken,
    /// A breaks something that B does not.
    Mended,
    /// From `inconclusive` to `pass`, or back.
    Rejudged,
    /// The same verdict, from other requests.
    Diverged,
    Unchanged,
}

/// The first turn at which only one side breaks something.
pub struct Story {
    pub turn: usize,
    pub window: u64,
    /// All that only that side breaks.
    pub violations: Vec<Violation>,
    /// What each did in the turn.
    pub deeds: Both<String>,
}

impl Diff {
    pub fn new(
        names: Both<String>,
        policies: Both<Policy>,
        prices: Prices,
        mut pairs: Vec<Pair>,
    ) -> Self {
        pairs.sort_by_key(|pair| (pair.change, Reverse(pair.weight()), pair.place));
        Self { names, policies, prices, pairs }
    }

    pub fn count(&self, change: Change) -> usize {
        self.pairs.iter().filter(|pair| pair.change == change).count()
    }

    pub fn totals(&self) -> Both<Measures> {
        let of = |side| self.pairs.iter().map(move |pair| pair.measures[side]);
        [0, 1].map(|side: usize| of(side).fold(Measures::default(), Measures::and))
    }

    pub fn trade(&self) -> Trade {
        Trade::new(self.count(Change::Broken), self.count(Change::Mended), &self.totals())
    }

    pub fn is_unchanged(&self) -> bool {
        self.count(Change::Unchanged) == self.pairs.len()
    }

    /// The keys whose values differ.
    pub fn settings(&self) -> Vec<(String, Both<toml::Value>)> {
        words::policy_changes(self.policies.each_ref())
    }

    pub fn summary(&self) -> String {
        let runs = count(self.pairs.len(), "run");
        if self.is_unchanged() {
            return format!("no change in {runs}");
        }
        let changes =
            [Change::Broken, Change::Mended, Change::Rejudged, Change::Diverged, Change::Unchanged];
        let told = changes.into_iter().filter(|&c| c == Change::Broken || self.count(c) > 0);
        let told: Vec<String> = told.map(|c| format!("{} {c}", self.count(c))).collect();
        format!("{runs}: {}", told.join(", "))
    }
}

impl Pair {
    pub fn new(
        place: usize,
        description: &str,
        runs: Both<RunResult>,
        prices: &Prices,
        keeps_runs: bool,
    ) -> Self {
        let [a, b] = &runs;
        let divergence = Divergence::between(&a.trace, &b.trace);
        let (change, violations) = match (only_in(b, a), only_in(a, b)) {
            (broken, _) if !broken.is_empty() => (Change::Broken, broken),
            (_, mended) if !mended.is_empty() => (Change::Mended, mended),
            _ if a.verdict != b.verdict => (Change::Rejudged, Vec::new()),
            _ if divergence.is_some() => (Change::Diverged, Vec::new()),
            _ => (Change::Unchanged, Vec::new()),
        };
        let story = violations.first().map(|first| first.turn).map(|turn| {
            let turns = runs.each_ref().map(|run| run.trace.turns.get(turn.saturating_sub(1)));
            Story {
                turn,
                window: turns[0].or(turns[1]).map_or(0, |turn| turn.limits.window),
                violations,
                deeds: [0, 1].map(|side| {
                    turns[side].map_or("crashed earlier".into(), |turn| {
                        brief::of_turn(&runs[side].trace, turn)
                    })
                }),
            }
        });
        Self {
            place,
            scenario: a.trace.setting.scenario.clone(),
            description: description.to_owned(),
            host: a.trace.setting.host.clone(),
            change,
            verdicts: [a.verdict, b.verdict],
            violations: runs.each_ref().map(|run| run.violations.clone()),
            measures: runs.each_ref().map(|run| Measures::of(&run.trace, prices)),
            divergence,
            story,
            runs: (keeps_runs && change != Change::Unchanged).then_some(runs),
        }
    }

    pub fn trade(&self) -> Trade {
        let runs = |change| usize::from(self.change == change);
        Trade::new(runs(Change::Broken), runs(Change::Mended), &self.measures)
    }

    /// How much it tells. A failure costs more the larger the window and the more turns came before
    /// it. Other runs go by the turns answered, and then the tokens cut, that differ.
    fn weight(&self) -> (u64, u64) {
        let [a, b] = &self.measures;
        match &self.story {
            Some(story) => (story.window * story.turn as u64, 0),
            None => {
                (a.turns_answered.abs_diff(b.turns_answered), a.tokens_cut.abs_diff(b.tokens_cut))
            }
        }
    }
}

/// What `run` breaks and `other` does not. Expectations share one id, so they are told apart by
/// their turn: `other` met this one if it answered there, or had met all up to there.
fn only_in(run: &RunResult, other: &RunResult) -> Vec<Violation> {
    let is_answered = |run: &RunResult, turn: usize| {
        let turn = run.trace.turns.get(turn.saturating_sub(1));
        turn.is_some_and(|turn| turn.ending == Ending::Answered)
    };
    let is_shared = |own: &Violation| {
        let mut same = other.violations.iter().filter(|v| v.invariant == own.invariant);
        match own.invariant {
            EXPECTATION if is_answered(other, own.turn) && !is_answered(run, own.turn) => false,
            EXPECTATION => same.any(|theirs| theirs.turn <= own.turn),
            _ => same.next().is_some(),
        }
    };
    run.violations.iter().filter(|own| !is_shared(own)).cloned().collect()
}
