//! What must hold in every run. Each invariant reads only the evidence, and works out protection
//! and feasibility for itself.

mod advice;
mod bounded_cost;
mod bounded_recovery;
mod cap;
mod cut_order;
mod export_before_cut;
mod fit;
mod floor;
mod honest_report;
mod last_user_intact;
mod marker_idempotent;
mod messages_intact;
mod no_needless_loss;
mod no_silent_loss;
mod no_stale_content;
mod passes_unchanged;
mod prefix_stable;
mod progress_or_stop;
mod protected_intact;
mod restart_equivalent;
mod result_seen;
mod summary_complete;
#[cfg(test)]
mod testing;
mod well_formed;
mod window_sound;

pub use fit::{can_fit, shortfall};
pub use window_sound::needs_a_run_without_faults;

use crate::judge::trace::{Ending, Evidence, RequestView, Trace, TraceEntry, Turn, Visitor};
use crate::judge::{Criteria, Features};
pub use crate::scenario::Invariant;

/// A request that takes no more than this share of its room had no need to lose anything.
const AMPLE_ROOM: f64 = 0.5;

impl Invariant {
    /// Any breach of it is waste or a matter of taste.
    fn only_warns(self) -> bool {
        matches!(
            self,
            Self::NoNeedlessLoss | Self::PrefixStable | Self::WindowSound | Self::BoundedCost
        )
    }

    pub fn applies_to(self, features: Features, criteria: &Criteria) -> bool {
        match self {
            Self::MarkerIdempotent => features.ladder || criteria.marker.is_some(),
            Self::Cap | Self::CutOrder | Self::HonestReport => features.ladder,
            Self::ExportBeforeCut | Self::NoSilentLoss => features.export,
            Self::RestartEquivalent => features.restart,
            _ => true,
        }
    }

    fn check<'a>(self, trace: &'a Trace) -> Box<dyn Check<'a> + 'a> {
        match self {
            Self::LastUserIntact => Box::<last_user_intact::LastUserIntact>::default(),
            Self::MessagesIntact => Box::new(messages_intact::MessagesIntact),
            Self::SummaryComplete => Box::<summary_complete::SummaryComplete>::default(),
            Self::BoundedCost => Box::<bounded_cost::BoundedCost>::default(),
            Self::PassesUnchanged => Box::<passes_unchanged::PassesUnchanged>::default(),
            Self::WellFormed => Box::new(well_formed::WellFormed),
            Self::ProtectedIntact => Box::new(protected_intact::ProtectedIntact::default()),
            Self::BoundedRecovery => Box::new(bounded_recovery::BoundedRecovery::default()),
            Self::ProgressOrStop => Box::new(progress_or_stop::ProgressOrStop),
            Self::ResultSeen => Box::<result_seen::ResultSeen>::default(),
            Self::NoStaleContent => Box::new(no_stale_content::NoStaleContent::default()),
            Self::NoNeedlessLoss => Box::new(no_needless_loss::NoNeedlessLoss),
            Self::PrefixStable => Box::<prefix_stable::PrefixStable>::default(),
            Self::MarkerIdempotent => Box::new(marker_idempotent::MarkerIdempotent),

            Self::Cap => Box::new(cap::Cap::default()),

            Self::ExportBeforeCut => Box::new(export_before_cut::ExportBeforeCut),
            Self::NoSilentLoss => Box::new(no_silent_loss::NoSilentLoss::default()),
            Self::WindowSound => Box::new(window_sound::WindowSound::default()),
            Self::RestartEquivalent => Box::new(restart_equivalent::RestartEquivalent),
            // These are given more than the evidence: the budget and the cuts that a subject with
            // our ladder reports. The last holds it to the truth of that report.
            Self::Floor => Box::new(floor::Floor(trace)),
            Self::CutOrder => Box::new(cut_order::CutOrder { trace, has_new_summary: false }),
            Self::HonestReport => Box::new(honest_report::HonestReport(trace)),
        }
    }
}

/// Whether there was something to judge, or else what is broken.
type CheckResult = Result<bool, Breach>;

