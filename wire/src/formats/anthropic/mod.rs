//! Anthropic Messages.

mod edits;
mod errors;
mod read;
mod relay;
mod write;

use overbrim_kernel::Image;
use serde_json::{Value, json};

use crate::read::{Fault, Node, Reader, image};
use crate::{
    ApiError, Caching, Endpoint, Event, Format, ModelRequest, OutputRule, Profile, Refusal, Reply,
    Route, Target, Wire,
};

/// The newest models scale an image down to this long side and this many tokens.
const MAX_IMAGE_SIDE: u64 = 2_576;
const MAX_IMAGE_TOKENS: u64 = 4_784;
const PATCH_SIDE: u64 = 28;

pub struct Messages;

impl Wire for Messages {
    fn profile(&self) -> Profile {
        Profile {
            history: "messages",
            header: Some("anthropic-version"),
            overflow: "anthropic",
            output: OutputRule::UntilFull,
            caching: Caching { least: 512, step: 1, is_apart: true },
        }
    }

    fn route(&self, target: &Target) -> Option<Route> {
        // Vertex names the model in the path.
        let hosted = target.path.strip_prefix("/publishers/anthropic/models/");
        if let Some((model, "rawPredict" | "streamRawPredict")) =
            hosted.and_then(|it| it.split_once(':'))
        {
            let endpoint =
                if model == "count-tokens" { Endpoint::Count } else { Endpoint::Generate };
            return Some(Route {
                model: Some(model.into()),
                ..Route::new(Format::Anthropic, endpoint)
            });
        }
        let endpoint = match (target.method, target.path) {
            ("POST", "/messages") => Endpoint::Generate,
            ("POST", "/messages/count_tokens") => Endpoint::Count,
            _ => return None,
        };
        Some(Route::new(Format::Anthropic, endpoint))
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

    fn image_tokens(&self, picture: &Image, _: &str) -> u64 {
        let at = |side| image::tiles(image::scaled(picture, side, side), PATCH_SIDE);
        (1..=MAX_IMAGE_SIDE).rev().map(at).find(|&tokens| tokens <= MAX_IMAGE_TOKENS).unwrap_or(1)
    }

    fn count_body(&self, request: &ModelRequest, before: u64, after: u64) -> Value {
        let mut count = json!({ "input_tokens": after });
        if !request.edits.is_empty() {
            count["context_management"] = json!({ "original_input_tokens": before });
        }
        count
    }

    fn model_fields(&self, id: &str, window: u64) -> Value {
        json!({
            "id": id,
            "type": "model",
            "display_name": id,
            "lifecycle": "active",
            "created_at": "1970-01-01T00:00:00Z",
            "max_input_tokens": window,
        })
    }

    fn model_list_fields(&self, model: &Value) -> Value {
        json!({ "data": [model], "has_more": false, "first_id": model["id"], "last_id": model["id"] })
    }

    fn fault(&self, fault: Fault, node: &Node) -> ApiError {
        errors::fault(fault, node)
    }

    fn overflow(&self, window: u64, input: u64, output: u64) -> String {
        errors::overflow(window, input, output)
    }

    fn refusal(&self, refusal: Refusal, model: &str) -> Option<ApiError> {
        Some(errors::refusal(refusal, model))
    }

    fn error_body(&self, error: &ApiError) -> Value {
        errors::body(error)
    }

    fn error_events(&self, _: &ModelRequest, error: &ApiError, _: u64) -> Vec<Event> {
        vec![Event::typed("error", errors::body(error))]
    }
}
