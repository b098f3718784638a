//! A finding as a failed assertion shows it: the history beside what was sent.

use std::collections::BTreeMap;
use std::io::{self, Write};

use overbrim_kernel::{Kind, Message};

use super::terminal::{inline, pad, paragraph};
use super::words;
use crate::base::words::{count, fit, size};
use crate::judge::follow::{Fate, Source};
use crate::judge::trace::{Call, Ending, Original, RequestView, Sent, Trace};
use crate::judge::verdict::Violation;

/// A long listing keeps these rows, those that the finding names, and their neighbours.
const FIRST_ROWS: usize = 3;
const LAST_ROWS: usize = 4;
const HISTORY_COLUMNS: usize = 34;
const SENT_COLUMNS: usize = 44;
const MAX_CALLS: usize = 5;

struct Row {
    origin: Option<usize>,
    history: String,
    sent: String,
    /// What it is counted as, among rows that are left out.
    tally: String,
}

/// Such as `turn 1, request 2`.
pub fn moment(trace: &Trace, violation: &Violation) -> String {
    let mut requests =
        trace.turns.get(violation.turn.wrapping_sub(1)).into_iter().flat_map(|it| it.requests());
    match requests.position(|it| Some(it.number) == violation.request) {
        Some(earlier) => format!("turn {}, request {}", violation.turn, earlier + 1),
        None => format!("turn {}", violation.turn),
    }
}

pub fn consequences(violation: &Violation) -> Vec<String> {
    let told = |it: &Violation| format!("  and so {}: {}", it.invariant, inline(&it.message));
    violation.consequences.iter().map(told).collect()
}

/// Sentences go on under themselves, and rows of the listing are cut short.
pub fn write_details(out: &mut dyn Write, lines: &[String], width: usize) -> io::Result<()> {
    lines.iter().try_for_each(|line| match line.starts_with("    ") || line.starts_with("  >") {
        true => writeln!(out, "  {}", fit(line, width.saturating_sub(2))),
        false => paragraph(out, "    ", line.trim_start(), width),
    })
}

/// What follows from it, the listing of its request, and how the subject was called.
pub fn details(trace: &Trace, violation: &Violation) -> Vec<String> {
    let mut lines = consequences(violation);
    trace.walk(&mut |view: &RequestView| {
        if Some(view.request.number) == violation.request {
            lines.push(String::new());
            lines.extend(listing(view, &violation.about));
            lines.extend([String::new(), counts(view)]);
        }
    });
    let turn = trace.turns.get(violation.turn.wrapping_sub(1));
    if violation.request.is_none() && turn.is_some_and(|it| matches!(it.ending, Ending::Crashed(_)))
    {
        lines.extend(last_history(trace));
    }
    let calls = turn.map_or(&[][..], |turn| &turn.calls);
    let until =
        calls.partition_point(|call| violation.request.is_none_or(|last| call.request <= last));
    lines.extend((until > 0).then(|| called_with(&calls[..until])));
    lines
}

/// The end of the history, as it stood when the run ended.
fn last_history(trace: &Trace) -> Vec<String> {
    let mut live: Vec<&Original> = trace.history.iter().filter(|it| it.left.is_none()).collect();
    live.sort_by_key(|original| original.place);
    let heading = format!("The history had {}, and ended with:", count(live.len(), "message"));
    let last = live[live.len().saturating_sub(LAST_ROWS)..].iter();
    let rows = last.map(|original| format!("    {}", inline(&label(original, ""))));
    [String::new(), heading].into_iter().chain(rows).collect()
}

fn counts(view: &RequestView) -> String {
    let request = view.request;
    format!(
        "The provider counted {} tokens in {}{}, and takes up to {}: {}.",
        request.tokens,
        count(view.messages().count(), "message"),
        if request.is_side_request { " of a side request" } else { "" },
        view.turn.limits.true_budget(),
        words::reply(request.reply).unwrap_or_else(|| "accepted".into())
    )
}

fn called_with(calls: &[Call]) -> String {
    let told = |call: &Call| {
        format!("budget {}{}", call.budget, if call.overflowed { " and overflowed" } else { "" })
    };
    let left_out = calls.len().saturating_sub(MAX_CALLS);
    let earlier = (left_out > 0).then(|| count(left_out, "earlier call"));
    let told: Vec<String> = earlier.into_iter().chain(calls[left_out..].iter().map(told)).collect();
    format!("Your function was called with: {}.", told.join(", then "))
}

fn listing(view: &RequestView, about: &[usize]) -> Vec<String> {
    let rows = rows(view, about);
    let is_named =
        |at: usize| rows.get(at).and_then(|row| row.origin).is_some_and(|it| about.contains(&it));
    let is_shown = |at: usize| {
        at < FIRST_ROWS
            || at + LAST_ROWS >= rows.len()
            || (at.saturating_sub(1)..=at + 1).any(is_named)
    };
    let line = |mark, history: &str, sent: &str| {
        format!(
            "  {mark} {}  {}",
            pad(&inline(history), HISTORY_COLUMNS),
            fit(&inline(sent), SENT_COLUMNS)
        )
    };
    let mut lines = vec![line(' ', "history", "sent")];
    let places: Vec<usize> = (0..rows.len()).collect();
    for run in places.chunk_by(|&a, &b| !is_shown(a) && !is_shown(b)) {
        lines.push(match *run {
            [at] => line(if is_named(at) { '>' } else { ' ' }, &rows[at].history, &rows[at].sent),
            _ => {
                let mut tally = BTreeMap::<&str, usize>::new();
                run.iter().for_each(|&at| *tally.entry(&rows[at].tally).or_default() += 1);
                let tally: Vec<String> =
                    tally.iter().map(|(what, times)| format!("{times} {what}")).collect();
                line(' ', &format!("... {} more", run.len()), &tally.join(", "))
            }
        });
    }
    lines
}

