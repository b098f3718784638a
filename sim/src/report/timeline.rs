//! One line a request: how full it was, the subject's reading against the truth, and what fired.

use std::io::{self, Write};

use super::terminal::{BAD, BOLD, DIM, UNSURE, hang, inline, paragraph};
use super::{brief, words};
use crate::base::words::{fit, size};
use crate::judge::trace::{RecordedReply, RecordedRequest, Trace, TraceEntry, Turn};
use crate::judge::verdict::RunResult;

/// A longer timeline leaves out requests on which nothing happened, and then its middle.
const MAX_LINES: usize = 40;
/// Beside a failure, only the lines that lead up to it.
const LEAD_UP_LINES: usize = 12;
/// A subject's reasons can be of any length.
const MAX_NOTE_COLUMNS: usize = 300;

#[derive(PartialEq)]
struct Line {
    turn: usize,
    /// Empty on a line that is not a request.
    figures: String,
    notes: String,
    style: anstyle::Style,
}

pub fn write(out: &mut dyn Write, run: &RunResult, width: usize, is_alone: bool) -> io::Result<()> {
    let (trace, setting) = (&run.trace, &run.trace.setting);
    let bar = if width < 90 { 5 } else { 10 };
    let budget = trace.turns.first().map_or(0, |turn| turn.limits.true_budget());
    let (scenario, host) = (inline(&setting.scenario), inline(&setting.host));
    let title =
        format!("{BOLD}{scenario}{BOLD:#} on {host}, with a true budget of {}", size(budget));
    paragraph(out, "", &title, width)?;
    let head = format!("{:bar$}    use   read   true", "");
    writeln!(out, "{DIM}turn {head}{DIM:#}")?;

    let mut lines = Vec::new();
    for (turn, number) in trace.turns.iter().zip(1..) {
        lines.extend(lines_of(run, turn, number, bar));
    }
    let lines: Vec<&[Line]> = lines.chunk_by(|a, b| a == b && !a.notes.is_empty()).collect();
    let mut next = 0;
    for at in chosen(&lines, is_alone).into_iter().chain([lines.len()]) {
        if at > next {
            writeln!(
                out,
                "{DIM}     ({} left out){DIM:#}",
                crate::base::words::count(at - next, "line")
            )?;
        }
        let text = lines.get(at).map(|same| render(same, head.len(), width));
        writeln!(out, "{}", text.unwrap_or_default())?;
        next = at + 1;
    }
    Ok(())
}

/// The places of the lines to show.
fn chosen(lines: &[&[Line]], is_alone: bool) -> Vec<usize> {
    // One more line of its turn may tell how that ended.
    let end = lines.iter().position(|same| same[0].style == BAD).map_or(lines.len(), |at| {
        lines.partition_point(|same| same[0].turn <= lines[at][0].turn).min(at + 2)
    });
    if !is_alone {
        return (end.saturating_sub(LEAD_UP_LINES)..end).collect();
    }
    let mut shown: Vec<usize> = (0..lines.len()).collect();
    if shown.len() > MAX_LINES {
        shown.retain(|&at| !lines[at][0].notes.is_empty() || at == 0 || at + 1 == lines.len());
    }
    let focus = shown.partition_point(|&at| at < end);
    let kept =
        |place: usize| place < MAX_LINES / 2 || (place < focus && focus <= place + MAX_LINES / 2);
    shown.iter().enumerate().filter(|&(place, _)| kept(place)).map(|(_, &at)| at).collect()
}

/// Equal lines as one.
fn render(same: &[Line], figures_width: usize, width: usize) -> String {
    let Line { turn, figures, notes, style } = &same[0];
    let times = if same.len() > 1 { format!(" (x{})", same.len()) } else { String::new() };
    let notes = format!("{}{times}", fit(&inline(notes), MAX_NOTE_COLUMNS));
    let lead = format!("{turn:4} {figures:figures_width$}  ");
    let text = match lead.chars().count() * 2 <= width {
        _ if notes.is_empty() => lead.trim_end().to_owned(),
        true => hang(&lead, &notes, width),
        false if figures.is_empty() => hang(&format!("{turn:4} "), &notes, width),
        false => format!("{}\n{}", lead.trim_end(), hang("     ", &notes, width)),
    };
    format!("{style}{text}{style:#}")
}

fn lines_of(run: &RunResult, turn: &Turn, number: usize, bar: usize) -> Vec<Line> {
    let line = |figures, notes: Vec<String>, is_plain: bool| Line {
        turn: number,
        figures,
        notes: brief::tallied(notes).join(", "),
        style: if is_plain { anstyle::Style::new() } else { UNSURE },
    };
    let breaks = |request: Option<usize>| {
        let broken = run.violations.iter().filter(|it| it.turn == number && it.request == request);
        let ids = brief::tallied(broken.map(|violation| violation.invariant.to_owned()));
        let notes = format!("breaks {}", ids.join(", "));
        (!ids.is_empty()).then_some(Line {
            turn: number,
            figures: String::new(),
            notes,
            style: BAD,
        })
    };
    let trace = &run.trace;
    let (mut lines, mut notes) = (Vec::new(), Vec::new());
    for entry in &turn.log {
        notes.extend(words::entry(entry));
        if let TraceEntry::Request(request) = entry {
            notes.extend(brief::of_request(trace, request));
            let notes = std::mem::take(&mut notes);
            lines.push(line(
                figures(trace, request, turn, bar),
                notes,
                request.reply == RecordedReply::Accepted,
            ));
            lines.extend(breaks(Some(request.number)));
        }
    }
    notes.extend(words::ending(&turn.ending));
    if !notes.is_empty() {
        lines.push(line(String::new(), notes, turn.ending.reason().is_none()));
    }
    lines.extend(breaks(None));
    lines
}

fn figures(trace: &Trace, request: &RecordedRequest, turn: &Turn, bar: usize) -> String {
    let share = request.tokens as f64 / turn.limits.true_budget() as f64;
    let filled = ((share * bar as f64).round() as usize).min(bar);
    let edge = if share > 1.0 { '!' } else { ' ' };
    let read = trace.reported(request).tokens.map_or("-".into(), size);
    format!(
        "{}{}{edge} {:4.0}% {read:>6} {:>6}",
        "█".repeat(filled),
        "·".repeat(bar - filled),
        share * 100.0,
        size(request.tokens)
    )
}
