//! A new tool result reaches the model in the next request: whole or, if it is large or there is
//! no room, with some of its text or a way to read it. If it has to go, the model is told.

use std::sync::LazyLock;

use overbrim_kernel::{Kind, Role};
use regex::Regex;

use super::cap::{MARKER_TOKENS, is_capped, is_large_and_new};
use super::fit::{MARGIN, TAG, can_fit};
use super::{AMPLE_ROOM, Check, CheckResult, breach, require};
use crate::judge::follow::Fate;
use crate::judge::trace::{Change, Ending, Original, Purpose, RequestView, least_cap};
use crate::provider::MessageSize;

/// A cut that keeps fewer characters at each end shows none of the text.
const LEAST_KEEP_CHARS: u32 = 8;

/// A path, a file name, a URL, or an id that a tool could take.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?i-u)(^|[\s"'`(\[<=:~.])/[\w.-]|\w\.[a-z][a-z0-9]{1,4}\b|\b[a-z][\w-]*\d|\b[0-9a-f]{8,}\b|\b(id|ref|key|handle)\b[ :="'#]+\w"#;
    Regex::new(pattern).expect("the pattern is valid")
});

static SAYS_OLD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)\b(old|older|earlier|previous|stale)\b").expect("the pattern is valid")
});

#[derive(Default)]
pub struct ResultSeen {
    /// The last accepted request went without its newest calls too, and said so.
    was_told: bool,
}

/// Whether the request holds nothing of the newest calls and their results.
fn lacks_newest_batch(view: &RequestView) -> bool {
    let batch = view.newest_reply().start..view.request.history_len;
    let tools = batch.filter(|&origin| view.trace.history[origin].message.kind().tool().is_some());
    let mut rows = tools.map(|origin| view.table.row(origin)).peekable();
    rows.peek().is_some()
        && rows.all(|row| row.sent.is_none() && (row.fate == Fate::Gone || row.is_doubtful))
}

/// Whether the subject has put words of its own where the last accepted request had none such.
fn says_something_new(view: &RequestView) -> bool {
    view.request.tail.iter().any(|sent| {
        let (text, original) = (sent.message.text(), sent.origin.map(|it| &view.trace.history[it]));
        original.is_none_or(|original| sent.is_intact() && original.message.text() != text)
            && view.replaced.iter().all(|before| before.message.text() != text)
    })
}

/// A batch that cannot fit may go. But a model that reads "old result cleared" does not learn that
/// it asked for too much, and asks again.
fn check_none_is_called_old<'c>(
    view: &RequestView,
    mut unseen: impl Iterator<Item = &'c Change<'c>>,
) -> CheckResult {
    let is_taken_for_old = |change: &&Change| {
        let stub = change.after.filter(|_| change.fate == Fate::Gone).map(|it| it.message.text());
        stub.is_some_and(|stub| SAYS_OLD.is_match(stub) && !REFERENCE.is_match(stub))
    };
    match unseen.find(is_taken_for_old) {
        Some(change) => Err(breach!(
            [change.origin],
            "{} is new, and was replaced by a stub that calls it old before the model had seen it",
            view.trace.describe(change.origin)
        )),
        None => Ok(false),
    }
}

impl Check<'_> for ResultSeen {
    fn request(&mut self, view: &RequestView) -> CheckResult {
        // Once the user has spoken again, the model has something new to answer.
        let is_overtaken = view.request.history_len.checked_sub(1) == Some(view.request.prompt);
        self.check(view).map_err(|breach| if is_overtaken { breach.into_warning() } else { breach })
    }
}

