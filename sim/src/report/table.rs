//! The verdict table in the terminal.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use strum::VariantArray;
use textwrap::core::display_width;

use super::cost::Prices;
use super::measures::Measures;
use super::terminal::{BAD, DIM, UNSURE, grid, inline, pad, paragraph, style_of};
use super::{finding, timeline, words};
use crate::base::words::{count, fit, plain};
use crate::judge::invariants::Invariant;
use crate::judge::verdict::{InvariantStatus, RunResult, Verdict};
use crate::scenario::{Mark, Wire};

/// More failures than this get their violations, but no timeline.
const MAX_TIMELINES: usize = 3;
const FIGURES_HEAD: &str = " turns rejected";

/// One row a scenario, after a timeline for a lone scenario or for the first failures.
pub fn write(
    out: &mut dyn Write,
    runs: &[RunResult],
    prices: &Prices,
    width: usize,
) -> io::Result<()> {
    let rows = rows(runs);
    if let [row] = rows[..] {
        write_alone(out, row, prices, width)?;
    } else {
        let failed = rows.iter().filter_map(|row| row.iter().find(|r| r.verdict == Verdict::Fail));
        for run in failed.take(MAX_TIMELINES) {
            timeline::write(out, run, width, false)?;
        }
    }
    // Our proxy's runs have a column for each wire, and so a table of their own.
    let is_wire = |host: &str| Wire::VARIANTS.iter().any(|&wire| host == <&str>::from(wire));
    let (on_wires, on_hosts): (Vec<_>, Vec<_>) =
        rows.iter().copied().partition(|row| is_wire(&row[0].trace.setting.host));
    for table in [on_hosts, on_wires].iter().filter(|table| !table.is_empty()) {
        write_rows(out, table, width)?;
    }
    let mut explained = BTreeSet::new();
    for same in rows.iter().flat_map(|row| row.chunk_by(break_alike)) {
        write_violations(out, same, &mut explained, width)?;
    }
    writeln!(out)?;
    write_caveats(out, runs, width)?;
    paragraph(out, "", &summary(runs), width)
}

/// The runs of one scenario, each on another host.
fn rows(mut runs: &[RunResult]) -> Vec<&[RunResult]> {
    let mut rows = Vec::new();
    while let [first, later @ ..] = runs {
        let first = &first.trace.setting;
        let settings = later.iter().map(|run| &run.trace.setting);
        let others =
            settings.take_while(|it| it.scenario == first.scenario && it.host != first.host);
        let (row, rest) = runs.split_at(1 + others.count());
        rows.push(row);
        runs = rest;
    }
    rows
}

/// What the verdicts leave open.
fn write_caveats(out: &mut dyn Write, runs: &[RunResult], width: usize) -> io::Result<()> {
    let mut list = |title: &str, items: Vec<String>| match items.is_empty() {
        true => Ok(()),
        false => paragraph(
            out,
            "",
            &format!("{DIM}{title}: {}{DIM:#}", inline(&items.join(", "))),
            width,
        ),
    };
    let mut by_cause = BTreeMap::<&str, Vec<String>>::new();
    for (cause, run) in runs.iter().filter_map(|run| Some((run.inconclusive.as_ref()?, run))) {
        let names = by_cause.entry(cause).or_default();
        names.push(run.trace.setting.scenario.clone());
        names.dedup();
    }
    for (cause, names) in by_cause {
        list(&format!("inconclusive ({})", inline(cause)), names)?;
    }
    let is_moot =
        |it: &&Invariant| runs.iter().any(|run| run.status(**it) == InvariantStatus::NotApplicable);
    list(
        "not-applicable",
        Invariant::VARIANTS.iter().filter(is_moot).map(|it| it.id().into()).collect(),
    )?;
    let waived: BTreeSet<String> = runs.iter().flat_map(words::waivers).collect();
    list("waived", waived.into_iter().collect())
}

pub fn summary(runs: &[RunResult]) -> String {
    let tally = |verdict| runs.iter().filter(|run| run.verdict == verdict).count();
    let [passed, failed, unsure] = [Verdict::Pass, Verdict::Fail, Verdict::Inconclusive].map(tally);
    let requests = runs.iter().map(|run| run.trace.requests().count()).sum();
    let warnings = match runs.iter().map(|run| run.warnings.len()).sum() {
        0 => String::new(),
        warnings => format!("; {}", count(warnings, "warning")),
    };
    format!(
        "{}, {}: {passed} pass, {failed} fail, {unsure} inconclusive{warnings}",
        count(runs.len(), "run"),
        count(requests, "request")
    )
}

fn break_alike(a: &RunResult, b: &RunResult) -> bool {
    let [a, b] = [a, b].map(|run| run.errors_and_warnings().map(|v| (v.turn, v.invariant)));
    a.eq(b)
}

