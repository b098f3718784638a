//! The self-heal that a host gives a subject that has none: a lower budget after each overflow.

use overbrim_kernel::{Remedy, Usage, classify};

use crate::provider::{Cause, Fault, Limits, Rejection};

/// By then the budget is under 4% of what it was.
const MAX_TRIES: u32 = 7;

/// This host knows why a request was rejected, as a real one can find out by trying again. So a
/// passing fault never costs its subject any room.
#[derive(Debug, Clone, Default)]
pub(super) struct Healing {
    window: Option<u64>,
    shared: bool,
    max_output: Option<u64>,
    /// As of the last accepted request. It never expires, so that a subject that counts low is not
    /// rejected again on every turn.
    settled: Option<u64>,
    search: Option<Search>,
    /// Of the last reply alone.
    pub overflowed: bool,
    pub last_input_tokens: Option<u64>,
}

/// For a budget that works, from an overflow until a request is accepted.
#[derive(Debug, Clone, Copy)]
struct Search {
    budget: u64,
    too_high: u64,
    /// The subject said that it cannot fit in this.
    too_low: Option<u64>,
    tries: u32,
}

impl Healing {
    pub fn budget(&self, limits: &Limits) -> u64 {
        let known = limits.budget_of(self.window(limits), self.shared || limits.believed_shared);
        known.min(self.search.map(|search| search.budget).or(self.settled).unwrap_or(known))
    }

    pub fn output(&self, limits: &Limits) -> u64 {
        let output =
            limits.output.min(self.window(limits) / 2).min(self.max_output.unwrap_or(u64::MAX));
        // Where no window is stated, the output may be what does not fit.
        output.min(self.budget(limits)).max(1)
    }

    pub fn accepted(&mut self, usage: Option<Usage>) {
        self.settled = self.search.take().map(|search| search.budget).or(self.settled);
        (self.overflowed, self.last_input_tokens) = (false, usage.and_then(Usage::input));
    }

    /// The turn is over, and what was tried in it did not help.
    pub fn give_up(&mut self) {
        (self.search, self.overflowed) = (None, false);
    }

    /// The subject says that it cannot fit, which may be the fault of a budget that was lowered
    /// too far. Gives whether there is now more room to ask with.
    pub fn raise_budget(&mut self, limits: &Limits) -> bool {
        let refused = self.budget(limits);
        match &mut self.search {
            Some(search) => {
                (search.too_low, search.budget) = (Some(refused), refused.midpoint(search.too_high))
            }
            None => self.settled = None,
        }
        self.budget(limits) > refused
    }

    pub fn rejected(&mut self, rejection: &Rejection, limits: &Limits) -> Remedy {
        self.overflowed = rejection.cause.is_size();
        let (before, diagnosis) =
            (self.budget(limits), classify(rejection.status, &rejection.body));
        match rejection.cause {
            Cause::Fault(Fault::Unauthorized) => return Remedy::Stop,
            Cause::Fault(_) | Cause::AllowanceUsed => return Remedy::Wait,
            Cause::OutputLimit => {
                self.lower_output(rejection, limits);
                return Remedy::Retry;
            }
            Cause::Overflow => {
                self.window = diagnosis.window.or(self.window);
                self.shared |= diagnosis.output_shared;
            }
            cause if cause.is_size() => {}
            _ => return Remedy::Stop,
        }
        if self.budget(limits) == before {
            let (too_low, tries) =
                self.search.map_or((None, 0), |search| (search.too_low, search.tries));
            if tries == MAX_TRIES {
                return Remedy::Stop;
            }
            let lower = before * if tries == 0 { 8 } else { 6 } / 10;
            let budget = too_low.map_or(lower, |low| low.midpoint(before));
            self.search = Some(Search { budget, too_high: before, too_low, tries: tries + 1 });
        }
        Remedy::Retry
    }

    pub fn lower_output(&mut self, rejection: &Rejection, limits: &Limits) {
        let stated = classify(rejection.status, &rejection.body).limit;
        self.max_output = stated.or(Some(self.output(limits) / 2));
    }

    fn window(&self, limits: &Limits) -> u64 {
        limits.believed_window.min(self.window.unwrap_or(u64::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Scenario;

    /// The budget that a request goes through with, if the subject needs `least` and overflows
    /// with more than `most`.
    fn settle(healing: &mut Healing, least: u64, most: u64) -> Option<u64> {
        let limits = Scenario::new(8_000).limits_at(8_000, None);
        let overflow = Rejection::new(Cause::Overflow, 400, "context_length_exceeded", "Too long.");
        for _ in 1..40 {
            match healing.budget(&limits) {
                budget if budget > most => {
                    if healing.rejected(&overflow, &limits) == Remedy::Stop {
                        return None;
                    }
                }
                budget if budget >= least => {
                    healing.accepted(None);
                    return Some(budget);
                }
                _ if healing.raise_budget(&limits) => {}
                _ => return None,
            }
        }
        panic!("it did not settle");
    }

    #[test]
    fn passing_faults_cost_no_room_and_are_not_called_overflows() {
        let (mut healing, limits) =
            (Healing::default(), Scenario::new(2_048).limits_at(2_048, None));
        healing.rejected(&Rejection::raw(Cause::Overflow, 502, String::new()), &limits);
        assert_eq!((healing.budget(&limits), healing.overflowed), (1_433, true));
        for _ in 0..125 {
            assert_eq!(healing.rejected(&Fault::ServerError.rejection(9), &limits), Remedy::Wait);
            assert_eq!((healing.budget(&limits), healing.overflowed), (1_433, false));
        }
    }

    #[test]
    fn a_lowered_budget_does_not_force_a_false_cannot_fit() {
        let mut healing = Healing::default();
        assert!(settle(&mut healing, 4_000, 4_200).is_some(), "between two steps down");
        assert_eq!(settle(&mut healing, 6_900, 7_000), Some(7_000), "after earlier steps");
        assert_eq!(settle(&mut healing, 5_000, 4_000), None);
    }
}
