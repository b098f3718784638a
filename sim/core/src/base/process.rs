//! Somebody else's program, which may exit, hang or print anything at any time.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read, Write};
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::base::lines::next_line;

const MAX_STDERR_BYTES: usize = 2_000;
/// How long a process that has closed its stdout gets to exit, and a dead one's stderr to drain.
const GRACE: Duration = Duration::from_millis(500);

/// Each pipe has a thread, so that none of them can block the harness. Dropping it kills the
/// process and its group.
pub struct Process {
    process: process::Child,
    guard: process::Child,
    stdin: Option<Sender<Vec<u8>>>,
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
    Err(io::Error::other("outside programs need a Unix system, such as WSL"))
}

impl Process {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let mut guard = guard(&mut command)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().inspect_err(|_| drop(guard.wait()))?;
        let pipes = (process.stdin.take(), process.stdout.take(), process.stderr.take());
        let (Some(mut stdin), Some(stdout), Some(mut errors)) = pipes else {
            unreachable!("all three are piped");
        };

        let (input, unsent) = mpsc::channel::<Vec<u8>>();
        thread::spawn(move || unsent.iter().try_for_each(|bytes| stdin.write_all(&bytes)));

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
        Ok(Self { process, guard, stdin: Some(input), lines, stderr, stderr_open })
    }

    /// If it has closed its stdin, the missing reply says so.
    pub fn send(&self, bytes: Vec<u8>) {
        let _ = self.stdin.as_ref().map(|stdin| stdin.send(bytes));
    }

    /// After all that was sent.
    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// The next line of its stdout that is not blank.
    pub fn line(&self, timeout: Duration) -> Result<Vec<u8>, RecvTimeoutError> {
        self.lines.recv_timeout(timeout)
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().ok()?
    }

    /// For a process that has closed its stdout.
    pub fn how_it_ended(&mut self) -> String {
        const POLLS: u32 = 100;
        let status = (0..POLLS).find_map(|_| {
            thread::sleep(GRACE / POLLS);
            self.status()
        });
        status.map_or("closed its stdout".into(), |status| format!("ended ({status})"))
    }

    /// Gives `fault` back, with the end of its stderr.
    pub fn kill_because(&mut self, fault: String) -> String {
        self.kill();
        let _ = self.stderr_open.recv_timeout(GRACE);
        let mut stderr = self.stderr.lock().expect("no holder panics");
        match String::from_utf8_lossy(stderr.make_contiguous()).trim() {
            "" => fault,
            stderr => format!("{fault}\nstderr: {}", stderr.replace("\r\n", "\n")),
        }
    }

    fn kill(&mut self) {
        // Waiting closes the guard's stdin. The process may have left its group.
        let _ = (self.guard.wait(), self.process.kill(), self.process.wait());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
