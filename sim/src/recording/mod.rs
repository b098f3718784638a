//! Recorded conversations, turned into exchanges that can be played again.
//!
//! A file becomes JSON records, the reader that knows their shape turns them into flat messages
//! with the help of the wire formats, and those are mended into exchanges.

mod choice;
mod conversation;
mod log;
mod plan;
mod readers;
mod records;
mod refusal;
mod repair;
mod repairs;
mod source;
#[cfg(test)]
mod tests;
mod wrappers;

use std::num::NonZeroUsize;
use std::path::Path;

use overbrim_kernel::Text;
pub use source::Source;

use self::choice::Choice;
use self::conversation::Conversation;
use self::readers::aider;
use self::repairs::Repair;
use crate::scenario::script::Exchange;

/// A recorded conversation, mended so that every exchange is well formed.
#[derive(Debug, Clone)]
pub struct Recording {
    /// What kind of file it was, for people.
    pub format: &'static str,
    /// Where in the file it was found, and which it is of several. Empty if there is nothing to say.
    pub origin: String,
    pub system: Option<Text>,
    /// The tool definitions, as JSON.
    pub schemas: Option<Text>,
    pub exchanges: Vec<Exchange>,
    /// One counted line for each kind of repair.
    pub repairs: Vec<String>,
}

/// Why a file cannot be replayed, and what to do about it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct RecordingError {
    pub line: Option<usize>,
    pub message: String,
}

impl RecordingError {
    fn new(message: impl Into<String>) -> Self {
        Self { line: None, message: message.into() }
    }
}

/// Tells a recording from a scenario by its name, for the commands that take either.
pub fn is_recording(path: &Path) -> bool {
    let is = |wanted| path.extension().is_some_and(|found| found.eq_ignore_ascii_case(wanted));
    ["json", "jsonl", "ndjson", "har", "traj", "md"].into_iter().any(is)
}

/// Reads a conversation in any known format, which it tells by the content.
pub fn parse(source: &str) -> Result<Recording, RecordingError> {
    parse_one(source, None)
}

/// Of several conversations, it reads the one that is `wanted`, or else the longest.
pub fn parse_one(source: &str, wanted: Option<NonZeroUsize>) -> Result<Recording, RecordingError> {
    let source = source.trim_start_matches(records::BYTE_ORDER_MARK);
    let mut conversation = Conversation::default();
    conversation.choice = Choice::new(wanted);
    let mut origin = String::new();
    let format = if aider::fits(source) {
        aider::read(source, &mut conversation);
        aider::NAME
    } else {
        let records = records::split(source, &mut conversation.repairs)
            .map_err(|error| refusal::of_text(source).unwrap_or(error))?;
        let all = wrappers::find(records, &mut conversation.repairs)?;
        conversation.repairs.add(Repair::OtherConversation, all.len() - 1);
        let found =
            conversation.choice.pick(all, |it| it.log.entries.len()).expect("one was found");
        if !found.place.is_empty() {
            origin = format!(", at {}", found.place);
        }
        readers::read(&found.log, &mut conversation)?
    };
    origin.extend(conversation.choice.finish()?.map(|which| format!(": {which}")));

    let (messages, schemas, mut repairs) = conversation.finish();
    if !messages.iter().any(repair::is_prompt) {
        return Err(refusal::no_prompt(format));
    }
    for text in messages.iter().map(|message| message.text()).chain(&schemas) {
        crate::base::input::check_runs(text).map_err(|error| RecordingError::new(error.message))?;
    }
    let (system, exchanges) = repair::mend(&messages, &mut repairs);
    Ok(Recording { format, origin, system, schemas, exchanges, repairs: repairs.lines() })
}
