//! What a request says, whatever its format.

use std::collections::{BTreeMap, BTreeSet};

use overbrim_kernel::{Message, Text};
use serde_json::{Map, Value};

use crate::{ApiError, Endpoint, Format};

#[derive(Debug, Clone, Default)]
pub struct ModelRequest {
    pub format: Format,
    pub endpoint: Endpoint,
    pub model: String,
    /// Ids are derived from content. Text may be empty.
    pub messages: Vec<Message>,
    /// The provider's price for the images of a message, by the message's id.
    pub image_tokens: BTreeMap<String, u64>,
    /// The functions that a reply may call by name, with JSON arguments.
    pub tools: Vec<ToolSpec>,
    pub tool_choice: ToolChoice,
    /// The request spells its choice out, even if that is the default.
    pub has_tool_choice: bool,
    /// Every tool definition that the model is shown, callable or not, as one JSON text.
    pub schemas: Option<Text>,
    /// Whatever else the model is shown: the names of speakers, and the schema of its output.
    pub other_text: String,
    /// The JSON Schema that the reply's text has to fit.
    pub output_schema: Option<Value>,
    pub max_output: Option<u64>,
    pub stop_sequences: Vec<String>,
    pub stream: bool,
    /// Whether a stream reports usage, where the client has to ask for that.
    pub include_usage: bool,
    /// What the provider is asked to do to the history, in order.
    pub edits: Vec<ContextEdit>,
    /// It is the provider's own request for a summary, made to compact a history.
    pub is_compaction: bool,
    /// Where only marked prefixes are cached: for each mark, the number of messages up to it.
    pub cache_marks: Option<Vec<usize>>,
    /// The first rule of the provider that the history breaks, as when a call has no result.
    pub invalid: Option<ApiError>,
    /// The fields that the reply repeats.
    pub echoed: Map<String, Value>,
}

impl ModelRequest {
    /// Takes out the messages at `indices`.
    pub fn remove(&mut self, indices: &BTreeSet<usize>) {
        let mut all = 0..;
        self.messages.retain(|_| all.next().is_some_and(|index| !indices.contains(&index)));
        for mark in self.cache_marks.iter_mut().flatten() {
            *mark -= indices.range(..*mark).count();
        }
    }
}

/// Whether the reply may, or must, call a tool.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum ToolChoice {
    #[default]
    Auto,
    Forbidden,
    Any,
    Named(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    /// The JSON Schema of its arguments, or null.
    pub schema: Value,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ContextEdit {
    /// Drops the reasoning of all but the newest turns that have any.
    ClearReasoning {
        keep_turns: u64,
    },
    ClearToolUses(ClearToolUses),
    /// Replaces a history of more than `over` tokens with a summary. With no figure, any history.
    Compact {
        over: Option<u64>,
        instructions: Option<String>,
        then_stop: bool,
    },
    /// Drops the oldest messages of a request that does not fit.
    Truncate,
}

/// Puts a stub in place of old tool results.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClearToolUses {
    pub trigger: Trigger,
    pub keep: u64,
    /// Nothing is cleared unless this many tokens go.
    pub least_tokens: u64,
    pub excluded_tools: Vec<String>,
    /// The tools whose arguments go too. `None` stands for all of them.
    pub arguments_of: Option<Vec<String>>,
}

/// The figure that a request has to exceed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    Tokens(u64),
    ToolUses(u64),
}
