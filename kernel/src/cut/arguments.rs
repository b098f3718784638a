//! Shortens a call's arguments so that they stay JSON.

use std::cell::OnceCell;
use std::ops::Range;

use super::ends;
use crate::text::char_count;

/// A string of the arguments that is not a key.
pub(super) struct StringValue {
    /// With its quotes.
    span: Range<usize>,
    /// `None` inside if it is not valid JSON.
    unescaped: OnceCell<Option<String>>,
}

/// Shortens the string `values` that are longer than both ends. Only the longest gets the marker.
/// Keys, numbers and their order keep their bytes.
pub(super) fn shorten_strings(
    arguments: &str,
    values: &[StringValue],
    keep: usize,
    marker: &str,
) -> String {
    let Some(longest) = values.iter().map(|value| &value.span).max_by_key(|span| span.len()) else {
        return wrap(arguments, keep, marker);
    };
    let mut short = String::with_capacity(arguments.len().min(3 * keep) + 2 * marker.len());
    let mut copied = 0;
    for StringValue { span, unescaped } in values {
        if span != longest && span.len() <= 2 * keep + 32 {
            continue;
        }
        let unescape = || serde_json::from_str(&arguments[span.clone()]).ok();
        let Some(value) = unescaped.get_or_init(unescape) else {
            return wrap(arguments, keep, marker);
        };
        if span == longest || char_count(value) > 2 * keep + 32 {
            let gap = if span == longest { marker } else { "…" };
            short.push_str(&arguments[copied..span.start]);
            short.push_str(&literal(&ends(value, keep, gap)));
            copied = span.end;
        }
    }
    short + &arguments[copied..]
}

/// Treats the arguments as one text, for those whose bulk is in many small values.
pub(super) fn wrap(arguments: &str, keep: usize, marker: &str) -> String {
    [r#"{"truncated":"#, &literal(&ends(arguments, keep, marker)), "}"].concat()
}

fn literal(text: &str) -> String {
    serde_json::to_string(text).expect("any text can be written as JSON")
}

pub(super) fn string_values(json: &str) -> Vec<StringValue> {
    let mut values = Vec::new();
    let mut opened = None;
    for at in memchr::memchr_iter(b'"', json.as_bytes()) {
        let backslashes = json[..at].bytes().rev().take_while(|&byte| byte == b'\\').count();
        match opened {
            None => opened = Some(at),
            Some(_) if backslashes % 2 == 1 => {}
            Some(start) => {
                opened = None;
                if !json[at + 1..].trim_start().starts_with(':') {
                    values.push(StringValue { span: start..at + 1, unescaped: OnceCell::new() });
                }
            }
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shorten(arguments: &str, keep: usize, marker: &str) -> String {
        shorten_strings(arguments, &string_values(arguments), keep, marker)
    }

    #[test]
    fn a_quote_after_an_escaped_backslash_ends_its_string() {
        assert_eq!(shorten(r#"["C:\\", "abcdefgh"]"#, 1, "M"), r#"["C:\\", "a\n\nM\n\nh"]"#);
    }

    #[test]
    fn only_long_values_change_and_only_one_gets_the_marker() {
        let (long, longer) = ("x".repeat(50), "q\\\"".repeat(40));
        let key = "k".repeat(200);
        let arguments = format!(r#"{{"{key}" : 1.50, "b": ["{long}", "{longer}"], "a": "short"}}"#);
        let expected = format!(
            r#"{{"{key}" : 1.50, "b": ["xx\n\n…\n\nxx", "q\"\n\nM\n\nq\""], "a": "short"}}"#
        );
        assert_eq!(shorten(&arguments, 2, "M"), expected);
    }

    #[test]
    fn length_is_in_characters_and_even_a_short_longest_value_is_marked() {
        assert_eq!(shorten(r#"["a", "bcdef"]"#, 1, "M"), r#"["a", "b\n\nM\n\nf"]"#);
        let accents = "é".repeat(72);
        let short = shorten(&json!([accents, "x".repeat(200)]).to_string(), 20, "M");
        assert!(short.contains(&accents), "{short}");
    }

    #[test]
    fn arguments_without_strings_are_wrapped() {
        assert_eq!(shorten("[1,2,3,4]", 2, "M"), r#"{"truncated":"[1\n\nM\n\n4]"}"#);
    }
}
