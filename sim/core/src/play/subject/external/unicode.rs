//! Half a character is the subject's fault, and must not look like a reply that cannot be read.

use std::borrow::Cow;

use overbrim_wire::surrogates;

const CONTEXT_BYTES: usize = 24;

/// JSON with U+FFFD for each lone surrogate, and words on the first. `None` if it has none.
pub fn repair_surrogates(json: &str) -> Option<(String, String)> {
    let (mended, places) = surrogates::replace_lone(json);
    let (start, end) = places.first().map(|&at| (at, at + surrogates::ESCAPE_LEN))?;
    let (half, place) = (&json[start..end], around(json, start, end));
    Some((mended.into(), format!("a message holds the lone surrogate {half}: {place}")))
}

/// The line as text, and words on its first bytes that are not UTF-8.
pub fn decode(line: &[u8]) -> (Cow<'_, str>, Option<String>) {
    match str::from_utf8(line) {
        Ok(text) => (text.into(), None),
        Err(error) => {
            let (text, at) = (String::from_utf8_lossy(line), error.valid_up_to());
            let fault = format!("a message is not UTF-8: {}", around(&text, at, at));
            (text, Some(fault))
        }
    }
}

fn around(text: &str, start: usize, end: usize) -> String {
    let start = text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES));
    format!("…{}…", text[start..text.floor_char_boundary(end + CONTEXT_BYTES)].trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_halves_of_a_pair_are_replaced() {
        assert_eq!(repair_surrogates(r#""\ud83d\ude00 \\ud83d \u00e9""#), None);
        let (json, place) = repair_surrogates(r#""\ud83d\uD83D\ude00é\ude00""#).unwrap();
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), "\u{fffd}😀é\u{fffd}");
        assert!(place.contains(r"lone surrogate \ud83d"), "{place}");
    }
}
