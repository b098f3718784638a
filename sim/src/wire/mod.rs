//! The three formats in which agents talk to providers. There is no HTTP here.

mod error;
mod read;
mod write;

pub(crate) use error::ApiError;
pub(crate) use read::{Request, ToolChoice, ToolSpec};
pub(crate) use write::{Event, Reply, ToolCall, Usage};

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
