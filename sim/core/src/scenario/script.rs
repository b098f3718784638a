//! What the user and the model will say: the form in which scenarios and transcripts are played.

use std::sync::Arc;

use overbrim_kernel::{Image, Text};

/// How a client opens its own summary.
pub const CLIENT_SUMMARY: &str = "The client has summarised the conversation so far:";

/// One user turn.
#[derive(Debug, Clone, Default)]
pub struct Exchange {
    pub user: Text,
    pub images: Vec<Image>,
    /// The model's replies in order. Each is the answer to one request.
    pub rounds: Vec<Round>,
    pub asides: Asides,
}

/// What is said in a turn beside the user's message and the replies to it.
#[derive(Debug, Clone, Default)]
pub struct Asides {
    /// The new text of the message that the step edits.
    pub edited: Option<Text>,
    pub system: Option<Text>,
    pub interjection: Option<Text>,
}

/// One reply of the model. Its calls form one parallel batch.
#[derive(Debug, Clone, Default)]
pub struct Round {
    pub reasoning: Option<Reasoning>,
    pub say: Option<Text>,
    pub calls: Vec<Call>,
}

#[derive(Debug, Clone)]
pub struct Reasoning {
    pub text: Text,
    pub signature: Option<Arc<str>>,
}

/// A tool call, and what the tool will return.
#[derive(Debug, Clone)]
pub struct Call {
    pub name: Arc<str>,
    /// Unique in its batch.
    pub id: Arc<str>,
    /// JSON.
    pub args: Text,
    pub result: Text,
    pub images: Vec<Image>,
}
