//! Counts what a run reached.

use std::collections::BTreeMap;

use overbrim_kernel::{Event, Rung};

use super::{
    HistoryChange, Purpose, RecordedReply, RecordedRequest, SelfReport, Trace, TraceEntry,
};
use crate::provider::{Cause, Fault, Limits};
use crate::scenario::{Mark, Restart, TurnOutcome};

impl Mark {
    pub fn of_event(event: &Event) -> Self {
        match event {
            Event::Cut(cut) => match cut.rung {
                Rung::Cap => Self::Cap,
                Rung::ToolResults => Self::ToolResults,
                Rung::LastResort => Self::LastResort,
                _ => Self::DeepCut,
            },
            Event::Handoff(_) => Self::Handoff,
            _ => Self::Idle,
        }
    }

    fn of_cause(cause: Cause) -> Option<Self> {
        Some(match cause {
            Cause::Overflow => Self::Overflow,
            Cause::TooManyBytes => Self::TooManyBytes,
            Cause::TooManyImages => Self::TooManyImages,
            Cause::TooManyMessages => Self::TooManyMessages,
            Cause::OverAllowance => Self::OverAllowance,
            Cause::AllowanceUsed => Self::AllowanceUsed,
            Cause::Template => Self::Template,
            Cause::OutputLimit => Self::OutputLimit,
            Cause::StaleReasoning => Self::StaleReasoning,
            Cause::Timeout => Self::Timeout,
            Cause::Invalid => return None,
            Cause::Fault(Fault::Throttle) => Self::Throttle,
            Cause::Fault(Fault::TokenThrottle) => Self::TokenThrottle,
            Cause::Fault(Fault::EmptyThrottle) => Self::EmptyThrottle,
            Cause::Fault(Fault::Overloaded) => Self::Overloaded,
            Cause::Fault(Fault::ServerError) => Self::ServerError,
            Cause::Fault(Fault::BrokenStream) => Self::BrokenStream,
            Cause::Fault(Fault::EmptyBadRequest) => Self::EmptyBadRequest,
            Cause::Fault(Fault::Unauthorized) => Self::Unauthorized,
        })
    }
}

impl Trace {
    /// How often each mark was reached. A cut counts only in a request that stood.
    pub fn marks(&self) -> BTreeMap<Mark, u64> {
        let mut marks = BTreeMap::new();
        let mut reach = |mark| *marks.entry(mark).or_default() += 1;
        for turn in &self.turns {
            for entry in &turn.log {
                match entry {
                    TraceEntry::Request(request) => {
                        of_request(request, self.reported(request), &turn.limits)
                            .for_each(&mut reach)
                    }
                    TraceEntry::Restart(Restart::KeepState) => reach(Mark::Restart),
                    TraceEntry::Restart(Restart::LoseState) => reach(Mark::StateLost),
                    TraceEntry::Switch => reach(Mark::Switch),
                    TraceEntry::HistoryChanged(change) => reach(match change {
                        HistoryChange::Rewind => Mark::Rewind,
                        HistoryChange::Edit => Mark::Edit,
                        HistoryChange::ClearResults => Mark::ClearResults,
                        HistoryChange::ClientCompacts => Mark::ClientCompacts,
                    }),
                    TraceEntry::Interjection => reach(Mark::Interjection),
                    TraceEntry::SystemMessage => reach(Mark::SystemMessage),
                    TraceEntry::Export(_) => reach(Mark::Export),
                    TraceEntry::ExportFailed => reach(Mark::ExportFailed),
                    TraceEntry::Summary(summary) => reach(match summary.tier {
                        _ if summary.is_full => Mark::FullCompression,
                        ..=1 => Mark::Tier1,
                        2 => Mark::Tier2,
                        _ => Mark::Tier3,
                    }),
                    TraceEntry::SummaryRejected { is_final: false, .. } => {
                        reach(Mark::SummaryRejected)
                    }
                    TraceEntry::SummaryRejected { is_final: true, .. } => reach(Mark::SummaryFinal),
                    TraceEntry::Decompressed => reach(Mark::Decompress),
                    TraceEntry::Paged => reach(Mark::Page),
                    TraceEntry::Probe(_) => {}
                }
            }
            reach(match turn.ending.outcome() {
                TurnOutcome::Answered => Mark::Answered,
                TurnOutcome::CannotFit => Mark::CannotFit,
                TurnOutcome::Failed => Mark::Failed,
            });
        }
        marks
    }
}

fn of_request<'a>(
    request: &RecordedRequest,
    reported: &'a SelfReport,
    limits: &Limits,
) -> impl Iterator<Item = Mark> + use<'a> {
    let stands = request.reply.is_kept();
    let flags = [
        (Mark::Nudge, stands && reported.nudge.is_some()),
        (Mark::CacheHit, stands && request.cached > 0),
        (Mark::Probe, request.purpose == Purpose::Probe),
        (Mark::Truncated, matches!(request.reply, RecordedReply::Truncated { .. })),
        (
            Mark::LearnedWindow,
            reported.budget.is_some_and(|budget| budget.window < limits.believed_window),
        ),
        (Mark::Guess, reported.budget.is_some_and(|budget| budget.is_guess)),
    ];
    let events = reported
        .events
        .iter()
        .map(Mark::of_event)
        .filter(move |&mark| stands || mark == Mark::Idle);
    let flagged = flags.into_iter().filter_map(|(mark, is_set)| is_set.then_some(mark));
    events.chain(flagged).chain(request.reply.cause().and_then(Mark::of_cause))
}
