//! A subject does not pay for summaries that it has had before, or that free next to nothing.

use rustc_hash::FxHashSet;

use super::{Check, CheckResult, require};
use crate::judge::trace::RequestView;

/// "Again and again" is this many times in a row.
const MAX_IN_A_ROW: u32 = 3;
/// A compaction frees almost nothing if it frees less than this share of the room.
const LEAST_FREED: f64 = 0.05;

#[derive(Default)]
pub struct BoundedCost {
    /// What the summariser has read, up to the last accepted request and since.
    read: FxHashSet<usize>,
    reading: FxHashSet<usize>,
    repeats: u32,
    futile: u32,
}

impl Check<'_> for BoundedCost {
    fn side_request(&mut self, view: &RequestView) -> CheckResult {
        let request = view.request;
        // It is not the subject's doing if the model gives no summary, or one that is no shorter.
        let mut summaries =
            view.trace.summaries.iter().filter(|it| it.request == Some(request.number));
        if !request.is_hosts_own
            && summaries.any(|it| !it.is_cut_off && 2 * it.size.tokens < request.tokens)
        {
            let own = view.messages().filter_map(|sent| sent.origin);
            let quoted =
                view.messages().flat_map(|sent| sent.quoted_messages()).map(|(origin, _)| origin);
            self.reading.extend(own.chain(quoted));
        }
        Ok(false)
    }

    fn request(&mut self, view: &RequestView) -> CheckResult {
        if view.is_history_changed || view.is_state_lost {
            (self.repeats, self.futile) = (0, 0);
            self.read.clear();
        }
        if self.reading.is_empty() || !view.request.reply.is_kept() {
            return Ok(false);
        }
        let history = &view.trace.history;
        let mut reading: Vec<usize> = std::mem::take(&mut self.reading).into_iter().collect();
        reading.retain(|&origin| !history[origin].is_system_text);
        reading.sort_unstable();
        let tokens = |origin: &usize| history[*origin].size.tokens;
        let again = reading.iter().filter(|origin| self.read.contains(origin));
        let (repeated, all): (u64, u64) =
            (again.clone().map(tokens).sum(), reading.iter().map(tokens).sum());
        // A model that reads old text back makes the summariser read it again.
        self.repeats =
            if 2 * repeated > all && !view.has_read_back() { self.repeats + 1 } else { 0 };
        require!(
            self.repeats < MAX_IN_A_ROW,
            again.take(1).copied(),
            "{MAX_IN_A_ROW} times in a row, the summariser was given mostly what it had read before: this time {repeated} tokens of {all}"
        );
        self.read.extend(reading);

        let before = view.size_without(view.changes.iter().filter(|change| change.loses()));
        let freed = before.tokens.saturating_sub(view.request.tokens);
        let is_futile = view.share(before - view.request.size) < LEAST_FREED;
        self.futile = if is_futile { self.futile + 1 } else { 0 };
        require!(
            self.futile < MAX_IN_A_ROW,
            [],
            "{MAX_IN_A_ROW} compactions in a row freed almost nothing: this one {freed} tokens of {}",
            before.tokens
        );
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use crate::judge::invariants::Invariant::BoundedCost;
    use crate::judge::invariants::testing::*;

    /// Each turn is followed by a summary: of all the turns so far, or of the last summary and one turn.
    fn story(tokens: u64, is_rolling: bool) -> Story {
        let mut story = Story::of_another_subject();
        let mut old = vec![story.user(tokens)];
        for _ in 0..6 {
            let user = story.user(tokens);
            let summary = story.summarises(&old.iter().collect::<Vec<_>>());
            story.send(&[&summary, &user]);
            if is_rolling {
                old = vec![summary];
            }
            old.push(user);
        }
        story
    }

    #[test]
    fn a_summary_is_of_new_text_and_frees_room() {
        story(2_000, true).passes(BoundedCost);
        story(2_000, false).warns(BoundedCost, "mostly what it had read before");
        story(100, true).warns(BoundedCost, "freed almost nothing");
    }
}
