//! A sweep as JSON, as a page and as test cases.

use quick_junit::TestCase;
use serde_json::{Map, Value, json};

use super::{Failure, Row, Sweep};
use crate::report::html::{Page, Plot, SweepRow, SweepTable};
use crate::report::junit;

/// Keys may be added, and none taken away.
pub fn json(sweep: &Sweep) -> Value {
    let row = |row: &Row| {
        let settings = row.settings.iter().map(|(key, value)| (key.clone(), json!(value)));
        json!({
            "settings": settings.collect::<Map<_, _>>(),
            "broken": row.failures.len(),
            "unbeaten": row.is_unbeaten(),
            "beaten_by": row.beaten_by,
            "measures": row.measures,
            "failures": row.failures,
        })
    };
    let rows: Vec<Value> = sweep.rows.iter().map(row).collect();
    json!({ "version": 1, "runs": sweep.runs, "prices": sweep.prices, "rows": rows })
}

/// A row fails with all that its runs break.
pub fn cases(sweep: &Sweep) -> impl Iterator<Item = TestCase> {
    sweep.rows.iter().map(|row| {
        let violations = row.failures.iter().flat_map(|failure| {
            failure.violations.iter().cloned().map(|mut violation| {
                violation.message += &format!(" ({} on {})", failure.scenario, failure.host);
                violation
            })
        });
        junit::case(&row.name(), &sweep.name, &violations.collect::<Vec<_>>())
    })
}

/// How a sweep came about.
pub struct Origin {
    pub command: String,
    pub scenarios: Vec<String>,
    /// What was left out, and which settings were not applied.
    pub notes: Vec<String>,
    /// The row that is the policy as it stands.
    pub present: Option<usize>,
}

pub fn page(sweep: &Sweep, Origin { command, scenarios, notes, present }: Origin) -> Page {
    let plot = |title, unit, loss: fn(&Row) -> u64| Plot {
        title,
        unit,
        losses: sweep.rows.iter().map(loss).collect(),
    };
    let mut plots = match sweep.has_facts() {
        true => vec![
            plot("What the model cannot see", "facts not visible", |row| {
                row.measures.facts.planted - row.measures.facts.visible
            }),
            plot("What it cannot read back either", "facts lost", |row| row.measures.facts.lost()),
        ],
        false => vec![plot("What was cut", "tokens cut", |row| row.measures.tokens_cut)],
    };
    if sweep.rows.iter().any(|row| row.measures.result_tokens > 0) {
        plots.push(plot("Tool output that it never saw", "tokens of results", |row| {
            row.measures.result_tokens - row.measures.result_tokens_seen
        }));
    }
    let columns = sweep.columns();
    let rows = sweep.rows.iter().enumerate().map(|(at, row)| SweepRow {
        name: row.name(),
        cost: row.measures.cost,
        unbeaten: row.is_unbeaten(),
        is_present: present == Some(at),
        cells: columns.iter().map(|column| column.cells[at].clone()).collect(),
        failures: row.failures.iter().map(Failure::headline).collect(),
    });
    let heads = columns.iter().map(|column| column.head.clone()).collect();
    Page::new(format!("Sweep of {}", sweep.name), sweep.summary(), sweep.legend().into())
        .with_sweep(SweepTable { heads, rows: rows.collect(), plots, command, scenarios, notes })
}
