//! The users' own message formats, for a subject whose hello names one.

pub mod image;
mod read;
#[cfg(test)]
mod tests;
pub mod write;

use overbrim_kernel::{Kind, Message, Role};
use serde::Deserialize;
use serde_json::Value;

use crate::play::subject::identify::PartialMessage;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Openai,
    Anthropic,
    Langchain,
    AiSdk,
}

/// A history as a format has it.
pub struct Chat<'a> {
    format: Format,
    /// What the format keeps apart from its messages.
    pub system: &'a [Message],
    /// One for each message of the format.
    pub groups: Vec<&'a [Message]>,
}

impl<'a> Chat<'a> {
    pub fn new(format: Format, history: &'a [Message]) -> Self {
        let is_apart =
            |message: &&Message| format == Format::Anthropic && *message.kind() == Kind::System;
        let (system, rest) = history.split_at(history.iter().take_while(is_apart).count());
        let batches_results = matches!(format, Format::Anthropic | Format::AiSdk);
        let goes_on = |a: &Message, b: &Message| match (a.kind(), b.kind()) {
            (Kind::ToolResult(_), Kind::ToolResult(_)) => batches_results,
            (Kind::Reasoning(_), next) => next.role() == Role::Assistant,
            (last, next) => last.role() == Role::Assistant && matches!(next, Kind::ToolCall(_)),
        };
        Self { format, system, groups: rest.chunk_by(goes_on).collect() }
    }

    /// How many of the format's messages it starts with that `earlier` started with.
    pub fn shared_start(&self, earlier: &[Message]) -> usize {
        let earlier = Chat::new(self.format, earlier).groups;
        self.groups.iter().zip(earlier).take_while(|(a, b)| *a == b).count()
    }

    /// The messages after the first `kept`.
    pub fn write(&self, kept: usize, has_parts: bool) -> Vec<Value> {
        self.groups[kept..]
            .iter()
            .map(|group| write::message(self.format, group, has_parts))
            .collect()
    }

    /// Each item is a message, a list of messages, or the place of one in this chat.
    pub fn read(&self, items: Vec<Value>) -> Result<Vec<PartialMessage>, String> {
        let mut reader = read::Reader::new(&self.groups);
        let mut sent = Vec::new();
        for (index, item) in items.into_iter().enumerate() {
            let placed = |fault| format!("item {index} of what you returned {fault}");
            if let Some(place) = item.as_u64() {
                let group = self.groups.get(place as usize);
                let group = group.ok_or_else(|| placed(format!("is {place}, past the history")))?;
                sent.extend(group.iter().map(PartialMessage::from));
            } else {
                for message in item.as_array().map_or(std::slice::from_ref(&item), Vec::as_slice) {
                    sent.extend(reader.message(message).map_err(placed)?);
                }
            }
        }
        Ok(sent)
    }
}
