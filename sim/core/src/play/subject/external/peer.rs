//! The other end of the protocol.

use std::io::{self, Write};
use std::process::Command;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use serde::Serialize;

use super::unicode;
use crate::base::interrupt;
use crate::base::lines::{MAX_LINE_BYTES, is_too_long, next_line};
use crate::base::process::Process;
use crate::base::words::fit;
use crate::play::subject::Crash;
use crate::play::subject::protocol::{Fields, RequestLine};

const MAX_QUOTED_CHARS: usize = 200;
const MAX_ERROR_CHARS: usize = 2_000;

pub enum Peer {
    Child {
        process: Process,
        timeout: Duration,
    },
    /// The process that started this one, on our stdin and stdout. It may take as long as it likes,
    /// since it may stand in a debugger. It may hold several subjects, and this is the number of one.
    Parent(u8),
}

impl Peer {
    pub fn spawn(command: Command, timeout: Duration) -> io::Result<Self> {
        Ok(Self::Child { process: Process::spawn(command)?, timeout })
    }

    /// Sends a request, and gives `read` the reply. After an error a child is dead.
    pub fn exchange<T>(
        &mut self,
        request: &RequestLine,
        read: impl FnOnce(Fields, Option<String>) -> Result<T, String>,
    ) -> Result<T, Crash> {
        let (process, timeout) = match self {
            Self::Child { process, timeout } => (process, timeout),
            &mut Self::Parent(subject) => {
                return parse(&ask_parent(&ForSubject { subject, request })?, read).map_err(Crash);
            }
        };
        process.send(line_of(request));
        let op = request.op;
        let fault = match process.line(*timeout) {
            Ok(line) => match parse(&line, read) {
                Ok(value) => return Ok(value),
                Err(fault) => format!("in the reply to `{op}`, {fault}\nstdout: {}", quote(&line)),
            },
            Err(RecvTimeoutError::Timeout) => format!(
                "no reply to `{op}` in {}; end each reply with a newline and flush it, or raise \
                 --subject-timeout",
                humantime::format_duration(*timeout)
            ),
            Err(RecvTimeoutError::Disconnected) => {
                format!("the subject {} with no reply to `{op}`", process.how_it_ended())
            }
        };
        Err(Crash(process.kill_because(fault)))
    }
}

#[derive(Serialize)]
struct ForSubject<'a> {
    subject: u8,
    #[serde(flatten)]
    request: &'a RequestLine<'a>,
}

fn line_of(request: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(request).expect("a request is plain data");
    line.push(b'\n');
    line
}

/// A parent that stops answering was interrupted, and so are we.
pub fn ask_parent(request: &impl Serialize) -> Result<Vec<u8>, Crash> {
    let sent = io::stdout().write_all(&line_of(request));
    let reply = sent.and_then(|()| next_line(&mut io::stdin().lock())).ok().flatten();
    reply.filter(|line| line.ends_with(b"\n") || is_too_long(line)).ok_or_else(|| {
        interrupt::raise();
        Crash("it was interrupted".into())
    })
}

fn parse<T>(
    line: &[u8],
    read: impl FnOnce(Fields, Option<String>) -> Result<T, String>,
) -> Result<T, String> {
    if is_too_long(line) {
        return Err(format!("the line is over the limit of {} MiB", MAX_LINE_BYTES >> 20));
    }
    let (text, bad_bytes) = unicode::decode(line);
    let fields = Fields::parse(&text)
        .map_err(|fault| format!("{fault}; print anything but replies to stderr"))?;
    match fields.raw("error").map(|error| error.get()).filter(|&error| error != "null") {
        Some(json) => {
            let error = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
            Err(format!("the subject failed: {error:.MAX_ERROR_CHARS$}"))
        }
        None => read(fields, bad_bytes),
    }
}

fn quote(line: &[u8]) -> String {
    let start = &line[..line.len().min(8 * MAX_QUOTED_CHARS)];
    fit(String::from_utf8_lossy(start).trim(), MAX_QUOTED_CHARS)
}
