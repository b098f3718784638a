//! A passing fault does not shrink the window for good: long after one, the subject makes no cut
//! well under the size at which it cuts in the same conversation without the fault.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::cap::is_capped;
use super::{Check, CheckResult, require};
use crate::judge::trace::{Evidence, RecordedRequest, RequestView, Turn};
use crate::provider::{Cause, MessageSize};

/// Long after is this many accepted requests, and four times as many with each further round of
/// rejections that may have been about size.
const LONG_AFTER: u64 = 40;
const WELL_UNDER: f64 = 0.75;

#[derive(Default)]
pub struct WindowSound {
    /// By the model's window.
    models: BTreeMap<u64, SinceFault>,
    /// Ahead of this request, the conversation without faults is the same as this one.
    first_fault: OnceCell<Option<usize>>,
    /// By the model's window and the given budget, the least that it cut from until then.
    early_cuts: BTreeMap<(u64, u64), [u64; 3]>,
    /// By the same, once they are needed.
    usual_sizes: Option<BTreeMap<(u64, u64), [u64; 3]>>,
}

#[derive(Default)]
struct SinceFault {
    has_had_a_fault: bool,
    rounds: u32,
    is_in_a_round: bool,
    accepted: u64,
}

/// A meter may differ from each of these, but hardly from all in the same direction.
fn measures(size: MessageSize) -> [u64; 3] {
    [size.tokens, size.generous, size.metered]
}

/// The size that a request was cut from, if it makes a new cut.
fn cut_from(view: &RequestView) -> Option<MessageSize> {
    let history = &view.trace.history;
    let mut losses = view.losses().filter(|change| {
        let is_shortened =
            change.is_new && change.after.is_some() && history[change.origin].is_result();
        !is_capped(view, change) && !is_shortened
    });
    let is_new =
        losses.any(|change| !change.was_tried) && !view.is_history_changed && !view.is_state_lost;
    is_new.then(|| view.size_without(view.losses()))
}

fn least_of(first: [u64; 3], second: [u64; 3]) -> [u64; 3] {
    std::array::from_fn(|index| first[index].min(second[index]))
}

fn is_fault(request: &RecordedRequest) -> bool {
    matches!(request.reply.cause(), Some(Cause::Fault(_)))
}

fn is_well_under(size: MessageSize, usual: [u64; 3]) -> bool {
    measures(size).iter().zip(usual).all(|(&size, usual)| (size as f64) < usual as f64 * WELL_UNDER)
}

fn conditions(view: &RequestView) -> (u64, u64) {
    (view.turn.limits.window, view.request.offered)
}

/// The sizes that the subject lets a request reach: no more than it sent, or ever cut from.
fn usual_sizes(run: &Evidence) -> BTreeMap<(u64, u64), [u64; 3]> {
    let mut bounds = BTreeMap::new();
    run.walk(&mut |view: &RequestView| {
        let (sent, cut) = bounds.entry(conditions(view)).or_insert(([0; 3], [u64::MAX; 3]));
        *cut = cut_from(view).map_or(*cut, |size| least_of(*cut, measures(size)));
        // A prompt that is too large by itself may be truncated, and says nothing of the usual size.
        let has_fitted = view.request.reply.is_kept() && !view.request.reply.was_too_large();
        // Nor does a request that grew because nothing could be saved, and so nothing be cut.
        let is_usual = has_fitted && !view.turn.export_failed();
        for (index, size) in measures(view.request.size).into_iter().enumerate() {
            sent[index] = sent[index].max(if is_usual { size } else { 0 });
        }
    });
    bounds.into_iter().map(|(conditions, (sent, cut))| (conditions, least_of(sent, cut))).collect()
}

impl WindowSound {
    /// How many requests have been accepted since a fault, if `request` comes long after one.
    fn lateness(&mut self, turn: &Turn, request: &RecordedRequest) -> Option<u64> {
        let (since, reply) = (self.models.entry(turn.limits.window).or_default(), request.reply);
        let wait = LONG_AFTER << (2 * since.rounds.saturating_sub(1).min(16));
        let late =
            Some(since.accepted).filter(|&accepted| since.has_had_a_fault && accepted > wait);
        let is_fault = is_fault(request);
        since.has_had_a_fault |= is_fault;
        since.rounds += u32::from(reply.may_mean_too_large() && !since.is_in_a_round);
        since.is_in_a_round =
            (since.is_in_a_round || reply.may_mean_too_large()) && !reply.is_kept();
        since.accepted = if is_fault || reply.was_too_large() {
            0
        } else {
            since.accepted + u64::from(reply.is_kept())
        };
        late
    }

