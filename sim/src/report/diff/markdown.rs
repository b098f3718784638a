//! A diff for a pull request.

use std::io::{self, Write};

use super::review::{Review, Section};
use super::{Both, Diff};
use crate::report::figures::Movement;
use crate::report::markdown::code;

pub fn write(out: &mut dyn Write, diff: &Diff, lists_all: bool) -> io::Result<()> {
    let names = diff.names.each_ref().map(|name| code(name));
    writeln!(out, "## {} → {}: {}", names[0], names[1], diff.summary())?;
    let settings = diff.settings().into_iter().map(|(key, [a, b])| format!("{key} {a} → {b}"));
    let settings: Vec<String> = settings.map(|setting| code(&setting)).collect();
    if !settings.is_empty() {
        writeln!(out, "\nSettings: {}", settings.join(", "))?;
    }
    if diff.is_unchanged() {
        return Ok(());
    }
    let trade = diff.trade();
    writeln!(out, "\n**{}**\n", trade.headline())?;
    trade.lists().try_for_each(|(verb, _, list)| writeln!(out, "- It {verb}: {list}"))?;
    let Review { verdicts, totals, divergences } = Review::new(diff, lists_all);
    verdicts.iter().try_for_each(|section| write_section(out, section, &names))?;
    writeln!(out, "\n### Totals\n\n| Measure | Before | After | |\n|---|--:|--:|---|")?;
    for total in &totals {
        let [a, b] = &total.values;
        writeln!(out, "| {} | {a} | {b} | {} |", total.label, total.judgement())?;
    }
    writeln!(out, "\n{} {}", Movement::legend(&totals), diff.prices.legend())?;
    divergences.iter().try_for_each(|section| write_section(out, section, &names))
}

fn write_section(out: &mut dyn Write, section: &Section, names: &Both<String>) -> io::Result<()> {
    writeln!(out, "\n### {}\n", section.title)?;
    for item in &section.items {
        writeln!(out, "- {}: {}", code(&item.scenario), item.facts)?;
        if let Some(description) = &item.description {
            writeln!(out, "  - {}", code(description))?;
        }
        for (name, deed) in names.iter().zip(item.deeds.iter().flatten()) {
            writeln!(out, "  - {name}: {}", code(deed))?;
        }
    }
    section.rest.iter().try_for_each(|rest| writeln!(out, "- {rest}; see `--all`"))
}
