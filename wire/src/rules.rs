//! The histories that providers reject, whatever their size. The readers of all formats, the
//! simulated provider and the judge share this one list.

use std::collections::BTreeMap;

use overbrim_kernel::{Kind, Message, Role};
use serde::de::IgnoredAny;

/// Each names a call by its id.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("tool result {0:.40} has no call before it")]
    Orphan(String),
    #[error("tool call {0:.40} has no result")]
    Unanswered(String),
    #[error("tool call ids must be unique: {0:.40} stands twice")]
    Twice(String),
    #[error("the arguments of tool call {0:.40} are not JSON: {1}")]
    NotJson(String, String),
    #[error("reasoning is sent without the reply or the call that it led to")]
    LoneReasoning,
    #[error("a message of the {0} is empty")]
    Empty(&'static str),
    #[error("the request has no message to answer")]
    NothingToAnswer,
}

/// A rule that is broken, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{rule}")]
pub struct Broken<At> {
    pub rule: Malformed,
    pub at: At,
}

/// The calls that await their results, each with its place.
#[derive(Debug, Default)]
pub struct OpenCalls<At>(BTreeMap<String, At>);

impl<At: Clone> OpenCalls<At> {
    pub fn open(&mut self, id: &str, at: At) -> Result<(), Broken<At>> {
        match self.0.insert(id.to_owned(), at.clone()) {
            Some(_) => Err(Broken { rule: Malformed::Twice(id.to_owned()), at }),
            None => Ok(()),
        }
    }

    pub fn answer(&mut self, id: &str, at: At) -> Result<(), Broken<At>> {
        self.0
            .remove(id)
            .map(drop)
            .ok_or_else(|| Broken { rule: Malformed::Orphan(id.to_owned()), at })
    }

    /// From here on, it is too late to answer the calls so far.
    pub fn close(&mut self) -> Result<(), Broken<At>> {
        let first = std::mem::take(&mut self.0).pop_first();
        first.map_or(Ok(()), |(id, at)| Err(Broken { rule: Malformed::Unanswered(id), at }))
    }

    pub fn is_open(&self, id: &str) -> bool {
        self.0.contains_key(id)
    }
}

pub fn check_arguments(id: &str, arguments: &str) -> Result<(), Malformed> {
    let parsed = serde_json::from_str::<IgnoredAny>(arguments);
    parsed.map(drop).map_err(|cause| Malformed::NotJson(id.to_owned(), cause.to_string()))
}

/// Whether `message` is reasoning that leads to nothing.
pub fn is_lone_reasoning(message: &Message, next: Option<&Message>) -> bool {
    matches!(message.kind(), Kind::Reasoning(_))
        && next.is_none_or(|next| next.kind().role() != Role::Assistant)
}

/// Holds a request, or its end from a user message on, to the rules of the strictest provider.
/// The error has the first fault, with the place of its message.
pub fn check<'a>(messages: impl IntoIterator<Item = &'a Message>) -> Result<(), Broken<usize>> {
    let (mut calls, mut is_answering, mut has_more_than_system) =
        (OpenCalls::default(), false, false);
    let mut messages = messages.into_iter().enumerate().peekable();
    while let Some((at, message)) = messages.next() {
        let (kind, text) = (message.kind(), message.text());
        has_more_than_system |= *kind != Kind::System;
        match kind {
            Kind::ToolResult(tool) => calls.answer(&tool.call_id, at)?,
            _ if is_answering || kind.role() != Role::Assistant => calls.close()?,
            _ => {}
        }
        is_answering = matches!(kind, Kind::ToolResult(_));
        if let Kind::ToolCall(tool) = kind {
            calls.open(&tool.call_id, at)?;
            check_arguments(&tool.call_id, text).map_err(|rule| Broken { rule, at })?;
        }
        // Redacted reasoning is all signature.
        let has_more = !message.images().is_empty() || matches!(kind, Kind::Reasoning(Some(_)));
        if text.trim_start().is_empty() && !has_more {
            return Err(Broken { rule: Malformed::Empty(kind.label()), at });
        }
        if is_lone_reasoning(message, messages.peek().map(|&(_, next)| next)) {
            return Err(Broken { rule: Malformed::LoneReasoning, at });
        }
    }
    if has_more_than_system {
        calls.close()
    } else {
        Err(Broken { rule: Malformed::NothingToAnswer, at: 0 })
    }
}

#[cfg(test)]
mod tests {
    use overbrim_kernel::Tool;

    use super::*;

    /// `u` is the user, `t` assistant text, `r` reasoning, `A` a call and `a` its result.
    fn broken_at(shape: &str) -> Option<usize> {
        let message = |letter: char| {
            let tool = Tool::new("bash", letter.to_ascii_lowercase().to_string());
            let kind = match letter {
                'u' => Kind::User,
                't' => Kind::Assistant,
                'r' => Kind::Reasoning(None),
                'A'..='Z' => Kind::ToolCall(tool),
                _ => Kind::ToolResult(tool),
            };
            Message::new("", kind, "{}")
        };
        check(&shape.chars().map(message).collect::<Vec<_>>()).err().map(|broken| broken.at)
    }

    #[test]
    fn calls_pair_up_with_results_and_reasoning_leads_to_a_reply() {
        for sound in ["u", "utABbaAatu", "uAta", "urrAartu"] {
            assert_eq!(broken_at(sound), None, "{sound}");
        }
        let broken = ["", "ua", "uA", "uAua", "uABatb", "uAaa", "uAAa", "uru", "uAar"];
        assert_eq!(broken.map(broken_at), [0, 1, 1, 1, 2, 3, 2, 1, 3].map(Some));
    }
}