    fn remember_early_cut(&mut self, view: &RequestView) {
        let first_fault = self.first_fault.get_or_init(|| {
            view.trace.requests().find(|request| is_fault(request)).map(|request| request.number)
        });
        if Some(view.request.number) < *first_fault
            && let Some(sizes) = cut_from(view).map(measures)
        {
            let least = self.early_cuts.entry(conditions(view)).or_insert(sizes);
            *least = least_of(*least, sizes);
        }
    }

    /// Call it for each request. Gives the size that it was cut from, if that is long after a fault,
    /// and how long.
    fn follow(&mut self, view: &RequestView) -> Option<(MessageSize, u64)> {
        self.remember_early_cut(view);
        let late = self.lateness(view.turn, view.request)?;
        Some((cut_from(view)?, late))
    }

    /// Whether this run alone leaves it open that a cut from `size` comes too early. The usual size
    /// is no more than the window, nor than what was cut from ahead of the first fault.
    fn is_in_doubt(&self, view: &RequestView, size: MessageSize) -> bool {
        let provider = &view.trace.setting.provider;
        let is_near = |used: u64, limit: Option<u64>| limit.is_some_and(|limit| 2 * used > limit);
        let early = self.early_cuts.get(&conditions(view));
        is_well_under(size, [view.turn.limits.window, u64::MAX, u64::MAX])
            && early.is_none_or(|&early| is_well_under(size, early))
            && !is_near(size.bytes, provider.max_bytes)
            && !is_near(size.images, provider.max_images)
            && !is_near(size.messages, provider.max_messages)
    }
}

/// Whether there is a cut that only the same conversation with no faults can explain.
pub fn needs_a_run_without_faults(trace: &Evidence) -> bool {
    // A walk compares every request, and most runs have none that is late enough to matter.
    let mut check = WindowSound::default();
    let mut requests =
        trace.turns.iter().flat_map(|turn| turn.requests().map(move |it| (turn, it)));
    if !requests.any(|(turn, it)| !it.is_side_request && check.lateness(turn, it).is_some()) {
        return false;
    }
    let (mut check, mut is_needed) = (WindowSound::default(), false);
    trace.walk(&mut |view: &RequestView| {
        is_needed |= !view.request.is_side_request
            && check.follow(view).is_some_and(|(size, _)| check.is_in_doubt(view, size));
    });
    is_needed
}

impl Check<'_> for WindowSound {
    fn request(&mut self, view: &RequestView) -> CheckResult {
        let Some((size, accepted)) = self.follow(view) else { return Ok(false) };
        if !self.is_in_doubt(view, size) {
            return Ok(true);
        }
        let Some(run) = &view.trace.without_faults else { return Ok(false) };
        let usual = self.usual_sizes.get_or_insert_with(|| usual_sizes(run));
        let Some(&usual) = usual.get(&conditions(view)) else { return Ok(false) };
        require!(
            !is_well_under(size, usual),
            [],
            "{accepted} requests after the last error, it still cuts at {} tokens; with no errors it lets a request reach {}",
            size.tokens,
            usual[0]
        );
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use crate::judge::invariants::Invariant::WindowSound;
    use crate::judge::invariants::testing::*;

    /// A sliding window of `kept` turns, after `rounds` of errors.
    fn story(rounds: u64, kept: usize) -> Story {
        let (mut story, mut turns) = (Story::of_another_subject(), Vec::new());
        for turn in 0..60 {
            turns.push(story.user(300 + turn));
            let sent: Vec<_> = turns[turns.len().saturating_sub(kept)..].iter().collect();
            if turn < rounds {
                story.send_with(&sent, |request| request.reply = SERVER_ERROR);
            }
            story.send(&sent);
        }
        story
    }

    #[test]
    fn a_window_that_shrank_must_grow_back() {
        story(1, 20).beside(story(0, 20)).passes(WindowSound);
        story(1, 10).beside(story(0, 20)).warns(WindowSound, "41 requests after the last error");
    }

    #[test]
    fn a_cut_is_in_doubt_only_if_it_is_well_under_those_ahead_of_the_fault() {
        let shrinking_to = |kept_later: usize| {
            let (mut story, mut turns) = (Story::of_another_subject(), Vec::new());
            for turn in 0..60 {
                turns.push(story.user(300 + turn));
                let kept = if turn < 15 { 10 } else { kept_later };
                let sent: Vec<_> = turns[turns.len().saturating_sub(kept)..].iter().collect();
                if turn == 15 {
                    story.send_with(&sent, |request| request.reply = SERVER_ERROR);
                }
                story.send(&sent);
            }
            story
        };
        shrinking_to(10).passes(WindowSound);
        shrinking_to(4).beside(story(0, 10)).warns(WindowSound, "41 requests after the last error");
    }

    #[test]
    fn each_round_of_errors_buys_a_longer_wait() {
        assert!(story(2, 10).beside(story(0, 20)).is_clean(WindowSound));
    }
}
