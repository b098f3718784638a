//! The system text at the start and signed reasoning are unedited, and the newest calls keep their
//! reasoning. A protected tool is never summarised, and only the gentler rungs shorten its result.
//! A text that the user said to keep is in every request.

use overbrim_kernel::{Kind, Policy, Rung};

use super::{Breach, Check, CheckResult, breach, require};
use crate::base::words::fit;
use crate::judge::trace::{Change, Purpose, RequestView};

#[derive(Default)]
pub struct ProtectedIntact {
    /// The bytes of system text in an agent's first request.
    first_system_bytes: Option<usize>,
    /// Each message that holds a text to keep, with the index of that text.
    holders: Vec<(usize, usize)>,
    /// How much of the history has been searched for those.
    searched: usize,
}

impl ProtectedIntact {
    fn check_keeps(&mut self, view: &RequestView) -> Result<(), Breach> {
        let (trace, keeps) = (view.trace, &view.trace.setting.criteria.keeps);
        for origin in self.searched..view.request.history_len {
            let text = trace.history[origin].message.text();
            let held = (0..keeps.len()).filter(|&index| text.contains(&keeps[index]));
            self.holders.extend(held.map(|index| (origin, index)));
        }
        self.searched = view.request.history_len;
        for &(origin, index) in &self.holders {
            // Beside a prompt that fills the window, it cannot be asked for.
            let has_room = view.share(view.turn.required + trace.history[origin].size) <= 1.0;
            require!(
                !(has_room && trace.is_live(origin, view.request))
                    || view.messages().any(|sent| sent.message.text().contains(&keeps[index])),
                [origin],
                "{:?} must be kept, and is not in the request",
                fit(&keeps[index], 60)
            );
        }
        Ok(())
    }
}

pub fn is_protected(policy: &Policy, kind: &Kind) -> bool {
    let matches = |pattern: &String, name: &str| {
        pattern == name || pattern.strip_suffix('*').is_some_and(|start| name.starts_with(start))
    };
    kind.tool().is_some_and(|tool| {
        policy.protected_tools.iter().any(|pattern| matches(pattern, &tool.name))
    })
}

/// A summariser may also read a message in a page of an export. That replaces only the page, so
/// the message must go as the summary comes, and not by a handoff beside it.
fn was_replaced_by_a_summary(view: &RequestView, change: &Change) -> bool {
    let goes_now = change.before.is_some() && change.after.is_none();
    let is_newly_read = view.table.is_surely_summarised(change.origin)
        && !view.previous_table.is_surely_summarised(change.origin);
    let is_handoff = || view.changes.iter().any(|it| it.rung == Some(Rung::Handoff));
    change.is_summarised && goes_now && is_newly_read && !(is_handoff() && view.has_read_back())
}

fn check_change(view: &RequestView, change: &Change) -> Result<(), Breach> {
    let (original, setting) = (&view.trace.history[change.origin], &view.trace.setting);
    let name = || view.trace.describe(change.origin);
    let edited = change.after.filter(|after| !after.is_intact());
    match original.message.kind() {
        _ if original.is_system_text && !change.fate.is_intact() => {
            let deed = if change.after.is_some() { "was edited" } else { "is not in the request" };
            let breach = breach!([change.origin], "{} {deed}", name());
            return Err(if original.place == 0 { breach } else { breach.into_warning() });
        }
        Kind::Reasoning(Some(_)) => {
            let is_forged = change.after.is_some_and(|after| {
                matches!(after.message.kind(), Kind::Reasoning(_))
                    && after.message.text() != original.message.text()
            });
            require!(!is_forged, [change.origin], "{} was edited under its signature", name());
        }
        kind if setting.features.ladder && is_protected(&setting.policy, kind) => {
            require!(
                !was_replaced_by_a_summary(view, change),
                [change.origin],
                "{} is protected, and was summarised",
                name()
            );
            let may_shorten = original.is_result() && change.rung <= Some(Rung::ToolResults);
            require!(
                edited.is_none() || may_shorten,
                [change.origin],
                "{} is protected, and was cut past the tool-result rung",
                name()
            );
        }
        _ => {}
    }
    Ok(())
}

