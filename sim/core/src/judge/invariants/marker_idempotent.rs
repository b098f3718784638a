//! Running again on the output changes nothing, and no message gains two markers of one kind.

use overbrim_kernel::Kind;

use super::{Check, CheckResult, breach, require};
use crate::judge::trace::{Evidence, MARKERS, Probe, ProbeKind, RequestView, TraceEntry};

pub struct MarkerIdempotent;

impl Check<'_> for MarkerIdempotent {
    fn entry(&mut self, _: &Evidence, entry: &TraceEntry) -> CheckResult {
        let TraceEntry::Probe(Probe { kind: ProbeKind::Rerun, difference }) = entry else {
            return Ok(false);
        };
        difference.as_ref().map_or(Ok(true), |difference| {
            Err(breach!([], "run again on its own output, {difference}"))
        })
    }

    fn request(&mut self, view: &RequestView) -> CheckResult {
        let setting = &view.trace.setting;
        for change in view.changes {
            let Some(after) = change.after.filter(|after| !after.is_intact()) else { continue };
            let original = &view.trace.history[change.origin].message;
            let check = |marker: &dyn std::fmt::Display, count: &dyn Fn(&str) -> usize| {
                let found = count(after.message.text());
                // Each string among the arguments of a call may be cut.
                let is_call = matches!(original.kind(), Kind::ToolCall(_));
                let cuts =
                    || if is_call { original.text().matches('"').count() / 4 } else { 1 }.max(1);
                let gained = || found.saturating_sub(count(original.text()));
                let name = || view.trace.describe(change.origin);
                require!(
                    found <= 1 || gained() <= cuts(),
                    [change.origin],
                    "{} has gained {} of `{marker}`",
                    name(),
                    gained()
                );
                Ok(())
            };
            for (marker, _) in MARKERS.iter().filter(|_| setting.features.ladder) {
                check(&marker.needle().escape_ascii(), &|text| {
                    marker.find_iter(text.as_bytes()).count()
                })?;
            }
            if let Some(marker) = &setting.criteria.marker {
                check(marker, &|text| marker.find_iter(text).count())?;
            }
        }
        Ok(view.changes.iter().any(|change| change.after.is_some_and(|after| !after.is_intact())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::invariants::Invariant::MarkerIdempotent;
    use crate::judge::invariants::testing::*;

    #[test]
    fn markers_may_not_stack() {
        let mut story = Story::new();
        let user = story.user(10);
        let [call, result] = story.tool("bash", 900);
        story.send(&[&user, &call, &result.clone().with_text(overbrim_kernel::TOOL_RESULT_MARKER)]);
        story.passes(MarkerIdempotent);
        story.send(&[
            &user,
            &call,
            &result.with_text(overbrim_kernel::TOOL_RESULT_MARKER.repeat(2)),
        ]);
        story.fails(MarkerIdempotent, "has gained 2");
    }

    #[test]
    fn a_second_run_may_not_differ() {
        let mut story = Story::new();
        story.user(10);
        story.recorder.log(TraceEntry::Probe(Probe {
            kind: ProbeKind::Rerun,
            difference: Some("it exports".into()),
        }));
        story.fails(MarkerIdempotent, "on its own output, it exports");
    }
}
