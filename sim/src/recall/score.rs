//! Counts, at the end of each round, the facts whose newest value the request holds.

use serde::Serialize;
use strum::VariantArray;

use super::loss::Sightings;
use super::planting::Fact;
use super::{FactKind, Loss, Planted};
use crate::judge::trace::Evidence;

/// Of one subject.
#[derive(Debug, Clone)]
pub struct Recall {
    pub subject: String,
    pub rows: Vec<Row>,
    /// Each value that was missing at the end of a round, once.
    pub losses: Vec<Loss>,
    /// Why there are fewer rounds than were planted, and the score says nothing.
    pub inconclusive: Option<String>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Row {
    pub round: usize,
    pub kind: FactKind,
    /// In this round and all before it.
    pub planted: usize,
    pub visible: usize,
}

impl Row {
    pub fn share(&self) -> f64 {
        self.visible as f64 / self.planted as f64
    }
}

impl Recall {
    pub fn of(trace: &Evidence, Planted { plan, facts, ends }: &Planted) -> Self {
        let sightings = Sightings::new(trace, &plan.values);
        let stopped = (1..).zip(&trace.turns).find_map(|(number, turn)| {
            let crash = turn.ending.reason().filter(|_| turn.ending.is_crash());
            Some((number, turn.shortfall.as_deref().or(crash)?))
        });
        let (mut rows, mut losses) = (Vec::new(), Vec::<Loss>::new());
        for (round, &end) in (1..).zip(ends) {
            if stopped.is_some_and(|(turn, _)| turn <= end.0) {
                break;
            }
            // A request of an earlier round says nothing of a conversation that has since stuck.
            let start = ends[..round - 1].last();
            let last = sightings.requests.iter().rfind(|it| it.is_turn && it.moment <= end);
            let last = last.filter(|seen| Some(&seen.moment) > start);
            let holds = |value: &str| last.is_some_and(|seen| sightings.holds(seen, value));
            for &kind in FactKind::VARIANTS {
                let mut row = Row { round, kind, planted: 0, visible: 0 };
                for Fact { statements, .. } in facts.iter().filter(|fact| fact.kind == kind) {
                    let said = &statements[..statements.partition_point(|it| it.round <= round)];
                    let Some((newest, replaced)) = said.split_last() else { continue };
                    row.planted += 1;
                    row.visible += usize::from(holds(&newest.value));
                    if !holds(&newest.value) && losses.iter().all(|it| it.value != newest.value) {
                        let (cause, turn, request) = sightings.explain(newest, last);
                        losses.push(Loss {
                            kind,
                            value: newest.value.clone(),
                            sentence: newest.sentence.clone(),
                            round,
                            cause,
                            is_stale: replaced.iter().any(|it| holds(&it.value)),
                            turn,
                            request,
                        });
                    }
                }
                rows.push(row);
            }
        }
        let inconclusive = stopped.map(|(turn, reason)| format!("in turn {turn}, {reason}"));
        Self { subject: trace.setting.subject.clone(), rows, losses, inconclusive }
    }

    pub fn rounds(&self) -> impl DoubleEndedIterator<Item = &[Row]> + Clone {
        self.rows.chunks(FactKind::VARIANTS.len())
    }

    /// The kinds that end under this share. An inconclusive run has none.
    pub fn under(&self, least: f64) -> Vec<FactKind> {
        let last = self.rounds().next_back().filter(|_| self.inconclusive.is_none());
        last.into_iter().flatten().filter(|row| row.share() < least).map(|row| row.kind).collect()
    }
}
