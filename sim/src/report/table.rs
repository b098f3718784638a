//! The verdict table in the terminal.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use strum::VariantArray;

use super::timeline;
use super::words::{count, plain};
use crate::invariants::Invariant;
use crate::trace::Mark;
use crate::verdict::{Judged, Standing, Verdict};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const UNSURE: Style = AnsiColor::Yellow.on_default();
pub const DIM: Style = Style::new().dimmed();

/// More failures than this get their violations, but no timeline.
const MAX_TIMELINES: usize = 3;

pub fn style_of(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => GOOD,
        Verdict::Fail => BAD,
        Verdict::Inconclusive => UNSURE,
    }
}

/// `text`, cut to `width` characters.
pub fn fit(text: &str, width: usize) -> String {
    match text.char_indices().nth(width) {
        None => text.to_owned(),
        Some(_) => text.chars().take(width.saturating_sub(1)).chain(['…']).collect(),
    }
}

/// One row a scenario, after a timeline for a lone scenario or for the first failures.
pub fn write(out: &mut dyn Write, runs: &[Judged], width: usize) -> io::Result<()> {
    let is_same = |a: &Judged, b: &Judged| {
        a.trace.setting.scenario == b.trace.setting.scenario
            && a.trace.setting.host != b.trace.setting.host
    };
    let rows: Vec<&[Judged]> = runs.chunk_by(is_same).collect();
    let failed =
        || rows.iter().filter_map(|row| row.iter().find(|run| run.verdict == Verdict::Fail));
    let shown: Vec<&Judged> = if rows.len() == 1 {
        runs.iter().collect()
    } else {
        failed().take(MAX_TIMELINES).collect()
    };
    for run in shown {
        timeline::write(out, run, width, rows.len() == 1)?;
    }
    write_rows(out, &rows, width)?;

    for run in runs.iter().filter(|run| run.verdict == Verdict::Fail) {
        let setting = &run.trace.setting;
        writeln!(
            out,
            "\n{BAD}fail{BAD:#} {} on {}",
            plain(&setting.scenario),
            plain(&setting.host)
        )?;
        for violation in &run.violations {
            let message = plain(&violation.message).replace('\n', "\n    ");
            writeln!(
                out,
                "  turn {} {BAD}{}{BAD:#}: {message}",
                violation.turn, violation.invariant
            )?;
        }
    }
    writeln!(out)?;
    for standing in [Standing::NotApplicable, Standing::Waived] {
        let is_so =
            |invariant: &&Invariant| runs.iter().any(|run| run.standing(**invariant) == standing);
        let ids: Vec<&str> =
            Invariant::VARIANTS.iter().filter(is_so).map(|invariant| invariant.id()).collect();
        if !ids.is_empty() {
            writeln!(out, "{DIM}{standing}: {}{DIM:#}", ids.join(", "))?;
        }
    }
    let tally = |verdict| runs.iter().filter(|run| run.verdict == verdict).count();
    let [passed, failed, unsure] = [Verdict::Pass, Verdict::Fail, Verdict::Inconclusive].map(tally);
    let requests = runs.iter().map(|run| run.trace.requests().count()).sum();
    writeln!(
        out,
        "{}, {}: {passed} pass, {failed} fail, {unsure} inconclusive",
        count(runs.len(), "run"),
        count(requests, "request")
    )
}

fn write_rows(out: &mut dyn Write, rows: &[&[Judged]], width: usize) -> io::Result<()> {
    let mut hosts: Vec<&str> = Vec::new();
    for run in rows.iter().copied().flatten() {
        if !hosts.contains(&run.trace.setting.host.as_str()) {
            hosts.push(&run.trace.setting.host);
        }
    }
    let is_unsure = rows.iter().copied().flatten().any(|run| run.verdict == Verdict::Inconclusive);
    let cell = |host: &str| host.chars().count().max(if is_unsure { 12 } else { 4 });
    let figures = hosts.iter().map(|host| cell(host) + 1).sum::<usize>() + " turns rejected ".len();
    let name = |row: &[Judged]| plain(&row[0].trace.setting.scenario).replace('\n', " ");
    let names = rows.iter().map(|row| name(row).chars().count()).max().unwrap_or(0);
    let names = names.min(width.saturating_sub(figures + 1)).max(8);

    let heads: String = hosts.iter().map(|host| format!(" {host:0$}", cell(host))).collect();
    let head = format!("{:names$}{heads} turns rejected  rungs", "scenario");
    writeln!(out, "{DIM}{}{DIM:#}", fit(&head, width))?;
    for row in rows {
        write!(out, "{:names$}", fit(&name(row), names))?;
        for host in &hosts {
            let verdict =
                row.iter().find(|run| run.trace.setting.host == *host).map(|run| run.verdict);
            let (word, style) = verdict
                .map_or(("-".into(), DIM), |verdict| (verdict.to_string(), style_of(verdict)));
            write!(out, " {style}{word:0$}{style:#}", cell(host))?;
        }
        let trace = &row[0].trace;
        let rejected: usize = trace.turns.iter().map(|turn| turn.rejections()).sum();
        let rungs = trace
            .marks()
            .into_keys()
            .filter(|&mark| mark <= Mark::Handoff || mark == Mark::CannotFit);
        let rungs =
            format!("  {}", rungs.map(|mark| mark.to_string()).collect::<Vec<_>>().join(" "));
        let rungs = fit(rungs.trim_end(), width.saturating_sub(names + figures).max(1));
        writeln!(out, " {:5} {rejected:8}{DIM}{rungs}{DIM:#}", trace.turns.len())?;
    }
    Ok(())
}
