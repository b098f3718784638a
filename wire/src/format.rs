//! What a wire format has to say for itself.

use overbrim_kernel::Image;
use serde_json::{Value, json};

use crate::read::{Fault, Node, Reader};
use crate::{ApiError, Event, ModelRequest, Refusal, Reply, Route, Store, Target};

/// One provider's way of asking and answering.
pub trait Wire: Sync {
    fn profile(&self) -> Profile;

    /// What `target` asks for, if its path is one of this format's.
    fn route(&self, target: &Target) -> Option<Route>;

    /// Reads a body to its end, past any fault.
    fn read_into(&self, reader: &mut Reader, body: &Node);

    fn image_tokens(&self, image: &Image, model: &str) -> u64;

    fn reply_body(&self, request: &ModelRequest, reply: &Reply) -> Value;

    /// The whole stream of a reply.
    fn reply_events(&self, request: &ModelRequest, reply: &Reply) -> Vec<Event>;

    /// The answer to a request for a count, given the tokens before and after the request's edits.
    fn count_body(&self, _: &ModelRequest, _before: u64, after: u64) -> Value {
        json!({ "input_tokens": after })
    }

    /// The fields by which this format describes a model.
    fn model_fields(&self, _id: &str, _window: u64) -> Value {
        json!({})
    }

    /// The fields of a list that holds `model` alone.
    fn model_list_fields(&self, _model: &Value) -> Value {
        json!({})
    }

    /// The provider's words for a fault at `node`.
    fn fault(&self, fault: Fault, node: &Node) -> ApiError;

    /// Its words for `input` tokens, with the `output` that counts beside them, over `window`.
    fn overflow(&self, window: u64, input: u64, output: u64) -> String;

    /// Its words for any other refusal, where they differ from those of OpenAI.
    fn refusal(&self, _: Refusal, _model: &str) -> Option<ApiError> {
        None
    }

    /// The body that goes with the error's status.
    fn error_body(&self, error: &ApiError) -> Value;

    /// The whole stream of a request that fails after its status 200 has gone out.
    /// `serial` is as in a [`Reply`].
    fn error_events(&self, _: &ModelRequest, error: &ApiError, _serial: u64) -> Vec<Event> {
        vec![Event::unnamed(self.error_body(error))]
    }

    /// The body with the stored history put in, if it refers to any.
    fn restore(&self, _body: &Value, _: &mut Store) -> Result<Option<Value>, ApiError> {
        Ok(None)
    }

    /// Stores what later requests may refer to. `body` is as it was sent.
    fn record(&self, _body: &Value, _: &ModelRequest, _: &Reply, _: &mut Store) {}

    /// Answers a request to [`Endpoint::Stored`](crate::Endpoint::Stored).
    fn stored(&self, target: &Target, _body: &Value, _: &mut Store) -> Result<Value, ApiError> {
        Err(ApiError::unsupported(target.path))
    }
}

/// A format's names, and how its provider behaves unless a user says otherwise.
#[derive(Debug, Clone, Copy)]
pub struct Profile {
    /// The key of the history in a body.
    pub history: &'static str,
    /// A header that only this provider's clients send.
    pub header: Option<&'static str>,
    /// A style of `--overflow`.
    pub overflow: &'static str,
    pub output: OutputRule,
    pub caching: Caching,
}

/// How output stands to the window.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutputRule {
    /// The input and the requested output have to fit together.
    Reserved,
    /// Only the input has to fit, and the reply stops when the window is full.
    UntilFull,
    /// The window is for input alone.
    Separate,
}

/// What a provider reports of a prefix that it has seen before.
#[derive(Debug, Clone, Copy)]
pub struct Caching {
    /// A shorter prefix is not cached.
    pub least: u64,
    /// Hits come in multiples of this.
    pub step: u64,
    /// Whether the input figure leaves cached tokens out.
    pub is_apart: bool,
}

impl Caching {
    pub fn of(self, prefix: u64) -> u64 {
        if prefix < self.least { 0 } else { prefix - prefix % self.step }
    }
}
