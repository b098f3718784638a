//! The editor's side of the Agent Client Protocol: one session, and a prompt at a time.

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    InitializeRequest, NewSessionRequest, PermissionOptionKind, PromptRequest,
    RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    SelectedPermissionOutcome,
};
use agent_client_protocol::{
    Agent, Client, Lines, UntypedMessage, on_receive_notification, on_receive_request,
};
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::executor::LocalPool;
use futures::task::LocalSpawnExt;
use futures::{SinkExt, StreamExt};

/// It does no I/O: its owner carries the lines both ways.
pub struct Editor {
    pool: LocalPool,
    prompts: UnboundedSender<String>,
    incoming: UnboundedSender<io::Result<String>>,
    outgoing: UnboundedReceiver<String>,
    events: Receiver<Event>,
}

pub enum Event {
    /// The agent has given its version.
    Version(String),
    /// The agent has ended the turn, with this stop reason or error.
    Stopped(String),
    /// No session could be had, or the connection broke.
    Failed(String),
}

impl Editor {
    /// Opens a session in `folder`.
    pub fn new(folder: PathBuf) -> Self {
        let ((prompts, to_prompt), (incoming, to_read)) = (unbounded(), unbounded());
        let ((written, outgoing), (report, events)) = (unbounded(), mpsc::channel());
        let lines = Lines::new(written.sink_map_err(io::Error::other), to_read);
        let connection = async move {
            let ended = Client
                .v1()
                // Only the requests to the provider are judged, so updates are not read.
                .on_receive_notification(
                    async |_: UntypedMessage, _| Ok(()),
                    on_receive_notification!(),
                )
                .on_receive_request(
                    async |asked: RequestPermissionRequest, responder, _| {
                        responder.respond(allow(&asked))
                    },
                    on_receive_request!(),
                )
                .connect_with(lines, async |agent| {
                    converse(agent, folder, to_prompt, &report).await
                })
                .await;
            if let Err(error) = ended {
                let _ = report.send(Event::Failed(error.to_string()));
            }
        };
        let pool = LocalPool::new();
        pool.spawner().spawn_local(connection).expect("the pool is new");
        Self { pool, prompts, incoming, outgoing, events }
    }

    /// It is sent once the session is open.
    pub fn prompt(&self, text: &str) {
        let _ = self.prompts.unbounded_send(text.to_owned());
    }

    /// Takes a line of the agent's stdout, if there is one, and gives `send` the lines for its stdin.
    pub fn step(&mut self, line: Option<&str>, send: impl Fn(String)) -> Vec<Event> {
        // Some agents log to stdout too.
        if let Some(line) = line.filter(|line| line.starts_with('{')) {
            let _ = self.incoming.unbounded_send(Ok(line.to_owned()));
        }
        self.pool.run_until_stalled();
        while let Ok(line) = self.outgoing.try_recv() {
            send(line);
        }
        self.events.try_iter().collect()
    }
}

async fn converse(
    agent: ConnectionTo<Agent>,
    folder: PathBuf,
    mut prompts: UnboundedReceiver<String>,
    report: &Sender<Event>,
) -> agent_client_protocol::Result<()> {
    let greeting = agent.send_request(InitializeRequest::new(ProtocolVersion::V1));
    if let Some(info) = greeting.block_task().await?.agent_info {
        let _ = report.send(Event::Version(info.version));
    }
    let session = agent.send_request(NewSessionRequest::new(folder)).block_task().await?.session_id;
    while let Some(prompt) = prompts.next().await {
        let request = PromptRequest::new(session.clone(), vec![prompt.into()]);
        let how = match agent.send_request(request).block_task().await {
            Ok(response) => format!("stop reason {}", serde_json::json!(response.stop_reason)),
            Err(error) => format!("error: {error}"),
        };
        let _ = report.send(Event::Stopped(how));
    }
    Ok(())
}

/// The model only ever reads a file that the harness wrote.
fn allow(asked: &RequestPermissionRequest) -> RequestPermissionResponse {
    let of_kind = |kind| asked.options.iter().find(|option| option.kind == kind);
    let option =
        of_kind(PermissionOptionKind::AllowOnce).or(of_kind(PermissionOptionKind::AllowAlways));
    RequestPermissionResponse::new(option.map_or(RequestPermissionOutcome::Cancelled, |option| {
        RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
    }))
}
