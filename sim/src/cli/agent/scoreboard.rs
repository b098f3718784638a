use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::value_parser;

use super::Agent;
use super::driving::Driving;
use super::table::{self, Report, Row};
use crate::agent::{Options, Preset};
use crate::base::files::unwritable;
use crate::base::{input, interrupt};
use crate::cli::judging::Judging;
use crate::cli::shared::pool;
use crate::cli::{Status, output};
use crate::scenario::{MAX_WINDOW, MIN_WINDOW};

/// The lines between which a page holds the table.
const MARKS: [&str; 2] = ["<!--scoreboard-->", "<!--/scoreboard-->"];

/// Play the agent scenarios with several agents, and print the results as a Markdown table
///
/// With --via, each agent is played both alone and that way.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  overbrim scoreboard --via proxy --page docs/scoreboard.md
  overbrim scoreboard pi my-agent.toml --window 32768")]
pub struct Args {
    /// Built-in presets or preset files [default: every built-in one that is installed]
    #[arg(value_name = "PRESET")]
    presets: Vec<PathBuf>,
    /// The window, for each agent that can be told one
    #[arg(long, value_name = "N", default_value_t = 131_072)]
    #[arg(value_parser = value_parser!(u64).range(MIN_WINDOW..=MAX_WINDOW))]
    window: u64,
    /// Where each agent's report and raw requests are written
    #[arg(long, value_name = "DIR", default_value = "scoreboard")]
    out: PathBuf,
    /// Write the table into this Markdown file, between <!--scoreboard--> and <!--/scoreboard-->
    #[arg(long, value_name = "FILE")]
    page: Option<PathBuf>,
    /// Keep the reports that are in that folder, and play only what is missing
    #[arg(long)]
    resume: bool,
    /// How many conversations run side by side [default: one a core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<u8>>,
    #[command(flatten)]
    driving: Driving,
    #[command(flatten)]
    judging: Judging,
}

impl Args {
    pub(in crate::cli) fn run(self) -> anyhow::Result<Status> {
        let options = self.driving.enter(&self.judging, Some(&self.out.join("trials")))?;
        // Checked now, since the agents take minutes.
        self.page.as_deref().map(around_the_table).transpose()?;
        let mut presets = self.presets.clone();
        if presets.is_empty() {
            presets
                .extend(Preset::built_in().filter(Preset::is_installed).map(|it| it.name.into()));
        }
        ensure!(!presets.is_empty(), "no agent is installed; see `overbrim agent --list`");
        fs::create_dir_all(&self.out).map_err(|error| unwritable(&self.out, &error))?;

        let (pool, mut rows, mut failed) = (pool(self.jobs)?, Vec::new(), Vec::new());
        for preset in &presets {
            let row = || {
                let agent = |via_proxy| {
                    self.driving.agent(
                        preset,
                        Options { via_proxy, ..options.clone() },
                        &self.judging,
                    )
                };
                let alone = agent(false)?;
                anyhow::Ok(Row {
                    alone: self.report(&alone)?,
                    via_proxy: options.via_proxy.then(|| self.report(&agent(true)?)).transpose()?,
                    preset: alone.driver.preset,
                })
            };
            match pool.install(row) {
                Ok(row) => rows.push(row),
                Err(error) if interrupt::is_raised() => return Err(error),
                Err(error) => {
                    output::note(&format!("{error:#}"));
                    failed.push(preset.display().to_string());
                }
            }
        }
        output::to_stdout(|out| table::write(out, &rows))?;
        ensure!(failed.is_empty(), "left off the table: {}", failed.join(", "));
        if let Some(page) = &self.page {
            let (before, after) = around_the_table(page)?;
            let mut text = format!("{before}{}\n\n", MARKS[0]).into_bytes();
            table::write(&mut text, &rows)?;
            text.extend(format!("\n{}{after}", MARKS[1]).bytes());
            fs::write(page, text).map_err(|error| unwritable(page, &error))?;
        }
        Ok(Status::Sound)
    }

    fn report(&self, agent: &Agent) -> anyhow::Result<Report> {
        let preset = &agent.driver.preset;
        let via = if agent.driver.options.via_proxy { "-via-proxy" } else { "" };
        let folder = self.out.join(format!("{}{via}", preset.name));
        let file = folder.with_added_extension("json");
        if !(self.resume && file.exists()) {
            let scenarios =
                agent.scenarios(&[], Some(self.window).filter(|_| preset.window.is_none()))?;
            let (runs, measures) = agent.play_all(&scenarios, Some(&folder))?;
            let report = format!("{:#}\n", agent.json(&runs, &measures, &Default::default()));
            fs::write(&file, report).map_err(|error| unwritable(&file, &error))?;
        }
        serde_json::from_str(&input::read(&file)?)
            .with_context(|| format!("{} is no report of an agent; remove it", file.display()))
    }
}

/// What a page holds before and after its marks.
fn around_the_table(page: &Path) -> anyhow::Result<(String, String)> {
    let (text, [open, close]) = (input::read(page)?, MARKS);
    let parts = text
        .split_once(open)
        .and_then(|(before, rest)| Some((before.to_owned(), rest.split_once(close)?.1.to_owned())));
    parts.with_context(|| {
        format!("{} has no place for the table; add the lines {open} and {close}", page.display())
    })
}
