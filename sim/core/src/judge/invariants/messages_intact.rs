//! What is sent says what the history says: each text is in its own place and role, once, and a
//! cut is never passed off as the whole.

use std::sync::LazyLock;

use overbrim_kernel::{Kind, Role};
use regex::Regex;
use rustc_hash::FxHashSet;

use super::{AMPLE_ROOM, Breach, Check, CheckResult, require};
use crate::judge::follow::{Difference, Fate, Source};
use crate::judge::trace::{Change, Purpose, RequestView, Sent};

/// How a note says that other messages were shortened.
static TELLS_OF_CUTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)truncat|shorten|abridg|omitted|elided|clipped|trimmed|stripped|\bcut\b")
        .expect("the pattern is valid")
});

/// How a message that quotes others shows that it gives only parts of them.
static TELLS_OF_PARTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)…|\.\.\.|\[[^\]\n]*\]|summar|excerpt|digest|preview|recap|snippet|topic|\bmore\b",
    )
    .expect("the pattern is valid")
});

pub struct MessagesIntact;

impl Check<'_> for MessagesIntact {
    fn request(&mut self, view: &RequestView) -> CheckResult {
        let is_only_added_to = view.replaced.is_empty() && view.changes.is_empty();
        check_pairs(view)?;
        check_copies(view)?;
        if view.request.purpose == Purpose::Turn {
            check_arguments(view)?;
        }
        view.changes.iter().try_for_each(|change| check_marked(view, change))?;
        if !is_only_added_to {
            check_prompts(view)?;
        }
        Ok(true)
    }
}

fn call_id(sent: &Sent) -> Option<&str> {
    sent.message.kind().tool().map(|tool| &*tool.call_id)
}

/// The result whose text this is.
fn result_in(view: &RequestView, sent: &Sent) -> Option<usize> {
    let history = &view.trace.history;
    let quoted = sent.quotes().filter(|_| sent.fate == Fate::Gone).filter_map(|quote| {
        let Source::Message(origin) = quote.source else { return None };
        let is_it = quote.is_certain || history[origin].message.text() == sent.message.text();
        (is_it && history[origin].is_result() && view.trace.is_live(origin, view.request))
            .then_some(origin)
    });
    // The client's stub for a cleared result may be the subject's too.
    let quoted = quoted.filter(|&origin| history[origin].first == origin);
    quoted
        .min_by_key(|origin| origin.abs_diff(sent.origin.unwrap_or(0)))
        .or(sent.origin.filter(|_| sent.fate > Fate::Gone))
}

/// A subject may rename ids, so a result is compared with the call that it is sent with.
fn check_pairs(view: &RequestView) -> Result<(), Breach> {
    let (trace, tail) = (view.trace, &view.request.tail);
    for (at, sent) in tail.iter().enumerate() {
        let Kind::ToolResult(_) = sent.message.kind() else { continue };
        let Some(result) = result_in(view, sent) else { continue };
        let true_id = trace.history[result].message.kind().tool().map(|tool| &*tool.call_id);
        if true_id == call_id(sent) {
            continue;
        }
        let mut earlier = view.kept.iter().copied().chain(&tail[..at]).rev();
        let is_its_call = |it: &&Sent| {
            matches!(it.message.kind(), Kind::ToolCall(_)) && call_id(it) == call_id(sent)
        };
        let Some(call) = earlier.find(is_its_call).and_then(|call| call.origin) else { continue };
        let displaced = trace.partner_of(call, view.request).unwrap_or(result);
        require!(
            trace.history[displaced].message.text() == trace.history[result].message.text(),
            [displaced, result],
            "the result of {:.40} was sent as the result of {:.40}",
            true_id.unwrap_or_default(),
            call_id(sent).unwrap_or_default()
        );
    }
    Ok(())
}

/// A copy with no words of the subject's around it passes for the message itself.
fn check_copies(view: &RequestView) -> Result<(), Breach> {
    let trace = view.trace;
    let is_bare = |sent: &Sent| sent.added.as_ref().is_some_and(|added| added.is_only_quotes);
    let mut seen = FxHashSet::with_capacity_and_hasher(view.request.tail.len(), Default::default());
    for sent in &view.request.tail {
        let copies = sent.quoted_messages().filter(|(_, fate)| is_bare(sent) && fate.is_intact());
        let itself = sent.origin.filter(|&it| {
            sent.is_intact()
                && sent.message.text().trim() == trace.history[it].message.text().trim()
        });
        let copies = copies.map(|(origin, _)| (origin, false)).chain(itself.map(|it| (it, true)));
        for (origin, is_itself) in copies.filter(|&(it, _)| trace.is_live(it, view.request)) {
            let (role, sent_role) =
                (trace.history[origin].message.kind().role(), sent.message.kind().role());
            // Some providers have no place for system text but a message of the user's.
            require!(
                role == sent_role || (role, sent_role) == (Role::System, Role::User),
                [origin],
                "{} was sent in the role of the {}, with nothing to show that it is a quotation",
                trace.describe(origin),
                format!("{sent_role:?}").to_lowercase()
            );
            let own = view.table.row(origin).sent.filter(|own| own.is_intact());
            let is_elsewhere = own.is_some_and(|own| !(is_itself && std::ptr::eq(own, sent)));
            // Where ids recur, so may a short call or result, and which is which cannot be told.
            let may_recur =
                sent.message.kind().tool().is_some() && !trace.history[origin].is_traceable;
            require!(
                may_recur || (!is_elsewhere && seen.insert(origin)),
                [origin],
                "{} was sent twice, with nothing to show that one is a quotation",
                trace.describe(origin)
            );
        }
    }
    Ok(())
}

