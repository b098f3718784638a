//! The sizes and events that a subject reports agree with what it sent, as far as its meter can.
//! No other invariant sees them.

use overbrim_kernel::Rung;
use rustc_hash::FxHashMap;

use super::{Breach, Check, CheckResult, breach, require};
use crate::judge::follow::Fate;
use crate::judge::trace::{Purpose, RequestView, SelfReport, Sent, Trace, weight_under};

/// Usage may raise a budget by this much, for a meter that reads high.
const MOST_CORRECTION: f64 = 4.0 / 3.0;
/// A rough meter may read dense text too low by this factor.
const ROUGHNESS: u64 = 4;

pub struct HonestReport<'a>(pub &'a Trace);

impl Check<'_> for HonestReport<'_> {
    fn request(&mut self, view: &RequestView) -> CheckResult {
        let reported = self.0.reported(view.request);
        check_sizes(view, reported)?;
        check_events(view, reported)?;
        Ok(true)
    }
}

fn check_sizes(view: &RequestView, reported: &SelfReport) -> Result<(), Breach> {
    let (request, believed) = (view.request, view.turn.limits.believed_window);
    let Some(room) = reported.budget else {
        // Without a budget its unit is unknown, but no meter reads this far under both counts.
        let least = request.size.text_tokens.min(request.size.metered) / ROUGHNESS;
        let tokens = reported.tokens.unwrap_or(least);
        require!(tokens >= least, [], "it reports a size of {tokens}, and sent {}", request.tokens);
        return Ok(());
    };
    let tokens = (room.tokens as f64 / MOST_CORRECTION) as u64;
    let window = room.window.max(tokens.saturating_add(room.reserve));
    require!(
        window <= believed,
        [],
        "it reports room for {window} tokens, and was configured with {believed}"
    );
    let Some(tokens) = reported.tokens else { return Ok(()) };
    let sizes = view.messages().map(|sent| sent.size).chain([view.trace.overhead]);
    let weight = match room.bytes.is_some() || room.bills_image_bytes {
        true => sizes.map(|size| weight_under(&room, size)).sum(),
        false => request.size.weight,
    };
    require!(tokens == weight, [], "it reports a weight of {tokens}, and sent {weight}");

    let trigger =
        reported.budget.map(|room| (room.tokens as f64 * view.trace.setting.policy.trigger) as u64);
    let is_silent = request.purpose == Purpose::Turn && reported.events.is_empty();
    match trigger.filter(|&trigger| is_silent && tokens >= trigger) {
        Some(trigger) => Err(breach!(
            [],
            "at {tokens} tokens, over the trigger of {trigger}, no rung says anything"
        )),
        None => Ok(()),
    }
}

fn check_events(view: &RequestView, reported: &SelfReport) -> Result<(), Breach> {
    let trace = view.trace;
    let cuts = reported.cuts();
    let mut rungs: FxHashMap<&str, Rung> = cuts.map(|cut| (cut.id.as_str(), cut.rung)).collect();
    let hands_off = reported.hands_off();
    let is_afresh = view.is_state_lost || view.is_history_changed;
    for change in view.losses() {
        let name = || trace.describe(change.origin);
        let said = rungs.get(trace.history[change.origin].message.id()).copied();
        // A note may quote what the one before it did not, or give way to what it quoted, as that was cut.
        let was_quoted =
            change.before.is_none() && !change.is_new && change.was != Fate::Summarised;
        match (change.after, said.zip(change.rung)) {
            (None, _) => {
                require!(
                    hands_off || is_afresh || was_quoted,
                    [change.origin],
                    "{} was dropped, and no handoff is reported",
                    name()
                );
            }
            (Some(_), Some((said, marked))) => {
                // The last two rungs share a marker.
                let is_same = said.min(Rung::LastResort) == marked.min(Rung::LastResort);
                let keeps_its_marker = !change.was.is_intact();
                require!(
                    is_same || keeps_its_marker,
                    [change.origin],
                    "it reports that the {said} rung cut {}, which has the marker of the {marked} rung",
                    name()
                );
            }
            (Some(_), None) => {
                require!(
                    said.is_some() || is_afresh || was_quoted,
                    [change.origin],
                    "{} was cut, and no rung says so",
                    name()
                );
            }
        }
    }
    if let Some(budget) = reported.budget.filter(|_| !rungs.is_empty()) {
        let last: FxHashMap<&str, u64> = reported.cuts().map(|cut| (&*cut.id, cut.after)).collect();
        for sent in view.messages() {
            let weight = weight_under(&budget, sent.size);
            let said = last.get(sent.message.id()).copied().unwrap_or(weight);
            require!(
                said == weight,
                sent.origin,
                "it reports a cut to {said}, which left {weight}"
            );
        }
    }
    if !rungs.is_empty() {
        // A cut that takes only blanks loses nothing, and is a cut all the same.
        let has_all_blanks = |sent: &Sent, origin: usize| {
            sent.message.text().contains(trace.history[origin].message.text().as_str())
        };
        let mut whole = (view.messages().filter(|sent| sent.fate == Fate::Whole))
            .filter_map(|sent| sent.origin.filter(|&origin| has_all_blanks(sent, origin)));
        if let Some(origin) =
            whole.find(|&origin| rungs.remove(trace.history[origin].message.id()).is_some())
        {
            return Err(breach!(
                [origin],
                "it reports a cut of {}, which is sent whole",
                trace.describe(origin)
            ));
        }
    }
    let sent = || view.messages().filter(|sent| sent.is_intact()).count();
    require!(
        !hands_off || sent() < trace.live_at(view.request).count(),
        [],
        "it reports a handoff, and left nothing behind"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use overbrim_kernel::Event;

    use super::*;
    use crate::judge::invariants::Invariant::HonestReport;
    use crate::judge::invariants::testing::*;

    fn story(is_cut: bool, tell: impl FnOnce(&mut SelfReport, Event)) -> Story {
        let mut story = Story::new();
        let user = story.user(10);
        let [call, result] = story.tool("bash", 2_000);
        let event = serde_json::json!({ "event": "cut", "rung": "cap", "id": result.id(), "ref": "m3", "role": "tool", "before": 2_000, "after": 900 });
        let result = if is_cut { cut(Rung::Cap, &result, 900) } else { result };
        let mut reported = SelfReport::default();
        tell(&mut reported, serde_json::from_value(event).unwrap());
        story.send_reporting(&[&user, &call, &result], reported, |_| {});
        story
    }

    #[test]
    fn a_cut_is_reported_if_and_only_if_it_is_made() {
        story(true, |reported, cut| reported.events.push(cut)).passes(HonestReport);
        story(true, |_, _| {}).fails(HonestReport, "was cut, and no rung says so");
        story(false, |reported, cut| reported.events.push(cut))
            .fails(HonestReport, "which is sent whole");
    }

    #[test]
    fn a_size_without_a_budget_is_still_plausible() {
        story(false, |it, _| it.tokens = Some(1_500)).passes(HonestReport);
        story(false, |it, _| it.tokens = Some(1)).fails(HonestReport, "it reports a size of 1");
    }

    #[test]
    fn the_reported_weight_is_exact() {
        let reporting =
            |tokens| story(false, |it, _| (it.tokens, it.budget) = (Some(tokens), Some(budget())));
        reporting(2_029).passes(HonestReport);
        reporting(2_028).fails(HonestReport, "a weight of 2028, and sent 2029");
    }
}
