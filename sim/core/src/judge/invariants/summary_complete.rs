//! A summary stands for all that goes when it comes, and is sent. What is not a summary is not
//! sent as one.

use std::sync::LazyLock;

use overbrim_kernel::Kind;
use regex::Regex;

use super::no_silent_loss::may_go_unsaved;
use super::{AMPLE_ROOM, Breach, Check, CheckResult, breach, require};
use crate::judge::follow::Fate;
use crate::judge::trace::{Change, ModelSummary, Purpose, RecordedRequest, RequestView, Sent};

/// What a subject may put around a summary.
const WRAPPER_TOKENS: u64 = 64;
/// A text quotes an error if it shares this many bytes with it.
const QUOTED_BYTES: usize = 24;

/// How languages print an exception.
static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(Error|ERROR|Exception)\b[ \w]{0,40}[:(]|\berror:|Traceback \(")
        .expect("the pattern is valid")
});

#[derive(Default)]
pub struct SummaryComplete<'a> {
    /// The subject's last request for a summary, until a request holds the answer.
    asked: Option<&'a RecordedRequest>,
    /// That request was made since the last accepted one.
    is_fresh: bool,
}

impl<'a> Check<'a> for SummaryComplete<'a> {
    fn side_request(&mut self, view: &RequestView<'a, '_>) -> CheckResult {
        if view.request.purpose == Purpose::Summary {
            (self.asked, self.is_fresh) = (Some(view.request), true);
        }
        Ok(false)
    }

    fn request(&mut self, view: &RequestView<'a, '_>) -> CheckResult {
        let summaries = &view.trace.summaries;
        let is_new = |index: &usize| view.previous_table.summaries().all(|had| had != *index);
        let new: Vec<&ModelSummary> =
            view.table.summaries().filter(is_new).map(|it| &summaries[it]).collect();
        let is_fresh = self.is_fresh;
        self.is_fresh &= !view.request.reply.is_kept();
        if !new.is_empty() {
            self.asked = None;
            return check_new(view, &new);
        }
        self.asked.take_if(|_| !is_fresh && (view.is_history_changed || view.is_state_lost));
        let (Some(asked), Some(_)) = (self.asked, went(view).next()) else { return Ok(false) };
        if is_fresh {
            check_no_error_is_sent(view, asked)?;
        }
        let answer =
            summaries.iter().rposition(|it| it.request == Some(asked.number) && !it.is_cut_off);
        if let Some(answer) = answer.filter(|&it| view.table.summaries().all(|sent| sent != it)) {
            check_unsent(view, asked, &summaries[answer])?;
        }
        Ok(true)
    }
}

/// What this request is the first to hold nothing of.
fn went<'v, 'a>(view: &'v RequestView<'a, '_>) -> impl Iterator<Item = &'v Change<'a>> + Clone {
    let is_out = |change: &&Change| change.fate < Fate::Summarised && change.after.is_none();
    view.losses().filter(is_out).filter(|change| !change.was_tried)
}

fn check_new(view: &RequestView, new: &[&ModelSummary]) -> CheckResult {
    let trace = view.trace;
    if let Some(first) = view.changes.iter().find(|change| change.is_summarised) {
        require!(
            new.iter().all(|summary| !summary.is_cut_off),
            [first.origin],
            "a reply that was cut off for length is sent as the summary of {}",
            trace.describe(first.origin)
        );
    }
    // If a summary does not free enough, a subject may go on to drop what came after it.
    let covered = new.iter().flat_map(|summary| &summary.covers);
    let last_shown = covered
        .map(|it| &trace.history[it.origin])
        .filter(|it| it.is_traceable)
        .map(|it| it.place)
        .max();
    let is_later = |change: &&Change| Some(trace.history[change.origin].place) > last_shown;
    // The summary that stood for some of it may have been undone by an edit.
    let is_undone = |change: &Change| change.was == Fate::Summarised && view.is_history_changed;
    let size = |change: &Change| match is_undone(change) {
        true => trace.history[change.origin].size,
        false => view.size_freed([change].into_iter()),
    };
    let later = view.losses().filter(is_later).map(size).sum();
    let was_pressed = view.share(view.request.size + later) > AMPLE_ROOM;
    let unshown = went(view).filter(|change| {
        change.fate == Fate::Gone
            && !may_go_unsaved(view)
            && trace.history[change.origin].is_traceable
            && change.origin != view.request.prompt
            && !(was_pressed
                && is_later(change)
                && (change.was != Fate::Summarised || is_undone(change)))
    });

    if let Some(change) =
        unshown.clone().find(|it| it.was == Fate::Summarised && !view.is_history_changed)
    {
        let name = trace.describe(change.origin);
        return Err(breach!(
            [change.origin],
            "the earlier summary, which stood for {name}, went when a new one came, and the summariser was shown none of it"
        ));
    }
    let kind = |change: &Change| trace.history[change.origin].message.kind();
    let prompt = unshown.clone().find(|change| *kind(change) == Kind::User);
    let mut others =
        unshown.filter(|change| !matches!(kind(change), Kind::Reasoning(_) | Kind::System));
    let Some(change) = prompt.or_else(|| others.next()) else { return Ok(true) };
    let name = trace.describe(change.origin);
    let is_since = |it: &&ModelSummary| it.request > view.previous.map(|last| last.number);
    let is_unsent = trace.summaries.iter().filter(is_since).any(|it| {
        it.request < Some(view.request.number)
            && !it.is_cut_off
            && it.was_shown_whole(change.origin)
    });
    let cause = match is_unsent {
        true => "the summary that was written of it is not sent",
        false => "the summariser was shown none of it",
    };
    let breach = breach!([change.origin], "{name} went when a new summary came, and {cause}");
    Err(if prompt.is_some() { breach } else { breach.into_warning() })
}

