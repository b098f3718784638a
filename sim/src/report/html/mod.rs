//! `--html`: one file that works offline. `page/model.mjs` describes the data from the other side.

mod run;
mod sweep;
mod texts;

use std::io::{self, Write};

use serde::Serialize;

use self::run::Run;
pub use self::sweep::{Plot, SweepRow, SweepTable};
use self::texts::Texts;
use super::cost::Prices;
use super::figures::{Movement, Tone};
use super::table;
use crate::base::words::count;
use crate::judge::verdict::{RunResult, Verdict};

const PAGE: &str = include_str!("page/index.html");
const STYLE: &str = include_str!("page/style.css");
/// Each after those that it imports.
const MODULES: [&str; 12] = [
    include_str!("page/dom.mjs"),
    include_str!("page/model.mjs"),
    include_str!("page/chart.mjs"),
    include_str!("page/texts.mjs"),
    include_str!("page/messages.mjs"),
    include_str!("page/panels.mjs"),
    include_str!("page/view.mjs"),
    include_str!("page/address.mjs"),
    include_str!("page/recall.mjs"),
    include_str!("page/runs.mjs"),
    include_str!("page/sweep.mjs"),
    include_str!("page/main.mjs"),
];

#[derive(Serialize)]
pub struct Page {
    title: String,
    summary: String,
    /// How to read the figures.
    legend: Vec<String>,
    comparison: Option<Comparison>,
    sweep: Option<SweepTable>,
    recall: Option<serde_json::Value>,
    items: Vec<Item>,
    texts: Texts,
}

/// Of a page whose items each show two runs side by side.
#[derive(Serialize)]
pub struct Comparison {
    pub sides: [String; 2],
    pub totals: Totals,
}

/// How the measures of two sides compare.
#[derive(Serialize)]
pub struct Totals {
    pub headline: &'static str,
    pub tone: Tone,
    /// What is lost and what is gained, each after its verb.
    pub lists: Vec<(&'static str, Tone, String)>,
    pub movements: Vec<Movement>,
}

/// One scenario on one host.
#[derive(Serialize)]
pub struct Item {
    /// What it is listed as.
    pub word: String,
    pub tone: Tone,
    pub remark: String,
    /// The turn to show first.
    pub turn: Option<usize>,
    pub finding: Option<Finding>,
    pub parting: Option<Parting>,
    /// Of its two runs.
    pub totals: Option<Totals>,
    pub runs: Vec<Run>,
}

/// A failure that search found, as it was written.
#[derive(Clone, Serialize)]
pub struct Finding {
    pub invariant: &'static str,
    /// How many cases broke it.
    pub cases: u64,
    /// The name of the scenario in its runs.
    #[serde(skip)]
    pub scenario: String,
    pub file: String,
    pub toml: String,
    pub command: String,
}

/// The first request in which two runs differ.
#[derive(Serialize)]
pub struct Parting {
    pub turn: usize,
    /// Its place in the turn.
    pub nth: usize,
    pub deeds: [String; 2],
}

impl Item {
    pub fn new(word: String, tone: Tone) -> Self {
        let (remark, turn, finding, parting, totals, runs) = Default::default();
        Self { word, tone, remark, turn, finding, parting, totals, runs }
    }

    fn of(run: &RunResult) -> Self {
        let tone = match run.verdict {
            Verdict::Pass => Tone::Good,
            Verdict::Fail => Tone::Bad,
            Verdict::Inconclusive => Tone::Neutral,
        };
        Self::new(run.verdict.to_string(), tone)
    }
}

impl Page {
    pub fn new(title: String, summary: String, legend: Vec<String>) -> Self {
        let (comparison, sweep, recall, items, texts) = Default::default();
        Self { title, summary, legend, comparison, sweep, recall, items, texts }
    }

    pub fn with_comparison(self, comparison: Comparison) -> Self {
        Self { comparison: Some(comparison), ..self }
    }

    /// So many runs will share what the page may spend on texts.
    pub fn with_room_for(mut self, runs: usize) -> Self {
        self.texts.runs = runs;
        self
    }

    pub fn with_sweep(self, sweep: SweepTable) -> Self {
        Self { sweep: Some(sweep), ..self }
    }

    pub fn with_recall(self, recall: serde_json::Value) -> Self {
        Self { title: "Recall".into(), recall: Some(recall), ..self }
    }

    pub fn of_runs(runs: &[RunResult], prices: &Prices, remark: fn(&RunResult) -> String) -> Self {
        let page = Self::new("Runs".into(), table::summary(runs), vec![prices.legend()]);
        page.with_runs(runs, prices, |run| Item { remark: remark(run), ..Item::of(run) })
    }

    pub fn of_findings(searched: &str, findings: &[Finding], runs: &[RunResult]) -> Self {
        let (title, prices) = (format!("Findings in {searched}"), Prices::default());
        let page = Self::new(title, count(findings.len(), "finding"), vec![prices.legend()]);
        page.with_runs(runs, &prices, |run| {
            let finding =
                findings.iter().find(|it| it.scenario == run.trace.setting.scenario).cloned();
            Item { finding, ..Item::of(run) }
        })
    }

    /// Failures first.
    fn with_runs(
        mut self,
        runs: &[RunResult],
        prices: &Prices,
        item: impl Fn(&RunResult) -> Item,
    ) -> Self {
        self = self.with_room_for(runs.len());
        let mut runs: Vec<&RunResult> = runs.iter().collect();
        runs.sort_by_key(|run| run.verdict != Verdict::Fail);
        runs.into_iter().for_each(|run| self.add(item(run), std::slice::from_ref(run), prices));
        self
    }

    pub fn add(&mut self, item: Item, runs: &[RunResult], prices: &Prices) {
        let runs = runs.iter().map(|run| Run::new(run, prices, &mut self.texts)).collect();
        self.items.push(Item { runs, ..item });
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        // One inline module has nothing to import.
        let lines = MODULES.iter().flat_map(|module| module.lines());
        let script: Vec<&str> = lines.filter(|line| !line.starts_with("import ")).collect();
        // With no `<` in it, the data cannot end its element.
        let data = serde_json::to_string(self)?.replace('<', "\\u003c");
        let page = PAGE.replace("/* style */", STYLE).replace("/* script */", &script.join("\n"));
        out.write_all(page.replace("/* data */", &data).as_bytes())
    }
}
