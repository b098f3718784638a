//! What the user is told of a run: one finding for each cause.

use serde::Serialize;

use crate::judge::invariants::{Breach, Finding, Invariant, Moment};
use crate::judge::trace::Trace;
use crate::provider::Cause;

/// Reported like invariants.
pub const EXPECTATION: &str = "expectation";
const RECOUNT: &str = "recount";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Violation {
    pub invariant: &'static str,
    /// Counting from 1.
    pub turn: usize,
    /// The request that broke it, counting all those of the run from 0.
    pub request: Option<usize>,
    /// What happened.
    pub message: String,
    pub why: &'static str,
    pub remedy: &'static str,
    /// What else broke in its turn from then on, or in a turn in which it came again.
    pub consequences: Vec<Violation>,
    /// The messages of the history that it names.
    #[serde(skip)]
    pub about: Vec<usize>,
    /// It does not fail the run.
    #[serde(skip)]
    pub is_warning: bool,
}

impl Violation {
    pub(super) fn unexpected(turn: usize, message: String) -> Self {
        let why = "The scenario's `[expect]` section asks for something else.";
        let remedy = "Mend the subject, or the expectation if the change is meant.";
        Self { invariant: EXPECTATION, turn, message, why, remedy, ..Self::default() }
    }

    pub(super) fn miscounted(turn: usize, fast: u64, afresh: u64) -> Self {
        let message = format!("the fast count is {fast} tokens, and tiktoken-rs counts {afresh}");
        let (why, remedy) =
            ("Every size in the run is in doubt.", "Report it as a bug in Overbrim.");
        Self { invariant: RECOUNT, turn, message, why, remedy, ..Self::default() }
    }

    /// One line, for the description of a scenario that shows it.
    pub fn headline(&self) -> String {
        let verb = if self.is_warning { "Warns of" } else { "Breaks" };
        format!(
            "{verb} {}: {:.200}",
            self.invariant,
            self.message.lines().next().unwrap_or_default()
        )
    }

    /// Itself, and what follows from it.
    pub fn with_consequences(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.consequences)
    }
}

struct Broken<'a> {
    invariant: Invariant,
    moment: Moment,
    breach: &'a Breach,
    /// By the invariant's own rule, whatever the user makes of warnings.
    is_warning: bool,
}

impl Broken<'_> {
    /// How much was lost is a symptom, and the cause of nothing else.
    fn explains(&self) -> bool {
        !self.is_warning && self.invariant != Invariant::Floor
    }

    /// The provider's complaint is what the user sees, unless there is nothing left to complain of.
    fn is_refusal(&self, trace: &Trace) -> bool {
        let request = || trace.requests().find(|it| Some(it.number) == self.moment.request);
        self.invariant == Invariant::WellFormed
            && !self.breach.about.is_empty()
            && request().is_some_and(|it| it.reply.cause() == Some(Cause::Invalid))
    }
}

/// The errors and the warnings. What follows an error in its turn is listed under it.
pub(super) fn by_cause(trace: &Trace, findings: &[Finding]) -> (Vec<Violation>, Vec<Violation>) {
    let criteria = &trace.setting.criteria;
    let mut all = Vec::new();
    for Finding { invariant, error, warning, .. } in findings {
        // Where both would fail the run, one is enough.
        let warning = warning
            .as_ref()
            .filter(|_| error.is_none() || !criteria.fails_on_a_warning(*invariant));
        let each = error.iter().map(|it| (it, false)).chain(warning.map(|it| (it, true)));
        all.extend(each.map(|((moment, breach), is_warning)| Broken {
            invariant: *invariant,
            moment: *moment,
            breach,
            is_warning,
        }));
    }
    all.sort_by_cached_key(|it| (it.moment, !it.explains(), !it.is_refusal(trace), it.invariant));

    let (mut told, mut explained_turn) = (Vec::<Violation>::new(), None);
    for broken in all {
        let Broken { invariant, moment: Moment { turn, request, .. }, breach, is_warning } = broken;
        let [why, remedy] = invariant.advice();
        let violation = Violation {
            invariant: invariant.id(),
            turn,
            request,
            message: breach.message.clone(),
            why,
            remedy,
            consequences: Vec::new(),
            about: breach.about.clone(),
            is_warning: is_warning && !criteria.fails_on_a_warning(invariant),
        };
        let has_recurred = |it: &&Finding| {
            let mut moments = it.recurrences.iter();
            it.invariant != Invariant::Floor
                && moments.any(|&at| at.turn == turn && at <= broken.moment)
        };
        let recurring = findings.iter().find(has_recurred).and_then(|finding| {
            let is_its = |it: &Violation| it.invariant == finding.invariant.id();
            told.iter().position(|it| it.with_consequences().any(is_its))
        });
        let last = told.len().checked_sub(1).filter(|_| explained_turn == Some(turn));
        match last.or(recurring).map(|at| &mut told[at]) {
            Some(cause) => cause.consequences.push(violation),
            None => {
                explained_turn = broken.explains().then_some(turn);
                told.push(violation);
            }
        }
    }
    told.into_iter().partition(|violation| !violation.is_warning)
}
