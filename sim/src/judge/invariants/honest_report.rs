//! The sizes and events that a subject reports agree with what it sent, as far as its meter can.
//! No other invariant sees them.

use overbrim_kernel::{Event, Rung};
use rustc_hash::FxHashMap;

use super::{Breach, Check, CheckResult, breach, require};
use crate::judge::trace::{Purpose, RequestView, SelfReport, Trace};
use crate::provider::UsageStyle;

/// How far an exact count may be off for each message, by its framing.
const DOUBT_A_MESSAGE: u64 = 4;
/// Correcting a rough meter by usage may lower its reading by this factor.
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
    if let Some(room) = reported.budget {
        let window = room.window.max(room.tokens.saturating_add(room.reserve));
        require!(
            window <= believed,
            [],
            "it reports room for {window} tokens, and was configured with {believed}"
        );
    }
    let Some(tokens) = reported.tokens else { return Ok(()) };
    let size = request.size;
    // Usage that is added up misleads even an exact meter, until it is seen through.
    let is_exact =
        view.trace.counts_exactly() && view.trace.setting.provider.usage != UsageStyle::Summed;
    let is_plausible = match is_exact && size.images == 0 {
        true => {
            let messages = (1 + view.kept.len() + request.tail.len()) as u64;
            tokens.abs_diff(size.tokens) <= size.tokens / 10 + DOUBT_A_MESSAGE * messages
        }
        false => tokens.saturating_mul(ROUGHNESS) >= size.text_tokens.min(size.metered),
    };
    require!(is_plausible, [], "it reports a size of {tokens}, and sent {} tokens", size.tokens);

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
    let cuts = reported
        .events
        .iter()
        .filter_map(|event| if let Event::Cut(cut) = event { Some(cut) } else { None });
    let mut rungs: FxHashMap<&str, Rung> = cuts.map(|cut| (cut.id.as_str(), cut.rung)).collect();
    let hands_off = reported.events.iter().any(|event| matches!(event, Event::Handoff(_)));
    let is_afresh = view.is_state_lost || view.is_history_changed;
    for change in view.losses() {
        let name = || trace.describe(change.origin);
        let said = rungs.get(trace.history[change.origin].message.id()).copied();
        match (change.after, said.zip(change.rung)) {
            (None, _) => {
                require!(
                    hands_off || is_afresh,
                    [change.origin],
                    "{} was dropped, and no handoff is reported",
                    name()
                );
            }
            (Some(_), Some((said, marked))) => {
                // The last two rungs share a marker.
                let is_same = said.min(Rung::LastResort) == marked.min(Rung::LastResort);
                let keeps_its_marker = change.before.is_some_and(|it| !it.is_intact());
                require!(
                    is_same || keeps_its_marker,
                    [change.origin],
                    "it reports that the {said} rung cut {}, which has the marker of the {marked} rung",
                    name()
                );
            }
            (Some(_), None) => {
                require!(
                    said.is_some() || is_afresh,
                    [change.origin],
                    "{} was cut, and no rung says so",
                    name()
                );
            }
        }
    }
    if !rungs.is_empty() {
        let mut whole =
            view.messages().filter(|sent| sent.is_intact()).filter_map(|sent| sent.origin);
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
    fn a_reported_size_is_near_the_true_one() {
        story(false, |reported, _| reported.tokens = Some(2_050)).passes(HonestReport);
        story(false, |reported, _| reported.tokens = Some(1)).fails(HonestReport, "a size of 1");
    }
}
