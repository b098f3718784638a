//! Turns text into terms.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::vocabulary::Term::{self, *};
use super::vocabulary::VOCABULARY;

/// Marks in spelt text. Words are bracketed, so that a phrase matches only whole ones.
const WORD_START: char = '\u{1}';
const WORD_END: char = '\u{2}';
const NUMBER: char = '\u{3}';

static PHRASES: LazyLock<(AhoCorasick, Vec<Term>)> = LazyLock::new(|| {
    let mut entries = vec![(NUMBER.to_string(), Number(0))];
    for &(term, phrases) in VOCABULARY {
        entries.extend(phrases.split('|').map(|phrase| {
            let mut spelt = spell(phrase.trim_end_matches('*')).0;
            if phrase.ends_with('*') {
                spelt.pop();
            }
            (spelt, term)
        }));
    }
    let (phrases, terms): (Vec<String>, _) = entries.into_iter().unzip();
    let searcher = (AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest))
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(phrases);
    (searcher.expect("the vocabulary is a small constant"), terms)
});

/// The meaningful terms of a text, in order.
#[derive(Debug, Default)]
pub(super) struct Passage {
    terms: Vec<Term>,
    /// How many words the vocabulary lacks.
    pub unknown_words: usize,
    /// A number that looks like a limit may be an excess.
    pub may_state_excess: bool,
}

impl Passage {
    pub fn read(text: &str) -> Self {
        let (searcher, meanings) = &*PHRASES;
        let (spelt, numbers) = spell(text);
        let mut numbers = numbers.into_iter().map(Number);
        let mut passage = Self::default();
        let mut read_to = 0;
        for found in searcher.find_iter(&spelt) {
            passage.unknown_words += count_words(&spelt[read_to..found.start()]);
            read_to = found.end();
            match meanings[found.pattern()] {
                Number(_) => {
                    if let Some(number) = numbers.next() {
                        passage.push(number);
                    }
                }
                term => passage.push(term),
            }
        }
        passage.unknown_words += count_words(&spelt[read_to..]);
        passage
    }

    fn push(&mut self, term: Term) {
        self.may_state_excess |= term == Overshoots;
        let terms = &mut self.terms;
        let bottom_of_range = match (&mut terms[..], term) {
            (_, Filler) => return,
            (_, Overshoots) => return terms.push(Exceeds),
            (_, TokensOver) => return terms.extend([Spare, Token, Exceeds]),
            ([.., Number(limit)], Exclusive) => return *limit = limit.saturating_sub(1),
            ([.., Open, Number(0 | 1), Comma | Minus], Number(_)) => 3,
            ([.., Limit, Number(0 | 1), And | Minus], Number(_)) => 2,
            ([.., Limit, Number(0 | 1)], Number(_)) => 1,
            _ => return terms.push(term),
        };
        // A range is a limit, whose top is all that matters.
        terms.truncate(terms.len() - bottom_of_range);
        terms.extend([Limit, term]);
    }

    pub fn has(&self, term: Term) -> bool {
        self.terms.contains(&term)
    }

    pub fn sentences(&self) -> impl Iterator<Item = &[Term]> {
        self.terms.split(|&term| term == Stop)
    }
}

fn count_words(spelt: &str) -> usize {
    let unspaced = spelt.chars().filter(|&c| c.is_alphabetic() && !is_letter(c)).count();
    spelt.matches(WORD_START).count() + unspaced / 2
}

/// A letter of a script that puts spaces between words and no endings onto foreign ones.
fn is_letter(c: char) -> bool {
    c < '\u{1100}' && c.is_alphabetic()
}

/// Writes a text in lower case with bracketed words, and takes out its numbers. Addresses and
/// names with digits in them, such as `gpt-4-32k`, are left out.
fn spell(text: &str) -> (String, Vec<u64>) {
    let text: String = text.chars().map(narrow).collect();
    let (mut spelt, mut numbers) = (String::with_capacity(2 * text.len()), Vec::new());
    let mut rest = text.as_str();
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if rest.starts_with("http://") || rest.starts_with("https://") {
            let address = prefix(rest, |c| c.is_ascii_graphic());
            length = address.trim_end_matches(['.', ',', ')']).len();
        } else if let Some((number, after)) = number(rest) {
            numbers.push(number);
            spelt.push(NUMBER);
            length = rest.len() - after.len();
        } else if is_letter(first) || first.is_ascii_digit() {
            let name = name(rest);
            if !name.contains(|c: char| c.is_ascii_digit()) {
                spell_words(name, &mut spelt);
            }
            length = name.len();
        } else if first == '.' && rest[1..].starts_with(|c: char| c.is_ascii_lowercase()) {
            // The dot of a field's path ends no sentence.
        } else if rest.starts_with("<=") {
            spelt.push('≤');
            length = 2;
        } else if first == '\n' || !(first.is_control() || " `'\"’*\\_".contains(first)) {
            spelt.push(first);
        }
        rest = &rest[length..];
    }
    (spelt, numbers)
}

