//! HTTP responses: replies and rejections, put into a wire format.

use axum::body::Bytes;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use overbrim_wire::{ApiError, Event, Format, ModelRequest, Refusal, Reply, Stop};
use serde_json::Value;

use super::{Admission, ModelReply, usage};
use crate::provider::{Cause, Fault, Overflow, Provider, Rejection, Style};

const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";

pub struct Answer {
    pub status: u16,
    pub body: Bytes,
    content_type: &'static str,
    retry_after: Option<u64>,
}

impl Answer {
    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, JSON, body.to_string())
    }

    pub fn error(format: Format, error: &ApiError) -> Self {
        Self::json(error.status, &format.error_body(error))
    }

    pub fn reply(request: &ModelRequest, reply: &Reply) -> Self {
        match request.stream {
            true => Self::stream(&request.format.reply_events(request, reply)),
            false => Self::json(200, &request.format.reply_body(request, reply)),
        }
    }

    pub fn rejection(
        request: &ModelRequest,
        provider: &Provider,
        admission: &Admission,
        rejection: Rejection,
    ) -> Self {
        let (format, serial) = (request.format, admission.serial);
        let Rejection { cause, status, body, error } = rejection;
        if cause == Cause::Overflow && provider.overflow == Overflow::Named(Style::LengthStop) {
            let usage = usage::of(format, provider, admission, &ModelReply::default());
            return Self::reply(
                request,
                &Reply { serial, usage, stop: Stop::MaxOutput, ..Reply::default() },
            );
        }
        let own_words = match cause {
            Cause::Invalid => request.invalid.clone(),
            _ => {
                refusal(cause, request, provider).and_then(|it| format.refusal(it, &request.model))
            }
        };
        let error = own_words
            .or(error.map(|(code, message)| ApiError::new(status, message).with_code(code)));
        let answer = match error {
            // Only a stream can fail after its 200.
            Some(error) if status == 200 => {
                let error = ApiError { status: 400, ..error };
                match request.stream {
                    true => Self::stream(&format.error_events(request, &error, serial)),
                    false => Self::error(format, &error),
                }
            }
            Some(error) => Self::error(format, &error),
            None if status == 200 && request.stream => Self::new(status, EVENTS, body),
            None if body.trim_start().starts_with('<') => Self::new(status, "text/html", body),
            None => Self::new(status, JSON, body),
        };
        Self { retry_after: admission.retry_after, ..answer }
    }

    fn stream(events: &[Event]) -> Self {
        Self::new(200, EVENTS, events.iter().map(Event::to_string).collect())
    }

    fn new(status: u16, content_type: &'static str, body: String) -> Self {
        Self { status, body: body.into(), content_type, retry_after: None }
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).expect("a status has three digits");
        let mut response =
            (status, [(header::CONTENT_TYPE, self.content_type)], self.body).into_response();
        if let Some(seconds) = self.retry_after {
            response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
        }
        // The SDKs would try again, as they do after any other 5xx.
        if status == StatusCode::NOT_IMPLEMENTED {
            response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
        }
        response
    }
}

fn refusal(cause: Cause, request: &ModelRequest, provider: &Provider) -> Option<Refusal> {
    Some(match cause {
        Cause::TooManyBytes => Refusal::Bytes { most: provider.max_bytes? },
        Cause::TooManyImages => Refusal::Images {
            sent: request.messages.iter().map(|message| message.images().len() as u64).sum(),
            most: provider.max_images?,
        },
        Cause::OutputLimit => {
            Refusal::Output { asked: request.max_output?, most: provider.max_output? }
        }
        Cause::OverAllowance | Cause::AllowanceUsed => {
            Refusal::TokensPerMinute { most: provider.tokens_per_minute? }
        }
        Cause::Fault(Fault::Throttle) => Refusal::Throttled,
        Cause::Fault(Fault::Overloaded) => Refusal::Overloaded,
        Cause::Fault(Fault::Unauthorized) => Refusal::Unauthorized,
        _ => return None,
    })
}
