//! What a reviewer is told, and in what order. The terminal and Markdown only lay it out.

use std::collections::BTreeSet;

use super::{Both, Change, Diff, Pair};
use crate::base::words::{count, size};
use crate::report::figures::{Movement, Tone};

/// So that the whole fits on one screen. What B breaks is never left out.
const MAX_STORIES: usize = 3;
const MAX_DIVERGENCES: usize = 2;

pub struct Review {
    pub verdicts: Vec<Section>,
    pub totals: Vec<Movement>,
    pub divergences: Option<Section>,
}

pub struct Section {
    pub title: String,
    pub tone: Tone,
    pub items: Vec<Item>,
    /// Counts what is left out.
    pub rest: Option<String>,
}

/// One scenario.
pub struct Item {
    pub scenario: String,
    pub facts: String,
    pub description: Option<String>,
    pub deeds: Option<Both<String>>,
}

impl Review {
    pub fn new(diff: &Diff, lists_all: bool) -> Self {
        let most = |limit| if lists_all { usize::MAX } else { limit };
        let with = |change| scenarios(diff, |pair| pair.change == change);
        let broken = with(Change::Broken);
        let room = most(MAX_STORIES.saturating_sub(broken.len()));
        let mended = with(Change::Mended);
        let rejudged = most(room.saturating_sub(mended.len()));
        let verdicts = [
            section("Broken", Tone::Bad, &broken, usize::MAX, verdict_item),
            section("Mended", Tone::Good, &mended, room, verdict_item),
            section("Rejudged", Tone::Neutral, &with(Change::Rejudged), rejudged, verdict_item),
        ];
        let diverged = scenarios(diff, |pair| pair.divergence.is_some());
        let title = "First divergence";
        Self {
            verdicts: verdicts.into_iter().flatten().collect(),
            totals: Movement::between(&diff.totals()),
            divergences: section(
                title,
                Tone::Neutral,
                &diverged,
                most(MAX_DIVERGENCES),
                divergence_item,
            ),
        }
    }
}

/// The wanted pairs of each scenario, the most telling first.
fn scenarios(diff: &Diff, is_wanted: impl Fn(&Pair) -> bool) -> Vec<Vec<&Pair>> {
    let mut ranked: Vec<(usize, &Pair)> =
        diff.pairs.iter().filter(|pair| is_wanted(pair)).enumerate().collect();
    ranked.sort_by_key(|(_, pair)| pair.place);
    let mut groups: Vec<_> = ranked.chunk_by(|a, b| a.1.place == b.1.place).collect();
    groups.sort_by_key(|group| group[0].0);
    groups.iter().map(|group| group.iter().map(|&(_, pair)| pair).collect()).collect()
}

fn section(
    title: &str,
    tone: Tone,
    scenarios: &[Vec<&Pair>],
    most: usize,
    item: fn(&[&Pair]) -> Item,
) -> Option<Section> {
    let items: Vec<Item> = scenarios.iter().take(most).map(|hosts| item(hosts)).collect();
    let rest = scenarios.len() - items.len();
    (!scenarios.is_empty()).then(|| Section {
        title: format!("{title}: {}", count(scenarios.len(), "scenario")),
        tone,
        items,
        rest: (rest > 0).then(|| format!("{rest} not shown")),
    })
}

/// Told of the first host, with what breaks on any.
fn verdict_item(hosts: &[&Pair]) -> Item {
    let pair = hosts[0];
    let mut facts = format!("{} → {}", pair.verdicts[0], pair.verdicts[1]);
    let deeds = pair.story.as_ref().map(|story| {
        let turns = pair.measures[0].turns.max(pair.measures[1].turns);
        facts += &format!(" at turn {} of {turns}, window {}", story.turn, size(story.window));
        let broken = hosts.iter().filter_map(|pair| pair.story.as_ref());
        let ids: BTreeSet<&str> =
            broken.flat_map(|story| &story.violations).map(|v| v.invariant).collect();
        let mut deeds = story.deeds.clone();
        let ids = ids.into_iter().collect::<Vec<_>>().join(", ");
        if pair.change == Change::Broken {
            deeds[1] += &format!("; breaks {ids}: {}", story.violations[0].message);
        } else {
            deeds[0] += &format!("; breaks {ids}");
        }
        deeds
    });
    Item {
        scenario: pair.scenario.clone(),
        facts: facts + &only_on(hosts),
        description: Some(pair.description.clone()).filter(|text| !text.is_empty()),
        deeds,
    }
}

fn divergence_item(hosts: &[&Pair]) -> Item {
    let divergence = hosts[0].divergence.as_ref();
    let turn = divergence.map_or(0, |divergence| divergence.turn);
    Item {
        scenario: hosts[0].scenario.clone(),
        facts: format!("at turn {turn}{}", only_on(hosts)),
        description: None,
        deeds: divergence.map(|divergence| divergence.deeds.clone()),
    }
}

fn only_on(hosts: &[&Pair]) -> String {
    if let [pair] = hosts { format!(", on {}", pair.host) } else { String::new() }
}
