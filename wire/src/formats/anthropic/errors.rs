//! How Anthropic words its errors.

use serde_json::{Value, json};

use crate::error::UNSUPPORTED;
use crate::read::{Fault, Node, Shape};
use crate::{ApiError, Refusal};

pub fn body(error: &ApiError) -> Value {
    let kind = match error.status {
        401 => "authentication_error",
        402 => "billing_error",
        403 => "permission_error",
        404 => "not_found_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        501 => UNSUPPORTED,
        504 => "timeout_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({ "type": "error", "error": { "type": kind, "message": error.message } })
}

pub fn fault(fault: Fault, node: &Node) -> ApiError {
    let problem = match fault {
        Fault::NotJson(cause) => {
            return ApiError::new(400, format!("The request body is not valid JSON: {cause}"));
        }
        Fault::Missing => "Field required".into(),
        Fault::Not(shape) => {
            let expected = match shape {
                Shape::String => "string",
                Shape::Integer => "integer",
                Shape::Boolean => "boolean",
                Shape::Array => "list",
                Shape::Object => "dictionary",
            };
            format!("Input should be a valid {expected}")
        }
        Fault::NotOneOf(allowed) => format!("Input should be one of {allowed}"),
        Fault::EmptyArray => "List should have at least 1 item".into(),
        Fault::Below(least) => format!("Input should be greater than or equal to {least}"),
        Fault::Unanswered(id) => format!(
            "`tool_use` ids were found without `tool_result` blocks immediately after: {id:.80}. \
             Each `tool_use` block must have a corresponding `tool_result` block in the next \
             message."
        ),
        Fault::Orphan(id) => format!(
            "unexpected `tool_use_id` found in `tool_result` blocks: {id:.80}. Each `tool_result` \
             block must have a corresponding `tool_use` block in the previous message."
        ),
        Fault::Rule(message) => message.to_owned(),
    };
    ApiError::new(400, format!("{}: {problem}", node.path.dotted()))
}

pub fn overflow(window: u64, input: u64, output: u64) -> String {
    if input > window {
        return format!("prompt is too long: {input} tokens > {window} maximum");
    }
    format!(
        "input length and `max_tokens` exceed context limit: {input} + {output} > {window}, \
         decrease input length or `max_tokens` and try again"
    )
}

pub fn refusal(refusal: Refusal, model: &str) -> ApiError {
    let (status, message) = match refusal {
        Refusal::Bytes { .. } => (413, "Request exceeds the maximum size".into()),
        Refusal::Images { sent, most } => {
            (400, format!("too many images and documents: {sent} + 0 > {most}"))
        }
        Refusal::Output { asked, most } => (
            400,
            format!(
                "max_tokens: {asked} > {most}, which is the maximum allowed number of output \
                 tokens for {model:.80}"
            ),
        ),
        Refusal::TokensPerMinute { most } => (
            429,
            format!(
                "This request would exceed the rate limit for your organization of {most} input \
                 tokens per minute. Please reduce the prompt length or the maximum tokens \
                 requested, or try again later."
            ),
        ),
        Refusal::Throttled => {
            (429, "Number of requests has exceeded your rate limit. Please try again later.".into())
        }
        Refusal::Overloaded => (529, "Overloaded".into()),
        Refusal::Unauthorized => (401, "invalid x-api-key".into()),
    };
    ApiError::new(status, message)
}
