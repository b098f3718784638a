//! From an HTTP request to its answer.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::header;
use axum::http::request::Parts;
use http_body_util::BodyExt;
use overbrim_wire::{ApiError, Endpoint, Format, Route, Store, Target, check_local};
use serde_json::Value;
use tokio::sync::oneshot;

use super::admission::Arrival;
use super::answer::Answer;
use super::completion::{Completion, NoReply};
use super::{Backend, LogEntry, MODEL, Outcome};

/// Anthropic's limit, and the largest among providers.
const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_STORED_BYTES: usize = 64 << 20;

struct Endpoints {
    backend: Arc<dyn Backend>,
    store: Mutex<Store>,
    serial: AtomicU64,
    started: Instant,
}

/// A request that has arrived whole.
struct Incoming<'a> {
    target: Target<'a>,
    /// Unpacked.
    body: Result<Bytes, ApiError>,
    serial: u64,
    is_wanted: &'a dyn Fn() -> bool,
}

pub fn router(backend: Arc<dyn Backend>) -> Router {
    let store = Store::new(MAX_STORED_BYTES).into();
    let endpoints =
        Endpoints { backend, store, serial: AtomicU64::new(1), started: Instant::now() };
    Router::new().fallback(handle).with_state(Arc::new(endpoints))
}

/// When the client hangs up this future is dropped, and with it the end of the channel that the
/// worker watches.
async fn handle(
    State(endpoints): State<Arc<Endpoints>>,
    request: axum::extract::Request,
) -> Answer {
    let (head, body) = request.into_parts();
    let header = |name| head.headers.get(name).map(|value| value.as_bytes());
    if let Err(error) = check_local(header(header::HOST), header(header::ORIGIN)) {
        return Answer::error(Format::default(), &error);
    }
    let Ok(body) = receive(body).await else {
        return Answer::error(
            Format::default(),
            &ApiError::new(400, "The request body broke off."),
        );
    };
    // The connection gets a turn, to notice a client that has left already.
    tokio::task::yield_now().await;
    let (sender, answer) = oneshot::channel();
    tokio::task::spawn_blocking(move || {
        let answer = endpoints.serve(&head, body, &|| !sender.is_closed());
        answer.map(|answer| sender.send(answer).is_ok())
    });
    answer.await.unwrap_or_else(|_| {
        Answer::error(Format::default(), &ApiError::new(500, "Internal server error"))
    })
}

/// A body over the limit is read to its end but not kept: a client that is cut off while it writes
/// sees a broken pipe, not the 413.
async fn receive(mut body: Body) -> Result<Option<Vec<u8>>, axum::Error> {
    let mut kept = Some(Vec::new());
    while let Some(frame) = body.frame().await {
        let data = frame?.into_data().unwrap_or_default();
        kept = kept.filter(|kept| kept.len() + data.len() <= MAX_BODY_BYTES);
        if let Some(kept) = &mut kept {
            kept.extend_from_slice(&data);
        }
    }
    Ok(kept)
}

impl Endpoints {
    /// A request that its client gave up has no answer, and leaves no trace.
    fn serve(
        &self,
        head: &Parts,
        packed: Option<Vec<u8>>,
        is_wanted: &dyn Fn() -> bool,
    ) -> Option<Answer> {
        if !is_wanted() {
            return None;
        }
        let encoding = head.headers.get(header::CONTENT_ENCODING).and_then(|it| it.to_str().ok());
        let body = packed.ok_or(ApiError::too_large(MAX_BODY_BYTES)).and_then(|packed| {
            overbrim_wire::unpack(encoding.unwrap_or_default(), &packed, MAX_BODY_BYTES)
                .map(Bytes::from)
        });
        let path = head.uri.path_and_query().map_or("", |path| path.as_str());
        let serial = self.serial.fetch_add(1, Ordering::Relaxed);
        let incoming =
            Incoming { target: Target::new(head.method.as_str(), path), body, serial, is_wanted };
        // Not the query, which may hold a key.
        let target = format!("{} {:.200}", head.method, head.uri.path());
        let (answer, outcome) = match Route::find(&incoming.target) {
            Some(route) => self.answer(&route, &incoming).unwrap_or_else(|error| {
                Some((Answer::error(route.format, &error), outcome(&route, &target, &error)))
            })?,
            None => self.look_up(head, &incoming.target, &target),
        };
        self.backend.log(&LogEntry {
            serial,
            target,
            status: answer.status,
            outcome,
            request: incoming.body.unwrap_or_default(),
            response: answer.body.clone(),
        });
        Some(answer)
    }

    fn answer(
        &self,
        route: &Route,
        incoming: &Incoming,
    ) -> Result<Option<(Answer, Outcome)>, ApiError> {
        let (format, Incoming { target, serial, is_wanted, .. }) = (route.format, incoming);
        let found =
            |body: Value| Ok(Some((Answer::json(200, &body), Outcome::Handled(String::new()))));
        let bytes = incoming.body.clone()?;
        let body = match route.endpoint {
            Endpoint::Unsupported => return Err(ApiError::unsupported(target.path)),
            Endpoint::Stored if bytes.is_empty() => Value::Null,
            _ => format.json(&bytes)?,
        };
        if route.endpoint == Endpoint::Stored {
            return found(format.stored(target, &body, &mut self.store())?);
        }
        let restored = format.restore(&body, &mut self.store())?;
        let mut request = route.accept(restored.as_ref().unwrap_or(&body))?;
        let clock = self.started.elapsed().as_secs();
        let completion = Completion {
            backend: &*self.backend,
            provider: &self.backend.provider(format),
            arrival: Arrival { serial: *serial, bytes: bytes.len() as u64, clock },
            is_wanted,
        };
        if route.endpoint == Endpoint::Count {
            return found(completion.count(&mut request));
        }
        Ok(match completion.reply(&mut request) {
            Ok((reply, note)) => {
                format.record(&body, &request, &reply, &mut self.store());
                Some((Answer::reply(&request, &reply), Outcome::Handled(note)))
            }
            Err(NoReply::Rejected(answer, note)) => Some((answer, Outcome::Handled(note))),
            Err(NoReply::Abandoned) => None,
        })
    }

    /// A path that is no format's own.
    fn look_up(&self, head: &Parts, target: &Target, line: &str) -> (Answer, Outcome) {
        let format = Format::likeliest(target, |name| head.headers.contains_key(name));
        if let Some(models) = target.models(MODEL, self.backend.provider(format).window) {
            return (Answer::json(200, &models), Outcome::Handled(String::new()));
        }
        let error = ApiError::new(404, format!("Invalid URL ({line})")).with_code("unknown_url");
        let outcome = match target.method {
            "POST" => Outcome::Unsupported(format!("the route {line} is unknown")),
            // Clients probe for servers and features, and go on without them.
            _ => Outcome::Handled(error.message.clone()),
        };
        (Answer::error(format, &error), outcome)
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().expect("no holder panics")
    }
}

fn outcome(route: &Route, line: &str, error: &ApiError) -> Outcome {
    let why = error.message.clone();
    match (error.status, route.endpoint) {
        (501, _) => Outcome::Unsupported(why),
        (_, Endpoint::Count | Endpoint::Stored) => Outcome::Handled(why),
        (404, _) => Outcome::Unsupported(format!("404 on {line}: {why}")),
        _ => Outcome::Malformed(why),
    }
}
