//! A sweep as the page reads it.

use serde::Serialize;

#[derive(Serialize)]
pub struct SweepTable {
    pub heads: Vec<String>,
    pub rows: Vec<SweepRow>,
    pub plots: Vec<Plot>,
    pub command: String,
    pub scenarios: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct SweepRow {
    pub name: String,
    pub cost: f64,
    pub unbeaten: bool,
    pub is_present: bool,
    /// One under each head.
    pub cells: Vec<String>,
    pub failures: Vec<String>,
}

/// One kind of loss, against cost.
#[derive(Serialize)]
pub struct Plot {
    pub title: &'static str,
    pub unit: &'static str,
    /// One for each row.
    pub losses: Vec<u64>,
}
