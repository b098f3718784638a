//! How far a search has come, and whether it goes on.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::output;
use crate::base::interrupt;

/// A search that is over by then draws nothing, and leaves a test runner's line alone.
const QUIET: Duration = Duration::from_secs(1);
const STEPS: u64 = 1_000;

pub struct Progress {
    bar: ProgressBar,
    start: Instant,
    cases: u64,
    time: Option<Duration>,
    done: AtomicU64,
    failed: AtomicU64,
}

impl Progress {
    pub fn new(cases: u64, time: Option<Duration>) -> Self {
        let (done, failed) = Default::default();
        Self { bar: output::progress(STEPS), start: Instant::now(), cases, time, done, failed }
    }

    /// Counts one more case.
    pub fn go_on(&self, has_failed: bool) -> bool {
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        let failed =
            self.failed.fetch_add(has_failed.into(), Ordering::Relaxed) + u64::from(has_failed);
        let by_time = self.time.map_or(0.0, |time| self.start.elapsed().div_duration_f64(time));
        if self.is_shown() {
            let share = by_time.max(done as f64 / self.cases as f64);
            self.bar.set_position((share * STEPS as f64) as u64);
            self.bar.set_message(format!("{done} cases, {failed} failed"));
        }
        by_time < 1.0 && !interrupt::is_raised()
    }

    pub fn say(&self, stage: &'static str) {
        if self.is_shown() {
            self.bar.set_message(stage);
        }
    }

    fn is_shown(&self) -> bool {
        !self.bar.is_hidden() && self.start.elapsed() > QUIET
    }
}
