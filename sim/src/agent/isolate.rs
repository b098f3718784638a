//! Runs this command again, in namespaces where the only network is loopback.
//!
//! The inner process is the first of its PID namespace, so whatever an agent starts dies with it.
//! It exits when its stdin closes, which happens however the outer process ends. The outer one
//! passes Ctrl-C on as a byte on that stdin, owns the temporary folder, and removes it.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{env, fs, io, thread};

use anyhow::{Context, anyhow, bail};

use crate::base::interrupt;

/// Tells the inner process its folder.
const INSIDE: &str = "OVERBRIM_AGENT_SCRATCH";
/// The file by which the inner process says that it has started.
const READY: &str = "ready";
const INTERRUPTED: i32 = 130;
const POLL: Duration = Duration::from_millis(20);

/// Returns only in the inner process, with a temporary folder. The outer one exits as that does.
pub fn enter(is_isolated: bool) -> anyhow::Result<PathBuf> {
    let Some(scratch) = env::var_os(INSIDE).map(PathBuf::from) else {
        process::exit(supervise(is_isolated)?);
    };
    // A terminal sends Ctrl-C to both processes, and it must count once.
    interrupt::follow()?;
    thread::spawn(|| {
        while io::stdin().read_exact(&mut [0]).is_ok() {
            interrupt::raise();
        }
        process::exit(INTERRUPTED);
    });
    if is_isolated {
        raise_loopback().context("loopback could not be brought up")?;
    }
    fs::write(scratch.join(READY), "")?;
    Ok(scratch)
}

fn supervise(is_isolated: bool) -> anyhow::Result<i32> {
    let unavailable = |why: String| {
        anyhow!(
            "the agent cannot be cut off from the network: {why}. That needs Linux, `unshare` and, \
             unless you are root, user namespaces. Pass --no-isolation to run it with your network"
        )
    };
    interrupt::catch()?;
    let scratch = interrupt::TemporaryFolder::new();
    let scratch = scratch.context(super::NO_FOLDER)?;
    let program = env::current_exe()?;
    let mut command = Command::new(&program);
    if is_isolated {
        command = Command::new("unshare");
        if !is_root() {
            // Not as root: agents name folders in /tmp after the user, and some refuse to be root.
            command.args(["--map-current-user", "--keep-caps"]);
        }
        command
            .args(["--net", "--pid", "--fork", "--kill-child", "--mount-proc", "--"])
            .arg(program);
    }
    command.args(env::args_os().skip(1)).env(INSIDE, scratch.path()).stdin(Stdio::piped());
    let mut inner = command.spawn().map_err(|error| match is_isolated {
        true => unavailable(format!("`unshare` cannot be started: {error}")),
        false => error.into(),
    })?;
    let mut stdin = inner.stdin.take().expect("it is piped");
    while inner.try_wait()?.is_none() && !interrupt::is_raised() {
        thread::sleep(POLL);
    }
    let _ = stdin.write_all(b"!");
    let status = inner.wait()?;
    match status.code() {
        _ if interrupt::is_raised() => Ok(INTERRUPTED),
        _ if is_isolated && !scratch.path().join(READY).exists() => {
            Err(unavailable(format!("`unshare` ended with {status}")))
        }
        Some(code) => Ok(code),
        None => bail!("the driver ended with {status}"),
    }
}

#[cfg(target_os = "linux")]
fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// What `ip link set lo up` does, without needing `ip`. Then it gives up the kept capabilities.
#[cfg(target_os = "linux")]
fn raise_loopback() -> io::Result<()> {
    use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, recv, send, socket};
    const RTM_NEWLINK: u16 = 16;
    const REQUEST_AND_ACK: u16 = 1 | 4;
    const LOOPBACK: u32 = 1;
    const IFF_UP: u32 = 1;

    if process::id() != 1 {
        return Err(io::Error::other(format!("this is no new namespace; unset {INSIDE}")));
    }
    // An `nlmsghdr` (length, type, flags, sequence, sender), then an `ifinfomsg` (family and type,
    // index, flags, mask).
    let mut message = 32_u32.to_ne_bytes().to_vec();
    message.extend([RTM_NEWLINK, REQUEST_AND_ACK].map(u16::to_ne_bytes).as_flattened());
    message.extend([0, 0, 0, LOOPBACK, IFF_UP, IFF_UP].map(u32::to_ne_bytes).as_flattened());
    let netlink = socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    send(&netlink, &message, SendFlags::empty())?;
    // Threads that start later, and so the agents, inherit this.
    rustix::thread::clear_ambient_capability_set()?;
    // An `nlmsghdr`, then minus the error number.
    let mut ack = [[0; 4]; 5];
    recv(&netlink, ack.as_flattened_mut(), RecvFlags::empty())?;
    match i32::from_ne_bytes(ack[4]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}

#[cfg(not(target_os = "linux"))]
fn is_root() -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
fn raise_loopback() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
