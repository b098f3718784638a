//! Every request of a turn, summary requests aside, carries the user's last message whole, with no
//! older one after it. Our ladder keeps the turn's first message too, while that fits.

use overbrim_kernel::Kind;

use super::fit::{MARGIN, required};
use super::{Breach, Check, CheckResult, breach, require};
use crate::judge::follow::{Fate, Source};
use crate::judge::trace::{Purpose, RequestView, Sent};

#[derive(Default)]
pub struct LastUserIntact {
    /// The newest prompt that the model has seen whole.
    seen: Option<usize>,
}

fn check_whole(view: &RequestView, origin: usize, what: &str) -> Result<(), Breach> {
    let (trace, row) = (view.trace, view.table.row(origin));
    let fate = match (row.fate, row.sent) {
        (Fate::Whole | Fate::Altered, _) => return Ok(()),
        (Fate::Summarised, _) => "is only in a summary".to_owned(),
        (Fate::Cut, Some(sent)) => format!("lost {}", trace.what_is_lost(sent)),
        (Fate::Cut, None) => "is only quoted in part".to_owned(),
        _ => "is not in the request".to_owned(),
    };
    Err(breach!([origin], "{}, {what}, {fate}", trace.describe(origin)))
}

fn check_last_word(view: &RequestView) -> Result<(), Breach> {
    let (trace, prompt) = (view.trace, view.request.prompt);
    let holds_prompt = |sent: &Sent| {
        sent.origin == Some(prompt)
            || sent.quotes().any(|it| it.source == Source::Message(prompt) && it.fate.is_intact())
    };
    let later = view.messages().rev().take_while(|sent| !holds_prompt(sent));
    for sent in later.filter(|sent| *sent.message.kind() == Kind::User) {
        let mut held =
            sent.origin.map(|origin| (origin, sent.fate)).into_iter().chain(sent.quoted_messages());
        let is_older_prompt = |&(origin, fate): &(usize, Fate)| {
            fate.is_intact() && *trace.history[origin].message.kind() == Kind::User
        };
        let Some((older, _)) = held.find(is_older_prompt) else { continue };
        let text = |origin: usize| trace.history[origin].message.text().trim();
        require!(
            text(prompt).contains(text(older)),
            [older, prompt],
            "{} is sent whole after {}, the user's last message",
            trace.describe(older),
            trace.describe(prompt)
        );
    }
    Ok(())
}

impl Check<'_> for LastUserIntact {
    fn request(&mut self, view: &RequestView) -> CheckResult {
        if view.request.purpose != Purpose::Turn {
            return Ok(false);
        }
        let (prompt, task, trace) = (view.request.prompt, view.turn.user, view.trace);
        if let Err(breach) = check_whole(view, prompt, "the user's message") {
            let is_taste =
                self.seen == Some(prompt) && view.table.row(prompt).fate == Fate::Summarised;
            return Err(if is_taste { breach.into_warning() } else { breach });
        }
        if view.request.reply.is_kept() {
            self.seen = Some(prompt);
        }
        check_last_word(view)?;
        let both = required(trace, view.turn) + trace.history[task].size + MARGIN;
        if task != prompt
            && trace.setting.features.ladder
            && view.share(both) <= trace.setting.policy.trigger / 2.0
        {
            check_whole(view, task, "the task of this turn")?;
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use overbrim_kernel::{Image, Kind, Message};

    use crate::judge::invariants::Invariant::LastUserIntact;
    use crate::judge::invariants::testing::*;

    #[test]
    fn a_cut_message_fails_and_is_told_what_it_lost() {
        let mut story = Story::new();
        let user = story.user(50);
        story.send(&[&user]);
        story.passes(LastUserIntact);
        story.send(&[&user.clone().with_text(&user.text()[1..])]);
        story.fails(LastUserIntact, "#1 user, the user's message, lost the start of its text");

        let mut story = Story::new();
        story.user(10);
        let user = Message::new("look", Kind::User, "Look.");
        story.recorder.remember(user.clone().with_images(vec![Image::new(9, 9, 9)]));
        story.send(&[&user]);
        story.fails(LastUserIntact, "lost its image");
    }

    #[test]
    fn an_earlier_message_with_the_same_words_does_not_stand_in() {
        let mut story = Story::new();
        let earlier = story.user(50);
        story.prompt(earlier.text());
        story.send(&[&earlier]);
        story.fails(LastUserIntact, "is not in the request");
    }

    #[test]
    fn an_older_prompt_may_not_follow_under_any_id() {
        let mut story = Story::new();
        let (earlier, user) = (story.user(40), story.user(50));
        let reminder = note(&format!("Remember: {}", earlier.text().as_str()));
        story.send(&[&reminder, &user, &note("Be brief.")]);
        story.passes(LastUserIntact);
        story.send(&[&user, &reminder]);
        story.fails(LastUserIntact, "#1 user is sent whole after #2 user");
    }

    #[test]
    fn the_prompt_may_be_wrapped_trimmed_or_merged() {
        let mut story = Story::of_another_subject();
        let earlier = story.user(40);
        let user = story.says(Kind::User, " Why is it slow?\n");
        story.send(&[&earlier, &note("<ask>Why is it slow?</ask>")]);
        let merged = format!("{}\n{}", earlier.text().as_str(), user.text().as_str());
        story.send(&[&earlier.with_text(merged)]);
        story.passes(LastUserIntact);
    }

    #[test]
    fn a_summary_in_its_place_is_a_warning_only_once_the_model_has_seen_it() {
        for is_seen in [true, false] {
            let mut story = Story::of_another_subject();
            let user = story.user(50);
            if is_seen {
                story.send(&[&user]);
            }
            let summary = story.summarises(&[&user]);
            story.send(&[&summary]);
            match is_seen {
                true => story.warns(LastUserIntact, "is only in a summary"),
                false => story.fails(LastUserIntact, "is only in a summary"),
            }
        }
    }
}