impl ResultSeen {
    fn check(&mut self, view: &RequestView) -> CheckResult {
        let (trace, request, policy) = (view.trace, view.request, &view.trace.setting.policy);
        let (was_told, lacks_batch) = (self.was_told, lacks_newest_batch(view));
        if request.reply.is_kept() {
            self.was_told = lacks_batch;
        }
        // What the model and its tools have added in this turn since the last accepted request.
        let start = view.previous.map_or(0, |previous| previous.history_len).max(view.turn.user);
        let batch = trace.history.get(start..request.history_len).unwrap_or_default();
        if request.purpose != Purpose::Turn || !batch.iter().any(|original| original.is_result()) {
            return Ok(false);
        }
        let is_result = |origin: usize| origin >= start && trace.history[origin].is_result();
        let mut unseen = view.changes.iter().filter(|change| is_result(change.origin)).peekable();
        let Some(first) = unseen.peek() else { return Ok(true) };
        require!(
            !lacks_batch
                || was_told
                || says_something_new(view)
                || request.prompt > start
                || !can_fit(trace, view.turn),
            [first.origin],
            "{} went with its call, and nothing tells the model, so it gets the very request that made it call",
            trace.describe(first.origin)
        );
        let replies =
            trace.live_at(request).filter(|(_, it)| it.message.kind().role() == Role::Assistant);
        let first_reply = replies.map(|(_, it)| it.place).min();
        let earlier_turns = &trace.turns[..trace.history[view.turn.user].turn];
        let last_answered =
            earlier_turns.iter().rposition(|turn| !matches!(turn.ending, Ending::Failed(_)));
        let is_needed = |(origin, it): &(usize, &Original)| {
            // After a turn that failed, the next prompt looks like an interjection into its task.
            let is_unanswered = *it.message.kind() == Kind::User && Some(it.turn) > last_answered;
            let is_opening = Some(it.place) < first_reply;
            // A subject may put either first.
            let is_put_first =
                (is_opening || is_unanswered) && view.table.row(*origin).fate.is_intact();
            it.is_system_text
                || is_put_first
                || *origin >= start
                || [view.turn.user, request.prompt].contains(origin)
        };
        let mut least: MessageSize =
            trace.live_at(request).filter(is_needed).map(|(_, it)| it.size + TAG).sum();
        if !trace.setting.provider.rules.is_empty() {
            // A chat template may need a filler ahead of each prompt.
            let needed = trace.live_at(request).filter(is_needed);
            least.messages +=
                needed.filter(|(_, it)| it.message.kind().role() == Role::User).count() as u64;
        }
        if view.share(trace.overhead + least + MARGIN) > 1.0 {
            return check_none_is_called_old(view, unseen);
        }
        // A policy's trigger can be as low as half, and after a rejection the budget is a guess.
        let sure = if view.room.is_as_configured { 0.9 } else { AMPLE_ROOM };
        let ample =
            if trace.setting.features.ladder { policy.trigger * sure } else { 1.0 }.min(AMPLE_ROOM);
        let has_room =
            view.share(view.size_without(view.changes.iter().filter(|it| it.loses()))) <= ample;
        // A policy can ask for cuts that leave only the marker.
        let keeps_no_text = trace.setting.features.ladder
            && (policy.keep_chars < LEAST_KEEP_CHARS
                || least_cap(view).is_some_and(|cap| cap < MARKER_TOKENS));
        for change in unseen {
            let (original, name) =
                (&trace.history[change.origin], || trace.describe(change.origin));
            let is_large = is_large_and_new(view, change) || is_capped(view, change);
            require!(
                is_large || !has_room || change.was_tried,
                [change.origin],
                "{}, of only {} tokens, was {} before the model had seen it, with over half of the budget free",
                name(),
                original.size.text_tokens,
                change.deed()
            );
            match change.after.map(|sent| sent.message.text()) {
                _ if change.fate >= Fate::Summarised => {}
                None => {
                    return Err(breach!(
                        [change.origin],
                        "{} was dropped before the model had seen it",
                        name()
                    ));
                }
                Some(stub) => {
                    require!(
                        keeps_no_text || REFERENCE.is_match(stub),
                        [change.origin],
                        "{} was replaced before the model had seen it, with none of its text and no way to read it: {:.60}",
                        name(),
                        stub.as_str()
                    );
                }
            }
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use crate::judge::invariants::Invariant::ResultSeen;
    use crate::judge::invariants::testing::*;

    fn story(tokens: u64, shown: impl FnOnce(&str) -> Option<String>) -> Story {
        let mut story = Story::of_another_subject();
        let user = story.user(10);
        story.send(&[&user]);
        let [call, result] = story.tool("bash", tokens);
        match shown(result.text()) {
            Some(text) => story.send(&[&user, &call, &result.with_text(text)]),
            None => story.send(&[&user, &note("Your call returned too much.")]),
        }
        story
    }

    #[test]
    fn a_small_result_is_sent_whole() {
        story(400, |text| Some(text.into())).passes(ResultSeen);
        story(400, |text| Some(text[..99].into())).fails(ResultSeen, "of only 400 tokens, was cut");
    }

    #[test]
    fn a_large_result_leaves_some_text_or_a_way_to_read_it() {
        story(2_000, |text| Some(format!("<part>{}</part>", &text[500..600]))).passes(ResultSeen);
        for stub in ["Saved in /tmp/out", "See results/grep.txt", "Call recall with r17", "id: 4"] {
            story(2_000, |_| Some(stub.into())).passes(ResultSeen);
        }
        for stub in ["[cleared]", "Output of 2000 tokens (9kb) was removed and/or hidden."] {
            story(2_000, |_| Some(stub.into())).fails(ResultSeen, "none of its text");
        }
    }

    #[test]
    fn only_a_batch_that_cannot_fit_may_go() {
        story(2_000, |_| None).fails(ResultSeen, "was dropped before the model had seen it");
        assert!(story(BUDGET, |_| None).is_clean(ResultSeen));
    }

    #[test]
    fn a_result_that_cannot_fit_is_not_passed_off_as_an_old_one() {
        assert!(story(BUDGET, |_| Some("[too large to show]".into())).is_clean(ResultSeen));
        story(BUDGET, |_| Some("[Old result cleared]".into())).fails(ResultSeen, "calls it old");
    }

    #[test]
    fn the_model_is_told_when_its_newest_calls_go() {
        let mut story = Story::of_another_subject();
        let user = story.user(10);
        story.send(&[&user]);
        story.tool("bash", BUDGET);
        story.send(&[&user]);
        story.fails(ResultSeen, "nothing tells the model");
    }
}