/// Sees a trace in order.
trait Check<'a> {
    fn entry(&mut self, _trace: &'a Evidence, _entry: &'a TraceEntry) -> CheckResult {
        Ok(false)
    }

    fn request(&mut self, _view: &RequestView<'a, '_>) -> CheckResult {
        Ok(false)
    }

    /// A request that is not the subject's rendering of the history.
    fn side_request(&mut self, _view: &RequestView<'a, '_>) -> CheckResult {
        Ok(false)
    }

    fn turn(&mut self, _trace: &'a Evidence, _turn: &'a Turn) -> CheckResult {
        Ok(false)
    }
}

/// What one invariant made of one run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub invariant: Invariant,
    /// How often it had something to judge.
    pub judged: u64,
    /// Its first breach of each kind. Later ones mostly follow from that.
    pub error: Option<(Moment, Breach)>,
    pub warning: Option<(Moment, Breach)>,
    /// When its error came again, the first time in each later turn.
    pub recurrences: Vec<Moment>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Breach {
    pub message: String,
    /// The messages of the history that it names.
    pub about: Vec<usize>,
    is_warning: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    /// Counting from 1.
    pub turn: usize,
    /// How many things had happened in the run.
    pub events: usize,
    /// The number of the request that broke it, or of the turn's last one before the breach.
    pub request: Option<usize>,
}

impl Breach {
    fn into_warning(self) -> Self {
        Self { is_warning: true, ..self }
    }
}

struct Judges<'a> {
    trace: &'a Evidence,
    now: Moment,
    checks: Vec<(Box<dyn Check<'a> + 'a>, Finding)>,
}

impl<'a> Judges<'a> {
    fn each(&mut self, turn: usize, mut judge: impl FnMut(&mut dyn Check<'a>) -> CheckResult) {
        self.now = Moment { turn, events: self.now.events + 1, ..self.now };
        for (check, finding) in &mut self.checks {
            let only_warns = finding.invariant.only_warns();
            let last =
                finding.recurrences.last().or(finding.error.as_ref().map(|(moment, _)| moment));
            if last.is_some_and(|last| last.turn == turn)
                || (only_warns && finding.warning.is_some())
            {
                continue;
            }
            let judged = judge(check.as_mut());
            finding.judged += u64::from(judged != Ok(false));
            if finding.error.is_some() {
                finding
                    .recurrences
                    .extend(judged.is_err_and(|it| !it.is_warning).then_some(self.now));
            } else if let Err(breach) = judged {
                let first = if only_warns || breach.is_warning {
                    &mut finding.warning
                } else {
                    &mut finding.error
                };
                first.get_or_insert((self.now, breach));
            }
        }
    }
}

impl<'a> Visitor<'a> for Judges<'a> {
    fn entry(&mut self, number: usize, entry: &'a TraceEntry) {
        let trace = self.trace;
        self.each(number, |check| check.entry(trace, entry));
    }

    fn request(&mut self, view: &RequestView<'a, '_>) {
        self.now.request = Some(view.request.number);
        match view.request.is_side_request {
            true => self.each(view.number, |check| check.side_request(view)),
            false => self.each(view.number, |check| check.request(view)),
        }
    }

    fn turn_ended(&mut self, number: usize, turn: &'a Turn) {
        let trace = self.trace;
        // The request that it crashed on was never made.
        self.now.request.take_if(|_| matches!(turn.ending, Ending::Crashed(_)));
        self.each(number, |check| check.turn(trace, turn));
        self.now.request = None;
    }
}

pub fn judge(trace: &Trace, invariants: impl IntoIterator<Item = Invariant>) -> Vec<Finding> {
    let start = |invariant: Invariant| {
        (
            invariant.check(trace),
            Finding { invariant, judged: 0, error: None, warning: None, recurrences: Vec::new() },
        )
    };
    let mut judges = Judges {
        trace,
        now: Moment::default(),
        checks: invariants.into_iter().map(start).collect(),
    };
    trace.walk(&mut judges);
    judges.checks.into_iter().map(|(_, finding)| finding).collect()
}

/// A breach, from the messages that it is about and its words.
macro_rules! breach {
    ($about:expr, $($message:tt)+) => {
        $crate::judge::invariants::Breach {
            about: $about.into_iter().collect(),
            message: format!($($message)+),
            is_warning: false,
        }
    };
}
use breach;

/// Fails with a [`breach`] unless a condition holds.
macro_rules! require {
    ($holds:expr, $($breach:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::judge::invariants::breach!($($breach)+));
        }
    };
}
use require;
