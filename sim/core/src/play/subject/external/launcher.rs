//! Starts a subject's processes, and keeps idle ones, since some take seconds to load.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::adapters::Program;
use super::peer::Peer;
use super::{Conversation, External};
use crate::play::subject::Crash;
use crate::play::subject::format::Format;
use crate::play::subject::protocol::{Feature, Op, RequestLine, VERSION};

pub struct Launcher {
    origin: Origin,
    /// From the first process, so that one that cannot start is tried only once.
    hello: OnceLock<Result<Hello, Crash>>,
    idle: Mutex<Vec<Peer>>,
}

enum Origin {
    /// With the time allowed for each reply.
    Command(String, Duration),
    Parent(u8),
}

#[derive(Clone)]
pub(super) struct Hello {
    name: String,
    features: Vec<Feature>,
    format: Option<Format>,
}

impl Launcher {
    /// `timeout` is for each reply.
    pub fn new(command: &str, timeout: Duration) -> Arc<Self> {
        let (hello, idle) = Default::default();
        Arc::new(Self { origin: Origin::Command(command.to_owned(), timeout), hello, idle })
    }

    /// The subject with this number, in the process that started this one.
    pub fn parent(subject: u8) -> Arc<Self> {
        let (hello, idle) = Default::default();
        Arc::new(Self { origin: Origin::Parent(subject), hello, idle })
    }

    /// A subject for one thread. Its process serves another once it is dropped.
    pub fn subject(self: &Arc<Self>) -> Result<External, Crash> {
        let first = || {
            let (peer, hello) = self.start()?;
            self.give_back(peer);
            Ok(hello)
        };
        let Hello { name, features, format } = self.hello.get_or_init(first).clone()?;
        Ok(External {
            launcher: Arc::clone(self),
            peer: self.idle.lock().expect("no holder panics").pop(),
            name,
            features,
            format,
            setup: None,
            conversation: Conversation::resuming(None),
        })
    }

    pub(super) fn give_back(&self, peer: Peer) {
        self.idle.lock().expect("no holder panics").push(peer);
    }

    pub(super) fn start(&self) -> Result<(Peer, Hello), Crash> {
        let (line, timeout) = match &self.origin {
            Origin::Command(line, timeout) => (line, timeout),
            &Origin::Parent(subject) => return greet(Peer::Parent(subject)),
        };
        let failed = |why| Crash(format!("the subject `{line}` did not start: {why}"));
        let Program { command, if_missing } = Program::of(line).map_err(failed)?;
        let peer = Peer::spawn(command, *timeout).map_err(|error| {
            failed(match error.kind() {
                ErrorKind::NotFound => if_missing.to_owned(),
                _ => error.to_string(),
            })
        })?;
        greet(peer).map_err(|Crash(why)| failed(why))
    }
}

fn greet(mut peer: Peer) -> Result<(Peer, Hello), Crash> {
    let request = RequestLine { op: Op::Hello, protocol: Some(VERSION), ..RequestLine::default() };
    let hello = peer.exchange(&request, |fields, _| {
        if let Some(other) = fields.get::<u64>("protocol")?.filter(|&other| other != VERSION) {
            return Err(format!("it speaks protocol {other}, and this is {VERSION}"));
        }
        let mut features: Vec<Feature> = fields.get("features")?.unwrap_or_default();
        features.retain(|&feature| feature != Feature::Unknown);
        let format = fields.get("message_format")?;
        let needs_ids = [Feature::Compress, Feature::Export, Feature::Ladder];
        if format.is_some() && features.iter().any(|feature| needs_ids.contains(feature)) {
            return Err("`compress`, `export` and `ladder` need ids; drop `message_format`".into());
        }
        Ok(Hello { name: fields.need("name")?, features, format })
    })?;
    Ok((peer, hello))
}
