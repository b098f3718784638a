//! What the model reads in a request: its text and its tags, and nothing that only the host knows.

use overbrim_kernel::{BlockId, Kind, Message, Ref, SUMMARY_HEADER};

use crate::play::subject::Span;

/// The ranges that the last message lists, such as `m00002-m00009`, where both ends can be found.
pub(super) fn nudged_ranges(shown: &[Message]) -> Vec<Span> {
    let nudge = shown.last().map_or("", |message| message.text());
    let words = nudge.split([' ', ',', ']']).filter_map(|word| word.split_once('-'));
    let span = |(start, end): (&str, &str)| {
        let ids = [find(shown, start)?, find(shown, end)?].map(|message| message.id().to_owned());
        Some(Span::Range { refs: [start.to_owned(), end.to_owned()], ids })
    };
    words.filter_map(span).collect()
}

fn find<'a>(shown: &'a [Message], name: &str) -> Option<&'a Message> {
    if name.parse::<BlockId>().is_ok() {
        let is_named = |message: &&Message| {
            let rest =
                message.text().strip_prefix(SUMMARY_HEADER).filter(|_| message.tag().is_none());
            rest.and_then(|rest| rest.split_whitespace().next()) == Some(name)
        };
        return shown.iter().find(is_named);
    }
    // Reasoning carries no tag, so it is counted back from the message that it led to.
    let (wanted, mut number) = (name.parse::<Ref>().ok()?.number(), None);
    shown.iter().rev().find(|message| {
        number = match message.kind() {
            Kind::Reasoning(_) => number.and_then(|next: u32| next.checked_sub(1)),
            _ => message.tag().map(Ref::number),
        };
        number == Some(wanted)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_range_is_found_only_by_what_is_shown() {
        let shown: Vec<Message> = serde_json::from_value(json!([
            { "id": "summary", "role": "user", "text": format!("{SUMMARY_HEADER} b1\nWords") },
            { "id": "thought", "role": "assistant", "kind": "reasoning", "text": "Hm." },
            { "id": "reply", "role": "assistant", "text": "Yes.", "tag": "m00008" },
            { "id": "untagged", "role": "user", "text": "And?" },
            { "id": "nudge", "role": "user", "text": "[Mid-way: b1-m00008, m00007-m00008, m00008-m00009]" },
        ]))
        .unwrap();
        let ids = nudged_ranges(&shown).into_iter().map(|span| match span {
            Span::Range { ids, .. } => ids.join(" "),
            Span::All => unreachable!(),
        });
        assert_eq!(ids.collect::<Vec<_>>(), ["summary reply", "thought reply"]);
    }
}
