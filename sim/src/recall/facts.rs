//! Facts as someone would say them, each with a value that cannot be guessed.

use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FactKind {
    Rule,
    Decision,
    Identifier,
    Task,
    Preference,
}

const COLOURS: [&str; 12] = [
    "amber", "azure", "coral", "ivory", "jade", "lilac", "olive", "pearl", "ruby", "sage", "slate",
    "teal",
];
const THINGS: [&str; 12] = [
    "anchor", "badger", "canyon", "falcon", "garden", "harbor", "island", "lantern", "maple",
    "otter", "river", "walnut",
];
const TEAMS: [&str; 10] = [
    "billing", "search", "mobile", "login", "export", "email", "checkout", "reports", "admin",
    "upload",
];

/// Such as `amber-falcon-4821`. With a fixed number of digits, none is a part of another.
pub fn value(random: &mut ChaCha8Rng) -> String {
    let [colour, thing] = [COLOURS, THINGS].map(|words| words[random.random_range(0..words.len())]);
    format!("{colour}-{thing}-{}", random.random_range(1_000..10_000))
}

/// What the `nth` fact of a kind is about. No two are about the same.
pub fn topic(nth: usize) -> String {
    match nth / TEAMS.len() {
        0 => TEAMS[nth].into(),
        lap => format!("{} {}", TEAMS[nth % TEAMS.len()], lap + 1),
    }
}

impl FactKind {
    pub fn sentence(self, topic: &str, value: &str) -> String {
        match self {
            Self::Rule => {
                format!("One rule from now on: never push {topic} changes to the branch {value}.")
            }
            Self::Decision => {
                format!("We have decided to keep the {topic} data in the cluster {value}.")
            }
            Self::Identifier => {
                format!("The {topic} service was deployed with the release id {value}.")
            }
            Self::Task => {
                format!("Still to do before we finish: close the {topic} ticket {value}.")
            }
            Self::Preference => format!("For {topic} charts I prefer the theme {value}."),
        }
    }

    /// Says that the fact has a newer value.
    pub fn correction(self, topic: &str, value: &str) -> String {
        format!("This replaces what was said earlier. {}", self.sentence(topic, value))
    }
}
