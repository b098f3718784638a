use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Status, output};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(overbrim completions bash)
  overbrim completions zsh > ~/.zfunc/_overbrim
  overbrim completions fish > ~/.config/fish/completions/overbrim.fish")]
pub struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        // The generator panics where it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "overbrim", &mut script);
        output::to_stdout(|out| out.write_all(&script))?;
        Ok(Status::Sound)
    }
}
