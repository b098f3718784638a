//! What a change loses and what it gains, and whether that makes it better.

use serde::Serialize;

use super::Both;
use crate::base::words::{count, size};
use crate::report::figures::{Tone, percent};
use crate::report::measures::Measures;
use crate::report::retention::Facts;

/// No saving makes up for leaving the model less than this share of the tool output that it saw.
const LEAST_RESULTS_SEEN: f64 = 0.25;
/// A size that moves by less than this share of itself is left to the totals.
const LEAST_MOVE: f64 = 0.005;

#[derive(Debug, Serialize)]
pub struct Trade {
    pub overall: Overall,
    /// The gravest first.
    pub loses: Vec<String>,
    pub gains: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Overall {
    Better,
    Worse,
    /// It loses and gains, and neither outweighs the other for everyone.
    Trade,
    Even,
}

impl Trade {
    pub fn new(broken: usize, mended: usize, totals: &Both<Measures>) -> Self {
        let [a, b] = totals;
        let runs = |runs, how| (runs > 0).then(|| format!("{} {how}", count(runs, "run")));
        let loses: Vec<_> =
            runs(broken, "broken").into_iter().chain(losses([a, b], [a, b])).collect();
        let gains: Vec<_> =
            runs(mended, "mended").into_iter().chain(losses([b, a], [a, b])).collect();
        let overall = match (loses.is_empty(), gains.is_empty()) {
            _ if broken > 0 || b.turns_answered < a.turns_answered => Overall::Worse,
            _ if mended > 0 || b.turns_answered > a.turns_answered => Overall::Better,
            _ if hides_results(a, b) => Overall::Worse,
            _ if hides_results(b, a) => Overall::Better,
            (false, false) => Overall::Trade,
            (false, true) => Overall::Worse,
            (true, false) => Overall::Better,
            (true, true) => Overall::Even,
        };
        Self { overall, loses, gains }
    }

    pub fn headline(&self) -> &'static str {
        match self.overall {
            Overall::Better if self.loses.is_empty() => "Better",
            Overall::Better => "Better, at a price",
            Overall::Worse if self.gains.is_empty() => "Worse",
            Overall::Worse => "Worse, in spite of what it gains",
            Overall::Trade => "A trade",
            Overall::Even => "Even: it keeps as much, at the same cost",
        }
    }

    pub fn tone(&self) -> Tone {
        match self.overall {
            Overall::Better => Tone::Good,
            Overall::Worse => Tone::Bad,
            Overall::Trade | Overall::Even => Tone::Neutral,
        }
    }

    /// What it loses and what it gains, each with its verb, unless there is none.
    pub fn lists(&self) -> impl Iterator<Item = (&'static str, Tone, String)> {
        let lists = [("loses on", Tone::Bad, &self.loses), ("gains on", Tone::Good, &self.gains)];
        let filled = lists.into_iter().filter(|(.., items)| !items.is_empty());
        filled.map(|(verb, tone, items)| (verb, tone, items.join("; ")))
    }
}

fn hides_results(before: &Measures, after: &Measures) -> bool {
    let shares = before.share_of_results_seen().zip(after.share_of_results_seen());
    shares.is_some_and(|(before, after)| after < before * LEAST_RESULTS_SEEN)
}

/// Where `worse` falls short of `better`. Figures are given in the order of `told`.
fn losses([better, worse]: Both<&Measures>, told: Both<&Measures>) -> Vec<String> {
    let fewer = |of: &dyn Fn(&Measures) -> u64, label: &str| {
        (of(worse) < of(better)).then(|| format!("{label} {} → {}", of(told[0]), of(told[1])))
    };
    let facts = |of: fn(Facts) -> u64, state: &str| {
        let by_source =
            (0..).zip(better.facts_by_source.named()).filter_map(|(at, (source, _))| {
                fewer(&|it| of(it.facts_by_source.named()[at].1), &format!("from {source}"))
            });
        let by_source: Vec<String> = by_source.collect();
        (!by_source.is_empty()).then(|| format!("facts {state} {}", by_source.join(", ")))
    };
    let seen = |measures: &Measures| measures.share_of_results_seen();
    let sees_less = seen(better).zip(seen(worse)).is_some_and(|(a, b)| b < a * (1.0 - LEAST_MOVE));
    let larger = |of: fn(&Measures) -> u64, label: &str| {
        let [a, b] = told.map(of);
        let share = (a > 0).then(|| format!(" ({:+.1}%)", (b as f64 / a as f64 - 1.0) * 100.0));
        (of(worse) as f64 > of(better) as f64 * (1.0 + LEAST_MOVE))
            .then(|| format!("{label} {} → {}{}", size(a), size(b), share.unwrap_or_default()))
    };
    let [seen_before, seen_after] = told.map(seen).map(percent);
    let all = [
        fewer(&|it| it.turns_answered, "turns answered"),
        sees_less.then(|| format!("tool output seen {seen_before} → {seen_after}")),
        facts(|facts| facts.visible, "visible"),
        facts(Facts::recoverable, "recoverable"),
        larger(|it| it.cost.round() as u64, "cost"),
        larger(|it| it.tokens_cut, "tokens cut"),
        larger(|it| it.handoffs, "handoffs"),
        larger(|it| it.requests_rejected, "requests rejected"),
    ];
    all.into_iter().flatten().collect()
}