/// A host on which the same things happened gets a line in place of a second timeline.
fn write_alone(
    out: &mut dyn Write,
    row: &[RunResult],
    prices: &Prices,
    width: usize,
) -> io::Result<()> {
    for same in row.chunk_by(|a, b| break_alike(a, b) && a.trace.marks() == b.trace.marks()) {
        timeline::write(out, &same[0], width, true)?;
        let figures = Measures::of(&same[0].trace, prices).figures();
        let cells: Vec<String> = (figures.iter())
            .map(|figure| format!("{DIM}{:17}{DIM:#} {:>9}", figure.label, figure.text))
            .collect();
        grid(out, &cells, width)?;
        paragraph(out, "  ", &format!("{DIM}{}{DIM:#}", prices.legend()), width)?;
        if same.len() > 1 {
            let line = format!("\n{DIM}The same things happened on {}.{DIM:#}", hosts(&same[1..]));
            paragraph(out, "", &line, width)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn hosts(runs: &[RunResult]) -> String {
    runs.iter().map(|run| inline(&run.trace.setting.host)).collect::<Vec<_>>().join(" and ")
}

/// Of runs that break alike, in the words of the first. Each invariant is explained once.
fn write_violations(
    out: &mut dyn Write,
    same: &[RunResult],
    explained: &mut BTreeSet<&str>,
    width: usize,
) -> io::Result<()> {
    let (run, rest) = (&same[0], &same[1..]);
    if run.errors_and_warnings().next().is_none() {
        return Ok(());
    }
    let also = if rest.is_empty() { String::new() } else { format!(", and {} too", hosts(rest)) };
    let name = format!("{} on {}{also}", inline(&run.trace.setting.scenario), hosts(&same[..1]));
    writeln!(out)?;
    let head = if run.violations.is_empty() {
        format!("{UNSURE}warning{UNSURE:#} ")
    } else {
        format!("{BAD}fail{BAD:#} ")
    };
    paragraph(out, &head, &name, width)?;
    for violation in run.errors_and_warnings() {
        let (style, label) = if violation.is_warning { (UNSURE, " (warning)") } else { (BAD, "") };
        let text = format!(
            "{style}{}{style:#}{label}: {}",
            violation.invariant,
            plain(&violation.message)
        );
        paragraph(out, &format!("  turn {} ", violation.turn), &text, width)?;
        if explained.insert(violation.invariant) {
            paragraph(out, "    why: ", violation.why, width)?;
            paragraph(out, "    fix: ", violation.remedy, width)?;
            finding::write_details(out, &finding::details(&run.trace, violation), width)?;
        } else {
            finding::write_details(out, &finding::consequences(violation), width)?;
        }
    }
    Ok(())
}

/// In a narrow window the rungs go first, and then the figures.
fn write_rows(out: &mut dyn Write, rows: &[&[RunResult]], width: usize) -> io::Result<()> {
    let runs = || rows.iter().copied().flatten();
    let mut hosts: Vec<(&str, usize)> = Vec::new();
    for host in runs().map(|run| run.trace.setting.host.as_str()) {
        if hosts.iter().all(|(seen, _)| *seen != host) {
            let own = runs().filter(|run| run.trace.setting.host == host);
            let cell = own.map(|run| run.verdict.to_string().len()).max().unwrap_or(0);
            hosts.push((host, cell.max(display_width(host))));
        }
    }
    let name = |row: &[RunResult]| inline(&row[0].trace.setting.scenario);
    let room = width.saturating_sub(hosts.iter().map(|(_, cell)| cell + 1).sum());
    let longest = rows.iter().map(|row| display_width(&name(row))).max().unwrap_or(0);
    let names = longest.min(room).max(8);
    let spare = room.checked_sub(names + FIGURES_HEAD.len());
    let rest = |figures: &str, rungs: &str| match spare {
        None => String::new(),
        Some(spare) if spare < 8 || rungs.is_empty() => figures.to_owned(),
        Some(spare) => format!("{figures}  {DIM}{}", fit(rungs, spare - 2)),
    };

    let heads: String =
        hosts.iter().map(|&(host, cell)| format!(" {}", pad(&inline(host), cell))).collect();
    writeln!(out, "{DIM}{:names$}{heads}{}{DIM:#}", "scenario", rest(FIGURES_HEAD, "rungs"))?;
    for row in rows {
        write!(out, "{}", pad(&name(row), names))?;
        for (host, cell) in &hosts {
            let verdict =
                row.iter().find(|run| run.trace.setting.host == *host).map(|run| run.verdict);
            let (word, style) = verdict
                .map_or(("-".into(), DIM), |verdict| (verdict.to_string(), style_of(verdict)));
            write!(out, " {style}{word:cell$}{style:#}")?;
        }
        let most = |of: fn(&RunResult) -> usize| row.iter().map(of).max().unwrap_or(0);
        let turns = most(|run| run.trace.turns.len());
        let rejected = most(|run| run.trace.turns.iter().map(|turn| turn.rejections()).sum());
        writeln!(out, "{}{DIM:#}", rest(&format!(" {turns:5} {rejected:8}"), &rungs(row)))?;
    }
    Ok(())
}

/// Those reached on any host.
fn rungs(row: &[RunResult]) -> String {
    let marks: BTreeSet<Mark> = row.iter().flat_map(|run| run.trace.marks().into_keys()).collect();
    let rungs = marks.into_iter().filter(|&mark| mark <= Mark::Handoff || mark == Mark::CannotFit);
    rungs.map(|mark| mark.to_string()).collect::<Vec<_>>().join(" ")
}
