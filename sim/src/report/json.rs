//! The `--json` form of `run`, `replay` and `agent`. Keys may be added, and none taken away.

use serde_json::{Map, Value, json};
use strum::VariantArray;

use super::cost::Prices;
use super::measures::Measures;
use crate::judge::invariants::Invariant;
use crate::judge::verdict::RunResult;

pub fn report(runs: &[RunResult], prices: &Prices) -> Value {
    let runs: Vec<Value> = runs.iter().map(|it| run(it, prices)).collect();
    json!({ "version": 1, "prices": prices, "runs": runs })
}

fn run(run: &RunResult, prices: &Prices) -> Value {
    let trace = &run.trace;
    let turns = trace.turns.iter().map(|turn| {
        let mut value =
            json!({ "outcome": turn.ending.outcome(), "rejections": turn.rejections() });
        if let Some(reason) = turn.ending.reason() {
            value["reason"] = reason.into();
        }
        value
    });
    let standings = Invariant::VARIANTS
        .iter()
        .map(|&invariant| (invariant.id().to_owned(), json!(run.status(invariant))));
    json!({
        "scenario": trace.setting.scenario,
        "host": trace.setting.host,
        "subject": trace.setting.subject,
        "verdict": run.verdict,
        "violations": run.violations,
        "warnings": run.warnings,
        "inconclusive": run.inconclusive,
        "waivers": run.waivers().map(|(invariant, why)| (invariant.id().to_owned(), json!(why))).collect::<Map<_, _>>(),
        "invariants": standings.collect::<Map<_, _>>(),
        "reached": trace.marks(),
        "measures": Measures::of(trace, prices),
        "turns": turns.collect::<Vec<_>>(),
    })
}
