//! How Gemini words its errors.

use serde_json::{Value, json};

use crate::read::{Fault, Node};
use crate::{ApiError, Refusal};

pub fn body(error: &ApiError) -> Value {
    let status = match error.status {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        429 => "RESOURCE_EXHAUSTED",
        501 => "UNIMPLEMENTED",
        503 => "UNAVAILABLE",
        500.. => "INTERNAL",
        _ => "INVALID_ARGUMENT",
    };
    json!({ "error": { "code": error.status, "message": error.message, "status": status } })
}

pub fn fault(fault: Fault, node: &Node) -> ApiError {
    let path = &node.path.to_string();
    let message = match fault {
        Fault::NotJson(cause) => format!("Invalid JSON payload received. {cause}"),
        Fault::Missing => format!("* GenerateContentRequest.{path}: {path} is not specified"),
        Fault::EmptyArray => format!("* GenerateContentRequest.{path}: {path} must not be empty."),
        Fault::Not(_) => format!("Invalid value at '{path}', {:.40}", node.text()),
        Fault::NotOneOf(allowed) => format!("Invalid value at '{path}'. Please use one of {allowed}."),
        Fault::Below(least) => format!("* GenerateContentRequest.{path}: must be at least {least}."),
        Fault::Unanswered(_) => "Please ensure that the number of function response parts is equal \
             to the number of function call parts of the function call turn."
            .into(),
        Fault::Orphan(_) => {
            "Please ensure that function response turn comes immediately after a function call turn."
                .into()
        }
        Fault::Rule(message) => message.into(),
    };
    ApiError::new(400, message)
}

pub fn refusal(refusal: Refusal) -> ApiError {
    let (status, message) = match refusal {
        Refusal::Bytes { most } => {
            (413, format!("Request payload size exceeds the limit: {most} bytes."))
        }
        Refusal::Images { sent, most } => (
            400,
            format!(
                "Unable to submit request because it has {sent} images but the model only supports up to {most}."
            ),
        ),
        Refusal::Output { asked, most } => (
            400,
            format!(
                "Unable to submit request because it has a maxOutputTokens value of {asked} but \
                 the supported range is from 1 (inclusive) to {} (exclusive).",
                most + 1
            ),
        ),
        Refusal::TokensPerMinute { most } => (
            429,
            format!(
                "You exceeded your current quota. Quota exceeded for metric: \
                 generate_content_paid_tier_input_token_count, limit: {most}"
            ),
        ),
        Refusal::Throttled => (429, "Resource has been exhausted (e.g. check quota).".into()),
        Refusal::Overloaded => (503, "The model is overloaded. Please try again later.".into()),
        Refusal::Unauthorized => (400, "API key not valid. Please pass a valid API key.".into()),
    };
    ApiError::new(status, message)
}
