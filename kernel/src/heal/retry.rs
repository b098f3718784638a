//! What follows a failure. Each reply spends a try, and no ceiling ever rises, so retrying ends
//! whatever the replies meant. `retry_check.rs` goes through every state of this rule.

use serde::{Deserialize, Serialize};

use super::Axis::{self, Images, Output, Weight};
use super::Load;

const MAX_TRIES: u8 = 64;
/// One for each kind of limit that a request may be over at once. More would only be misleading.
const MAX_HINTS: u8 = 3;
/// Size is to blame once a request has failed again after this many probes that passed.
const PROBES_TO_BLAME_SIZE: u8 = 2;
pub(crate) const LEAST_OUTPUT: u64 = 128;

/// What to do about a rejected request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Remedy {
    /// Ask the kernel again now. The next request will differ, or be refused with a reason.
    Retry,
    /// Ask again after a delay. Nothing will be cut.
    Wait,
    /// Nothing that the kernel can change would help. Show the error to the user.
    Stop,
}

/// What a reply says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signal {
    Transient,
    Fatal,
    /// It showed a quirk, which the next request allows for.
    Repaired,
    Unexplained,
    ProbePassed,
    /// It stated a window or an output limit that the request is over.
    Stated,
    /// With the ceiling that its figures suggest, if it has any.
    TooLarge(Axis, Option<Load>),
}

/// The last request that was no probe.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Tried {
    pub sent: Load,
    pub minimal: Load,
    /// Its images may be what makes it too large, whatever they weigh.
    pub suspects_images: bool,
}

/// The most that a limit may truly be, if `guess` came from a step down.
pub(crate) fn before_step_down(guess: u64) -> u64 {
    guess * 5 / 3
}

/// From a request's first failure until its answer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Retry {
    pub tries: u8,
    pub hints: u8,
    /// The next request is a probe, which shows whether the provider is up.
    pub is_probing: bool,
    pub probes_passed: u8,
    /// This provider hides overflows, so one probe is enough to blame size.
    pub hides_overflow: bool,
    /// Nothing but the minimal request is left to try.
    #[serde(default)]
    pub is_last: bool,
    pub ceiling: Load,
    /// The last load that was too large.
    pub failed: Option<Load>,
    /// The ceiling says nothing of other requests.
    pub is_particular: bool,
}

impl Retry {
    pub fn after(&mut self, signal: Signal, tried: Tried) -> Remedy {
        self.tries = self.tries.saturating_add(1);
        let was_probing = std::mem::take(&mut self.is_probing);
        match signal {
            Signal::Fatal => return Remedy::Stop,
            _ if self.tries >= MAX_TRIES => return Remedy::Stop,
            Signal::ProbePassed if self.hides_overflow => self.lower(Weight, None, tried),
            Signal::ProbePassed => self.probes_passed = self.probes_passed.saturating_add(1),
            _ if was_probing => {
                self.probes_passed = 0;
                return Remedy::Wait;
            }
            Signal::Transient => return Remedy::Wait,
            Signal::Repaired => {}
            Signal::Unexplained if self.probes_passed >= PROBES_TO_BLAME_SIZE => {
                (self.hides_overflow, self.probes_passed) = (true, 0);
                self.lower(Weight, None, tried);
            }
            Signal::Unexplained => self.is_probing = true,
            Signal::Stated if self.hints < MAX_HINTS => {
                (self.hints, self.failed) = (self.hints + 1, Some(tried.sent));
            }
            Signal::Stated => self.lower(Weight, None, tried),
            Signal::TooLarge(axis, hint) => self.lower(axis, hint, tried),
        }
        Remedy::Retry
    }

    /// Where the planner finds nothing smaller than what failed within `budget`, it gets less room.
    /// False if it had no more than the minimal request takes.
    pub fn tighten(&mut self, budget: u64, minimal: Load) -> bool {
        let weight = (budget * 4 / 5).max(minimal.on(Weight));
        self.ceiling = self.ceiling.zip(Load::default().with(Weight, weight), u64::min);
        self.is_particular = true;
        weight < budget
    }

    /// A meter may weigh a little history at less than the note that would replace it. So the minimal
    /// request itself is tried before the turn is refused. False if it has been.
    pub fn try_minimal(&mut self, minimal: Load) -> bool {
        self.tighten(0, minimal);
        self.failed = None;
        !std::mem::replace(&mut self.is_last, true)
    }

    fn lower(&mut self, axis: Axis, hint: Option<Load>, tried: Tried) {
        let Tried { sent, minimal, .. } = tried;
        let hint = hint.map(|hint| hint.zip(minimal, u64::max));
        let hint = hint.filter(|&hint| self.hints < MAX_HINTS && sent.exceeds(hint));
        self.hints += u8::from(hint.is_some());
        self.is_particular |= hint == Some(minimal);
        let next = hint.unwrap_or_else(|| self.step_down(axis, tried));
        (self.ceiling, self.failed) = (self.ceiling.zip(next, u64::min), Some(sent));
    }

    /// To four fifths of what was sent, and to three fifths of a ceiling that did not help.
    fn step_down(&mut self, axis: Axis, tried: Tried) -> Load {
        let Tried { sent, minimal, suspects_images } = tried;
        let lower = sent.zip(self.ceiling, |sent, ceiling| (sent * 4 / 5).min(ceiling * 3 / 5));
        let lower = lower.zip(sent, |lower, sent| lower.max(sent * 3 / 5)).zip(minimal, u64::max);
        let only = |axis| Load::default().with(axis, lower.on(axis));
        let (weight, output) = (sent.on(Weight), sent.on(Output));
        let has_slack = |axis| sent.on(axis) > minimal.on(axis);
        // Input and output may share the window. One that is under half of the other is spared.
        let blames_output = has_slack(Output) && 2 * output > weight;
        // A reply that blames what cannot be lowered may have been misread.
        self.is_particular |= !has_slack(axis);
        match if has_slack(axis) { axis } else { Weight } {
            // The images will need tries too, so the output goes at once as far as it would.
            Weight
                if blames_output && output > 2 * weight && has_slack(Images) && suspects_images =>
            {
                Load::default()
                    .with(Output, lower.on(Output).min(2 * weight).max(minimal.on(Output)))
            }
            Weight if blames_output && output > 2 * weight => only(Output),
            Weight if has_slack(Weight) => {
                self.is_particular |= sent.on(Images) > 0;
                let next = if blames_output { only(Output) } else { Load::default() };
                // With the text spared, the images must run out in a few tries.
                let few = sent.on(Images).div_ceil(4).max(minimal.on(Images)).min(lower.on(Images));
                let were_lowered = self.ceiling.on(Images) < Load::default().on(Images);
                match has_slack(Images) && suspects_images {
                    true => next.with(Images, if were_lowered { few } else { lower.on(Images) }),
                    false => next.with(Weight, lower.on(Weight)),
                }
            }
            Weight if blames_output => only(Output),
            Weight => Load::default().with(Output, minimal.on(Output)),
            axis => only(axis),
        }
    }
}
