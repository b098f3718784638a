//! Short words for what happened, shared by the reports.

use overbrim_kernel::{Event, Policy, Rung};

use crate::base::words::{count, size};
use crate::judge::trace::{
    Ending, HistoryChange, Purpose, RecordedReply, RecordedRequest, Setting, Trace, TraceEntry,
};
use crate::judge::verdict::{RunResult, Violation};
use crate::scenario::Restart;

/// A cut of more messages than this is given as a count.
const MAX_NAMED: usize = 2;

/// The keys whose values differ, each with its value in `a` and in `b`.
pub fn policy_changes(policies: [&Policy; 2]) -> Vec<(String, [toml::Value; 2])> {
    let [a, b] = policies.map(|policy| toml::Table::try_from(policy).unwrap_or_default());
    let both = a.into_iter().zip(b).map(|((key, a), (_, b))| (key, [a, b]));
    both.filter(|(_, [a, b])| a != b).collect()
}

/// The nearest built-in policy and what differs from it, after the name that the user gave if that
/// is another. Such as `mine.toml (legacy with floor=0.3)`.
pub fn policy(Setting { policy, policy_name, .. }: &Setting) -> String {
    let built_in = ["default", "rescue", "ladder", "legacy"].into_iter();
    let changes =
        built_in.filter_map(|it| Some((it, policy_changes([&Policy::named(it)?, policy]))));
    let (base, changes) = changes.min_by_key(|(_, changes)| changes.len()).unwrap_or_default();
    let changes: Vec<_> =
        changes.iter().map(|(key, [_, value])| format!("{key}={value}")).collect();
    let with = if changes.is_empty() { "" } else { " with " };
    let keys = format!("{base}{with}{}", changes.join(" "));
    match policy_name.as_ref().filter(|name| !name.eq_ignore_ascii_case(base)) {
        Some(name) => format!("{name} ({keys})"),
        None => keys,
    }
}

/// Each with its reason, if one was given.
pub fn waivers(run: &RunResult) -> impl Iterator<Item = String> {
    run.waivers().map(|(invariant, reason)| match reason {
        "" => invariant.id().to_owned(),
        _ => format!("{} ({reason})", invariant.id()),
    })
}

/// What fired, on what, and with what sizes.
pub fn fired(trace: &Trace, request: &RecordedRequest) -> Vec<String> {
    let rung_of = |event: &Event| match event {
        Event::Cut(cut) => Some(cut.rung),
        _ => None,
    };
    let groups = trace
        .reported(request)
        .events
        .chunk_by(|a, b| rung_of(a).is_some() && rung_of(a) == rung_of(b));
    let events = groups.filter_map(|group| match &group[0] {
        Event::Cut(cut) => Some(cuts(trace, cut.rung, group)),
        Event::Handoff(handoff) => Some(format!(
            "handoff of {} {} > {}",
            count(handoff.messages, "message"),
            size(handoff.before),
            size(handoff.after)
        )),
        Event::Idle(idle) => Some(format!("{}: {}", idle.rung, idle.reason)),
        _ => None,
    });
    let purpose = match request.purpose {
        Purpose::Turn => None,
        Purpose::Summary => Some("summary request".to_owned()),
        Purpose::Probe => Some("probe".to_owned()),
        Purpose::Side => Some("side request".to_owned()),
    };
    purpose
        .into_iter()
        .chain(events)
        .chain(trace.reported(request).nudge.map(|tier| format!("nudge tier {tier}")))
        .collect()
}

fn cuts(trace: &Trace, rung: Rung, events: &[Event]) -> String {
    let cuts = events
        .iter()
        .filter_map(|event| if let Event::Cut(cut) = event { Some(cut) } else { None });
    let (before, after) =
        cuts.clone().fold((0, 0), |(before, after), cut| (before + cut.before, after + cut.after));
    let names = cuts.map(|cut| {
        trace
            .origin_of(&cut.id)
            .map_or_else(|| cut.reference.to_string(), |origin| trace.describe(origin))
    });
    let what = if events.len() <= MAX_NAMED {
        names.collect::<Vec<_>>().join(" and ")
    } else {
        count(events.len(), "message")
    };
    format!("{rung} {what} {} > {}", size(before), size(after))
}

/// `None` for a plain answer.
pub fn reply(reply: RecordedReply) -> Option<String> {
    match reply {
        RecordedReply::Accepted => None,
        RecordedReply::Truncated { noticed: true } => Some("truncated, noticed".into()),
        RecordedReply::Truncated { noticed: false } => Some("truncated".into()),
        RecordedReply::FalselyTruncated => Some("taken for truncated".into()),
        RecordedReply::Rejected { cause, status } => Some(format!("{status} {}", cause.label())),
    }
}

/// `None` for requests, and for what is not worth a line.
pub fn entry(entry: &TraceEntry) -> Option<String> {
    Some(match entry {
        TraceEntry::Restart(Restart::KeepState) => "restart".into(),
        TraceEntry::Restart(Restart::LoseState) => "restart, state lost".into(),
        TraceEntry::Switch => "switch of model".into(),
        TraceEntry::HistoryChanged(HistoryChange::Rewind) => "rewind".into(),
        TraceEntry::HistoryChanged(HistoryChange::Edit) => "edit".into(),
        TraceEntry::HistoryChanged(HistoryChange::ClearResults) => "results cleared".into(),
        TraceEntry::HistoryChanged(HistoryChange::ClientCompacts) => "the client compacts".into(),
        TraceEntry::Interjection => "interjection".into(),
        TraceEntry::SystemMessage => "system message".into(),
        TraceEntry::Export(_) => "export".into(),
        TraceEntry::ExportFailed => "export failed".into(),
        TraceEntry::Summary(summary) => {
            let kind = if summary.is_full {
                "full compression".into()
            } else {
                format!("tier-{} summary", summary.tier)
            };
            format!("{kind} of {}", count(summary.covered.len(), "message"))
        }
        TraceEntry::SummaryRejected { reason, .. } => format!("no summary: {reason}"),
        TraceEntry::Decompressed => "decompress".into(),
        TraceEntry::Paged => "page read".into(),
        TraceEntry::Request(_) | TraceEntry::Probe(_) => return None,
    })
}

/// `None` for an answered turn.
pub fn ending(ending: &Ending) -> Option<String> {
    ending.reason().map(|reason| format!("{}: {reason}", ending.outcome()))
}

/// Such as `turn 3 breaks floor: ...`.
pub fn breach(violation: &Violation) -> String {
    let verb = if violation.is_warning { "warns of" } else { "breaks" };
    format!("turn {} {verb} {}: {}", violation.turn, violation.invariant, violation.message)
}
