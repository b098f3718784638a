//! A diff as JSON, as a page and as test cases.

use quick_junit::TestCase;
use serde_json::{Map, Value, json};

use super::trade::Trade;
use super::{Both, Change, Diff, Pair};
use crate::report::figures::{Movement, Tone};
use crate::report::html::{Comparison, Item, Page, Parting, Totals};
use crate::report::junit;
use crate::report::measures::Measures;

/// Keys may be added, and none taken away.
pub fn json(diff: &Diff) -> Value {
    let totals = diff.totals();
    let policy = |side: usize| json!({ "policy": diff.names[side], "measures": totals[side] });
    let settings = diff.settings().into_iter().map(|(key, [a, b])| (key, json!({"a": a, "b": b})));
    json!({
        "version": 1,
        "a": policy(0),
        "b": policy(1),
        "settings": settings.collect::<Map<_, _>>(),
        "prices": diff.prices,
        "trade": diff.trade(),
        "runs": diff.pairs.len(),
        "broken": diff.count(Change::Broken),
        "unchanged": diff.count(Change::Unchanged),
        "changes": changed(diff).map(pair_json).collect::<Vec<_>>(),
    })
}

fn changed(diff: &Diff) -> impl Iterator<Item = &Pair> {
    diff.pairs.iter().filter(|pair| pair.change != Change::Unchanged)
}

fn pair_json(pair: &Pair) -> Value {
    let side = |side: usize| {
        json!({
            "verdict": pair.verdicts[side],
            "violations": pair.violations[side],
            "measures": pair.measures[side],
        })
    };
    let divergence = (pair.divergence.as_ref())
        .map(|at| json!({ "turn": at.turn, "a": at.deeds[0], "b": at.deeds[1] }));
    json!({
        "scenario": pair.scenario,
        "host": pair.host,
        "change": pair.change,
        "divergence": divergence,
        "a": side(0),
        "b": side(1),
    })
}

/// Only what B breaks and A did not is a failure.
pub fn cases(diff: &Diff) -> impl Iterator<Item = TestCase> {
    diff.pairs.iter().map(|pair| {
        let broken = pair.story.as_ref().filter(|_| pair.change == Change::Broken);
        junit::case(&pair.scenario, &pair.host, broken.map_or(&[], |story| &story.violations))
    })
}

pub fn page(diff: &Diff) -> Page {
    let all = totals(&diff.trade(), &diff.totals());
    let legend = vec![Movement::legend(&all.movements), diff.prices.legend()];
    let comparison = Comparison { sides: diff.names.clone(), totals: all };
    let played = || diff.pairs.iter().filter_map(|pair| Some((pair, pair.runs.as_ref()?)));
    let mut page = Page::new(diff.names.join(" → "), diff.summary(), legend)
        .with_comparison(comparison)
        .with_room_for(2 * played().count());
    for (pair, runs) in played() {
        let trade = pair.trade();
        let (word, tone) = match pair.change {
            Change::Broken => (format!("{}, {}", trade.overall, pair.change), Tone::Bad),
            Change::Mended => (format!("{}, {}", trade.overall, pair.change), Tone::Good),
            Change::Diverged => (trade.overall.to_string(), trade.tone()),
            _ => (pair.change.to_string(), Tone::Neutral),
        };
        let parting = pair.divergence.as_ref().map(|divergence| Parting {
            turn: divergence.turn,
            nth: divergence.requests_alike,
            deeds: divergence.deeds.clone(),
        });
        let item = Item {
            remark: pair.description.clone(),
            turn: pair.story.as_ref().map(|story| story.turn),
            parting,
            totals: Some(totals(&trade, &pair.measures)),
            ..Item::new(word, tone)
        };
        page.add(item, runs, &diff.prices);
    }
    page
}

fn totals(trade: &Trade, measures: &Both<Measures>) -> Totals {
    let (lists, movements) = (trade.lists().collect(), Movement::between(measures));
    Totals { headline: trade.headline(), tone: trade.tone(), lists, movements }
}
