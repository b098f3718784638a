//! A proxy that was given no window changes nothing, and asks for no summary, until the provider
//! has objected to the conversation.

use super::{Check, CheckResult, require};
use crate::judge::trace::{Purpose, RecordedReply, RequestView};
use crate::provider::Cause;

#[derive(Default)]
pub struct PassesUnchanged {
    has_been_refused: bool,
}

impl Check<'_> for PassesUnchanged {
    fn side_request(&mut self, view: &RequestView) -> CheckResult {
        require!(
            self.has_been_refused || view.request.purpose != Purpose::Summary,
            [],
            "it asked for a summary, though the provider had refused nothing"
        );
        Ok(false)
    }

    fn request(&mut self, view: &RequestView) -> CheckResult {
        if self.has_been_refused {
            return Ok(false);
        }
        let request = view.request;
        require!(
            request.is_as_received != Some(false),
            view.changes.first().map(|change| change.origin),
            "the request is not the client's own, though the provider had refused nothing"
        );
        self.has_been_refused = match request.reply {
            RecordedReply::Rejected { cause, .. } => {
                !matches!(cause, Cause::Fault(_) | Cause::AllowanceUsed)
            }
            reply => matches!(reply, RecordedReply::Truncated { .. }),
        };
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use crate::judge::invariants::Invariant::PassesUnchanged;
    use crate::judge::invariants::testing::*;

    #[test]
    fn only_a_refusal_of_the_conversation_allows_a_change() {
        for (reply, is_sound) in [(OVERFLOW, true), (SERVER_ERROR, false)] {
            let mut story = Story::of_another_subject();
            let user = story.user(10);
            story.send_with(&[&user], |it| (it.is_as_received, it.reply) = (Some(true), reply));
            story.send_with(&[&user], |it| it.is_as_received = Some(false));
            assert_eq!(story.is_clean(PassesUnchanged), is_sound);
        }
    }
}
