//! Gemini's `generateContent`.

mod errors;
mod read;
mod relay;
mod settings;
mod signature;
mod write;

use overbrim_kernel::Image;
use serde_json::{Value, json};

use crate::read::{Fault, Node, Reader, image};
use crate::relay::snake_case;
use crate::{
    ApiError, Caching, Endpoint, Event, Format, ModelRequest, OutputRule, Profile, Refusal, Reply,
    Route, Target, Wire,
};

pub struct GenerateContent;

impl Wire for GenerateContent {
    fn profile(&self) -> Profile {
        Profile {
            history: "contents",
            header: Some("x-goog-api-key"),
            overflow: "gemini",
            output: OutputRule::Separate,
            caching: Caching { least: 1_024, step: 1, is_apart: false },
        }
    }

    fn route(&self, target: &Target) -> Option<Route> {
        let unsupported = Route::new(Format::Gemini, Endpoint::Unsupported);
        if target.path.starts_with("/cachedContents") {
            return Some(unsupported);
        }
        let named = target.path.strip_prefix("/models/").filter(|_| target.method == "POST")?;
        let named = named.replace("%3A", ":");
        let (model, method) = named.rsplit_once(':')?;
        let (endpoint, stream) = match method {
            "generateContent" => (Endpoint::Generate, false),
            "streamGenerateContent" if target.parameter("alt") == Some("sse") => {
                (Endpoint::Generate, true)
            }
            "countTokens" => (Endpoint::Count, false),
            _ => return Some(unsupported),
        };
        Some(Route { format: Format::Gemini, endpoint, model: Some(model.into()), stream })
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

    fn image_tokens(&self, picture: &Image, model: &str) -> u64 {
        if is_third_generation(model) {
            return 1_120;
        }
        258 * image::tiles(image::scaled(picture, 3_072, 3_072), 768)
    }

    fn count_body(&self, _: &ModelRequest, _: u64, after: u64) -> Value {
        json!({ "totalTokens": after })
    }

    fn model_fields(&self, id: &str, window: u64) -> Value {
        json!({
            "name": format!("models/{id}"),
            "displayName": id,
            "inputTokenLimit": window,
            "supportedGenerationMethods": ["generateContent", "countTokens"],
        })
    }

    fn model_list_fields(&self, model: &Value) -> Value {
        json!({ "models": [model] })
    }

    fn fault(&self, fault: Fault, node: &Node) -> ApiError {
        errors::fault(fault, node)
    }

    fn overflow(&self, window: u64, input: u64, _: u64) -> String {
        format!(
            "The input token count ({input}) exceeds the maximum number of tokens allowed ({window})."
        )
    }

    fn refusal(&self, refusal: Refusal, _: &str) -> Option<ApiError> {
        Some(errors::refusal(refusal))
    }

    fn error_body(&self, error: &ApiError) -> Value {
        errors::body(error)
    }
}

/// The field `name`, which the API takes in camel case and in snake case.
fn field<'a>(node: &Node<'a>, name: &'static str) -> Node<'a> {
    let as_named = node.get(name);
    if !as_named.is_absent() {
        return as_named;
    }
    let in_snake_case = node.get(snake_case(name));
    if in_snake_case.is_absent() { as_named } else { in_snake_case }
}

/// Gemini 3 and later have one price for an image, and want their calls back with signatures.
fn is_third_generation(model: &str) -> bool {
    let version = model.strip_prefix("gemini-").and_then(|rest| rest.split(['.', '-']).next());
    version.and_then(|major| major.parse::<u8>().ok()).is_some_and(|major| major >= 3)
}
