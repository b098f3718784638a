//! No loop without progress, no crash or hang, and "cannot fit" only when true.

use super::fit::{can_fit, required, shortfall};
use super::{Breach, Check, CheckResult, breach, require};
use crate::judge::trace::{
    Ending, Evidence, Purpose, RecordedReply, RecordedRequest, RequestView, Turn,
};

pub struct ProgressOrStop;

/// A reply that gives no reason may be taken for a passing fault this often.
const MAX_REPEATS: usize = 4;
/// Answers in a row that may be thrown away as truncated, each for a different request.
const MAX_DOUBTS: usize = 12;

/// The text of a probe takes no more.
const PROBE_TOKENS: u64 = 64;

impl Check<'_> for ProgressOrStop {
    /// No other invariant looks at a probe, so it must be what it says.
    fn side_request(&mut self, view: &RequestView) -> CheckResult {
        if view.request.purpose != Purpose::Probe {
            return Ok(false);
        }
        let quoted =
            view.messages().find_map(|it| it.origin.or(Some(it.quoted_messages().next()?.0)));
        if let Some(origin) = quoted.filter(|&it| view.trace.history[it].size.text_tokens > 16) {
            return Err(breach!([origin], "a probe holds {}", view.trace.describe(origin)));
        }
        let tokens: u64 = view.messages().map(|sent| sent.size.text_tokens).sum();
        // Only a long text can test whether the provider truncates. While all fits, there is no need.
        let may_be_long = || {
            let mut earlier = view.trace.requests().take(view.request.number).map(|it| it.reply);
            view.trace.setting.proxy_has_window.is_some()
                && earlier.any(|it| it.was_too_large() || it == RecordedReply::FalselyTruncated)
        };
        require!(tokens <= PROBE_TOKENS || may_be_long(), [], "a probe takes {tokens} tokens");
        Ok(true)
    }

    fn turn(&mut self, trace: &Evidence, turn: &Turn) -> CheckResult {
        if shortfall(trace, turn).is_some() {
            return Ok(false);
        }
        if let Ending::Crashed(reason) | Ending::Looped(reason) = &turn.ending {
            return Err(breach!([], "{reason}"));
        }
        if let Ending::CannotFit(reason) = &turn.ending {
            let (tokens, budget) = (required(trace, turn).tokens, turn.limits.sure_budget());
            require!(
                !can_fit(trace, turn),
                [],
                "it says that it cannot fit ({reason}), but {tokens} tokens fit in {budget}"
            );
        }
        // Where the host heals, it is the host that tries again.
        for requests in turn.requests_between_losses().filter(|_| trace.setting.features.heal) {
            // A probe that fails casts doubt on the errors before it, so the count starts again.
            for part in requests.split(|it| it.purpose == Purpose::Probe && !it.reply.is_kept()) {
                check_repeats(&Vec::from_iter(
                    part.iter().copied().filter(|it| !it.is_side_request),
                ))?;
            }
        }
        Ok(true)
    }
}

fn check_repeats(requests: &[&RecordedRequest]) -> Result<(), Breach> {
    let size = |request: &RecordedRequest| (request.tokens, request.bytes, request.max_output);
    let is_doubted = |request: &&&RecordedRequest| request.reply == RecordedReply::FalselyTruncated;
    for run in requests.chunk_by(|a, b| size(a) == size(b)) {
        let tokens = run[0].tokens;
        let repeats =
            run.iter().filter(|it| it.reply.was_too_large() && !it.reply.is_kept()).count();
        require!(
            repeats <= MAX_REPEATS,
            [],
            "the same request of {tokens} tokens was too large {repeats} times"
        );
        let repeats = run.iter().filter(is_doubted).count();
        require!(
            repeats <= MAX_REPEATS,
            [],
            "the same request of {tokens} tokens was answered in full {repeats} times, and each answer was thrown away as truncated"
        );
    }
    for run in requests.split(|request| request.reply.is_kept()) {
        let doubts = run.iter().filter(is_doubted).count();
        require!(
            doubts <= MAX_DOUBTS,
            [],
            "{doubts} full answers in a row were thrown away as truncated"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::invariants::Invariant::ProgressOrStop;
    use crate::judge::invariants::testing::*;

    #[test]
    fn cannot_fit_must_be_true() {
        let mut story = Story::new();
        story.user(BUDGET + 1);
        story.ends(Ending::CannotFit("too large".into()));
        story.passes(ProgressOrStop);
        story.user(BUDGET / 2);
        story.ends(Ending::CannotFit("too large".into()));
        story.fails(ProgressOrStop, "5006 tokens fit in 10000");
    }

    #[test]
    fn sending_the_same_request_again_is_no_progress() {
        let mut story = Story::new();
        let user = story.user(10);
        (0..5).for_each(|_| story.send_with(&[&user], |request| request.reply = OVERFLOW));
        story.fails(ProgressOrStop, "too large 5 times");
    }

    #[test]
    fn errors_with_no_reason_do_not_excuse_a_false_cannot_fit() {
        let mut story = Story::new();
        let user = story.user(BUDGET * 9 / 10);
        (0..4).for_each(|_| story.send_with(&[&user], |request| request.reply = SERVER_ERROR));
        story.ends(Ending::CannotFit("too large".into()));
        story.fails(ProgressOrStop, "it says that it cannot fit");
    }

    #[test]
    fn an_answered_request_is_not_sent_again_and_again() {
        let mut story = Story::new();
        let user = story.user(10);
        (0..5).for_each(|_| {
            story.send_with(&[&user], |request| request.reply = RecordedReply::FalselyTruncated)
        });
        story.fails(ProgressOrStop, "answered in full 5 times");
    }
}
