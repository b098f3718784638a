//! A diff in the terminal.

use std::io::{self, Write};

use anstyle::Style;
use textwrap::core::display_width;

use super::review::{Review, Section};
use super::trade::Trade;
use super::{Both, Diff};
use crate::base::words::fit;
use crate::report::figures::{Movement, Tone};
use crate::report::terminal::{BAD, BOLD, DIM, GOOD, grid, inline, pad, paragraph};

const MAX_NAME_COLUMNS: usize = 16;

pub fn write(out: &mut dyn Write, diff: &Diff, lists_all: bool, width: usize) -> io::Result<()> {
    let [a, b] = diff.names.each_ref().map(|name| inline(name));
    paragraph(out, "", &format!("{BOLD}{a} → {b}{BOLD:#}: {}", diff.summary()), width)?;
    let settings = diff.settings().into_iter().map(|(key, [a, b])| format!("{key} {a} → {b}"));
    let settings = inline(&settings.collect::<Vec<_>>().join(", "));
    if !settings.is_empty() {
        paragraph(out, "", &format!("{DIM}{settings}{DIM:#}"), width)?;
    }
    if diff.is_unchanged() {
        return Ok(());
    }
    write_trade(out, &diff.trade(), width)?;
    let longest = display_width(&a).max(display_width(&b));
    let names = if longest <= MAX_NAME_COLUMNS.min(width / 5) {
        [a, b].map(|name| pad(&name, longest))
    } else {
        ["before", "after "].map(String::from)
    };
    let Review { verdicts, totals, divergences } = Review::new(diff, lists_all);
    verdicts.iter().try_for_each(|section| write_section(out, section, &names, width))?;
    write_totals(out, &totals, width)?;
    let legend = format!("{DIM}{} {}{DIM:#}", Movement::legend(&totals), diff.prices.legend());
    paragraph(out, "  ", &legend, width)?;
    divergences.iter().try_for_each(|section| write_section(out, section, &names, width))
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Good => GOOD,
        Tone::Bad => BAD,
        Tone::Neutral => Style::new(),
    }
}

fn write_trade(out: &mut dyn Write, trade: &Trade, width: usize) -> io::Result<()> {
    let title = style(trade.tone()).bold();
    paragraph(out, "", &format!("\n{title}{}{title:#}", trade.headline()), width)?;
    trade.lists().try_for_each(|(verb, tone, list)| {
        let style = style(tone);
        paragraph(out, &format!("  {style}{verb}{style:#}  "), &list, width)
    })
}

fn write_section(
    out: &mut dyn Write,
    section: &Section,
    names: &Both<String>,
    width: usize,
) -> io::Result<()> {
    let title = style(section.tone).bold();
    let rest = section.rest.as_ref().map(|rest| format!(" {DIM}({rest}; see --all){DIM:#}"));
    let heading = format!("\n{title}{}{title:#}{}", section.title, rest.unwrap_or_default());
    paragraph(out, "", &heading, width)?;
    for item in &section.items {
        let head = format!("{BOLD}{}{BOLD:#}  {}", inline(&item.scenario), item.facts);
        paragraph(out, "  ", &head, width)?;
        if let Some(description) = &item.description {
            let description = fit(&inline(description), 300);
            paragraph(out, "    ", &format!("{DIM}{description}{DIM:#}"), width)?;
        }
        for (name, deed) in names.iter().zip(item.deeds.iter().flatten()) {
            paragraph(out, &format!("    {name}  "), &inline(deed), width)?;
        }
    }
    Ok(())
}

fn write_totals(out: &mut dyn Write, totals: &[Movement], width: usize) -> io::Result<()> {
    writeln!(out, "\n{BOLD}Totals{BOLD:#}")?;
    let [left, right] =
        [0, 1].map(|side| totals.iter().map(|total| total.values[side].len()).max().unwrap_or(0));
    let cell = |total: &Movement| {
        let ([a, b], label, style) = (&total.values, total.label, style(total.tone));
        let figures = match width < 50 {
            true => format!("{label} {a} → {b}"),
            false => format!("{label:17} {a:>left$} → {b:right$}"),
        };
        format!("{figures} {style}{}{style:#}", total.judgement())
    };
    grid(out, &totals.iter().map(cell).collect::<Vec<_>>(), width)
}
