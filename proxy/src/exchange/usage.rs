//! Takes an answer to a turn, and believes its usage only where that can be compared and is tested.

use overbrim_kernel::{Receipt, Tokens, Usage};

use super::{Ending, Exchange, Stage};
use crate::old_reasoning;
use crate::refused::Refused;
use crate::reply::{Answer, Verdict};
use crate::truncation::{Suspicion, Test};

/// The reply to a test is not read.
const TEST_OUTPUT: Tokens = 128;

impl Exchange {
    pub(super) fn answered(&mut self, answer: Answer) -> Stage {
        let Answer { text, usage, model, is_unedited, has_server_call, .. } = answer;
        let way = self.lease.store.salted(self.call.way_of_counting(&model));
        let head = &mut self.lease.head;
        let is_counted_alike = head.way_of_counting.replace(way).is_none_or(|last| last == way);
        // What the provider adds, edits or keeps encrypted makes its count no measure of ours.
        let is_comparable = is_counted_alike
            && !(has_server_call || self.call.asks_for_retrieval())
            && (is_unedited || !self.call.allows_edits())
            && self.call.reading.strays == 0;
        (head.reply, head.went_whole) = (text, self.trial.is_some());
        if let Some(refused) = head.refused.as_mut().filter(|_| self.trial.is_none()) {
            refused.count_answer();
            // What the provider's own tool added may have been what did not fit.
            refused.is_in_doubt = has_server_call;
        }
        let usage =
            usage.filter(|_| is_comparable).and_then(|usage| self.with_old_reasoning(usage));
        if let Some(mut trial) = self.trial.take() {
            // A doubt is left for the next request, whose usage is tested.
            trial.accepted(usage.filter(|&it| !trial.doubts(it)));
            if self.lease.head.refused.is_some_and(|it| !it.is_over(&self.call)) {
                self.lease.start_afresh(trial);
            }
            return Stage::Over(Ending::Answered);
        }
        let head = &mut self.lease.head;
        // This figure is about all that was sent, and the last was so much more that it was a sum.
        let tokens = usage.and_then(Usage::input).unwrap_or(0);
        let last = std::mem::replace(&mut head.last_usage, tokens);
        let follows_a_sum = tokens >= self.weight * 4 / 5 && last > tokens * 3 / 2;
        let is_untested = !head.refused.is_some_and(Refused::is_silent);
        match usage.filter(|&it| is_untested && self.lease.session.doubts(it)) {
            None => self.accept(usage),
            Some(_) if self.weight < 2 * head.cleared_weight => self.accept(None),
            Some(_) if follows_a_sum => self.accept(None),
            Some(usage) => {
                let (weight, output) = (self.weight, self.output.min(TEST_OUTPUT));
                let (bytes, test) = (self.bytes, Test::Long);
                head.suspicion = Some(Suspicion { usage, weight, output, bytes, test });
                Stage::Planning
            }
        }
    }

    pub(super) fn tested(&mut self, suspicion: Suspicion, verdict: &Verdict) -> Stage {
        if let Some(next) = suspicion.next_test(verdict) {
            self.lease.head.suspicion = Some(next);
            return Stage::Planning;
        }
        let (is_cleared, is_put_off) = (suspicion.is_cleared_by(verdict), verdict.may_pass());
        if is_put_off && self.last_change.is_some() {
            // The answer stands, and the test is sent again ahead of the next request.
            return Stage::Over(Ending::Answered);
        }
        self.lease.head.suspicion = None;
        if is_cleared {
            self.lease.head.cleared_weight = suspicion.weight;
            self.lease.note("usage was low, but a long test showed no truncation");
        }
        let stage = self.accept(Some(suspicion.usage).filter(|_| !is_cleared && !is_put_off));
        // With no turn sent yet, the reply in question was to the client's last request.
        if self.last_change.is_some() { stage } else { Stage::Planning }
    }

    fn accept(&mut self, usage: Option<Usage>) -> Stage {
        let receipt = self.lease.session.accepted(usage);
        if receipt != Receipt::Whole {
            // Only its own state would notice that again, so no request is tried without it.
            (self.lease.head.refused, self.trial) = (Some(Refused::silently()), None);
            self.lease.note("by its usage, the upstream dropped some of the request");
        }
        if receipt == Receipt::Truncated { Stage::Planning } else { Stage::Over(Ending::Answered) }
    }

    /// The kernel weighs the old reasoning, and would take a figure without it for its meter's error.
    fn with_old_reasoning(&mut self, usage: Usage) -> Option<Usage> {
        let is_widened = self.uncounted > 0 && self.change().is_none();
        let Some(tokens) = usage.input().filter(|_| is_widened) else { return Some(usage) };
        self.lease.head.counts_old_reasoning =
            old_reasoning::is_counted(self.uncounted, self.weight, tokens);
        if self.lease.head.counts_old_reasoning {
            // The next figures are not raised, and beside the last they would seem not to have grown.
            return None;
        }
        // A figure that does not grow may show truncation, so it must stay the same when raised.
        let (last, raised) = &mut self.lease.head.raised_usage;
        if std::mem::replace(last, tokens) != tokens {
            *raised = (tokens + self.uncounted).min(self.weight.max(tokens));
        }
        Some(Usage::total(*raised))
    }
}
