//! One line a request: how full it was, the subject's reading against the truth, and what fired.

use std::io::{self, Write};

use super::table::{BAD, DIM, UNSURE, fit};
use super::words::{self, plain, size};
use crate::trace::{Entry, Reply, Request, Trace, Turn};
use crate::verdict::Judged;

/// A longer timeline leaves out requests on which nothing happened, and then its middle.
const MAX_LINES: usize = 60;
/// Beside a failure, only the lines that lead up to it.
const LEAD_UP_LINES: usize = 12;
/// The columns before the notes, without the bar.
const FIGURES_WIDTH: usize = 29;

struct Line {
    turn: usize,
    is_quiet: bool,
    text: String,
}

pub fn write(out: &mut dyn Write, run: &Judged, width: usize, is_alone: bool) -> io::Result<()> {
    let (trace, setting) = (&run.trace, &run.trace.setting);
    let bar = if width < 72 { 5 } else { 10 };
    let budget = trace.turns.first().map_or(0, |turn| turn.limits.true_budget());
    let title =
        format!("{} on {}, with a true budget of {}", setting.scenario, setting.host, size(budget));
    writeln!(out, "{}", fit(&plain(&title), width))?;
    writeln!(out, "{DIM}turn {:bar$}    use   read   true{DIM:#}", "")?;

    let mut lines = Vec::new();
    for (turn, number) in trace.turns.iter().zip(1..) {
        lines.extend(lines_of(trace, turn, number, bar, width));
        let broken = run.violations.iter().filter(|violation| violation.turn == number);
        lines.extend(broken.map(|violation| Line {
            turn: number,
            is_quiet: false,
            text: format!("{number:4} {BAD}breaks {}{BAD:#}", violation.invariant),
        }));
    }
    let failure = run.violations.first().map(|violation| violation.turn);
    let end = failure.map_or(lines.len(), |turn| lines.partition_point(|line| line.turn <= turn));
    let mut shown: Vec<usize> = (0..lines.len()).collect();
    if !is_alone {
        shown = (end.saturating_sub(LEAD_UP_LINES)..end).collect();
    } else if shown.len() > MAX_LINES {
        shown.retain(|&at| !lines[at].is_quiet || at == 0 || at + 1 == lines.len());
        let focus = shown.partition_point(|&at| at < end);
        let kept = |place: usize| {
            place < MAX_LINES / 2 || (place < focus && focus <= place + MAX_LINES / 2)
        };
        shown =
            shown.iter().enumerate().filter(|&(place, _)| kept(place)).map(|(_, &at)| at).collect();
    }
    let mut next = 0;
    for at in shown.into_iter().chain([lines.len()]) {
        if at > next {
            writeln!(out, "{DIM}     ({} left out){DIM:#}", words::count(at - next, "line"))?;
        }
        writeln!(out, "{}", lines.get(at).map_or("", |line| &line.text))?;
        next = at + 1;
    }
    Ok(())
}

fn lines_of(trace: &Trace, turn: &Turn, number: usize, bar: usize, width: usize) -> Vec<Line> {
    let (mut lines, mut notes) = (Vec::new(), Vec::new());
    let room = width.saturating_sub(FIGURES_WIDTH + bar).max(12);
    // Notes that do not fit beside the figures go on under them.
    let wrap = |notes: &[String]| {
        let text = plain(&notes.join(", ")).replace('\n', " ");
        textwrap::wrap(&fit(&text, 3 * room), room).join(&format!(
            "\n{:1$}",
            "",
            FIGURES_WIDTH + bar
        ))
    };
    for entry in &turn.log {
        let Entry::Request(request) = entry else {
            notes.extend(words::entry(entry));
            notes.dedup();
            continue;
        };
        notes.extend(words::fired(trace, request).into_iter().chain(words::reply(request.reply)));
        let style = if request.reply == Reply::Accepted { anstyle::Style::new() } else { UNSURE };
        let text =
            format!("{number:4} {style}{}  {}{style:#}", figures(request, turn, bar), wrap(&notes));
        lines.push(Line {
            turn: number,
            is_quiet: notes.is_empty(),
            text: text.trim_end().to_owned(),
        });
        notes.clear();
    }
    notes.extend(words::ending(&turn.ending));
    if !notes.is_empty() {
        let text = format!("{number:4}{:1$}{2}", "", FIGURES_WIDTH + bar - 4, wrap(&notes));
        lines.push(Line { turn: number, is_quiet: false, text });
    }
    lines
}

fn figures(request: &Request, turn: &Turn, bar: usize) -> String {
    let share = request.tokens as f64 / turn.limits.true_budget() as f64;
    let filled = ((share * bar as f64).round() as usize).min(bar);
    let edge = if share > 1.0 { '!' } else { ' ' };
    let read = request.claims.tokens.map_or("-".into(), size);
    format!(
        "{}{}{edge} {:4.0}% {read:>6} {:>6}",
        "█".repeat(filled),
        "·".repeat(bar - filled),
        share * 100.0,
        size(request.tokens)
    )
}