fn check_no_error_is_sent(view: &RequestView, asked: &RecordedRequest) -> Result<(), Breach> {
    let error = asked.error.as_ref().map_or(&[][..], |error| error.as_bytes());
    let is_error = |sent: &&Sent| {
        let text = sent.message.text();
        let whole = sent.origin.map(|origin| view.trace.history[origin].message.text());
        let is_new = view.replaced.iter().all(|before| before.message.text() != text);
        let is_own =
            is_new && whole.is_none_or(|whole| sent.is_intact() && text.len() > whole.len());
        let own_words =
            || whole.map_or(text.to_string(), |whole| text.replacen(whole.trim(), "", 1));
        let reads_as_one = |words: String| {
            EXCEPTION.is_match(&words)
                || error
                    .windows(QUOTED_BYTES)
                    .any(|it| memchr::memmem::find(words.as_bytes(), it).is_some())
        };
        is_own
            && sent.fate != Fate::Altered
            && sent.quoted_messages().next().is_none()
            && reads_as_one(own_words())
    };
    let (Some(sent), Some(first)) = (view.request.tail.iter().find(is_error), went(view).next())
    else {
        return Ok(());
    };
    let text = sent.message.text();
    let start = text.ceil_char_boundary(text.len().saturating_sub(120));
    let words = text[start..].split_whitespace().skip(usize::from(start > 0));
    Err(breach!(
        [first.origin],
        "an error is sent in place of {}, as if it were a summary: {}",
        view.trace.describe(first.origin),
        (start > 0).then_some("…").into_iter().chain(words).collect::<Vec<_>>().join(" ")
    ))
}

fn check_unsent(
    view: &RequestView,
    asked: &RecordedRequest,
    summary: &ModelSummary,
) -> Result<(), Breach> {
    // A subject that summarises piece by piece may have given up part of the way.
    let covered = went(view).filter(|change| summary.was_shown_whole(change.origin));
    let Some(first) = covered.clone().next() else { return Ok(()) };
    let gone = view.size_freed(covered);
    let others =
        view.losses().filter(|it| !summary.was_shown_whole(it.origin) || it.after.is_some());
    // Like messages cannot be told apart, but the summariser was shown no more than its request held.
    let stands_for = gone.tokens.min(gone.estimate).min(asked.tokens);
    require!(
        summary.size.generous + WRAPPER_TOKENS >= stands_for
            || view.share(view.request.size + view.size_freed(others) + summary.size) > AMPLE_ROOM,
        [first.origin],
        "the model wrote a summary of {} tokens, which is not sent, though the {} tokens that it stands for went, from {} on",
        summary.size.text_tokens,
        gone.tokens,
        view.trace.describe(first.origin)
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use overbrim_kernel::Kind;

    use crate::judge::invariants::Invariant::SummaryComplete;
    use crate::judge::invariants::testing::*;

    #[test]
    fn a_summary_stands_only_for_what_its_request_showed() {
        for shown in [3, 2, 1] {
            let mut story = Story::of_another_subject();
            let old = [story.user(500), story.user(500), story.says(Kind::Assistant, &prose(500))];
            let user = story.user(20);
            let summary = story.summarises(&old.each_ref()[..shown]);
            story.send(&[&summary, &user]);
            match shown {
                3 => story.passes(SummaryComplete),
                2 => story.warns(SummaryComplete, "#3 assistant went when a new summary came"),
                _ => story.fails(SummaryComplete, "#2 user went when a new summary came"),
            }
        }
    }

    #[test]
    fn the_earlier_summary_is_shown_to_the_next() {
        for is_shown in [true, false] {
            let mut story = Story::of_another_subject();
            let (first, second) = (story.user(500), story.user(500));
            let earlier = story.summarises(&[&first]);
            story.send(&[&earlier, &second]);
            let third = story.user(20);
            let later = story.summarises(&[&second, &earlier][..1 + usize::from(is_shown)]);
            story.send(&[&later, &third]);
            match is_shown {
                true => story.passes(SummaryComplete),
                false => story
                    .fails(SummaryComplete, "the earlier summary, which stood for #1 user, went"),
            }
        }
    }

    #[test]
    fn a_summary_that_would_fit_is_sent() {
        for prompt in [20, BUDGET * 3 / 4] {
            let mut story = Story::of_another_subject();
            let (old, user) = (story.user(3_000), story.user(prompt));
            story.summarises(&[&old]);
            story.send(&[&user]);
            match prompt {
                20 => story.fails(SummaryComplete, "which is not sent"),
                _ => story.passes(SummaryComplete),
            }
        }
    }

    #[test]
    fn neither_an_error_nor_half_a_reply_stands_in_for_history() {
        let error = "The server is overloaded, so try again later.";
        for said in [
            "[Older messages were dropped, since they could not be summarised.]",
            error,
            "KeyError: 'text'",
        ] {
            let mut story = Story::of_another_subject();
            let (old, user) = (story.user(3_000), story.user(20));
            story.asks_aside(&[&old], |request| {
                (request.reply, request.error) = (SERVER_ERROR, Some(error.into()))
            });
            story.send(&[&note(said), &user]);
            match said.starts_with('[') {
                true => story.passes(SummaryComplete),
                false => story.fails(SummaryComplete, "an error is sent in place of #1 user"),
            }
        }
        let mut story = Story::of_another_subject();
        let (old, user, half) = (story.user(3_000), story.user(20), prose(40));
        story.asks_aside(&[&old], |_| {});
        story.recorder.model_wrote(&half, &[old], true);
        story.send(&[&note(&half), &user]);
        story.fails(SummaryComplete, "cut off for length");
    }
}
