//! The scoreboard in Markdown: agents against scenarios.

use std::io::{self, Write};

use serde::Deserialize;

use crate::agent::Preset;
use crate::agent::diagnosis::Kind;
use crate::base::words::size;
use crate::report::markdown::code;
use crate::report::terminal::inline;

pub struct Row {
    pub preset: Preset,
    pub alone: Report,
    pub via_proxy: Option<Report>,
}

/// What the table needs of `agent --json`.
#[derive(Deserialize)]
pub struct Report {
    agent: Identity,
    runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Identity {
    version: Option<String>,
}

#[derive(Deserialize)]
struct Run {
    scenario: String,
    verdict: String,
    violations: Vec<Violation>,
    warnings: Vec<Violation>,
    diagnosis: Vec<Diagnosis>,
    measures: Measures,
}

#[derive(Deserialize)]
struct Measures {
    facts_planted: u64,
    facts_visible: u64,
    result_tokens: u64,
    result_tokens_seen: u64,
    cost: f64,
}

#[derive(Deserialize)]
struct Violation {
    invariant: String,
}

#[derive(Deserialize)]
struct Diagnosis {
    kind: Kind,
}

pub fn write(out: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    let Some(first) = rows.first() else { return Ok(()) };
    let scenarios = first.alone.runs.iter().map(|run| run.scenario.trim_start_matches("agent/"));
    let scenarios: Vec<&str> = scenarios.collect();
    writeln!(out, "|Agent|{}|\n|---{}|", scenarios.join("|"), "|---".repeat(scenarios.len()))?;
    for Row { preset, alone, via_proxy } in rows {
        let name =
            format!("{} {}", preset.name, alone.agent.version.as_deref().unwrap_or_default());
        write!(out, "|{}|", code(name.trim()).replace('|', "\\|"))?;
        for (at, run) in alone.runs.iter().enumerate() {
            write!(out, "{}", run.cell(&preset.notes.by_design))?;
            if let Some(run) = via_proxy.as_ref().and_then(|report| report.runs.get(at)) {
                write!(out, "<br>{}", run.cell(&preset.notes.by_design))?;
            }
            write!(out, "|")?;
        }
        writeln!(out)?;
    }
    let proxied = rows.iter().any(|row| row.via_proxy.is_some());
    let second_line = if proxied { " A cell's second line is with the proxy." } else { "" };
    writeln!(out, "\n† By design.{second_line}\n")?;
    for Row { preset, .. } in rows {
        let notes = [&preset.notes.faults, &preset.notes.settings].into_iter().flatten();
        let notes: Vec<String> = notes.map(|note| inline(note)).collect();
        if !notes.is_empty() {
            writeln!(out, "- {}: {}", code(&preset.name), notes.join(" "))?;
        }
    }
    Ok(())
}

impl Run {
    fn cell(&self, by_design: &[String]) -> String {
        let Measures { facts_planted, facts_visible, result_tokens, result_tokens_seen, cost } =
            self.measures;
        // Rounded down, so that only all of it reads as 100%.
        let share =
            |name, part: u64, all: u64| (all > 0).then(|| format!("{name} {}%", 100 * part / all));
        let shares = [
            share("facts", facts_visible, facts_planted),
            share("output", result_tokens_seen, result_tokens),
        ];
        let parts = [self.verdict(by_design)].into_iter().chain(shares.into_iter().flatten());
        Vec::from_iter(parts.chain([size(cost as u64)])).join(", ")
    }

    /// The worst that its user would notice, or else the first invariant that broke.
    fn verdict(&self, by_design: &[String]) -> String {
        let is_meant =
            |it: &Violation| by_design.iter().any(|id| id.eq_ignore_ascii_case(&it.invariant));
        let unmeant = self.violations.iter().find(|it| !is_meant(it));
        let Some(violation) = unmeant.or(self.violations.first()) else {
            let warned = self.warnings.first().map(|it| format!(" (warns: {})", it.invariant));
            return inline(&format!("{}{}", self.verdict, warned.unwrap_or_default()));
        };
        let kinds = self.diagnosis.iter().map(|it| it.kind);
        let what = match kinds.min() {
            Some(Kind::Stuck) => "**stuck**".into(),
            Some(kind @ (Kind::TurnLost | Kind::PromptDropped)) => kind.to_string(),
            Some(kind @ Kind::PromptSummarised) if violation.invariant == "last-user-intact" => {
                kind.to_string()
            }
            _ => inline(&violation.invariant),
        };
        if unmeant.is_none() { what + "†" } else { what }
    }
}
