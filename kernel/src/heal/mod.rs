//! Learns from the provider's replies.

mod calibrate;
mod classify;
mod room;
mod truncation;
mod window;

use serde::{Deserialize, Serialize};

pub use calibrate::Usage;
pub(crate) use calibrate::{Calibration, Gauge};
pub use classify::{Diagnosis, ErrorKind, classify};
pub(crate) use room::Room;
pub(crate) use window::{Learned, Size};

use crate::state::{Ledger, Pending};
use crate::{Kernel, Meter, State};

/// What to do about a rejected request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Remedy {
    /// Ask the kernel again now. The next request will differ, or be refused with a reason.
    Retry,
    /// Ask again after a delay. The next request will be the same.
    Wait,
    /// Nothing that the kernel can change would help. Show the error to the user.
    Stop,
}

/// What an accepted request's usage shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Receipt {
    /// Nothing amiss.
    Whole,
    /// The provider seems to have dropped input. Discard the reply, and ask the kernel again.
    Truncated,
    /// It seems so, but nothing could be left out. Keep the reply, and tell the user.
    Suspect,
}

impl<M: Meter> Kernel<M> {
    /// Reports that the provider answered the last request, with its usage if it gave any.
    pub fn accepted(&self, state: &mut State, usage: Option<Usage>) -> Receipt {
        let Some(pending) = state.ledger.pending.take() else { return Receipt::Whole };
        let ledger = &mut state.ledger;
        let (accuracy, mut reported) = (self.meter.accuracy(), usage.and_then(Usage::input));
        let mut receipt = Receipt::Whole;
        let watch = &ledger.calibration.watch;
        if let Some(tokens) =
            reported.filter(|&tokens| watch.looks_truncated(&pending, tokens, accuracy))
        {
            if pending.bare().is_none() {
                let meter_was_wrong =
                    ledger.learned_mut(&pending.model).truncated(&pending, tokens);
                ledger.calibration.watch.over_reads |= meter_was_wrong;
                return Receipt::Truncated;
            }
            ledger.learned_mut(&pending.model).end_trouble();
            (receipt, reported) = (Receipt::Suspect, None);
        }
        ledger.calibration.watch.remember(&pending, reported);
        let reported = reported.filter(|_| self.policy.calibrate);
        if let Some(tokens) = reported {
            ledger.calibrate(&pending, tokens, accuracy);
        }
        if receipt == Receipt::Whole {
            ledger.learned_mut(&pending.model).accepted(&pending, reported);
        }
        ledger.pending = Some(pending);
        state.settle();
        receipt
    }

    /// Reports that the provider rejected the last request. Its cuts are undone, and what the
    /// reply teaches shapes the next one. For an error inside a stream, `status` is 200.
    pub fn rejected(&self, state: &mut State, status: u16, body: &str) -> Remedy {
        let Some(pending) = state.ledger.pending.take() else { return Remedy::Stop };
        let diagnosis = classify(status, body);
        let accuracy = self.meter.accuracy();
        if diagnosis.kind == ErrorKind::Overflow {
            self.overflowed(&mut state.ledger, &pending, &diagnosis);
            return Remedy::Retry;
        }
        let learned = state.ledger.learned_mut(&pending.model);
        let remedy = match diagnosis.kind {
            ErrorKind::RateLimit => Remedy::Wait,
            ErrorKind::OutputLimit => learned.output_refused(&pending, diagnosis.limit),
            ErrorKind::TooLargeBytes => learned.too_many_bytes(&pending, diagnosis.limit),
            ErrorKind::InvalidRequest if diagnosis.stale_reasoning => learned.reasoning_is_bound(),
            ErrorKind::Other if diagnosis.unexplained => learned.unexplained(&pending, accuracy),
            ErrorKind::Other if status >= 500 || status == 200 => Remedy::Wait,
            _ => Remedy::Stop,
        };
        // The turn is over, so its failures are no evidence against the next request.
        if remedy == Remedy::Stop {
            learned.end_trouble();
        }
        remedy
    }

    fn overflowed(&self, ledger: &mut Ledger, pending: &Pending, diagnosis: &Diagnosis) {
        let accuracy = self.meter.accuracy();
        let known = ledger.learned_mut(&pending.model).read_overflow(pending, diagnosis, accuracy);
        let mut tokens = pending.size.tokens;
        if let Some(known) = known.filter(|_| self.policy.calibrate) {
            // The cuts are undone, so what was known of their originals still stands.
            let cut = pending.cuts.iter().map(|(reference, _)| reference.index());
            let earlier: Vec<_> = cut.map(|index| (index, ledger.entries[index].gauge)).collect();
            ledger.calibrate(pending, known, accuracy);
            earlier.into_iter().for_each(|(index, gauge)| {
                ledger.entries[index].gauge = gauge.or(ledger.entries[index].gauge)
            });
            tokens = known;
        }
        ledger.learned_mut(&pending.model).overflowed(pending, tokens);
    }
}
