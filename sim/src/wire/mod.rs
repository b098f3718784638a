//! The three formats in which agents talk to providers. There is no HTTP here.

mod error;
mod read;

pub(crate) use error::ApiError;
pub(crate) use read::{Reading, Request, ToolSpec};

/// A provider's wire format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    /// OpenAI Chat Completions.
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Anthropic,
}
