//! What follows a failure. Each reply spends a try, and no ceiling ever rises, so retrying ends
//! whatever the replies meant. `retry_check.rs` goes through every state of this rule.

use serde::{Deserialize, Serialize};

use super::Axis::{self, Images, Output, Weight};
use super::{Load, Sent};

const MAX_TRIES: u8 = 64;
/// One for each kind of limit that a request may be over at once. More would only be misleading.
const MAX_HINTS: u8 = 3;
/// So many probes in a row may pass by chance, while the request fails between them.
const PROBES_BY_CHANCE: u8 = 2;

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
    /// It stated a window or an output limit, and the request is over what that allows.
    Stated,
    /// With the ceiling that its figures suggest, if it has any.
    TooLarge(Axis, Option<Load>),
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
    /// In a row. It stops at [`PROBES_BY_CHANCE`], and each further one blames size.
    pub probes_passed: u8,
    /// Nothing but the minimal request is left to try.
    pub is_last: bool,
    pub ceiling: Load,
    /// The last load that was too large.
    pub failed: Option<Load>,
    /// The ceiling says nothing of other requests.
    pub is_particular: bool,
}

impl Retry {
    /// `sent` is the last request that was no probe.
    pub fn after(&mut self, signal: Signal, sent: &Sent) -> Remedy {
        self.tries = self.tries.saturating_add(1);
        let was_probing = std::mem::take(&mut self.is_probing);
        match signal {
            Signal::Fatal => return Remedy::Stop,
            _ if self.tries >= MAX_TRIES => return Remedy::Stop,
            Signal::ProbePassed if self.probes_passed < PROBES_BY_CHANCE => self.probes_passed += 1,
            _ if was_probing && signal != Signal::ProbePassed => {
                self.probes_passed = 0;
                return Remedy::Wait;
            }
            Signal::Transient => return Remedy::Wait,
            Signal::Repaired => {}
            Signal::Unexplained => self.is_probing = true,
            Signal::Stated if self.hints < MAX_HINTS => {
                (self.hints, self.failed) = (self.hints + 1, Some(sent.load));
            }
            Signal::Stated | Signal::ProbePassed => self.lower(Weight, None, sent),
            Signal::TooLarge(axis, hint) => self.lower(axis, hint, sent),
        }
        Remedy::Retry
    }

    /// Where the planner finds nothing smaller than what failed within `budget`, it gets less room.
    /// A meter may weigh a little history at less than the note that would replace it, so the
    /// minimal request itself is tried last. False if it has been.
    pub fn tighten(&mut self, budget: u64, minimal: Load) -> bool {
        let weight = (budget * 4 / 5).max(minimal.on(Weight));
        self.ceiling = self.ceiling.zip(Load::only(Weight, weight), u64::min);
        self.is_particular = true;
        self.failed.take_if(|_| weight >= budget);
        weight < budget || !std::mem::replace(&mut self.is_last, true)
    }

    fn lower(&mut self, axis: Axis, hint: Option<Load>, sent: &Sent) {
        let hint = hint.map(|hint| hint.zip(sent.minimal, u64::max));
        let hint = hint.filter(|&hint| self.hints < MAX_HINTS && sent.load.exceeds(hint));
        self.hints += u8::from(hint.is_some());
        let next = hint.unwrap_or_else(|| self.step_down(axis, sent).zip(sent.minimal, u64::max));
        // Images may have been what was too much, and must not bind the text once they have gone.
        let lowers_input = axis == Weight && sent.load.with(Output, 0).exceeds(next);
        self.is_particular |= hint.is_none() && lowers_input && sent.load.on(Images) > 0;
        // Nor do other requests suffer for one that cannot fit, or whose reply was misread.
        self.is_particular |= next == sent.minimal || !sent.has_slack(axis);
        (self.ceiling, self.failed) = (self.ceiling.zip(next, u64::min), Some(sent.load));
    }

    /// To four fifths of what was sent, and to three fifths where a ceiling did not help.
    fn step_down(&self, axis: Axis, sent: &Sent) -> Load {
        let step = |sent: u64, ceiling: u64| (ceiling * 3 / 5).clamp(sent * 3 / 5, sent * 4 / 5);
        let lower = |axis| step(sent.load.on(axis), self.ceiling.on(axis));
        let (weight, output) = (sent.load.on(Weight), sent.load.on(Output));
        // Input and output may share the window. One that is under half of the other is spared.
        let next = Load::only(Output, if 2 * output > weight { lower(Output) } else { u64::MAX });
        let spares_input = sent.has_slack(Output) && output > 2 * weight;
        // Some relays bill an image as the text of its bytes. Where that would make the images
        // dearer than all the rest, they go before any text does.
        let suspects_images = crate::Image::tokens_as_text(sent.image_bytes) > weight;
        match (spares_input, suspects_images && sent.has_slack(Images)) {
            _ if axis != Weight && sent.has_slack(axis) => Load::only(axis, lower(axis)),
            (true, false) => next,
            // The images will need tries too, so the output goes at once as far as it would.
            (true, true) => next.with(Output, lower(Output).min(2 * weight)),
            // With the text spared, the images must run out in a few tries.
            (_, true) => next.with(Images, lower(Images).min(self.ceiling.on(Images).div_ceil(4))),
            _ if sent.has_slack(Weight) => next.with(Weight, lower(Weight)),
            _ => next.with(Output, 0),
        }
    }
}
