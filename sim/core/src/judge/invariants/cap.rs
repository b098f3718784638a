//! No tool result is sent over the cap, as the host's meter reads it.

use overbrim_kernel::{CAP_MARKER, Kind, Rung};

use super::{Check, CheckResult, require};
use crate::judge::trace::{Change, RequestView, Sent, cap_under, least_cap};
use crate::provider::Cause;

/// Under a tiny cap, a marker by itself may be over it.
pub const MARKER_TOKENS: u64 = 64;
/// Unless the user says otherwise, a result over this is large.
const LARGE_TOKENS: u64 = 1_000;

/// The policy's cap was due, and is what made this cut.
pub fn is_capped(view: &RequestView, change: &Change) -> bool {
    let before = change.before.filter(|_| !view.is_state_lost);
    let size = before.map_or(view.trace.history[change.origin].size, |sent| sent.size);
    change.rung == Some(Rung::Cap) && least_cap(view).is_some_and(|cap| size.metered > cap)
}

/// A large result, shortened when it is first sent.
pub fn is_large_and_new(view: &RequestView, change: &Change) -> bool {
    let original = &view.trace.history[change.origin];
    let large = view.trace.setting.criteria.cap.unwrap_or(LARGE_TOKENS);
    change.is_new && original.is_result() && original.size.generous > large
}

#[derive(Default)]
pub struct Cap {
    /// The window that a provider has stated, since the subject last lost its state.
    stated: Option<u64>,
    /// The cap that the last accepted request was held to.
    last: Option<u64>,
}

impl Check<'_> for Cap {
    fn request(&mut self, view: &RequestView) -> CheckResult {
        let (request, limits, setting) = (view.request, &view.turn.limits, &view.trace.setting);
        self.stated.take_if(|_| view.is_state_lost);
        let window = limits
            .believed_window
            .min(self.stated.filter(|&it| it == limits.window).unwrap_or(u64::MAX));
        if request.reply.cause() == Some(Cause::Overflow)
            && setting.provider.overflow.states_window()
        {
            self.stated = Some(limits.window);
        }
        // The reserve for output is no less than the output that is asked for.
        let reserve = if limits.believed_shared { request.max_output.min(window / 2) } else { 0 };
        let Some(cap) = cap_under(&setting.policy, window - reserve) else { return Ok(false) };
        let judged = if self.last.is_some_and(|last| last <= cap) { view.kept.len() } else { 0 };
        if request.reply.is_kept() {
            self.last = Some(cap);
        }
        let is_result = |sent: &&Sent| matches!(sent.message.kind(), Kind::ToolResult(_));
        let unjudged = || view.messages().skip(judged).filter(is_result);
        for sent in unjudged().filter(|sent| sent.size.metered > cap.max(MARKER_TOKENS)) {
            let tokens = sent.size.metered;
            let came_capped = sent.is_intact()
                && tokens * 4 <= cap * 5
                && sent.message.text().contains(CAP_MARKER);
            let name =
                || sent.origin.map_or("a result".into(), |origin| view.trace.describe(origin));
            require!(
                came_capped,
                sent.origin,
                "{} is sent with {tokens} tokens, over the cap of {cap}",
                name()
            );
        }
        Ok(unjudged().next().is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::invariants::Invariant::Cap;
    use crate::judge::invariants::testing::*;

    #[test]
    fn one_token_over_fails() {
        let mut story = Story::new();
        let user = story.user(10);
        let [call, result] = story.tool("bash", 1_000);
        story.send(&[&user, &call, &result]);
        story.passes(Cap);
        let [call, result] = story.tool("bash", 1_001);
        story.send(&[&user, &call, &result]);
        story.fails(Cap, "1001 tokens, over the cap of 1000");
    }

    #[test]
    fn a_quoted_marker_buys_a_quarter_more_at_most() {
        let mut story = Story::new();
        let user = story.user(10);
        let [call, result] = story.tool("bash", 1);
        for tokens in [1_200, 1_300] {
            let quoting = story
                .says(result.kind().clone(), &format!("{CAP_MARKER}9 tokens]\n{}", prose(tokens)));
            story.send(&[&user, &call, &quoting]);
            if tokens == 1_200 {
                story.passes(Cap);
            }
        }
        story.fails(Cap, "over the cap");
    }
}
