//! The public way in: scenarios and search, against a context manager written in Rust.

mod report;

use std::any::type_name;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

pub use report::{Error, Report};

use crate::base::files::{create_private, unwritable};
use crate::base::input::InputError;
use crate::base::parallel;
use crate::base::words::count;
use crate::judge::Criteria;
use crate::play::harness::Harness;
use crate::play::subject::{InProcess, Subject};
use crate::recording::Source;
use crate::report::cost::Prices;
use crate::report::html::Page;
use crate::scenario::{Key, MAX_WINDOW, MIN_WINDOW, Tools, catalogue};
use crate::search::{Database, Outcome, Search, Shard, SubjectPlayer};

/// Tests a [`Subject`] from `cargo test`, on all cores. See the [crate's example](crate).
///
/// The methods that play panic on a failure. Each has a `try_` twin that gives a [`Report`].
#[derive(Debug, Clone)]
#[must_use = "nothing is tested until `run`, `run_catalogue` or `explore` is called"]
pub struct Suite<F> {
    make: F,
    harness: Harness,
    time: Option<Duration>,
    database: Option<PathBuf>,
    page: Option<PathBuf>,
}

impl<S: Subject + 'static, F: Fn() -> S + Clone + Sync + 'static> Suite<F> {
    /// `make` gives the subject for each conversation.
    pub fn new(make: F) -> Self {
        Self {
            make,
            harness: Harness::default(),
            time: None,
            database: Some(Database::DEFAULT.into()),
            page: None,
        }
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

    /// Lets search generate a key that it otherwise leaves out, such as `"rules"`.
    ///
    /// # Panics
    /// If there is no such key.
    #[track_caller]
    pub fn with(mut self, key: &str) -> Self {
        self.harness.with.push(valid(key.parse::<Key>()));
        self
    }

    /// The window of your model. Search fills it, and scenarios are played as by `overbrim run --window`.
    ///
    /// # Panics
    /// If no scenario could have it.
    #[track_caller]
    pub fn window(mut self, tokens: u64) -> Self {
        let possible = MIN_WINDOW..=MAX_WINDOW;
        assert!(possible.contains(&tokens), "a window must be within {possible:?}");
        self.harness.world.window = Some(tokens);
        self
    }

    /// The output that you ask your model for. It needs a [`window`](Self::window).
    pub fn max_output(mut self, tokens: u64) -> Self {
        self.harness.world.max_output = Some(tokens.max(1));
        self
    }

    /// Your own system text.
    pub fn system(mut self, text: impl Into<String>) -> Self {
        self.harness.world.system = Some(text.into());
        self
    }

    /// Your tool definitions, as a JSON list in any provider's shape. Calls use their names.
    ///
    /// # Panics
    /// If it names no tool.
    #[track_caller]
    pub fn tools(mut self, json: &str) -> Self {
        self.harness.world.tools = Some(valid(Tools::parse(json)));
        self
    }

    /// `o200k`, `cl100k`, `r50k`, or the path of a Hugging Face `tokenizer.json`.
    ///
    /// # Panics
    /// If it is none of these.
    #[track_caller]
    pub fn tokenizer(mut self, name: impl AsRef<Path>) -> Self {
        self.harness.world.tokenizer = Some(valid(name.as_ref().to_string_lossy().parse()));
        self
    }

    /// A text that every request must hold, such as a project's rule.
    ///
    /// # Panics
    /// If it is blank.
    #[track_caller]
    pub fn keeps(mut self, text: &str) -> Self {
        self.harness.criteria.keeps.push(valid(Criteria::parse_kept(text)));
        self
    }

    /// Stops searching after this long. Shrinking gets as long again.
    pub fn time(self, limit: Duration) -> Self {
        Self { time: Some(limit), ..self }
    }

    /// Where search remembers its failures, to play them first next time, in place of `.overbrim`.
    pub fn database(self, folder: Option<&Path>) -> Self {
        Self { database: folder.map(Into::into), ..self }
    }

    /// Writes the page of what was played to this file.
    pub fn html(self, file: impl Into<PathBuf>) -> Self {
        Self { page: Some(file.into()), ..self }
    }

    /// Plays a scenario file, a folder of them, or the part of the catalogue with this name. With a
    /// [`window`](Self::window), it also plays a recording.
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
        let sources = Source::find(&[path.as_ref().to_owned()], &self.harness.world, &mut |_| {});
        sources.and_then(|sources| self.play(sources)).map_err(Error)
    }

    /// As [`run_catalogue`](Self::run_catalogue).
    pub fn try_run_catalogue(&self) -> Report {
        let mut scenarios = catalogue::built_in();
        catalogue::suit_to_others(&mut scenarios, self.harness.world.window);
        valid(self.play(scenarios.into_iter().map(Source::from).collect()))
    }

    /// As [`explore`](Self::explore).
    pub fn try_explore(&self, seed: u64, cases: u64) -> Report {
        valid(self.search(seed, cases))
    }

    fn search(&self, seed: u64, cases: u64) -> Result<Report, InputError> {
        self.harness.world.check()?;
        let player = || SubjectPlayer::new(&self.harness, Box::new(self.subject()));
        let test = format!("{} {}", type_name::<S>(), thread::current().name().unwrap_or_default());
        let database = self.database.as_ref().map(|root| Database::new(root, &test));
        let mut notes = Vec::new();
        let note = &mut |line| notes.push(line);
        let remembered = database.as_ref().map(|it| it.replay(&mut player(), note)).transpose()?;

        let deadline = || self.time.and_then(|time| Instant::now().checked_add(time));
        let (search, end) =
            (Search { seed, cases, shard: Shard::default(), examples: 1 }, deadline());
        let mut found =
            search.explore(|| Ok(player()), |_| end.is_none_or(|end| Instant::now() < end))?;
        found.include(remembered.unwrap_or_default());
        let outcome = Outcome::of(&found, &mut player(), deadline())?;
        if let Some(database) = database {
            database.remember(&outcome.shrunk, note);
        }
        let searched = format!("{} of seed {seed}", count(found.cases as usize, "case"));
        self.write(|| Page::of_findings(&searched, &outcome.findings, &outcome.runs))?;
        Ok(Report::of_search(outcome.examples, &found, notes))
    }

    fn play(&self, sources: Vec<Source>) -> Result<Report, InputError> {
        self.harness.world.check()?;
        let played = parallel::try_map(sources, |source| {
            let plan = source.plan(&self.harness.world)?;
            let runs = self.harness.play_until_stuck(&plan, &mut self.subject())?;
            Ok::<_, InputError>((plan.scenario.description, runs))
        })?;
        self.write(|| {
            let runs: Vec<_> = played.iter().flat_map(|(_, runs)| runs).cloned().collect();
            Page::of_runs(&runs, &Prices::default(), |_| String::new())
        })?;
        Ok(Report::of_scenarios(played))
    }

    fn write(&self, page: impl FnOnce() -> Page) -> Result<(), InputError> {
        let Some(path) = &self.page else { return Ok(()) };
        let written = create_private(path).and_then(|mut file| page().write(&mut file));
        written.map_err(|error| unwritable(path, &error))
    }

    fn subject(&self) -> InProcess<S, F> {
        InProcess::new(self.make.clone())
    }
}

#[track_caller]
fn valid<T>(argument: Result<T, impl Display>) -> T {
    match argument {
        Ok(value) => value,
        Err(fault) => panic!("{fault}"),
    }
}
