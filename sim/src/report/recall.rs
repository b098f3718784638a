//! Recall as a table, as JSON and as a page.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Value, json};
use strum::VariantArray;

use super::cost::Prices;
use super::html::Page;
use super::terminal::{BAD, BOLD, DIM, GOOD, UNSURE, inline};
use crate::base::words::count;
use crate::judge::verdict::RunResult;
use crate::recall::{Cause, FactKind, Loss, Recall, Row};

/// `least` is the share that each kind must end on.
pub fn write(out: &mut dyn Write, recall: &Recall, least: f64) -> io::Result<()> {
    let heads: String =
        (1..=recall.rounds().count()).map(|it| format!("{:>10}", format!("round {it}"))).collect();
    writeln!(
        out,
        "{BOLD}{}{BOLD:#}: facts in the request, of those planted so far\n",
        inline(&recall.subject)
    )?;
    writeln!(out, "{DIM}{:12}{heads}{DIM:#}", "")?;
    for (at, kind) in FactKind::VARIANTS.iter().enumerate() {
        write!(out, "{kind:12}")?;
        for row @ Row { visible, planted, .. } in recall.rounds().map(|rows| &rows[at]) {
            let style = if row.share() < least { BAD } else { anstyle::Style::new() };
            write!(out, "{style}{:>10}{style:#}", format!("{visible}/{planted}"))?;
        }
        writeln!(out)?;
    }

    let mut by_cause = BTreeMap::<Cause, Vec<&Loss>>::new();
    for loss in &recall.losses {
        by_cause.entry(loss.cause).or_default().push(loss);
    }
    for (cause, losses) in by_cause {
        let Loss { sentence, turn, request, .. } = losses[0];
        writeln!(out, "\n{}: {}", count(losses.len(), "fact"), cause.words())?;
        writeln!(out, "  {DIM}such as, in turn {turn}, request {request}: {sentence}{DIM:#}")?;
    }
    if let stale @ 1.. = recall.losses.iter().filter(|it| it.is_stale).count() {
        writeln!(out, "\nFor {stale} of these, the request holds a value that had been replaced.")?;
    }
    let under: Vec<String> = recall.under(least).iter().map(FactKind::to_string).collect();
    match &recall.inconclusive {
        Some(reason) => writeln!(out, "\n{UNSURE}inconclusive{UNSURE:#}: {}", inline(reason)),
        None if under.is_empty() => {
            writeln!(out, "\n{GOOD}every kind ends on {least} or more{GOOD:#}")
        }
        None => writeln!(out, "\n{BAD}under {least} at the end{BAD:#}: {}", under.join(", ")),
    }
}

/// Each row and each loss names its subject.
pub fn json(all: &[Recall]) -> Value {
    let of = |recall: &Recall, mut entry: Value| {
        entry["subject"] = recall.subject.as_str().into();
        entry
    };
    let rows = all.iter().flat_map(|it| it.rows.iter().map(move |row| of(it, json!(row))));
    let lost = all.iter().flat_map(|it| {
        it.losses.iter().map(move |loss| {
            let mut entry = of(it, json!(loss));
            entry["why"] = loss.cause.words().into();
            entry
        })
    });
    let inconclusive = all.iter().find_map(|it| it.inconclusive.as_ref());
    json!({ "version": 1, "rows": Value::from_iter(rows), "lost": Value::from_iter(lost), "inconclusive": inconclusive })
}

pub fn page(all: &[Recall], runs: &[RunResult]) -> Page {
    let mut data = json(all);
    // A loss leads to its request through these.
    let addresses = runs
        .iter()
        .map(|run| &run.trace.setting)
        .map(|it| (it.subject.clone(), json!([it.scenario, it.host])));
    data["runs"] = addresses.collect();
    Page::of_runs(runs, &Prices::default(), |_| String::new()).with_recall(data)
}
