//! A running subject, which may exit, hang or print anything at any time.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read, Write};
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::unicode;
use crate::report::table::fit;
use crate::subject::Crash;
use crate::subject::protocol::{Fields, MAX_LINE_BYTES, Request, is_too_long, next_line};

const MAX_STDERR_BYTES: usize = 2_000;
const MAX_QUOTED_CHARS: usize = 200;
/// How long a process that has closed its stdout gets to exit, and a dead one's stderr to drain.
const GRACE: Duration = Duration::from_millis(500);

/// Each pipe has a thread, so that none of them can block the harness.
pub struct Child {
    process: process::Child,
    guard: process::Child,
    timeout: Duration,
    requests: Sender<Vec<u8>>,
    lines: Receiver<Vec<u8>>,
    stderr: Arc<Mutex<VecDeque<u8>>>,
    /// Nothing is sent on it. It closes when stderr does.
    stderr_open: Receiver<()>,
}

/// Puts `command` in a new process group, whose leader kills it once its own stdin closes. That
/// happens however this process ends, so no signal needs a handler.
#[cfg(unix)]
fn guard(command: &mut Command) -> io::Result<process::Child> {
    use std::os::unix::process::CommandExt;
    let guard = Command::new("/bin/sh")
        .args(["-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"])
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    command.process_group(guard.id().cast_signed());
    Ok(guard)
}

#[cfg(not(unix))]
fn guard(_: &mut Command) -> io::Result<process::Child> {
    Err(io::Error::other("outside subjects need a Unix system, such as WSL"))
}

impl Child {
    pub fn spawn(mut command: Command, timeout: Duration) -> io::Result<Self> {
        let mut guard = guard(&mut command)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().inspect_err(|_| drop(guard.wait()))?;
        let pipes = (process.stdin.take(), process.stdout.take(), process.stderr.take());
        let (Some(mut stdin), Some(stdout), Some(mut errors)) = pipes else {
            unreachable!("all three are piped");
        };

        let (requests, unsent) = mpsc::channel::<Vec<u8>>();
        thread::spawn(move || unsent.iter().try_for_each(|line| stdin.write_all(&line)));

        let (found, lines) = mpsc::sync_channel(0);
        thread::spawn(move || {
            let mut stdout = BufReader::with_capacity(1 << 16, stdout);
            std::iter::from_fn(|| next_line(&mut stdout).ok()?)
                .try_for_each(|line| found.send(line))
        });

        let stderr = Arc::new(Mutex::new(VecDeque::new()));
        let (tail, (open, stderr_open)) = (Arc::clone(&stderr), mpsc::channel());
        thread::spawn(move || {
            let mut chunk = [0; 1 << 13];
            while let Ok(length @ 1..) = errors.read(&mut chunk) {
                let mut tail = tail.lock().expect("no holder panics");
                tail.extend(&chunk[..length]);
                let excess = tail.len().saturating_sub(MAX_STDERR_BYTES);
                tail.drain(..excess);
            }
            drop(open);
        });
        Ok(Self { process, guard, timeout, requests, lines, stderr, stderr_open })
    }

    /// Sends a request, and gives `read` the reply. After an error the process is dead.
    pub fn exchange<T>(
        &mut self,
        request: &Request,
        read: impl FnOnce(Fields, Option<String>) -> Result<T, String>,
    ) -> Result<T, Crash> {
        let mut line = serde_json::to_vec(request).expect("a request is plain data");
        line.push(b'\n');
        // If its stdin is closed, the missing reply says so.
        let _ = self.requests.send(line);
        let op = request.op;
        let fault = match self.lines.recv_timeout(self.timeout) {
            Ok(line) => match parse(&line, read) {
                Ok(value) => return Ok(value),
                Err(fault) => format!("in the reply to `{op}`, {fault}\nstdout: {}", quote(&line)),
            },
            Err(RecvTimeoutError::Timeout) => format!(
                "no reply to `{op}` in {}; end each reply with a newline and flush it, or raise \
                 --subject-timeout",
                humantime::format_duration(self.timeout)
            ),
            Err(RecvTimeoutError::Disconnected) => {
                format!("the subject {} with no reply to `{op}`", self.how_it_ended())
            }
        };
        self.kill();
        let _ = self.stderr_open.recv_timeout(GRACE);
        let mut stderr = self.stderr.lock().expect("no holder panics");
        Err(Crash(match String::from_utf8_lossy(stderr.make_contiguous()).trim() {
            "" => fault,
            stderr => format!("{fault}\nstderr: {}", stderr.replace("\r\n", "\n")),
        }))
    }

    fn how_it_ended(&mut self) -> String {
        const POLLS: u32 = 100;
        let status = (0..POLLS).find_map(|_| {
            thread::sleep(GRACE / POLLS);
            self.process.try_wait().ok()?
        });
        status.map_or("closed its stdout".into(), |status| format!("ended ({status})"))
    }

    fn kill(&mut self) {
        // Waiting closes the guard's stdin. The subject may have left its group.
        let _ = (self.guard.wait(), self.process.kill(), self.process.wait());
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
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
        Some(_) => Err("the subject reports an error".into()),
        None => read(fields, bad_bytes),
    }
}

fn quote(line: &[u8]) -> String {
    let start = &line[..line.len().min(8 * MAX_QUOTED_CHARS)];
    fit(String::from_utf8_lossy(start).trim(), MAX_QUOTED_CHARS)
}
