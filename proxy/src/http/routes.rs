//! Serves one request of a client.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Response, StatusCode, header};
use overbrim_wire::{ApiError, Format, Target, check_local};

use super::Shared;
use super::reply::UpstreamReply;
use crate::body::MAX_BODY_BYTES;
use crate::{Effect, Exchange, Outgoing, Purpose, Verdict};

/// The client is waiting meanwhile, and most give up after ten minutes.
const LONGEST_OWN_REQUEST: Duration = Duration::from_secs(180);

pub(super) fn router(shared: Shared) -> Router {
    Router::new().fallback(handle).with_state(Arc::new(shared))
}

/// When the client hangs up, this future is dropped, and with it the request to the upstream.
async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response<Body> {
    let (head, body) = request.into_parts();
    let header = |name| head.headers.get(name).map(HeaderValue::as_bytes);
    if let Err(error) = check_local(header(header::HOST), header(header::ORIGIN)) {
        return refuse(Format::default(), &error);
    }
    let (method, target) =
        (head.method.as_str(), head.uri.path_and_query().map_or("/", |it| it.as_str()));
    let endpoint = shared.proxy.endpoint(method, target);
    let likeliest =
        || Format::likeliest(&Target::new(method, target), |name| head.headers.contains_key(name));
    let format = endpoint.as_ref().map_or_else(likeliest, |endpoint| endpoint.route.format);
    let answered = match endpoint {
        None => shared.client.send(&head, head.headers.clone(), body).await,
        Some(endpoint) => {
            let Ok(body) = axum::body::to_bytes(body, MAX_BODY_BYTES).await else {
                return refuse(format, &ApiError::too_large(MAX_BODY_BYTES));
            };
            match shared.proxy.begin(endpoint, &head.headers, &body) {
                Some(exchange) => carry_out(&shared, &head, exchange).await,
                None => shared.client.send(&head, head.headers.clone(), body.into()).await,
            }
        }
    };
    answered.unwrap_or_else(|error| {
        let message = format!("no answer from {}: {error}", shared.client.upstream);
        shared.proxy.log(&message);
        refuse(format, &ApiError::new(502, format!("overbrim proxy got {message}")))
    })
}

async fn carry_out(
    shared: &Shared,
    head: &Parts,
    mut exchange: Exchange,
) -> io::Result<Response<Body>> {
    let mut last_reply = None;
    while let Effect::Send(Outgoing { purpose, headers, body }) = exchange.next() {
        let (bytes, sending) = (body.len(), shared.client.send(head, headers, body.into()));
        if purpose != Purpose::Turn {
            let whole = async { UpstreamReply::new(sending.await?, &exchange).read_all().await };
            let verdict = tokio::time::timeout(LONGEST_OWN_REQUEST, whole)
                .await
                .unwrap_or_else(|late| Err(late.into()));
            exchange.replied(verdict.unwrap_or_else(|error| Verdict::Lost(error.to_string())));
            continue;
        }
        let mut reply = UpstreamReply::new(sending.await?, &exchange);
        match reply.hold(bytes).await? {
            Some(verdict) => exchange.replied(verdict),
            None => return Ok(reply.pass_on_while_reading(exchange)),
        }
        last_reply = Some(reply);
    }
    Ok(last_reply.expect("an exchange sends a turn before it ends").pass_on(exchange))
}

fn refuse(format: Format, error: &ApiError) -> Response<Body> {
    let mut response = Response::new(Body::from(format.error_body(error).to_string()));
    *response.status_mut() = StatusCode::from_u16(error.status).unwrap_or(StatusCode::BAD_GATEWAY);
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
