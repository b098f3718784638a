//! Requests and whole turns in a few words.

use overbrim_kernel::{Event, Idle};

use super::words;
use crate::base::words::{count, size};
use crate::judge::trace::{RecordedRequest, Trace, TraceEntry, Turn};

/// What fired and what the provider said. Rungs that were idle for one reason are named together.
pub fn of_request(trace: &Trace, request: &RecordedRequest) -> Vec<String> {
    let idle: Vec<&Idle> = (trace.reported(request).events.iter())
        .filter_map(|event| if let Event::Idle(idle) = event { Some(idle) } else { None })
        .collect();
    let mut notes = words::fired(trace, request);
    notes.retain(|note| !idle.iter().any(|idle| note.starts_with(&format!("{}:", idle.rung))));
    notes.extend(idle.chunk_by(|a, b| a.reason == b.reason).map(|same| {
        let rungs: Vec<String> = same.iter().map(|idle| idle.rung.to_string()).collect();
        format!("{} ({})", same[0].reason, rungs.join(", "))
    }));
    notes.extend(words::reply(request.reply));
    notes
}

/// Such as `decompress x6, cap of 6 messages 163k > 49.2k, sent 72.9k: answered`.
pub fn of_turn(trace: &Trace, turn: &Turn) -> String {
    let mut parts = tallied(turn.log.iter().filter_map(words::entry));
    // A rejected request's cuts are made again in the next, so only those that lasted count.
    let last = turn.requests().next_back();
    let lasting = turn.requests().filter(|request| request.reply.is_kept());
    let lasting = lasting.chain(last.filter(|request| !request.reply.is_kept()));
    let mut events: Vec<(String, u64, u64, usize)> = Vec::new();
    for event in lasting.flat_map(|request| &trace.reported(request).events) {
        let (rung, before, after, messages) = match event {
            Event::Cut(cut) => (cut.rung.to_string(), cut.before, cut.after, 1),
            Event::Handoff(to) => ("handoff".to_owned(), to.before, to.after, to.messages),
            _ => continue,
        };
        match events.iter_mut().find(|(known, ..)| *known == rung) {
            Some((_, all_before, all_after, all_messages)) => {
                *all_before += before;
                *all_after += after;
                *all_messages += messages;
            }
            None => events.push((rung, before, after, messages)),
        }
    }
    parts.extend(events.iter().map(|(rung, before, after, messages)| {
        format!("{rung} of {} {} > {}", count(*messages, "message"), size(*before), size(*after))
    }));
    let replies = tallied(turn.requests().filter_map(|request| words::reply(request.reply)));
    let sent = last.map_or("sent nothing".into(), |last| format!("sent {}", size(last.tokens)));
    match last.is_some_and(|last| last.reply.is_kept()) {
        true => parts = replies.into_iter().chain(parts).chain([sent]).collect(),
        false => parts.extend([sent].into_iter().chain(replies)),
    }
    format!("{}: {}", parts.join(", "), turn.ending.outcome())
}

/// `entries` up to their first request, or else how `turn` ended.
pub fn of_next_request<'a>(
    trace: &Trace,
    turn: &Turn,
    entries: impl Iterator<Item = &'a TraceEntry>,
) -> String {
    let mut parts = Vec::new();
    for entry in entries {
        if let TraceEntry::Request(request) = entry {
            parts.extend(of_request(trace, request));
            parts.push(format!("sent {}", size(request.tokens)));
            return parts.join(", ");
        }
        parts.extend(words::entry(entry));
    }
    parts.push(turn.ending.outcome().to_string());
    parts.join(", ")
}

/// Each note once, in the order of first mention, with how often it came.
pub fn tallied(notes: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut counts: Vec<(String, usize)> = Vec::new();
    for note in notes {
        match counts.iter_mut().find(|(seen, _)| *seen == note) {
            Some((_, times)) => *times += 1,
            None => counts.push((note, 1)),
        }
    }
    let told = |(note, times)| if times == 1 { note } else { format!("{note} x{times}") };
    counts.into_iter().map(told).collect()
}
