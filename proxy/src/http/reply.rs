//! Carries the upstream's reply to the client, and changes only the numbers of citations.

use std::io;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes};
use axum::http::response::Parts;
use axum::http::{HeaderName, HeaderValue, Response, header};
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::upstream::root_cause;
use crate::{Change, Exchange, Numbering, ReplyReader, Verdict};

/// Tells the client how its request was changed.
const CHANGE_HEADER: HeaderName = HeaderName::from_static("x-overbrim");
/// A stream may open, and only then report an overflow. So its preamble is held back for this
/// long, and for longer after a large request, which takes the provider longer to count.
const HOLD: Duration = Duration::from_millis(200);
const HOLD_A_KILOBYTE: Duration = Duration::from_millis(5);
const LONGEST_HOLD: Duration = Duration::from_secs(5);

pub(super) struct UpstreamReply {
    head: Parts,
    rest: stream::Fuse<BodyDataStream>,
    reader: ReplyReader,
    /// What has come, and has not gone on to the client.
    held: Vec<u8>,
}

impl UpstreamReply {
    pub fn new(response: Response<Body>, exchange: &Exchange) -> Self {
        let (mut head, mut body) = response.into_parts();
        let reader = exchange.reader(head.status, &head.headers);
        if let Some(Change { line, numbering }) = exchange.change() {
            head.headers.extend(HeaderValue::from_str(line).map(|line| (CHANGE_HEADER, line)));
            if !numbering.is_the_clients() {
                head.headers.remove(header::CONTENT_LENGTH);
                body = renumbered(body, numbering.clone(), reader.is_stream());
            }
        }
        Self { head, rest: body.into_data_stream().fuse(), reader, held: Vec::new() }
    }

    /// Reads for as long as the client can be kept waiting: a plain reply to its end, and a stream
    /// to its first output. Gives the verdict, if that was far enough for one.
    pub async fn hold(&mut self, request_bytes: usize) -> io::Result<Option<Verdict>> {
        let hold = HOLD + HOLD_A_KILOBYTE * (request_bytes / 1_000) as u32;
        let deadline = Instant::now() + hold.min(LONGEST_HOLD);
        while !self.reader.is_over() {
            if self.reader.is_due_to_the_client() {
                return Ok(None);
            }
            if !self.reader.is_stream() {
                self.read().await?;
            } else if timeout_at(deadline, self.read()).await.ok().transpose()?.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(self.reader.verdict()))
    }

    /// For a reply that no client waits for.
    pub async fn read_all(mut self) -> io::Result<Verdict> {
        while !self.reader.is_over() {
            self.read().await?;
            self.held.clear();
        }
        Ok(self.reader.verdict())
    }

    /// What the proxy did to a request is on disk before the client hears of it. A request that it
    /// left alone need not wait for that. It is still saved ahead of the next, as all run on one thread.
    pub fn pass_on(self, exchange: Exchange) -> Response<Body> {
        match exchange.change() {
            Some(_) => drop(exchange),
            None => drop(tokio::spawn(async move { drop(exchange) })),
        }
        let held = stream::iter([Ok(Bytes::from(self.held))]);
        Response::from_parts(self.head, Body::from_stream(held.chain(self.rest)))
    }

    /// The exchange gets the verdict before the client gets the last event, so that its next
    /// request finds the conversation free. It also gets one if the client hangs up.
    pub fn pass_on_while_reading(self, exchange: Exchange) -> Response<Body> {
        let head = self.head.clone();
        let tap = Tap { reply: self, exchange: Some(exchange) };
        let chunks = stream::unfold(tap, |mut tap| async { Some((tap.next().await?, tap)) });
        Response::from_parts(head, Body::from_stream(chunks))
    }

    async fn read(&mut self) -> io::Result<()> {
        match self.rest.next().await.transpose().map_err(root_cause)? {
            Some(chunk) => {
                self.reader.feed(&chunk);
                self.held.extend_from_slice(&chunk);
            }
            None => self.reader.end(),
        }
        Ok(())
    }
}

/// Holds back what is not yet whole: a line of a stream, or all of any other reply.
fn renumbered(body: Body, numbering: Numbering, is_stream: bool) -> Body {
    let mut held = Vec::new();
    let chunks = body.into_data_stream().map(Some).chain(stream::iter([None]));
    Body::from_stream(chunks.map(move |chunk| {
        let whole = match chunk.transpose()? {
            None => held.len(),
            Some(chunk) => {
                let line_end = memchr::memrchr(b'\n', &chunk).filter(|_| is_stream);
                let whole = line_end.map_or(0, |at| held.len() + at + 1);
                held.extend_from_slice(&chunk);
                whole
            }
        };
        Ok::<_, axum::Error>(numbering.restore(held.drain(..whole).as_slice()))
    }))
}

/// A reply that the client is already receiving.
struct Tap {
    reply: UpstreamReply,
    exchange: Option<Exchange>,
}

impl Tap {
    async fn next(&mut self) -> Option<io::Result<Bytes>> {
        while self.reply.held.is_empty() {
            if self.reply.reader.is_over() {
                return self.reply.rest.next().await.map(|chunk| chunk.map_err(root_cause));
            }
            if let Err(error) = self.reply.read().await {
                return Some(Err(error));
            }
            if self.reply.reader.is_over() {
                self.conclude();
            }
        }
        Some(Ok(std::mem::take(&mut self.reply.held).into()))
    }

    fn conclude(&mut self) {
        if let Some(mut exchange) = self.exchange.take() {
            exchange.replied(self.reply.reader.verdict());
        }
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.conclude();
    }
}
