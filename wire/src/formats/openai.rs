//! What OpenAI's two formats share.

use overbrim_kernel::Image;
use serde_json::{Value, json};

use crate::read::{Fault, Node, Shape, image};
use crate::{ApiError, Caching};

pub const CACHING: Caching = Caching { least: 1_024, step: 128, is_apart: false };

pub fn image_tokens(picture: &Image) -> u64 {
    85 + 170 * image::tiles(image::scaled(picture, 2_048, 768), 512)
}

pub fn fault(fault: Fault, node: &Node) -> ApiError {
    let path = &node.path.to_string();
    let coded = |code, message| ApiError::new(400, message).with_code(code).with_param(path);
    let plain = |message| ApiError::new(400, message).with_param(path);
    match fault {
        Fault::NotJson(cause) => {
            ApiError::new(400, format!("We could not parse the JSON body of your request: {cause}"))
        }
        Fault::Missing => {
            coded("missing_required_parameter", format!("Missing required parameter: '{path}'."))
        }
        Fault::Not(shape) => {
            let expected = match shape {
                Shape::String => "a string",
                Shape::Integer => "an integer",
                Shape::Boolean => "a boolean",
                Shape::Array => "an array",
                Shape::Object => "an object",
            };
            coded("invalid_type", format!("Invalid type for '{path}': expected {expected}."))
        }
        Fault::NotOneOf(allowed) => coded(
            "invalid_value",
            format!("Invalid value: '{:.40}'. Supported values are: {allowed}.", node.text()),
        ),
        Fault::EmptyArray => coded(
            "empty_array",
            format!("Invalid '{path}': empty array. Expected an array with minimum length 1."),
        ),
        Fault::Below(least) => coded(
            "integer_below_min_value",
            format!("Invalid '{path}': integer below minimum value. Expected a value >= {least}."),
        ),
        Fault::Unanswered(id) => plain(format!(
            "An assistant message with 'tool_calls' must be followed by tool messages responding \
             to each 'tool_call_id'. The following tool_call_ids did not have response messages: \
             {id:.80}"
        )),
        Fault::Orphan(_) => plain(
            "Invalid parameter: messages with role 'tool' must be a response to a preceeding \
             message with 'tool_calls'."
                .into(),
        ),
        Fault::Rule(message) => plain(message.into()),
    }
}

pub fn error_body(error: &ApiError) -> Value {
    let ApiError { status, message, param, code } = error;
    let kind = match status {
        429 => "tokens",
        500.. => "server_error",
        _ => "invalid_request_error",
    };
    json!({ "error": { "message": message, "type": kind, "param": param, "code": code } })
}
