//! From the bytes of a request to its JSON, within a bound on memory.

use bytes::Bytes;
use http::{HeaderMap, header};
use overbrim_wire::{surrogates, unpack};
use serde_json::Value;

/// Twice what any provider takes, since the history that a client sends is never cut.
pub(crate) const MAX_BODY_BYTES: usize = 64 << 20;
/// About what one JSON value takes once it is parsed and read.
const BYTES_A_VALUE: usize = 200;
/// Parsed values may take this many times the size of the body...
const MOST_GROWTH: usize = 6;
/// ...or this much, which is little beside the process itself.
const ALWAYS_ALLOWED_BYTES: usize = 8 << 20;

/// `None` if its `Content-Encoding` cannot be undone.
pub(crate) fn unpacked(headers: &HeaderMap, body: &Bytes) -> Option<Bytes> {
    match headers.get(header::CONTENT_ENCODING) {
        None => Some(body.clone()),
        Some(name) => unpack(name.to_str().ok()?, body, MAX_BODY_BYTES).ok().map(Bytes::from),
    }
}

/// The error says why it was not read.
pub(crate) fn parse_request(json: &[u8]) -> Result<Value, &'static str> {
    let most = (MOST_GROWTH * json.len()).max(ALWAYS_ALLOWED_BYTES) / BYTES_A_VALUE;
    // Counting the signs in texts too is far quicker, and settles it for nearly every body.
    if memchr::memchr3_iter(b',', b'[', b'{', json).count() >= most && count_values(json) > most {
        return Err("its body has too many small values to read within the bound on memory");
    }
    parse(json).filter(Value::is_object).ok_or("its body is not a JSON object")
}

/// Half a surrogate pair is read as U+FFFD.
pub(crate) fn parse(json: &[u8]) -> Option<Value> {
    let mended =
        || serde_json::from_str(&surrogates::replace_lone(str::from_utf8(json).ok()?).0).ok();
    serde_json::from_slice(json).ok().or_else(mended)
}

/// Each value but the first follows a comma or a bracket that is not in a string.
fn count_values(json: &[u8]) -> usize {
    let (mut values, mut at) = (1, 0);
    while let Some(byte) = json.get(at) {
        values += usize::from(b",[{".contains(byte));
        at = if *byte == b'"' { end_of_string(json, at + 1) } else { at + 1 };
    }
    values
}

fn end_of_string(json: &[u8], mut at: usize) -> usize {
    while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if json[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    json.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_values_count_and_not_the_signs_in_a_text() {
        assert_eq!(count_values(br#"{"a": [1, "x,[\",{"], "b": "\\"}"#), 5);
        let many = "0,".repeat(1_000_000);
        assert!(parse_request(format!(r#"{{"x": [{many}0]}}"#).as_bytes()).is_err());
        assert!(parse_request(format!(r#"{{"x": "{many}"}}"#).as_bytes()).is_ok());
    }

    #[test]
    fn half_a_surrogate_pair_is_read() {
        assert_eq!(parse(br#"{"a": "\ud83d!"}"#).unwrap()["a"], "\u{fffd}!");
    }
}
