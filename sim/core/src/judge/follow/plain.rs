//! A text with its white space, escapes and invisible characters set aside.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::{memchr2, memmem};
use regex::{Captures, Regex};

use super::shared_head;

/// For a text this short, `contains` prepares nothing.
const SHORT_BYTES: usize = 32;
/// In a text that repeats itself, to try every place with the right end would take quadratic time.
const MOST_FALSE_ENDS: usize = 64;

/// The escapes of JSON, Python and XML. Each may have been escaped again.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u)
        \\+ (?: u(?<high>[dD][89abAB][[:xdigit:]]{2}) \\+ u(?<low>[[:xdigit:]]{4})
              | u(?<u>[[:xdigit:]]{4}) | U(?<wide>[[:xdigit:]]{8}) | x(?<x>[[:xdigit:]]{2}) | [nrtbf] )
        | & (?:amp;)* (?: (?<name>lt|gt|quot|apos|nbsp|amp) | \#[xX](?<hex>[[:xdigit:]]{1,6})
                        | \#(?<decimal>[0-9]{1,7}) ) ;";
    Regex::new(pattern).expect("the pattern is valid")
});

fn unescape(escape: &Captures) -> Option<char> {
    let number = |name, radix| u32::from_str_radix(escape.name(name)?.as_str(), radix).ok();
    if let Some((high, low)) = number("high", 16).zip(number("low", 16)) {
        return char::decode_utf16([high as u16, low as u16]).next()?.ok();
    }
    match escape.name("name").map(|name| name.as_str()) {
        Some("lt") => Some('<'),
        Some("gt") => Some('>'),
        Some("quot") => Some('"'),
        Some("apos") => Some('\''),
        Some("amp") => Some('&'),
        _ => {
            let hex = ["u", "wide", "x", "hex"].into_iter().find_map(|name| number(name, 16));
            char::from_u32(hex.or_else(|| number("decimal", 10))?)
        }
    }
}