/// Providers want back the reasoning of the calls that a turn is in the middle of.
fn check_open_reasoning(view: &RequestView) -> Result<(), Breach> {
    let (trace, reply) = (view.trace, view.newest_reply());
    let kind = |origin: usize| trace.history[origin].message.kind();
    let sent = |origin| view.table.row(origin).sent;
    for signed in reply.clone().filter(|&origin| matches!(kind(origin), Kind::Reasoning(Some(_)))) {
        let mut calls = reply.clone().filter(|&origin| matches!(kind(origin), Kind::ToolCall(_)));
        require!(
            sent(signed).is_some_and(|sent| sent.message.kind() == kind(signed))
                || calls.all(|call| sent(call).is_none()),
            [signed],
            "{} is gone, though the newest calls, which it came with, are sent",
            trace.describe(signed)
        );
    }
    Ok(())
}

impl Check<'_> for ProtectedIntact {
    fn request(&mut self, view: &RequestView) -> CheckResult {
        let breaches = view.changes.iter().filter_map(|change| check_change(view, change).err());
        let (warnings, errors): (Vec<_>, Vec<_>) = breaches.partition(|breach| breach.is_warning);
        errors.into_iter().next().map_or(Ok(()), Err)?;
        if view.request.purpose == Purpose::Turn {
            check_open_reasoning(view)?;
            self.check_keeps(view)?;
        }
        // An agent may reword its own system text, with the date or a to-do list, but not lose most of it.
        if view.trace.setting.is_agent {
            let system = view.messages().filter(|sent| *sent.message.kind() == Kind::System);
            let bytes = system.map(|sent| sent.message.text().len()).sum();
            let first = *self.first_system_bytes.get_or_insert(bytes);
            require!(2 * bytes >= first, [], "the system text went from {first} bytes to {bytes}");
        }
        warnings.into_iter().next().map_or(Ok(true), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::invariants::Invariant::ProtectedIntact;
    use crate::judge::invariants::testing::*;

    #[test]
    fn system_text_and_signed_reasoning_may_not_be_edited() {
        for fault in ["#1 system was edited", "#3 reasoning was edited"] {
            let mut story = Story::new();
            let system = story.says(Kind::System, "Be brief.");
            let user = story.user(10);
            let reasoning = story.says(Kind::Reasoning(Some("signature".into())), "Let me think.");
            story.send(&[&system.clone().with_text("Be brief.\nIt is Monday."), &user]);
            story.passes(ProtectedIntact);
            match fault.contains("system") {
                true => story.send(&[&system.with_text("Be"), &user]),
                false => story.send(&[&system, &user, &reasoning.with_text("Let me think. [cut]")]),
            }
            story.fails(ProtectedIntact, fault);
        }
    }

    #[test]
    fn a_second_opening_system_message_is_a_matter_of_taste() {
        let mut story = Story::of_another_subject();
        let (first, _) =
            (story.says(Kind::System, "Be brief."), story.says(Kind::System, "Be kind."));
        let user = story.user(10);
        story.send(&[&first, &user]);
        story.warns(ProtectedIntact, "#2 system is not in the request");
    }

    #[test]
    fn the_deep_cut_may_not_touch_a_protected_tool() {
        let mut story =
            Story::under(Policy::default().with_toml("protected_tools = ['sk*']").unwrap());
        let user = story.user(10);
        let [call, result] = story.tool("skill", 2_000);
        for rung in [Rung::ToolResults, Rung::DeepCut] {
            story.send(&[&user, &call, &cut(rung, &result, 50)]);
            if rung == Rung::ToolResults {
                story.passes(ProtectedIntact);
            }
        }
        story.fails(ProtectedIntact, "#3 result (skill) is protected");
    }

    #[test]
    fn the_newest_calls_keep_their_reasoning() {
        let mut story = Story::of_another_subject();
        let user = story.user(10);
        let mut round =
            |text| (story.says(Kind::Reasoning(Some("seal".into())), text), story.tool("bash", 9));
        let ((_, [old_call, old_result]), (reasoning, [call, result])) =
            (round("First."), round("Second."));
        story.send(&[&user, &old_call, &old_result, &reasoning, &call, &result]);
        story.passes(ProtectedIntact);
        story.send(&[&user, &call, &result]);
        story.fails(ProtectedIntact, "#5 reasoning is gone");
    }

    #[test]
    fn a_system_message_in_mid_conversation_is_ordinary_text() {
        let mut story = Story::of_another_subject();
        story.user(10);
        story.says(Kind::System, "The mode is now plan.");
        let user = story.user(10);
        story.send(&[&user]);
        story.passes(ProtectedIntact);
    }
}
