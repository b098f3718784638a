use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use clap::value_parser;
use overbrim_proxy::Settings;
use overbrim_proxy::http::{Server, Upstream};

use super::settings::load_policy;
use super::settings::{self, Setting};
use super::{Status, log, output};
use crate::scenario::{MAX_WINDOW, MIN_WINDOW};

/// Run our kernel between a client and its provider, on loopback
///
/// Point the client at the base URL that it prints on stdout. A request that fits goes on as it is.
/// One that does not is summarised or cut, and what goes is saved. Each change is a line on stderr.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  overbrim proxy --upstream http://127.0.0.1:8080/v1
  overbrim proxy --upstream https://api.anthropic.com/v1 --window 200000 --port 8099")]
pub struct Args {
    /// The provider's base URL
    #[arg(long, value_name = "URL")]
    upstream: Upstream,
    /// The context window, in tokens [default: learned from the first overflow]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(MIN_WINDOW..=MAX_WINDOW))]
    window: Option<u64>,
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,
    #[command(flatten)]
    folder: Folder,
    /// Remove the oldest conversations to keep the folder under this many MiB
    #[arg(long, value_name = "MIB", default_value_t = Settings::MAX_DISK_BYTES >> 20, value_parser = value_parser!(u64).range(1..=1 << 30))]
    max_disk: u64,
    /// A built-in policy (default, rescue, ladder, legacy) or a policy file
    #[arg(long, value_name = "NAME|FILE", default_value = Settings::POLICY)]
    policy: PathBuf,
    /// Change a key of the policy
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Setting>,
}

#[derive(clap::Args)]
pub struct Folder {
    /// Where the proxy keeps conversations [default: overbrim under $XDG_STATE_HOME or ~/.local/state]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

impl Folder {
    pub fn path(self) -> anyhow::Result<PathBuf> {
        let usual = || {
            let set = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
            let home = || Some(std::env::home_dir()?.join(".local/state"));
            Some(set.filter(|path| path.is_absolute()).or_else(home)?.join("overbrim"))
        };
        self.dir.or_else(usual).context("there is no home folder; name a place with --dir")
    }
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let settings = Settings {
            window: self.window,
            max_disk_bytes: self.max_disk << 20,
            policy: settings::apply(&settings::single(&self.set)?, &load_policy(&self.policy)?)?,
            log: Arc::new(log::to_stderr()),
        };
        let proxy = Server::start(self.upstream, self.port, &self.folder.path()?, settings)?;
        output::to_stdout(|out| writeln!(out, "{}", proxy.base_url()))?;
        loop {
            std::thread::park();
        }
    }
}
