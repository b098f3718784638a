//! Split points: places where a text can be split so that the counts of its parts add up.
//!
//! Each encoding first splits text into pre-tokens, and no token spans two. With details left out,
//! a pre-token of GPT-4 and later is one of:
//!
//! - letters, after at most one blank or symbol, and perhaps with `'s` or the like;
//! - one to three digits;
//! - symbols, after at most one space, and then any line breaks (in o200k, slashes too);
//! - whitespace up to its last line break, or else all but the last blank before other text.
//!
//! No rule looks behind, and only whitespace looks ahead. So a place where a pre-token must end is
//! a split point, unless whitespace before it would be split differently at the end of a text.

use std::iter::once;

use crate::text::Canary;

/// How an encoding finds its pre-tokens.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pattern {
    /// Digits stay together, and a line break never joins the symbols before it.
    Gpt2,
    Gpt4,
}

/// Runs of lines that each end on a canary. They come again in every cut and page of their text.
pub(super) fn sections(text: &str, pattern: Pattern) -> impl Iterator<Item = &str> {
    let mut end = 0;
    let points = std::iter::from_fn(move || {
        let canary = end + Canary::next_in(&text[end..])?;
        end = canary + line_ends(&text[canary..], pattern).next()?;
        Some(end)
    });
    split(text, points)
}

/// Lines, whether they end in a line break or in the `\n` that stands for one in JSON.
pub(super) fn lines(text: &str, pattern: Pattern) -> impl Iterator<Item = &str> {
    split(text, line_ends(text, pattern))
}

fn line_ends(text: &str, pattern: Pattern) -> impl Iterator<Item = usize> {
    memchr::memchr2_iter(b'\n', b'\\', text.as_bytes()).filter_map(move |at| {
        match text.as_bytes()[at..] {
            [b'\n', ..] if pattern == Pattern::Gpt2 => {
                text[..at].ends_with(|char: char| !char.is_whitespace()).then_some(at)
            }
            [b'\n', ..] => stands_alone_after_newline(&text[at + 1..]).then_some(at + 1),
            // As with real line breaks, only the last of a run ends the line.
            [b'\\', b'n', next, ..] if next != b'\\' => point_at_escape(text, at),
            _ => None,
        }
    })
}

/// The parts of a line between commas and brackets. Markers differ in only one or two of theirs.
pub(super) fn phrases(line: &str) -> impl Iterator<Item = &str> {
    let ends = memchr::memchr2_iter(b',', b']', line.as_bytes()).map(|at| at + 1);
    split(line, ends.filter(|&end| line.as_bytes().get(end) == Some(&b' ')))
}

/// Parts of one pre-token or a few.
pub(super) fn words(text: &str, pattern: Pattern) -> impl Iterator<Item = &str> {
    let mut before = Class::Whitespace;
    // The digits since a split point, unless another script's digit may stand ahead of them.
    let mut digits = Some(0);
    let points = text.char_indices().filter_map(move |(at, char)| {
        let after = Class::of(char);
        let starts_group = after == Class::Digit && digits == Some(3) && pattern == Pattern::Gpt4;
        digits = match after {
            Class::Digit => digits.map(|digits| digits % 3 + 1),
            Class::Unknown => None,
            _ => Some(0),
        };
        (is_split_point(std::mem::replace(&mut before, after), after) || starts_group).then_some(at)
    });
    split(text, points)
}

/// Whether there is a split point between any text that ends in `\n` and `text`.
pub(crate) fn stands_alone_after_newline(text: &str) -> bool {
    let first_mark = text.chars().find(|&char| !char.is_whitespace() || is_line_break(char));
    text.as_bytes().first() != Some(&b'/') && first_mark.is_some_and(|char| !is_line_break(char))
}

fn is_line_break(char: char) -> bool {
    matches!(char, '\r' | '\n')
}

/// A backslash ends a run of symbols if it can, and otherwise leads the letters after it.
fn point_at_escape(text: &str, backslash: usize) -> Option<usize> {
    match Class::of(text[..backslash].chars().next_back()?) {
        Class::Letter | Class::Digit => Some(backslash),
        Class::Symbol | Class::Apostrophe | Class::Space => Some(backslash + 1),
        Class::Slash | Class::Whitespace | Class::Unknown => None,
    }
}

fn is_split_point(before: Class, after: Class) -> bool {
    use Class::*;
    match before {
        Letter => matches!(after, Digit | Symbol | Slash | Space | Whitespace),
        Digit => !matches!(after, Digit | Unknown),
        Symbol | Slash | Apostrophe => matches!(after, Digit | Space),
        Unknown => after == Space,
        Space | Whitespace => false,
    }
}

fn split(text: &str, points: impl Iterator<Item = usize>) -> impl Iterator<Item = &str> {
    let mut start = 0;
    points.chain(once(text.len())).map(move |end| &text[std::mem::replace(&mut start, end)..end])
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Letter,
    Digit,
    Symbol,
    Slash,
    Apostrophe,
    Space,
    Whitespace,
    /// Not whitespace, but perhaps a letter, a number or a combining mark.
    Unknown,
}

impl Class {
    /// Names only ranges whose category is the same in every recent version of Unicode.
    #[inline]
    fn of(char: char) -> Self {
        match char {
            'a'..='z' | 'A'..='Z' => Self::Letter,
            ' ' => Self::Space,
            '0'..='9' => Self::Digit,
            '/' => Self::Slash,
            '\'' => Self::Apostrophe,
            '!'..='~' => Self::Symbol,
            '\u{3400}'..='\u{4DB5}' | '\u{4E00}'..='\u{9FA5}' | '\u{20000}'..='\u{2A6D6}' => {
                Self::Letter
            }
            '、' | '。' | '，' | '：' | '；' | '！' | '？' | '\u{1F300}'..='\u{1F9FF}' => {
                Self::Symbol
            }
            _ if char.is_whitespace() => Self::Whitespace,
            _ => Self::Unknown,
        }
    }
}
