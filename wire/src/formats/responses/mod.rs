//! OpenAI Responses.

mod compaction;
mod conversations;
mod items;
mod read;
mod relay;
mod state;
mod write;

use overbrim_kernel::Image;
use serde_json::{Value, json};

use super::openai;
use crate::read::{Fault, Node, Reader};
use crate::{
    ApiError, Endpoint, Event, Format, ModelRequest, OutputRule, Profile, Reply, Route, Store,
    Target, Wire,
};

/// OpenAI refuses a lower limit.
const LEAST_OUTPUT: u64 = 16;

pub struct Responses;

impl Wire for Responses {
    fn profile(&self) -> Profile {
        Profile {
            history: "input",
            header: None,
            overflow: "stream",
            output: OutputRule::Reserved,
            caching: openai::CACHING,
        }
    }

    fn route(&self, target: &Target) -> Option<Route> {
        let endpoint = match (target.method, &target.segments()[..]) {
            ("POST", ["responses"]) => Endpoint::Generate,
            ("POST", ["responses", "input_tokens"]) => Endpoint::Count,
            ("POST", ["responses", "compact"]) => Endpoint::Compact,
            (_, ["responses", _, ..] | ["conversations", ..]) => Endpoint::Stored,
            _ => return None,
        };
        Some(Route::new(Format::Responses, endpoint))
    }

    fn read_into(&self, reader: &mut Reader, body: &Node) {
        read::request(reader, body);
    }

    fn reply_body(&self, request: &ModelRequest, reply: &Reply) -> Value {
        write::body(request, reply)
    }

    fn reply_events(&self, request: &ModelRequest, reply: &Reply) -> Vec<Event> {
        write::events(request, reply)
    }

    fn image_tokens(&self, image: &Image, _: &str) -> u64 {
        openai::image_tokens(image)
    }

    fn error_body(&self, error: &ApiError) -> Value {
        openai::error_body(error)
    }

    fn count_body(&self, _: &ModelRequest, _: u64, after: u64) -> Value {
        json!({ "object": "response.input_tokens", "input_tokens": after })
    }

    fn fault(&self, fault: Fault, node: &Node) -> ApiError {
        let message = match fault {
            Fault::Unanswered(id) => format!("No tool output found for function call {id:.80}."),
            Fault::Orphan(id) => {
                format!("No tool call found for function call output with call_id {id:.80}.")
            }
            _ => return openai::fault(fault, node),
        };
        ApiError::new(400, message).with_param("input")
    }

    fn overflow(&self, _: u64, _: u64, _: u64) -> String {
        "Your input exceeds the context window of this model. Please adjust your input and try again."
            .into()
    }

    fn error_events(&self, request: &ModelRequest, error: &ApiError, serial: u64) -> Vec<Event> {
        write::failure(request, error, serial)
    }

    fn restore(&self, body: &Value, store: &mut Store) -> Result<Option<Value>, ApiError> {
        state::restore(body, store)
    }

    fn record(&self, body: &Value, request: &ModelRequest, reply: &Reply, store: &mut Store) {
        state::record(body, &write::body(request, reply), store);
    }

    fn stored(&self, target: &Target, body: &Value, store: &mut Store) -> Result<Value, ApiError> {
        match &target.segments()[..] {
            ["conversations", rest @ ..] => conversations::answer(target, rest, body, store),
            _ => state::answer(target, store),
        }
    }
}
