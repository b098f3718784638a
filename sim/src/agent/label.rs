//! Labels at both ends of all that the user and the model say.
//!
//! Agents send no ids, and they wrap, merge and cut messages. Labels tell equal texts apart, show
//! where a text lies in a larger message, and keep a prompt from being taken for a `/command`.

use std::ops::Range;

use overbrim_kernel::Message;

const OPEN: &str = "[overbrim ";
const CLOSE: &str = "[/overbrim ";
/// No id is longer.
const MAX_ID_BYTES: usize = 16;

const SUMMARY: &str = "summary ";

pub fn wrap(id: &str, text: &str) -> String {
    format!("{OPEN}{id}]\n{text}\n{CLOSE}{id}]")
}

/// Its id is its own, so that its later use can be told from another's.
pub fn wrap_summary(serial: usize, text: &str) -> String {
    wrap(&format!("{SUMMARY}{serial}"), text)
}

pub fn first_id(text: &str) -> Option<&str> {
    spans(text).first().map(|span| span.id)
}

/// Where either label of `id` stands.
pub fn find(text: &str, id: &str) -> Option<usize> {
    [OPEN, CLOSE].into_iter().find_map(|prefix| text.find(&format!("{prefix}{id}]")))
}

/// A labelled text, or what is left of it.
#[derive(Debug, PartialEq, Eq)]
pub struct Span<'a> {
    pub id: &'a str,
    pub range: Range<usize>,
    pub has_both_ends: bool,
}

/// In order. One that has lost an end reaches to its neighbour.
pub fn spans(text: &str) -> Vec<Span<'_>> {
    let labels = |prefix: &'static str| {
        text.match_indices(prefix).filter_map(move |(at, _)| {
            let rest = &text[at + prefix.len()..];
            let length = rest.bytes().take(MAX_ID_BYTES).position(|byte| byte == b']')?;
            let id = Some(&rest[..length]).filter(|id| !id.contains('['))?;
            Some((at..at + prefix.len() + length + 1, id, prefix == OPEN))
        })
    };
    let mut labels: Vec<_> = labels(OPEN).chain(labels(CLOSE)).collect();
    labels.sort_by_key(|(range, ..)| range.start);

    let mut spans: Vec<Span> = Vec::new();
    let mut labels = labels.into_iter().peekable();
    while let Some((label, id, opens)) = labels.next() {
        let closing = labels.next_if(|&(_, next, reopens)| opens && next == id && !reopens);
        let range = match &closing {
            Some((closing, ..)) => label.start..closing.end,
            None if opens => label.start..labels.peek().map_or(text.len(), |next| next.0.start),
            None => spans.last().map_or(0, |last| last.range.end)..label.end,
        };
        spans.push(Span { id, range, has_both_ends: closing.is_some() });
    }
    spans
}

pub fn renamed(message: &Message, id: &str) -> Message {
    Message::new(id, message.kind().clone(), message.text().clone())
        .with_images(message.images().to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_are_found_whole_or_with_one_end() {
        let [first, second, third] = ["turn 1", "turn 2", "turn 3"].map(|id| wrap(id, "words"));
        let text = format!("{} and {second} and {}", &first[20..], &third[..20]);
        let found = spans(&text).into_iter().map(|span| (&text[span.range], span.has_both_ends));
        let expected = [(&first[20..], false), (&second, true), (&third[..20], false)];
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }
}
