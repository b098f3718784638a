//! The bugs that edit the messages of a request, given the history and the one before it.

use overbrim_kernel::{Kind, Message, SUMMARY_HEADER};
use rustc_hash::FxHashSet;

use super::Bug;
use crate::scenario::script::CLIENT_SUMMARY;

pub(super) struct Seen<'a> {
    pub history: &'a [Message],
    /// The history of the last request before this one.
    pub earlier: &'a [Message],
    /// A rung other than the cap has fired.
    pub is_urgent: bool,
}

fn is(kind: Kind) -> impl Fn(&Message) -> bool {
    move |message| *message.kind() == kind
}

fn is_result(message: &Message) -> bool {
    matches!(message.kind(), Kind::ToolResult(_))
}

fn find<'a>(messages: &'a [Message], like: &Message) -> Option<&'a Message> {
    messages.iter().find(|message| message.id() == like.id())
}

pub(super) fn spoil(
    bug: Bug,
    Seen { history, earlier, is_urgent }: Seen,
    messages: &mut Vec<Message>,
) {
    let (is_system, is_user) = (is(Kind::System), is(Kind::User));
    let prompt = history.iter().rposition(&is_user);
    let is_prompt = |message: &Message| prompt.is_some_and(|at| history[at].id() == message.id());
    let before_prompt = messages.iter().position(is_prompt).unwrap_or(0);
    let note = |kind, text: &str| Message::new("note", kind, text);
    match bug {
        Bug::DeleteEverything => messages.retain(is_system),
        Bug::DeleteAllHistory => {
            messages.retain(|message| is_system(message) || is_prompt(message))
        }
        Bug::SystemTextDropped if is_urgent => messages.retain(|message| !is_system(message)),
        Bug::HandoffWithoutNote => {
            messages.retain(|message| !message.text().starts_with("[Fresh context"))
        }
        Bug::SummariesDropped if is_urgent => {
            messages.retain(|message| !message.text().starts_with(SUMMARY_HEADER))
        }
        Bug::OpenReasoningDropped if is_urgent => {
            messages.retain(|message| !matches!(message.kind(), Kind::Reasoning(_)))
        }
        Bug::TrailingAssistantNote if is_urgent => {
            messages.push(note(Kind::Assistant, "I shall go on."))
        }
        Bug::ClientSummaryDropped => {
            messages.retain(|message| !message.text().starts_with(CLIENT_SUMMARY))
        }
        Bug::RolesDoNotAlternate => messages.insert(before_prompt, note(Kind::User, "Be brief.")),
        Bug::OpensWithTheAssistant => {
            let start = messages.iter().take_while(|message| is_system(message)).count();
            messages.insert(start, note(Kind::Assistant, "Hello."));
        }
        Bug::RewindIgnored => {
            let undone = earlier.iter().skip(history.len()).find(|message| is_user(message));
            messages
                .splice(before_prompt..before_prompt, undone.map(|it| note(Kind::User, it.text())));
        }
        Bug::TaskDroppedAtInterjection => {
            let before = &history[..prompt.unwrap_or(0)];
            let task = before
                .iter()
                .rfind(|it| is_user(it))
                .filter(|_| before.last().is_some_and(is_result));
            messages.retain(|message| task.is_none_or(|task| task.id() != message.id()));
        }
        Bug::ResultsSwapped => {
            for batch in messages.chunk_by_mut(|a, b| is_result(a) && is_result(b)) {
                let kinds: Vec<Kind> = batch.iter().rev().map(|it| it.kind().clone()).collect();
                for (result, kind) in
                    batch.iter_mut().zip(kinds).filter(|(it, kind)| it.kind() != kind)
                {
                    *result = Message::new(result.id(), kind, result.text().clone())
                        .with_images(result.images().to_vec());
                }
            }
        }
        Bug::CallIdsTakenForUnique => {
            let mut seen = FxHashSet::default();
            messages.retain(|it| {
                !is_result(it) || seen.insert(it.kind().tool().map(|tool| tool.call_id.clone()))
            });
        }
        Bug::LateSystemTextProtected => {
            let late =
                history.iter().skip_while(|message| is_system(message)).filter(|it| is_system(it));
            for whole in late {
                messages.retain(|message| message.id() != whole.id());
                let start = messages.iter().take_while(|message| is_system(message)).count();
                messages.insert(start, whole.clone());
            }
        }
        Bug::NewResultsCleared
        | Bug::EditIgnored
        | Bug::ClearedResultsRestored
        | Bug::ArgumentsTakenForOneString => {
            for message in messages {
                let (now, then) = (find(history, message), find(earlier, message));
                let old = then
                    .filter(|&then| now.is_some_and(|now| now != then))
                    .map(|then| then.text().as_str());
                let text = match (bug, message.kind()) {
                    (Bug::NewResultsCleared, Kind::ToolResult(_)) if then.is_none() => {
                        Some("[cleared]")
                    }
                    (Bug::EditIgnored, Kind::User)
                    | (Bug::ClearedResultsRestored, Kind::ToolResult(_)) => old,
                    (Bug::ArgumentsTakenForOneString, Kind::ToolCall(tool))
                        if !["decompress", "read"].contains(&&*tool.name) =>
                    {
                        now.filter(|call| !call.text().starts_with(r#"{"input""#)).map(|_| "{}")
                    }
                    _ => None,
                };
                if let Some(text) = text {
                    *message = message.clone().with_text(text);
                }
            }
        }
        _ => {}
    }
}
