//! A reader for each format. To add one, write its file and list it in `READERS`.

mod ai_sdk;
pub(super) mod aider;
mod atif;
mod branch;
mod claude_code;
mod cline;
mod codex;
mod continue_dev;
mod gemini_cli;
mod gen_ai;
mod har;
mod inspect;
mod langchain;
mod langfuse;
mod llamaindex;
mod opencode;
mod openhands;
mod openhands_sdk;
mod otel;
mod pi;
mod plain;
mod reply;
mod requests;
mod sharegpt;
mod swe_agent;
#[cfg(test)]
mod tests;
mod wrapped;

use super::RecordingError;
use super::conversation::Conversation;
use super::log::Log;

type Read<T = ()> = Result<T, RecordingError>;

struct Reader {
    name: &'static str,
    /// Looks for what is peculiar to the format.
    fits: fn(&Log) -> bool,
    read: fn(&Log, &mut Conversation) -> Read,
}

/// The first that fits reads the log.
const READERS: [Reader; 21] = [
    har::READER,
    langfuse::READER,
    otel::READER,
    atif::READER,
    codex::READER,
    claude_code::READER,
    pi::READER,
    gemini_cli::READER,
    opencode::READER,
    openhands::READER,
    openhands_sdk::READER,
    swe_agent::READER,
    sharegpt::READER,
    langchain::READER,
    ai_sdk::READER,
    cline::READER,
    continue_dev::READER,
    inspect::READER,
    llamaindex::READER,
    gen_ai::READER,
    wrapped::READER,
];

pub(super) fn fits(log: &Log) -> bool {
    plain::fits(log) || READERS.iter().any(|reader| (reader.fits)(log))
}

/// Reads `log` into `out`, and names its format.
pub(super) fn read(log: &Log, out: &mut Conversation) -> Read<&'static str> {
    match READERS.iter().find(|reader| (reader.fits)(log)) {
        Some(reader) => (reader.read)(log, out).map(|()| reader.name),
        None => plain::read(log, out),
    }
}
