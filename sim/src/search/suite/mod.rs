//! The public way in: scenarios and search, against a context manager written in Rust.

mod driver;
mod report;
mod subject;

use std::path::Path;

use rayon::prelude::*;
pub use report::{Error, Report};
pub use subject::{Action, Block, CannotFit, Feature, Request, Subject, Turn};

use self::driver::InProcess;
use crate::base::input::InputError;
use crate::judge::Criteria;
use crate::play::harness::Harness;
use crate::scenario::catalogue::{self, Named};
use crate::scenario::{Key, MAX_WINDOW, MIN_WINDOW, Plan};
use crate::search::{Counterexample, Search, Shard, SubjectPlayer};

/// Tests a [`Subject`] from `cargo test`, on all cores. See the [crate's example](crate).
///
/// The methods that play panic on a failure. Each has a `try_` twin that gives a [`Report`].
#[derive(Debug, Clone)]
#[must_use = "nothing is tested until `run`, `run_catalogue` or `explore` is called"]
pub struct Suite<F> {
    make: F,
    harness: Harness,
    window: Option<u64>,
}

impl<S: Subject + 'static, F: Fn() -> S + Clone + Sync + 'static> Suite<F> {
    /// `make` gives the subject for each conversation.
    pub fn new(make: F) -> Self {
        Self { make, harness: Harness::default(), window: None }
    }

    /// Leaves an invariant unjudged, such as `"prefix-stable"`, or with a reason `"floor=why"`.
    ///
    /// # Panics
    /// If no invariant has this id.
    #[track_caller]
    pub fn waive(mut self, id: &str) -> Self {
        self.harness.criteria.waived.extend(valid(Criteria::parse_waivers(id)));
        self
    }

    /// Makes warnings fail too.
    pub fn strict(mut self) -> Self {
        self.harness.criteria.is_strict = true;
        self
    }

    /// Judges just this invariant, and any others that are named so, each as an error.
    ///
    /// # Panics
    /// If no invariant has this id.
    #[track_caller]
    pub fn only(mut self, id: &str) -> Self {
        self.harness
            .criteria
            .only
            .extend(id.split(',').map(|id| valid(Criteria::parse_invariant(id))));
        self
    }

    /// The share of the budget that a loss must leave filled, in place of 0.25. Any breach of
    /// `floor` is then an error.
    ///
    /// # Panics
    /// Unless it is from 0 to 1.
    #[track_caller]
    pub fn floor(mut self, share: f64) -> Self {
        assert!((0.0..=1.0).contains(&share), "the floor is a share of the budget, such as 0.25");
        self.harness.criteria.floor = Some(share);
        self
    }

    /// A new tool result over this many tokens may be shortened, in place of 1,000.
    pub fn cap(mut self, tokens: u64) -> Self {
        self.harness.criteria.cap = Some(tokens);
        self
    }

    /// What the subject leaves where it cuts. With this, `marker-idempotent` applies to it.
    ///
    /// # Panics
    /// If it is no regular expression, or matches an empty text.
    #[track_caller]
    pub fn marker(mut self, pattern: &str) -> Self {
        self.harness.criteria.marker = Some(valid(Criteria::parse_marker(pattern)));
        self
    }

    /// Leaves a scenario key, such as `"interjection"`, out of search.
    ///
    /// # Panics
    /// If there is no such key.
    #[track_caller]
    pub fn without(mut self, key: &str) -> Self {
        self.harness.without.push(valid(key.parse::<Key>()));
        self
    }

    /// Lets search generate a key that it otherwise leaves out: `"rules"`.
    ///
    /// # Panics
    /// If there is no such key.
    #[track_caller]
    pub fn with(mut self, key: &str) -> Self {
        self.harness.with.push(valid(key.parse::<Key>()));
        self
    }

    /// Plays scenarios in this window, as `overbrim run --window` does. Search chooses its own.
    ///
    /// # Panics
    /// If no scenario could have it.
    #[track_caller]
    pub fn window(mut self, tokens: u64) -> Self {
        let possible = MIN_WINDOW..=MAX_WINDOW;
        assert!(possible.contains(&tokens), "a window must be within {possible:?}");
        self.window = Some(tokens);
        self
    }

    /// Plays a scenario file, a folder of them, or the part of the catalogue with this name.
    ///
    /// # Panics
    /// With the report of `overbrim run` if an invariant breaks, or if a file cannot be used.
    #[track_caller]
    pub fn run(&self, path: impl AsRef<Path>) {
        match self.try_run(path) {
            Ok(report) => report.assert_passed(),
            Err(error) => panic!("{error}"),
        }
    }

    /// Plays the built-in scenarios of under 200 turns.
    ///
    /// # Panics
    /// With the report of `overbrim run`, if an invariant breaks.
    #[track_caller]
    pub fn run_catalogue(&self) {
        self.try_run_catalogue().assert_passed();
    }

    /// Plays generated conversations. The same seed gives the same ones.
    ///
    /// # Panics
    /// With a shrunk scenario for each invariant that breaks.
    #[track_caller]
    pub fn explore(&self, seed: u64, cases: u64) {
        self.try_explore(seed, cases).assert_passed();
    }

    /// As [`run`](Self::run). It is an error only if a file cannot be used.
    pub fn try_run(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        let scenarios = catalogue::find(&[path.as_ref().to_owned()]);
        scenarios.and_then(|scenarios| self.play(scenarios)).map_err(Error)
    }

    /// As [`run_catalogue`](Self::run_catalogue).
    pub fn try_run_catalogue(&self) -> Report {
        let mut scenarios = catalogue::built_in();
        catalogue::suit_to_others(&mut scenarios);
        scenarios
            .retain_mut(|named| self.window.is_none_or(|it| named.scenario.resize(it).is_ok()));
        valid(self.play(scenarios).map_err(|error| error.to_string()))
    }

    /// As [`explore`](Self::explore).
    pub fn try_explore(&self, seed: u64, cases: u64) -> Report {
        let player = || SubjectPlayer::new(&self.harness, Box::new(self.subject()));
        let search = Search { seed, cases, shard: Shard::default(), examples: 1 };
        let found = search.explore(|| Ok(player()), |_| true);
        let shrunk = found.and_then(|found| Counterexample::of_search(&found, &mut player()));
        Report::of_search(valid(shrunk.map_err(|error| error.to_string())))
    }

    fn play(&self, scenarios: Vec<Named>) -> Result<Report, InputError> {
        let played = scenarios.into_par_iter().map(|Named { name, mut scenario }| {
            if let Some(window) = self.window {
                scenario.resize(window).map_err(|error| error.in_file(name.as_ref()))?;
            }
            let plan = Plan::new(name, scenario);
            let runs = self.harness.play_until_stuck(&plan, &mut self.subject())?;
            Ok((plan.scenario.description, runs))
        });
        played.collect::<Result<_, _>>().map(Report::of_scenarios)
    }

    fn subject(&self) -> InProcess<S, F> {
        InProcess::new(self.make.clone())
    }
}

#[track_caller]
fn valid<T>(argument: Result<T, String>) -> T {
    match argument {
        Ok(value) => value,
        Err(fault) => panic!("{fault}"),
    }
}
