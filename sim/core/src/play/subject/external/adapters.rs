//! The scripts that ship inside the binary, and what a `--subject` runs.

use std::process::Command;

use clap::ValueEnum;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Script {
    /// A minimal subject in Python
    Python,
    /// A minimal subject in JavaScript
    Javascript,
    /// The adapter for trim_messages of langchain-core
    Langchain,
    /// The adapter for trim_messages of litellm
    Litellm,
    /// The adapter for acp-kernel
    AcpKernel,
}

impl Script {
    pub fn source(self) -> &'static str {
        match self {
            Self::Python => include_str!("../../../../adapters/minimal.py"),
            Self::Javascript => include_str!("../../../../adapters/minimal.mjs"),
            Self::Langchain | Self::Litellm => {
                include_str!("../../../../adapters/trim_messages.py")
            }
            Self::AcpKernel => include_str!("../../../../adapters/acp-kernel.mjs"),
        }
    }
}

pub(super) struct Program {
    pub command: Command,
    /// What to say if there is no such program.
    pub if_missing: &'static str,
}

impl Program {
    /// An adapter, if the first word names one. Anything else is for the shell.
    pub fn of(line: &str) -> Result<Self, String> {
        let name = line.split_whitespace().next().ok_or("name a command or an adapter")?;
        let words = || shell_words::split(line).map_err(|error| error.to_string());
        let mut command;
        let if_missing = match Script::from_str(name, false) {
            Ok(script @ (Script::Langchain | Script::Litellm)) => {
                command = Command::new("python3");
                command.args(["-c", script.source()]).args(words()?);
                "there is no python3 on PATH; install Python 3.10 or later, or activate its venv"
            }
            Ok(script @ Script::AcpKernel) => {
                command = Command::new("node");
                command.args(["--input-type=module", "-e", script.source(), "--"]);
                command.args(&words()?[1..]);
                "there is no node on PATH; install Node.js 20 or later"
            }
            _ => {
                command = Command::new("/bin/sh");
                command.args(["-c", line]);
                "there is no /bin/sh"
            }
        };
        Ok(Self { command, if_missing })
    }
}