/// In the order of the request, with what it leaves out where that would have stood.
fn rows(view: &RequestView, about: &[usize]) -> Vec<Row> {
    let trace = view.trace;
    let live = trace.live_at(view.request).map(|(origin, _)| origin);
    let undone = about.iter().copied().filter(|&origin| !trace.is_live(origin, view.request));
    let mut absent: Vec<usize> =
        live.chain(undone).filter(|&it| view.table.row(it).sent.is_none()).collect();
    // A side request is not meant to hold the whole history.
    absent.retain(|it| {
        !view.request.is_side_request || about.contains(it) || view.table.row(*it).fate >= Fate::Cut
    });
    absent.sort_by_key(|&origin| trace.history[origin].place);
    let mut absent = absent.into_iter().peekable();
    let of_history = |origin: usize, sent: String| {
        let fate = view.table.row(origin).fate;
        Row { origin: Some(origin), history: original(view, origin), sent, tally: fate.to_string() }
    };
    let left_out = |origin: usize| of_history(origin, absence(view, origin));

    let mut rows = Vec::new();
    for sent in view.messages() {
        let Some(origin) = sent.origin else {
            rows.push(Row {
                origin: None,
                history: String::new(),
                sent: addition(sent),
                tally: "added".into(),
            });
            continue;
        };
        while let Some(earlier) =
            absent.next_if(|&it| trace.history[it].place < trace.history[origin].place)
        {
            rows.push(left_out(earlier));
        }
        rows.push(of_history(origin, rendering(view, origin, sent)));
    }
    rows.extend(absent.map(left_out));
    rows
}

fn start_of(message: &Message) -> String {
    let text = message.text();
    text[..text.floor_char_boundary(8 * SENT_COLUMNS)]
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

fn name(message: &Message) -> String {
    match message.kind() {
        Kind::ToolCall(tool) => format!("{} {}", fit(&tool.call_id, 12), fit(&tool.name, 12)),
        Kind::ToolResult(tool) => format!("result of {}", fit(&tool.call_id, 12)),
        kind => kind.label().to_owned(),
    }
}

fn original(view: &RequestView, origin: usize) -> String {
    let undone = if view.trace.is_live(origin, view.request) { "" } else { ", taken back" };
    label(&view.trace.history[origin], undone)
}

fn label(original: &Original, undone: &str) -> String {
    let message = &original.message;
    let images = match message.images().len() {
        0 => String::new(),
        images => format!(" with {}", count(images, "image")),
    };
    // A generated text starts with its canary, which tells a reader nothing.
    let is_generated = crate::text::Canary::all_in(message.text()).next().is_some();
    let words = if is_generated { String::new() } else { format!("  {}", start_of(message)) };
    format!(
        "#{} {}{images}, {}{undone}{words}",
        original.place + 1,
        name(message),
        size(original.size.tokens)
    )
}

fn rendering(view: &RequestView, origin: usize, sent: &Sent) -> String {
    let (trace, was) = (view.trace, &view.trace.history[origin].message);
    let other = sent.quoted_messages().map(|(it, _)| trace.history[it].place + 1).next();
    let is_first = view.table.row(origin).sent.is_some_and(|first| std::ptr::eq(first, sent));
    match (sent.fate, other) {
        _ if !is_first => "the same, again".into(),
        _ if name(&sent.message) != name(was) && sent.is_intact() => {
            format!("as {}", name(&sent.message))
        }
        (Fate::Whole, _) if sent.message.text().trim() == was.text().trim() => "the same".into(),
        (Fate::Whole, _) => format!("with text around it, {}", size(sent.size.tokens)),
        (Fate::Altered, _) => format!("altered, {}", size(sent.size.tokens)),
        (_, Some(other)) => format!("the text of #{other}"),
        (Fate::Cut, _) => {
            format!("{}, without {}", size(sent.size.tokens), trace.what_is_lost(sent))
        }
        _ => format!("replaced by: {}", start_of(&sent.message)),
    }
}

fn absence(view: &RequestView, origin: usize) -> String {
    match view.table.row(origin).fate {
        Fate::Whole | Fate::Altered => "quoted in another message".into(),
        Fate::Cut => "quoted in part".into(),
        fate => fate.to_string(),
    }
}

fn addition(sent: &Sent) -> String {
    let has_summary = sent.quotes().any(|quote| matches!(quote.source, Source::Summary(_)));
    let what = if has_summary { "a summary".into() } else { start_of(&sent.message) };
    format!("added {}, {}: {what}", name(&sent.message), size(sent.size.tokens))
}