fn is_visible(c: char) -> bool {
    let has_no_width = matches!(c,
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
        | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
    !(c.is_whitespace() || c.is_control() || c == '\\' || has_no_width)
}

/// Where `text` has its first escape from `start` on.
fn next_escape(text: &str, start: usize) -> Option<Range<usize>> {
    let at = start + memchr2(b'\\', b'&', &text.as_bytes()[start..])?;
    match text.as_bytes()[at..] {
        // By far the commonest, and not worth a search.
        [b'\\', b'n', ..] => Some(at..at + 2),
        _ => ESCAPE.find_at(text, at).map(|escape| escape.range()),
    }
}

pub fn plain(text: &str) -> String {
    let (mut plain, mut end) = (Vec::with_capacity(text.len().next_multiple_of(8)), 0);
    while let Some(escape) = next_escape(text, end) {
        plain.extend(&text.as_bytes()[end..escape.start]);
        end = escape.end;
        // Most escapes are of white space, and captures are slow.
        if text[escape.clone()].trim_start_matches('\\').len() > 1
            && let Some(char) = ESCAPE.captures(&text[escape]).as_ref().and_then(unescape)
        {
            plain.extend(char.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }
    plain.extend(&text.as_bytes()[end..]);
    drop_invisible_ascii(&mut plain);
    let mut plain = String::from_utf8(plain).expect("only whole characters were taken out");
    if !plain.is_ascii() && has_invisible(&plain) {
        plain.retain(is_visible);
    }
    plain
}

/// Beyond ASCII. Most characters are passed over by their first byte.
fn has_invisible(text: &str) -> bool {
    let may_start_one = |byte: u8| matches!(byte, 0xc2 | 0xe1..=0xe3 | 0xef | 0xf3);
    let mut starts = text.bytes().enumerate().filter(|&(_, byte)| may_start_one(byte));
    starts.any(|(at, _)| !text[at..].starts_with(is_visible))
}

/// Several times as fast as `retain`, which branches at every blank.
fn drop_invisible_ascii(bytes: &mut Vec<u8>) {
    // Eight are read at once, since a read would wait to learn where the last write went.
    bytes.resize(bytes.len().next_multiple_of(8), b' ');
    let mut kept = 0;
    for at in 0..bytes.len() / 8 {
        let eight = u64::from_le_bytes(bytes.as_chunks().0[at]);
        for byte in (0..8).map(|place| (eight >> (8 * place)) as u8) {
            bytes[kept] = byte;
            kept += usize::from((byte > b' ') & (byte != b'\\') & (byte != 0x7f));
        }
    }
    bytes.truncate(kept);
}

/// To prepare a search takes time in the length of `wanted`, so its end is looked for first.
fn find(text: &str, wanted: &str) -> Option<usize> {
    if text.len() < wanted.len() {
        return None;
    }
    let (text, wanted) = (text.as_bytes(), wanted.as_bytes());
    let (ahead, end) = wanted.split_at(wanted.len().saturating_sub(SHORT_BYTES));
    let (ends, mut start) = (memmem::Finder::new(end), 0);
    for _ in 0..MOST_FALSE_ENDS {
        start += ends.find(text.get(start + ahead.len()..)?)?;
        if text[start..].starts_with(wanted) {
            return Some(start);
        }
        start += 1;
    }
    memmem::find(&text[start..], wanted).map(|further| start + further)
}

pub fn holds(text: &str, wanted: &str) -> bool {
    if wanted.len() <= SHORT_BYTES { text.contains(wanted) } else { find(text, wanted).is_some() }
}

/// From the first `head` in `text` to the last `tail`.
pub fn span_between<'a>(text: &'a str, head: &str, tail: &str) -> Option<&'a str> {
    let start = memmem::find(text.as_bytes(), head.as_bytes())?;
    // Searching forward is many times as fast as searching back.
    let tails = memmem::Finder::new(tail);
    let next = |from: usize| Some(from + tails.find(text.as_bytes().get(from..)?)?);
    let last = std::iter::successors(next(0), |at| next(at + 1)).last()?;
    text.get(start..last + tail.len())
}

/// With a line break in the place of one copy of `part`: the first after `heading`, or else the
/// first of all. `None` if there is no copy.
pub fn blank_out(text: &str, part: &str, heading: &str) -> Option<String> {
    let after_heading = || {
        let start = find(text, heading)? + heading.len();
        Some(start + find(&text[start..], part)?)
    };
    let at = after_heading().or_else(|| find(text, part))?;
    Some([&text[..at], "\n", &text[at + part.len()..]].concat())
}

/// Whether `text` has all the characters of `wanted` in order, with any others between them, such
/// as line numbers.
pub fn has_in_order(mut text: &str, mut wanted: &str) -> bool {
    loop {
        let shared = wanted.floor_char_boundary(shared_head(text.as_bytes(), wanted.as_bytes()));
        (text, wanted) = (&text[shared..], &wanted[shared..]);
        let Some(next) = wanted.chars().next() else { return true };
        let Some(at) = text.find(next) else { return false };
        text = &text[at..];
    }
}

/// Where `text` has `words`, and not as a part of longer words.
pub fn find_words(text: &str, words: &str) -> Option<usize> {
    if !holds(text, words) {
        return None;
    }
    let joins = |left: &str, right: &str| {
        let is_letter = |c: char| c.is_ascii_alphanumeric();
        // The letter of an escaped line break is no part of the word after it.
        left.ends_with(is_letter) && right.starts_with(is_letter) && !left.ends_with("\\n")
    };
    memmem::find_iter(text.as_bytes(), words)
        .find(|&at| !joins(&text[..at], words) && !joins(words, &text[at + words.len()..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_way_of_writing_a_text_comes_to_the_same() {
        let ways = [
            "if a < b:\n\tsay(\"é😀\")",
            r#"if a < b:\n\tsay(\"\u00e9\ud83d\ude00\")"#,
            r#"if a < b:\\n\\tsay(\\\"\xe9\U0001f600\\\")"#,
            "if a &amp;lt; b:  \r\n say(&quot;&#233;\u{200d}&#x1F600;&quot;)",
        ];
        assert_eq!(ways.map(plain), ["ifa<b:say(\"é😀\")"; 4]);
    }

    #[test]
    fn no_invisible_character_is_passed_over() {
        for char in '\u{80}'..=char::MAX {
            assert_eq!(has_invisible(char.encode_utf8(&mut [0; 4])), !is_visible(char), "{char:?}");
        }
    }

    #[test]
    fn a_long_text_is_found_past_a_copy_of_its_end() {
        let end = "é".repeat(SHORT_BYTES);
        let part = format!("start {end}");
        assert!(!holds(&format!("other {end}"), &part));
        for copies in [1, 2 * MOST_FALSE_ENDS] {
            let text = format!("{}, {part}{part}.", format!("other {end}").repeat(copies));
            assert_eq!(find(&text, &part), text.find(&part));
        }
    }

    #[test]
    fn only_the_copy_under_its_heading_is_blanked_out() {
        let without = |heading| blank_out("ab, read: ab, ab", "ab", heading).unwrap();
        assert_eq!(["read:", "other:"].map(without), ["ab, read: \n, ab", "\n, read: ab, ab"]);
    }

    #[test]
    fn a_span_ends_with_the_last_tail_though_tails_overlap() {
        assert_eq!(span_between("x ab ab ééé y", "ab", "éé"), Some("ab ab ééé"));
        assert_eq!(span_between("éé ab", "ab", "éé"), None);
    }

    #[test]
    fn characters_count_only_whole_and_in_order() {
        // The two accented letters share their first byte.
        for (text, is_held) in [("aéb", true), ("1aè2é3b", true), ("aèb", false), ("éab", false)]
        {
            assert_eq!(has_in_order(text, "aéb"), is_held, "{text}");
        }
    }

    #[test]
    fn a_short_text_is_not_found_inside_a_word() {
        assert_eq!(
            ["tokens", "It is ok.", r"a\nok"].map(|it| find_words(it, "ok")),
            [None, Some(6), Some(3)]
        );
    }
}
