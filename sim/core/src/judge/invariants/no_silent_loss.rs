//! Each message is visible, under a summary, marked as cut, or in an export that the request
//! names, directly or through other exports.

use overbrim_kernel::OnExportFailure;
use rustc_hash::FxHashSet;

use super::{Check, CheckResult, require};
use crate::judge::follow::{Difference, Fate};
use crate::judge::trace::RequestView;

#[derive(Default)]
pub struct NoSilentLoss {
    /// What the policy let go with no export, since that could not be written.
    excused: FxHashSet<usize>,
}

/// The export failed, and the policy says to go on without it.
pub fn may_go_unsaved(view: &RequestView) -> bool {
    view.turn.export_failed() && view.trace.setting.policy.on_export_failure == OnExportFailure::Cut
}

impl Check<'_> for NoSilentLoss {
    fn request(&mut self, view: &RequestView) -> CheckResult {
        let (trace, setting) = (view.trace, &view.trace.setting);
        if view.is_state_lost {
            self.excused.clear();
        }
        let may_go_unsaved = may_go_unsaved(view);
        for change in view.changes.iter().filter(|change| !change.fate.is_intact()) {
            let (original, name) =
                (&trace.history[change.origin], || trace.describe(change.origin));
            if let Some(sent) = change.after {
                let is_marked = match setting.features.ladder {
                    true => change.rung.is_some(),
                    false => {
                        Difference::new(sent.message.text(), original.message.text()).is_marked()
                    }
                };
                require!(is_marked, [change.origin], "{} was cut, and carries no marker", name());
            } else if change.fate == Fate::Gone && !change.is_summarised && !may_go_unsaved {
                require!(
                    self.excused.contains(&original.first),
                    [change.origin],
                    "{} is gone: no summary covers it, and no named export holds it",
                    name()
                );
            }
        }
        if may_go_unsaved && view.request.reply.is_kept() {
            let left_out = trace
                .live_at(view.request)
                .filter(|&(origin, _)| view.table.row(origin).sent.is_none());
            self.excused.extend(left_out.map(|(_, original)| original.first));
        }
        Ok(!view.changes.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use overbrim_kernel::{Kind, Message};

    use crate::judge::invariants::Invariant::NoSilentLoss;
    use crate::judge::invariants::testing::*;
    use crate::judge::trace::Summary;

    #[test]
    fn a_dropped_message_must_be_in_an_export_that_is_named() {
        for note in [EXPORT, "somewhere"] {
            let mut story = Story::new();
            let (old, user) = (story.user(500), story.user(10));
            story.export(old.text(), true);
            story.send(&[&Message::new("note", Kind::User, format!("See {note}")), &user]);
            match note {
                EXPORT => story.passes(NoSilentLoss),
                _ => story.fails(NoSilentLoss, "#1 user is gone"),
            }
        }
    }

    #[test]
    fn a_summary_covers_only_while_it_is_sent() {
        let mut story = Story::new();
        let (old, user) = (story.user(500), story.user(10));
        let summary =
            Summary { id: "b1".into(), tier: 1, covered: vec![old.id().into()], is_full: false };
        let text = prose(20);
        story.recorder.summarised(summary, &text, &[old]);
        story.send(&[&Message::new("b1", Kind::User, text), &user]);
        story.passes(NoSilentLoss);
        story.send(&[&user]);
        story.fails(NoSilentLoss, "#1 user is gone");
    }

    #[test]
    fn a_cut_needs_a_marker() {
        let mut story = Story::new();
        let (old, user) = (story.user(500), story.user(10));
        story.send(&[&old.with_text("short"), &user]);
        story.fails(NoSilentLoss, "carries no marker");
    }
}
