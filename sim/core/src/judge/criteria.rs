//! What the user chose to hold a subject to.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use strum::VariantArray;

use super::Features;
use crate::base::input::InputError;
use crate::scenario::{Invariant, Scenario};

#[derive(Debug, Clone, Default)]
pub struct Criteria {
    /// Each with its reason, which may be empty.
    pub waived: BTreeMap<Invariant, String>,
    /// If there are any, just these are judged, each as an error.
    pub only: BTreeSet<Invariant>,
    /// Warnings are errors.
    pub is_strict: bool,
    /// A share of the budget, in place of the policy's.
    pub floor: Option<f64>,
    /// The tokens over which a tool result counts as large.
    pub cap: Option<u64>,
    /// What the subject leaves where it has cut.
    pub marker: Option<Regex>,
    /// Texts that every request must hold, for as long as the history does.
    pub keeps: Vec<String>,
}

impl Criteria {
    /// With the scenario's own waivers.
    pub fn under(mut self, scenario: &Scenario) -> Self {
        self.waived.extend(scenario.waive.clone());
        self
    }

    pub fn asks_for(&self, invariant: Invariant) -> bool {
        !self.waived.contains_key(&invariant)
            && (self.only.is_empty() || self.only.contains(&invariant))
    }

    pub fn fails_on_a_warning(&self, invariant: Invariant) -> bool {
        self.is_strict
            || self.only.contains(&invariant)
            || (invariant == Invariant::Floor && self.floor.is_some())
    }

    /// To judge only what does not apply would pass anything.
    pub fn check_only(&self, features: Features) -> Result<(), InputError> {
        match self.only.iter().find(|invariant| !invariant.applies_to(features, self)) {
            Some(invariant) => Err(InputError::new(format!(
                "`{}` does not apply to this subject, so it cannot be among the only ones judged; it needs a feature of the protocol, or for marker-idempotent a marker",
                invariant.id()
            ))),
            None => Ok(()),
        }
    }

    pub fn parse_invariant(id: &str) -> Result<Invariant, String> {
        id.trim().parse().map_err(|_| {
            let ids: Vec<_> = Invariant::VARIANTS.iter().map(|known| known.id()).collect();
            format!("there is no invariant `{id}`; write one of {}", ids.join(", "))
        })
    }

    /// Takes `ID`, `ID=REASON`, or several ids with commas between them.
    pub fn parse_waivers(text: &str) -> Result<Vec<(Invariant, String)>, String> {
        let (ids, reason) = text.split_once('=').unwrap_or((text, ""));
        ids.split(',')
            .map(|id| Ok((Self::parse_invariant(id)?, reason.trim().to_owned())))
            .collect()
    }

    /// Takes `0.25`, `25%` or `25`.
    pub fn parse_floor(text: &str) -> Result<f64, &'static str> {
        let number = text.trim().trim_end_matches('%').parse::<f64>().ok();
        let share = number.map(|it| if it > 1.0 || text.contains('%') { it / 100.0 } else { it });
        share
            .filter(|share| (0.0..=1.0).contains(share))
            .ok_or("write a share of the budget, such as 0.25 or 25%")
    }

    pub fn parse_kept(text: &str) -> Result<String, String> {
        match text.trim() {
            "" => Err("every request holds an empty text; write some".into()),
            text => Ok(text.replace("\r\n", "\n")),
        }
    }

    pub fn parse_marker(text: &str) -> Result<Regex, String> {
        let marker =
            Regex::new(text).map_err(|error| format!("{error}\nwrite \\[ for a bracket"))?;
        if marker.is_match("") {
            Err("it matches an empty text; write words that every marker has".into())
        } else {
            Ok(marker)
        }
    }
}
