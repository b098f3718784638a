use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use overbrim_kernel::ExportForm;
use overbrim_proxy::{Disk, Stored, http};
use serde_json::json;

use super::proxy::Folder;
use super::{Status, output};
use crate::base::files::{unwritable, write_new};
use crate::base::words::{count, fit, plain};

/// List the conversations that the proxy has kept, or write one out whole
#[derive(clap::Args)]
#[command(after_help = "Examples:
  overbrim export                      list them, newest last
  overbrim export 3fa9 --out chat.md   every message of one, as Markdown")]
pub struct Args {
    /// A conversation's id, or its start
    id: Option<String>,
    #[command(flatten)]
    folder: Folder,
    /// Write to this new file, which only you can read [default: stdout]
    #[arg(long, short, value_name = "FILE", requires = "id")]
    out: Option<PathBuf>,
    /// Put summaries in place of what they cover, as the model now has it
    #[arg(long, requires = "id")]
    folded: bool,
    /// List them as JSON
    #[arg(long, conflicts_with = "id")]
    json: bool,
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let dir = self.folder.path()?;
        let disk =
            http::Folder::at(&dir).with_context(|| format!("{} cannot be read", dir.display()))?;
        let form = if self.folded { ExportForm::Folded } else { ExportForm::Full };
        let all = match Stored::all(&disk, &output::note) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!("{} does not exist; give the --dir that the proxy had", dir.display())
            }
            all => all.with_context(|| format!("{} cannot be read", dir.display()))?,
        };
        match self.id {
            Some(id) => write(find(&all, &id)?, &disk, form, self.out.as_deref())?,
            None if self.json => {
                let rows: Vec<_> = all.iter().map(row).collect();
                output::json(&json!({ "version": 1, "conversations": rows }))?;
            }
            None if all.is_empty() => output::note(&format!("{} holds none yet", dir.display())),
            None => output::to_stdout(|out| list(out, &all))?,
        }
        Ok(Status::Sound)
    }
}

fn find<'a>(all: &'a [Stored], id: &str) -> anyhow::Result<&'a Stored> {
    let id = id.trim().to_ascii_lowercase();
    let found: Vec<_> = all.iter().filter(|stored| stored.id().starts_with(&id)).collect();
    match (found.iter().find(|stored| stored.id() == id), &found[..]) {
        (Some(stored), _) | (None, [stored]) => Ok(stored),
        (None, []) => bail!("no conversation's id starts with {id:?}; leave it out for a list"),
        _ => bail!("{} ids start with {id:?}; write more of it", found.len()),
    }
}

fn write(
    stored: &Stored,
    disk: &dyn Disk,
    form: ExportForm,
    file: Option<&Path>,
) -> anyhow::Result<()> {
    let markdown =
        stored.markdown(disk, form).with_context(|| format!("{} cannot be read", stored.id()))?;
    match file {
        Some(file) => Ok(write_new(file, markdown.as_bytes()).map_err(|it| unwritable(file, &it))?),
        None if io::stdout().is_terminal() => output::raw(plain(&markdown).as_bytes()),
        None => output::raw(markdown.as_bytes()),
    }
}

fn updated(stored: &Stored) -> String {
    humantime::format_rfc3339_seconds(stored.updated).to_string()
}

fn row(stored: &Stored) -> serde_json::Value {
    json!({
        "id": stored.id(),
        "updated": updated(stored),
        "model": stored.model(),
        "messages": stored.message_count(),
        "title": stored.title(),
    })
}

fn list(out: &mut dyn Write, all: &[Stored]) -> io::Result<()> {
    let id_width = all.iter().map(|stored| stored.id().len()).max().unwrap_or(0);
    all.iter().try_for_each(|stored| {
        let (id, size) = (stored.id(), count(stored.message_count(), "message"));
        let about = format!("{}  {}", stored.model(), stored.title());
        let line = format!("{id:id_width$}  {}  {size:>13}  {about}", updated(stored));
        writeln!(out, "{}", fit(&plain(&line.replace(['\r', '\n'], " ")), output::width()))
    })
}