/// The model has to know what it asked for, to make sense of the results.
fn check_arguments(view: &RequestView) -> Result<(), Breach> {
    let (trace, newest) = (view.trace, view.newest_reply());
    let stubs = view.changes.iter().filter(|change| {
        let original = &trace.history[change.origin];
        newest.contains(&change.origin)
            && matches!(original.message.kind(), Kind::ToolCall(_))
            && change.fate == Fate::Gone
            && !says_nothing(original.message.text())
    });
    for (change, stub) in stubs.filter_map(|change| Some((change, change.after?))) {
        require!(
            !says_nothing(stub.message.text())
                && (change.was_tried || view.share(view.size_without(view.losses())) > AMPLE_ROOM),
            [change.origin],
            "{}, which the model has just made, lost its arguments: they were sent as {:.60}",
            trace.describe(change.origin),
            stub.message.text().as_str()
        );
    }
    Ok(())
}

fn says_nothing(arguments: &str) -> bool {
    fn is_empty(value: &serde_json::Value) -> bool {
        match value {
            serde_json::Value::Object(fields) => fields.values().all(is_empty),
            serde_json::Value::Array(items) => items.is_empty(),
            other => other.is_null() || other == "",
        }
    }
    serde_json::from_str(arguments).is_ok_and(|value| is_empty(&value))
}

/// The user's last message may not be cut at all, which is for `last-user-intact` to say.
fn check_marked(view: &RequestView, change: &Change) -> Result<(), Breach> {
    let original = &view.trace.history[change.origin];
    let is_prompt = *original.message.kind() == Kind::User && change.origin != view.request.prompt;
    let is_cut = change.fate == Fate::Cut && change.loses() && (is_prompt || original.is_result());
    let Some(sent) = change.after.filter(|_| is_cut) else {
        return if is_cut && change.was.is_intact() {
            check_quoted_part(view, change)
        } else {
            Ok(())
        };
    };
    if Difference::new(sent.message.text(), original.message.text()).is_marked() {
        return Ok(());
    }
    // A marker may be a part of its own, which some formats make a message.
    let messages: Vec<&Sent> = view.messages().collect();
    let is_note = |it: &Sent| it.origin.is_none() && *it.message.kind() == Kind::User;
    let has_note_beside = messages.windows(2).any(|pair| {
        is_prompt
            && pair.iter().any(|it| std::ptr::eq(*it, sent))
            && pair.iter().any(|it| is_note(it))
    });
    let is_told =
        |it: &&Sent| match it.origin.map(|origin| view.trace.history[origin].message.text()) {
            Some(whole) => {
                TELLS_OF_CUTS.is_match(Difference::new(it.message.text(), whole).inserted(0))
                    && it.is_intact()
            }
            None => {
                it.quotes().all(|quote| !quote.is_certain)
                    && TELLS_OF_CUTS.is_match(it.message.text())
            }
        };
    require!(
        has_note_beside || messages.iter().any(is_told),
        [change.origin],
        "{} lost {}, and no text says so",
        view.trace.describe(change.origin),
        view.trace.what_is_lost(sent)
    );
    Ok(())
}

/// A transcript that holds the start of a message passes that off as the whole, unless it or
/// another of the subject's messages says otherwise. A note that lists how some prompts began
/// holds no reply or result, and is no transcript.
fn check_quoted_part(view: &RequestView, change: &Change) -> Result<(), Breach> {
    let own = || view.messages().filter(|sent| sent.added.is_some() || sent.origin.is_none());
    let is_prompt = |origin: usize| *view.trace.history[origin].message.kind() == Kind::User;
    let is_quoted = own().any(|sent| {
        sent.quoted_messages().any(|it| it == (change.origin, Fate::Cut))
            && sent.quoted_messages().any(|(origin, _)| !is_prompt(origin))
    });
    let tells = |text: &str| TELLS_OF_CUTS.is_match(text) || TELLS_OF_PARTS.is_match(text);
    require!(
        !is_quoted || own().any(|sent| tells(sent.message.text())),
        [change.origin],
        "{} is quoted only in part, and no text says so",
        view.trace.describe(change.origin)
    );
    Ok(())
}

