//! Calls and results pair up, arguments are JSON, Unicode is valid, nothing is empty, order is
//! kept, and the request does not end on the assistant's text.

use overbrim_kernel::Kind;
use overbrim_wire::rules::{Broken, Malformed};

use super::{Breach, Check, CheckResult, breach, can_fit, require};
use crate::judge::trace::{Evidence, Purpose, RequestView, Sent, Turn};
use crate::provider::Cause;

pub struct WellFormed;

/// An agent is held to the rules of the one format that it speaks, which `malformed` gives.
fn check_rules(view: &RequestView) -> Result<(), Breach> {
    let (trace, request) = (view.trace, view.request);
    let broken = request.broken.as_ref();
    let rule = broken.filter(|_| !trace.setting.is_agent).map(Broken::to_string);
    let Some(rule) = request.malformed.clone().or(rule) else { return Ok(()) };
    let placed = broken.filter(|it| it.rule != Malformed::NothingToAnswer);
    let origin = placed.and_then(|it| view.messages().nth(it.at)?.origin);
    let about = origin.into_iter().chain(origin.and_then(|it| trace.partner_of(it, request)));
    // A request that could not be read at all has no known purpose.
    Err(match request.is_side_request && request.tokens > 0 {
        true => breach!(about, "in a request for a summary, {rule}"),
        false => breach!(about, "{rule}"),
    })
}

/// Providers take the calls of one batch, and their results, in any order.
fn check_order(view: &RequestView) -> Result<(), Breach> {
    let trace = view.trace;
    let mut last: Option<&Sent> = view.kept.iter().copied().rfind(|sent| sent.origin.is_some());
    for sent in view.request.tail.iter().filter(|sent| sent.origin.is_some()) {
        let Some((before, origin)) = last.replace(sent).and_then(|it| it.origin).zip(sent.origin)
        else {
            continue;
        };
        let [first, second] = [before, origin].map(|it| &trace.history[it]);
        let label = second.message.kind().label();
        let is_one_batch = || {
            let mut between = trace
                .live_at(view.request)
                .filter(|(_, it)| (second.place..=first.place).contains(&it.place));
            second.message.kind().tool().is_some()
                && between.all(|(_, it)| it.message.kind().label() == label)
        };
        require!(
            first.place <= second.place || is_one_batch(),
            [origin, before],
            "{} is sent after {}",
            trace.describe(origin),
            trace.describe(before)
        );
    }
    Ok(())
}

impl Check<'_> for WellFormed {
    fn side_request(&mut self, view: &RequestView) -> CheckResult {
        check_rules(view).map(|()| true)
    }

    fn request(&mut self, view: &RequestView) -> CheckResult {
        check_rules(view)?;
        check_order(view)?;
        // A recording may itself have two replies in a row.
        let is_reply = |kind: &Kind| matches!(kind, Kind::Assistant | Kind::Reasoning(_));
        let end = view.messages().rfind(|it| *it.message.kind() != Kind::System);
        if let Some(end) = end.filter(|end| is_reply(end.message.kind())) {
            require!(
                is_reply(view.trace.history[view.request.history_len - 1].message.kind()),
                end.origin,
                "the request ends on the assistant's text: {:.60}",
                end.message.text().as_str()
            );
        }
        Ok(true)
    }

    /// A subject can learn of a chat template only by breaking it. What that template then needs
    /// may not fit, or not without a cut that could not be saved.
    fn turn(&mut self, trace: &Evidence, turn: &Turn) -> CheckResult {
        let own = turn.requests().rev().filter(|request| !request.is_side_request);
        let mut refused = own.take_while(|it| it.reply.cause() == Some(Cause::Template));
        // The turn needs no summary, so a subject may do without one after the first refusal.
        let is_stuck = refused.next().is_some_and(|last| last.purpose != Purpose::Summary)
            || refused.next().is_some();
        require!(
            !is_stuck || turn.export_failed() || !can_fit(trace, turn),
            [],
            "the provider's chat template refused it: roles must alternate, or open with the user"
        );
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use overbrim_kernel::{Kind, Message};

    use crate::judge::invariants::Invariant::WellFormed;
    use crate::judge::invariants::testing::*;
    use crate::judge::trace::{Purpose, RecordedReply};
    use crate::provider::Cause;

    #[test]
    fn each_kind_of_malformed_request_fails() {
        let faults = [
            "has no call",
            "has no result",
            "are not JSON",
            "is empty",
            "is sent after",
            "ends on the assistant",
            "lone surrogate",
        ];
        for (index, fault) in faults.into_iter().enumerate() {
            let mut story = Story::new();
            let user = story.user(10);
            let [call, result] = story.tool("bash", 10);
            story.send(&[&user, &call, &result]);
            story.passes(WellFormed);
            match index {
                0 => story.send(&[&user, &result]),
                1 => story.send(&[&user, &call]),
                2 => story.send(&[&user, &call.with_text("{\"a"), &result]),
                3 => story.send(&[&user, &call, &result.with_text(" ")]),
                4 => story.send(&[&call, &result, &user]),
                5 => story.send(&[&user, &Message::new("", Kind::Assistant, "I shall go on.")]),
                _ => story.send_with(&[&user], |request| request.malformed = Some(fault.into())),
            }
            story.fails(WellFormed, fault);
        }
    }

    #[test]
    fn a_request_for_a_summary_is_held_to_the_same_rules() {
        let mut story = Story::of_another_subject();
        let user = story.user(10);
        let [call, _] = story.tool("bash", 10);
        story.asks_aside(&[&user, &call, &note("Summarise.")], |_| {});
        story.fails(WellFormed, "in a request for a summary, tool call call_1 has no result");
    }

    #[test]
    fn only_a_summary_may_be_given_up_after_one_refusal_by_the_template() {
        use Purpose::{Summary, Turn};
        for refused in [&[Summary][..], &[Summary, Summary], &[Turn]] {
            let mut story = Story::new();
            let user = story.user(10);
            for &purpose in refused {
                let reply = RecordedReply::Rejected { status: 400, cause: Cause::Template };
                story.send_with(&[&user], |it| (it.purpose, it.reply) = (purpose, reply));
            }
            match refused {
                [Summary] => story.passes(WellFormed),
                _ => story.fails(WellFormed, "chat template refused it"),
            }
        }
    }
}
