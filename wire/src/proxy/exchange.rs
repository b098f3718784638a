//! Gets one request of a client answered.

use std::io;
use std::time::Duration;

use axum::body::Body;
use axum::http::Response;
use overbrim_kernel::{
    Conversation, Model, OnExportFailure, Receipt, Request, Step, SummaryRequest,
};

use super::Shared;
use super::call::{Call, Outgoing};
use super::patch::Patch;
use super::reply::{Reply, Verdict};
use super::store::Lease;

/// A longer wait, as for a throttle or an outage, is left to the client, which has its own rules.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

pub(super) struct Exchange<'a> {
    shared: &'a Shared,
    call: &'a Call<'a>,
    model: Model,
    lease: Lease,
}

impl<'a> Exchange<'a> {
    pub fn new(shared: &'a Shared, call: &'a Call) -> Self {
        let model = call.model(shared.window);
        let lease = shared.store.lease(&model, &call.reading.request.messages);
        Self { shared, call, model, lease }
    }

    /// The client only ever sees the upstream's own replies, errors included.
    pub async fn run(mut self) -> io::Result<Response<Body>> {
        let (asked, model) = (&self.call.reading.request, self.model.clone());
        let mut conversation = Conversation::new(&asked.messages, &model);
        if let Some(schemas) = &asked.schemas {
            conversation = conversation.with_schemas(schemas);
        }
        // A provider that edits the history reports usage for less than it was sent.
        let trusts_usage = asked.edits.is_empty();
        let mut last_reply = None;
        let reason = loop {
            let request = match self.lease.session.step(&conversation) {
                Ok(Step::Send(probe)) if probe.is_probe => match self.probe(&probe).await {
                    true => continue,
                    false => break "the upstream is down, so nothing was cut".to_owned(),
                },
                Ok(Step::Send(request)) => request,
                Ok(Step::Save(export)) => {
                    self.lease.export(&export);
                    continue;
                }
                Ok(Step::Summarise(summary)) => {
                    let text = self.summary(&summary).await;
                    self.lease.summarised(&conversation, &summary, text.as_deref());
                    continue;
                }
                Ok(step) => unreachable!("the kernel of this release has no {step:?}"),
                Err(failure) => break failure.to_string(),
            };
            let outgoing = match self.prepare(&request) {
                Ok(outgoing) => outgoing,
                Err(error) => {
                    break format!("nothing was cut, because it could not be saved: {error}");
                }
            };
            let bytes = outgoing.body.len();
            let mut reply = self.send(outgoing).await?;
            let Some(verdict) = reply.hold(bytes).await? else {
                let mut lease = self.lease;
                let conclude = move |verdict| _ = report(&mut lease, verdict, trusts_usage);
                return Ok(reply.pass_on_and(conclude));
            };
            match report(&mut self.lease, verdict, trusts_usage) {
                Some(Duration::ZERO) => {}
                Some(wait) if wait <= LONGEST_WAIT => tokio::time::sleep(wait).await,
                _ => return Ok(reply.pass_on()),
            }
            last_reply = Some(reply);
        };
        self.lease.note(reason);
        match last_reply {
            Some(reply) => Ok(reply.pass_on()),
            None => Ok(self.send(self.call.unchanged()).await?.pass_on()),
        }
    }

    /// Fails if it would leave out text that is not on disk.
    fn prepare(&mut self, request: &Request) -> io::Result<Outgoing> {
        let patch = Patch::new(self.call, request);
        if patch.is_empty() {
            return Ok(self.call.unchanged());
        }
        if self.lease.session.kernel().policy().on_export_failure == OnExportFailure::Keep {
            self.lease.secure(patch.altered())?;
        }
        self.lease.note(&patch);
        patch.apply()
    }

    /// Whether the upstream answered it.
    async fn probe(&mut self, probe: &Request) -> bool {
        let outgoing = self.call.asking(probe.messages[0].text(), probe.max_output);
        let verdict = match self.send(outgoing).await {
            Ok(mut reply) => reply.read_all().await.ok().flatten(),
            Err(_) => None,
        };
        match verdict {
            Some(Verdict::Answered { .. }) => {
                self.lease.session.accepted(None) == Receipt::Truncated
            }
            Some(Verdict::Rejected { status, body }) => {
                self.lease.rejected(status, &body) == Ok(Duration::ZERO)
            }
            None => self.lease.rejected(502, "") == Ok(Duration::ZERO),
        }
    }

    /// The kernel's other means remain, so a summary that fails is no error.
    async fn summary(&mut self, summary: &SummaryRequest) -> Option<String> {
        let mut reply =
            self.send(self.call.asking(&summary.prompt, summary.max_output)).await.ok()?;
        match reply.read_all().await.ok()?? {
            Verdict::Answered { text, .. } => Some(text),
            Verdict::Rejected { .. } => None,
        }
    }

    async fn send(&mut self, Outgoing { headers, body }: Outgoing) -> io::Result<Reply> {
        let response = self.shared.client.send(self.call.head, headers, body.into()).await?;
        Ok(Reply::new(response, self.call.format.relay(), self.call.reading.request.stream))
    }
}

/// Tells the session. If the request is worth another try, gives the time to wait for it.
fn report(lease: &mut Lease, verdict: Verdict, trusts_usage: bool) -> Option<Duration> {
    match verdict {
        Verdict::Answered { text, usage } => {
            let receipt = lease.accepted(text, usage.filter(|_| trusts_usage));
            if receipt != Receipt::Whole {
                lease.note("by its usage, the upstream dropped some of the request");
            }
            (receipt == Receipt::Truncated).then_some(Duration::ZERO)
        }
        Verdict::Rejected { status, body } => lease.rejected(status, &body).ok(),
    }
}
