//! A restart does not change the next request.

use super::{Check, CheckResult, breach};
use crate::judge::trace::{Evidence, Probe, ProbeKind, TraceEntry};

pub struct RestartEquivalent;

impl Check<'_> for RestartEquivalent {
    fn entry(&mut self, _: &Evidence, entry: &TraceEntry) -> CheckResult {
        let TraceEntry::Probe(Probe { kind: ProbeKind::Restart, difference }) = entry else {
            return Ok(false);
        };
        difference
            .as_ref()
            .map_or(Ok(true), |difference| Err(breach!([], "after the restart, {difference}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::invariants::Invariant::RestartEquivalent;
    use crate::judge::invariants::testing::*;

    #[test]
    fn any_difference_fails() {
        let mut story = Story::new();
        story.user(10);
        let probe = |difference| TraceEntry::Probe(Probe { kind: ProbeKind::Restart, difference });
        story.recorder.log(probe(None));
        story.passes(RestartEquivalent);
        story.recorder.log(probe(Some("it has 9 messages, not 3".into())));
        story.fails(RestartEquivalent, "after the restart, it has 9 messages");
    }
}