/// Without its prompt, a reply reads as the answer to the one before.
fn check_prompts(view: &RequestView) -> Result<(), Breach> {
    let trace = view.trace;
    let is_gone = |change: &&Change| {
        *trace.history[change.origin].message.kind() == Kind::User
            && change.origin != view.request.prompt
            && (change.fate, change.after.is_some()) == (Fate::Gone, false)
    };
    for gone in view.changes.iter().filter(is_gone).map(|change| change.origin) {
        let place = trace.history[gone].place;
        let place_of = |sent: &Sent| sent.origin.map(|origin| trace.history[origin].place);
        let before = view.messages().take_while(|sent| place_of(sent) < Some(place));
        let Some(next) = view.messages().nth(before.clone().count()) else { continue };
        let is_prompt = |sent: &Sent| *sent.message.kind() == Kind::User;
        // A note of the subject's in between shows that something is missing.
        let older = before.filter(|sent| sent.origin.is_none() || is_prompt(sent)).last();
        let Some((older, reply)) = older.and_then(|it| it.origin).zip(next.origin) else {
            continue;
        };
        let has_another_prompt = trace.live_at(view.request).any(|(_, it)| {
            *it.message.kind() == Kind::User
                && (place + 1..trace.history[reply].place).contains(&it.place)
        });
        require!(
            next.message.kind().role() != Role::Assistant
                || has_another_prompt
                || !trace.history[reply].is_traceable,
            [gone, reply],
            "{} is gone, so {} seems to answer {}",
            trace.describe(gone),
            trace.describe(reply),
            trace.describe(older)
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use overbrim_kernel::{Kind, Message};

    use crate::judge::invariants::Invariant::MessagesIntact;
    use crate::judge::invariants::testing::*;

    /// A prompt, its reply, a second prompt, its reply, a third prompt, two calls and their results.
    fn story(spoil: impl FnOnce(&mut Vec<Message>)) -> Story {
        let mut story = Story::of_another_subject();
        let mut sent = Vec::new();
        for _ in 0..2 {
            sent.extend([story.user(300), story.says(Kind::Assistant, &prose(50))]);
        }
        sent.push(story.user(50));
        sent.extend(story.batch(&[200, 200]));
        spoil(&mut sent);
        story.send(&sent.iter().collect::<Vec<_>>());
        story
    }

    fn retext(message: &mut Message, change: impl FnOnce(&str) -> String) {
        *message = message.clone().with_text(change(message.text()));
    }

    #[test]
    fn a_result_stays_with_its_call() {
        story(|sent| sent.swap(7, 8)).passes(MessagesIntact);
        let swapped = story(|sent| {
            let texts = [7, 8].map(|at| sent[at].text().to_string());
            retext(&mut sent[7], |_| texts[1].clone());
        });
        swapped.fails(MessagesIntact, "the result of call_2 was sent as the result of call_1");
    }

    #[test]
    fn a_copy_must_show_that_it_is_a_quotation() {
        story(|sent| sent.insert(2, note(&format!("You said: {}", sent[1].text()))))
            .passes(MessagesIntact);
        story(|sent| sent.insert(0, sent[0].clone()))
            .fails(MessagesIntact, "#1 user was sent twice");
        story(|sent| sent[1] = note(sent[1].text()))
            .fails(MessagesIntact, "in the role of the user");
    }

    #[test]
    fn the_newest_calls_keep_their_arguments() {
        for stub in ["{}", r#"{"input":"[hidden]"}"#] {
            story(|sent| retext(&mut sent[5], |_| stub.into()))
                .fails(MessagesIntact, "lost its arguments");
        }
    }

    #[test]
    fn a_cut_must_be_marked() {
        for at in [0, 7] {
            story(|sent| retext(&mut sent[at], |it| format!("{it:.200} [...]")))
                .passes(MessagesIntact);
            story(|sent| retext(&mut sent[at], |it| format!("{it:.200}")))
                .fails(MessagesIntact, "lost the end of its text, and no text says so");
        }
    }

    #[test]
    fn a_reply_may_not_outlive_its_prompt_behind_an_older_one() {
        story(|sent| drop(sent.remove(0))).passes(MessagesIntact);
        story(|sent| sent[2] = note("[One message is left out.]")).passes(MessagesIntact);
        story(|sent| drop(sent.remove(2)))
            .fails(MessagesIntact, "#3 user is gone, so #4 assistant seems to answer #1");
    }
}