/// The ASCII form of a full-width character or an unusual space.
fn narrow(c: char) -> char {
    match c {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(c) - 0xfee0).unwrap_or(c),
        '\u{a0}' | '\u{2009}' | '\u{202f}' | '\u{3000}' => ' ',
        _ => c,
    }
}

fn prefix(text: &str, keep: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !keep(c)).unwrap_or(text.len())]
}

/// Letters and digits with the marks that join them, or a path such as `input[3].output`.
fn name(text: &str) -> &str {
    let inside = |c: char| is_letter(c) || c.is_ascii_digit();
    let mut in_path = false;
    let ends = |&(at, c): &(usize, char)| {
        let after = &text[at + c.len_utf8()..];
        let index = || prefix(after, |c| c.is_ascii_digit());
        in_path |= match c {
            '.' => !index().is_empty(),
            '[' => !index().is_empty() && after[index().len()..].starts_with(']'),
            _ => false,
        };
        match c {
            '-' | '_' => !after.starts_with(inside),
            '.' | '[' => !(in_path && after.starts_with(inside)),
            _ => !(inside(c) || (in_path && c == ']')),
        }
    };
    &text[..text.char_indices().find(ends).map_or(text.len(), |(at, _)| at)]
}

fn spell_words(name: &str, spelt: &mut String) {
    for word in name.split(['-', '_']) {
        spelt.push(WORD_START);
        let mut after_lower_case = false;
        for c in word.chars() {
            if after_lower_case && c.is_uppercase() {
                spelt.extend([WORD_END, WORD_START]);
            }
            after_lower_case = c.is_lowercase();
            spelt.extend(c.to_lowercase());
        }
        spelt.push(WORD_END);
    }
}

/// The number that starts a text, such as `8192`, `128,000`, `1.5M` or `20万`, and what follows.
fn number(text: &str) -> Option<(u64, &str)> {
    let digits = |text| prefix(text, |c| c.is_ascii_digit());
    let first = digits(text);
    let mut value = u128::from(first.parse::<u64>().ok()?);
    let mut rest = &text[first.len()..];
    let separator = rest.chars().next().filter(|c| first.len() <= 3 && ",._' ".contains(*c));
    while let Some(after) = separator.and_then(|separator| rest.strip_prefix(separator))
        && digits(after).len() == 3
        && value < 1 << 64
    {
        (value, rest) = (value * 1_000 + after[..3].parse::<u128>().ok()?, &after[3..]);
    }
    let mut divisor = 1;
    if let Some(fraction) = rest.strip_prefix('.').map(digits).filter(|f| (1..4).contains(&f.len()))
    {
        divisor = 10_u128.pow(fraction.len() as u32);
        value = value * divisor + fraction.parse::<u128>().ok()?;
        rest = &rest[1 + fraction.len()..];
    }
    let spaced = rest.strip_prefix(' ').unwrap_or(rest);
    let word = prefix(spaced, is_letter);
    let is = |words: &[&str]| words.iter().any(|known| word.eq_ignore_ascii_case(known));
    let power = [&["kb", "kib"][..], &["mb", "mib", "megabytes"], &["gb", "gib"]].map(is);
    let factor = if let Some(power) = power.iter().position(|&found| found) {
        return Some((u64::try_from((value << (10 * (power + 1))) / divisor).ok()?, rest));
    } else if is(&["k", "thousand"]) {
        Some((1_000, &spaced[word.len()..]))
    } else if is(&["m", "million"]) {
        Some((1_000_000, &spaced[word.len()..]))
    } else {
        spaced.strip_prefix(['万', '萬', '만']).map(|after| (10_000, after))
    };
    let (factor, rest) = factor.unwrap_or((1, rest));
    // Digits that run on into anything but a unit are part of a name.
    let joined = rest.strip_prefix(['-', '_']).unwrap_or(rest);
    let runs_on = joined.starts_with(|c: char| c.is_ascii_alphanumeric());
    if runs_on && !starts_with_unit(joined) {
        return None;
    }
    Some((u64::try_from(value * factor / divisor).ok()?, if runs_on { joined } else { rest }))
}

fn starts_with_unit(text: &str) -> bool {
    ["tok", "byte", "char"]
        .iter()
        .any(|unit| text.get(..unit.len()).is_some_and(|start| start.eq_ignore_ascii_case(unit)))
}
