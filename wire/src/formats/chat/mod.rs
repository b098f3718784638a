//! OpenAI Chat Completions.

mod read;
mod relay;
mod write;

use overbrim_kernel::Image;
use serde_json::{Value, json};

use super::openai;
use crate::read::{Fault, Node, Reader};
use crate::{
    ApiError, Endpoint, Event, Format, ModelRequest, OutputRule, Profile, Reply, Route, Target,
    Wire,
};

pub struct ChatCompletions;

impl Wire for ChatCompletions {
    fn profile(&self) -> Profile {
        Profile {
            history: "messages",
            header: None,
            overflow: "openai",
            output: OutputRule::Reserved,
            caching: openai::CACHING,
        }
    }

    fn route(&self, target: &Target) -> Option<Route> {
        ((target.method, target.path) == ("POST", "/chat/completions"))
            .then(|| Route::new(Format::Chat, Endpoint::Generate))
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

    /// With the window as vLLM names it.
    fn model_fields(&self, id: &str, window: u64) -> Value {
        json!({ "id": id, "object": "model", "created": 0, "owned_by": "overbrim", "max_model_len": window })
    }

    fn model_list_fields(&self, model: &Value) -> Value {
        json!({ "object": "list", "data": [model] })
    }

    fn fault(&self, fault: Fault, node: &Node) -> ApiError {
        openai::fault(fault, node)
    }

    fn overflow(&self, window: u64, input: u64, output: u64) -> String {
        let limit = format!("This model's maximum context length is {window} tokens.");
        if input > window {
            return format!(
                "{limit} However, your messages resulted in {input} tokens. Please reduce the \
                 length of the messages."
            );
        }
        format!(
            "{limit} However, you requested {} tokens ({input} in the messages, {output} in the \
             completion). Please reduce the length of the messages or completion.",
            input + output
        )
    }
}
