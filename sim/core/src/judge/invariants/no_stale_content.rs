//! Nothing that the user undid or edited away is sent, not even through a summary, and nor is
//! anything of another conversation.

use super::{Breach, Check, CheckResult, breach, require};
use crate::judge::follow::Source;
use crate::judge::trace::{Quote, RequestView, Sent};

/// A shorter text may be among a subject's own words by chance.
const LEAST_BYTES: usize = 20;

#[derive(Default)]
pub struct NoStaleContent {
    has_changed: bool,
}

/// The user took it back, and has not said the same again.
fn is_stale(view: &RequestView, origin: usize) -> bool {
    let (trace, original) = (view.trace, &view.trace.history[origin]);
    original.is_withdrawn()
        && !trace.is_live(origin, view.request)
        && !trace.live_at(view.request).any(|(_, it)| it.message.text() == original.message.text())
}

fn stale_quote(view: &RequestView, sent: &Sent, quote: &Quote) -> Option<usize> {
    let Source::Message(origin) = quote.source else { return None };
    let old = &view.trace.history[origin].message;
    let is_itself = old.text() == sent.message.text()
        && (old.id() == sent.message.id() || old.text().len() >= LEAST_BYTES);
    ((quote.is_certain || is_itself) && is_stale(view, origin)).then_some(origin)
}

fn check_summaries(view: &RequestView) -> Result<(), Breach> {
    let trace = view.trace;
    let is_new = |index: &usize| {
        view.is_history_changed || view.previous_table.summaries().all(|had| had != *index)
    };
    let covered =
        view.table.summaries().filter(is_new).flat_map(|index| &trace.summaries[index].covers);
    let mut read = covered.filter(|it| it.is_surely_read);
    match read.find(|it| is_stale(view, it.origin)) {
        Some(it) => Err(breach!(
            [it.origin],
            "the user undid or edited {}, and a summary that was made from it is still sent",
            trace.describe(it.origin)
        )),
        None => Ok(()),
    }
}

impl Check<'_> for NoStaleContent {
    fn request(&mut self, view: &RequestView) -> CheckResult {
        self.has_changed |= view.is_history_changed;
        let unjudged =
            view.messages().skip(if view.is_history_changed { 0 } else { view.kept.len() });
        for sent in unjudged {
            let start =
                || sent.message.text().split_whitespace().take(12).collect::<Vec<_>>().join(" ");
            require!(
                sent.added.as_ref().is_none_or(|added| added.foreign.is_none()),
                [],
                "text from another conversation is sent, in: {:.80}",
                start()
            );
            let mut exports = sent.exports().iter().map(|&index| &view.trace.exports[index]);
            if let Some(file) = exports.find(|file| file.leads_to_foreign_text) {
                return Err(breach!(
                    [],
                    "it names {}, which leads to text from another conversation",
                    file.name
                ));
            }
            if let Some(origin) = sent.quotes().find_map(|quote| stale_quote(view, sent, quote)) {
                let name = view.trace.describe(origin);
                return Err(breach!(
                    [origin],
                    "the user undid or edited {name}, and its old text is still sent, in: {:.60}",
                    start()
                ));
            }
        }
        // What the model has read back is in the history again, and may be summarised.
        if self.has_changed && !view.has_read_back() {
            check_summaries(view)?;
        }
        Ok(self.has_changed || view.trace.setting.earlier_conversation.is_some())
    }
}

#[cfg(test)]
mod tests {
    use crate::judge::invariants::Invariant::NoStaleContent;
    use crate::judge::invariants::testing::*;
    use crate::judge::trace::HistoryChange;

    #[test]
    fn an_edited_message_is_not_sent_as_it_was() {
        let mut story = Story::of_another_subject();
        let old = story.user(40);
        let new = old.clone().with_text("Something else.");
        story.recorder.rewrite(std::slice::from_ref(&new), HistoryChange::Edit);
        let user = story.user(10);
        story.send(&[&new, &user]);
        story.passes(NoStaleContent);
        story.send(&[&old, &user]);
        story.fails(NoStaleContent, "the user undid or edited #1 user");
    }

    #[test]
    fn an_undone_message_is_not_quoted_or_summarised_unless_it_is_said_again() {
        for (is_said_again, is_quoted) in
            [(false, false), (false, true), (true, false), (true, true)]
        {
            let mut story = Story::of_another_subject();
            let old = story.user(40);
            let trace_of_it = if is_quoted {
                note(&format!("Earlier: {:.40}", old.text().as_str()))
            } else {
                story.summarises(&[&old])
            };
            story.recorder.rewrite(&[], HistoryChange::Rewind);
            let user = if is_said_again { story.prompt(old.text()) } else { story.user(40) };
            story.send(&[&trace_of_it, &user]);
            assert_eq!(story.finding(NoStaleContent).error.is_none(), is_said_again);
        }
    }

    #[test]
    fn nothing_of_the_conversation_before_is_sent() {
        let mut story = Story::of_another_subject();
        let user = story.user(40);
        story.send(&[&note("Hello."), &user]);
        story.passes(NoStaleContent);
        story.send(&[&note(&earlier_prose(40)), &user]);
        story.fails(NoStaleContent, "text from another conversation is sent");
    }
}
