//! Running again on the output changes nothing, and no message gains two markers of one kind.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::support::MARKERS;
use super::{Check, Judged, require};
use crate::trace::{Entry, Moment, Probe, ProbeKind};

static FINDERS: LazyLock<[Finder; 3]> = LazyLock::new(|| MARKERS.map(Finder::new));

pub struct MarkerIdempotent;

impl Check<'_> for MarkerIdempotent {
    fn entry(&mut self, entry: &Entry) -> Judged {
        let Entry::Probe(Probe { kind: ProbeKind::Rerun, difference }) = entry else {
            return Ok(false);
        };
        difference.as_ref().map_or(Ok(true), |difference| {
            Err(format!("run again on its own output, {difference}"))
        })
    }

    fn request(&mut self, moment: &Moment) -> Judged {
        for change in moment.changes {
            let Some(after) = change.after else { continue };
            for (marker, finder) in MARKERS.iter().zip(&*FINDERS) {
                let count = |text: &str| finder.find_iter(text.as_bytes()).count();
                let found = count(after.message.text());
                let quoted = || count(moment.trace.history[change.origin].message.text());
                let name = || moment.trace.describe(change.origin);
                require!(
                    found <= 1 || found <= quoted() + 1,
                    "{} has gained {} of `{marker}`",
                    name(),
                    found - quoted()
                );
            }
        }
        Ok(moment.changes.iter().any(|change| change.after.is_some()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::invariants::Invariant::MarkerIdempotent;
    use crate::invariants::testing::*;

    #[test]
    fn markers_may_not_stack() {
        let mut story = Story::new();
        let user = story.user(10);
        let [call, result] = story.tool("bash", 900);
        story.send(&[&user, &call, &result.clone().with_text(MARKERS[1])]);
        story.passes(MarkerIdempotent);
        story.send(&[&user, &call, &result.with_text(MARKERS[1].repeat(2))]);
        story.fails(MarkerIdempotent, "has gained 2");
    }

    #[test]
    fn a_second_run_may_not_differ() {
        let mut story = Story::new();
        story.user(10);
        story.recorder.log(Entry::Probe(Probe {
            kind: ProbeKind::Rerun,
            difference: Some("it exports".into()),
        }));
        story.fails(MarkerIdempotent, "on its own output, it exports");
    }
}
