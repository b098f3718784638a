//! A rewind or an edit must name turns that are still in the history.

use super::limits::Problem;
use super::{Scenario, Step};

/// Plays a step's changes on `turns`, the numbers of those in the history.
fn play(step: &Step, turns: &mut Vec<u32>, played: &mut u32) -> Result<(), (&'static str, String)> {
    for _ in 0..step.repeat {
        let Some(left) = turns.len().checked_sub(step.rewind as usize) else {
            return Err((
                "rewind",
                format!("only {} of the turns can be undone here; lower `rewind`", turns.len()),
            ));
        };
        turns.truncate(left);
        if let Some(edit) =
            step.edit.as_ref().filter(|edit| turns.binary_search(&edit.turn).is_err())
        {
            let remedy = turns.last().map_or("leave `edit` out".into(), |last| {
                format!("name an earlier one, such as {last}")
            });
            return Err((
                "edit.turn",
                format!("turn {} is not in the history here; {remedy}", edit.turn),
            ));
        }
        if step.client_compacts {
            turns.clear();
        }
        *played += 1;
        turns.push(*played);
    }
    Ok(())
}

impl Scenario {
    pub(super) fn check_changes(&self) -> Result<(), Problem> {
        let (mut turns, mut played) = (Vec::new(), 0);
        self.steps.iter().enumerate().try_for_each(|(index, step)| {
            play(step, &mut turns, &mut played)
                .map_err(|(key, message)| Problem::new(&format!("step.{index}.{key}"), message))
        })
    }

    /// Lowers each rewind and each edit's turn until they are possible.
    pub fn fit_changes(&mut self) {
        let (mut turns, mut played) = (Vec::new(), 0);
        for step in &mut self.steps {
            loop {
                let (mut after, mut count) = (turns.clone(), played);
                match play(step, &mut after, &mut count) {
                    Ok(()) => break (turns, played) = (after, count),
                    Err(("rewind", _)) => step.rewind -= 1,
                    Err(_) => {
                        step.edit
                            .iter_mut()
                            .for_each(|edit| edit.turn = edit.turn.saturating_sub(1).min(played));
                        step.edit.take_if(|edit| edit.turn == 0);
                    }
                }
            }
        }
    }
}
