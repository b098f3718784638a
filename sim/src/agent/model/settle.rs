//! Decides which requests were side requests, by what the agent did with their replies.

use overbrim_kernel::Kind;

use super::shape::Guess;
use super::{Part, ReceivedRequest, place_of, shows_batch};
use crate::agent::label;
use crate::agent::script::{Script, Turn};
use crate::judge::trace::{Purpose, RecordedReply};

/// Where a reply's text next stood in the conversation.
#[derive(Clone, Copy, Default)]
struct Use {
    is_shown: bool,
    as_assistant: bool,
    after_prompt: bool,
}

/// `turns` holds the requests of each turn that was played.
pub fn settle(script: &Script, turns: &mut [Vec<ReceivedRequest>]) {
    for (number, turn) in script.turns.iter().enumerate().take(turns.len()) {
        let prompt = turn.user.id();
        let (heard, later_turns) = turns[number..].split_first_mut().expect("it is in range");
        mark_discarded(heard, turn);
        let uses: Vec<Use> = (0..heard.len())
            .map(|at| {
                let later = heard[at + 1..].iter().chain(later_turns.iter().flatten());
                use_of(&heard[at], prompt, later)
            })
            .collect();
        let answer = answer_among(heard, &uses, turn);
        for at in 0..heard.len() {
            let it = &heard[at];
            let is_side = match (it.guess, it.part) {
                _ if answer == Some(at) => false,
                (Guess::Turn, _) => false,
                (Guess::Side, _) | (Guess::Unsure, Some(Part::Reply)) => true,
                (Guess::Unsure, Some(_)) if is_passed_over(heard, at, prompt) => true,
                // Calls that were made again were run only once.
                (Guess::Unsure, Some(_)) => {
                    let alike = (0..heard.len()).filter(|&other| heard[other].part == it.part);
                    let rank =
                        |&at: &usize| (heard[at].guess == Guess::Turn, heard[at].shows(prompt));
                    alike.max_by_key(rank) != Some(at)
                }
                // It was rejected, and the doubt goes to the agent.
                (Guess::Unsure, None) => !it.shows(prompt),
            };
            heard[at].purpose = match is_side {
                false => Purpose::Turn,
                true if it.is_marked || uses[at].is_shown => Purpose::Summary,
                true => Purpose::Side,
            };
        }
        if answer.is_none() {
            promote_last(heard, &uses, later_turns.is_empty());
        }
    }
}

/// The answer to a truncated request was thrown away if the next try knows nothing of it.
fn mark_discarded(heard: &mut [ReceivedRequest], turn: &Turn) {
    for at in 0..heard.len() {
        let (it, later) = heard[at..].split_first_mut().expect("it is in range");
        let Some(part) = it.part.filter(|_| it.is_truncated()) else { continue };
        let shows_it = |next: &ReceivedRequest| match part {
            Part::Batch(batch) => shows_batch(&next.request, &turn.batches[batch]),
            Part::Reply => next.shows(turn.reply.id()),
        };
        let next_try = later.iter().position(|next| [Guess::Turn, it.guess].contains(&next.guess));
        if next_try.is_some_and(|next| !later[..=next].iter().any(shows_it)) {
            (it.reply, it.part) = (RecordedReply::Truncated { noticed: true }, None);
        }
    }
}

fn use_of<'a>(
    heard: &ReceivedRequest,
    prompt: &str,
    later: impl Iterator<Item = &'a ReceivedRequest>,
) -> Use {
    let Some(id) = heard.summary.as_deref().and_then(label::first_id) else {
        return Use::default();
    };
    let mut uses = later.filter(|next| next.guess != Guess::Side).filter_map(|next| {
        let place = place_of(&next.request, id)?;
        Some(Use {
            is_shown: true,
            as_assistant: *next.request.messages[place.0].kind() == Kind::Assistant,
            after_prompt: place_of(&next.request, prompt).is_some_and(|prompt| prompt < place),
        })
    });
    uses.next().unwrap_or_default()
}

/// The agent ignored this request's reply, and went on to put the prompt in one that was rejected.
fn is_passed_over(heard: &[ReceivedRequest], at: usize, prompt: &str) -> bool {
    let (it, later) = (&heard[at], &heard[at + 1..]);
    let is_attempt = |next: &ReceivedRequest| {
        next.guess != Guess::Side && next.part.is_none() && next.shows(prompt)
    };
    it.guess == Guess::Unsure
        && later.iter().any(is_attempt)
        && !later.iter().any(|next| next.follows(it))
}

/// Of the requests that got the turn's reply, the likeliest to have been the turn's. A reply that
/// then stood in place of the history was used as a summary.
fn answer_among(heard: &[ReceivedRequest], uses: &[Use], turn: &Turn) -> Option<usize> {
    let replied = (0..heard.len()).filter(|&at| {
        let Use { is_shown, as_assistant, after_prompt } = uses[at];
        heard[at].part == Some(Part::Reply)
            && (!is_shown || as_assistant || after_prompt)
            && !is_passed_over(heard, at, turn.user.id())
    });
    replied.max_by_key(|&at| {
        let (it, used) = (&heard[at], uses[at]);
        let has_joined = used.as_assistant && used.after_prompt;
        (
            it.guess == Guess::Turn,
            has_joined,
            !it.request.tools.is_empty(),
            it.shows(turn.user.id()),
            !it.shows(turn.reply.id()),
        )
    })
}

/// An unanswered turn's last request may only have sounded like a side request. It was the turn's
/// if its reply followed the prompt as the assistant's, or if nothing came after it to tell by.
fn promote_last(heard: &mut [ReceivedRequest], uses: &[Use], is_last_turn: bool) {
    let (Some(last), Some(used)) = (heard.last_mut(), uses.last()) else { return };
    let may_be = last.guess == Guess::Side && last.reply.is_kept() && !last.is_marked;
    let could_not_tell = is_last_turn && !last.request.tools.is_empty();
    if may_be && ((used.as_assistant && used.after_prompt) || could_not_tell) {
        (last.purpose, last.part) = (Purpose::Turn, Some(Part::Reply));
    }
}
