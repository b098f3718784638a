//! Text in words: English, Chinese, sparse text, and text that quotes markers.

use overbrim_kernel::{CAP_MARKER, LAST_RESORT_MARKER, SUMMARY_HEADER, TOOL_RESULT_MARKER};
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;

use super::technical;
use super::vocabulary::*;

pub(super) fn paragraph(rng: &mut ChaCha8Rng) -> String {
    several(rng, 1..=3, " ", sentence) + any(rng, &["", "\n"])
}

pub(super) fn word(rng: &mut ChaCha8Rng) -> String {
    let lists = [&NOUNS, &NOUNS, &NOUNS, &VERBS, &VERBS, &ADJECTIVES, &PREPOSITIONS];
    let list = lists[rng.random_range(0..lists.len())];
    any(rng, list).into()
}

pub(super) fn long_words(rng: &mut ChaCha8Rng) -> String {
    several(rng, 20..=60, " ", long_word)
}

pub(super) fn long_word(rng: &mut ChaCha8Rng) -> String {
    any(rng, &LONG_WORDS).into()
}

pub(super) fn quoting_control_tokens(rng: &mut ChaCha8Rng) -> String {
    several(rng, 1..=3, " ", |rng| sentence(rng) + any(rng, &CONTROL_TOKENS))
}

pub(super) fn word_or_control_token(rng: &mut ChaCha8Rng) -> String {
    if rng.random_ratio(1, 8) { any(rng, &CONTROL_TOKENS).into() } else { word(rng) }
}

fn sentence(rng: &mut ChaCha8Rng) -> String {
    let mut text = capitalised(&clause(rng));
    if rng.random_ratio(1, 2) {
        text += &format!(", {} {}", any(rng, &CONJUNCTIONS), clause(rng));
    }
    text + any(rng, &[".", ".", ".", ".", ".", "?"])
}

fn clause(rng: &mut ChaCha8Rng) -> String {
    let (subject, object) = (noun_phrase(rng), noun_phrase(rng));
    let text = format!("{subject} {} {} {object}", any(rng, &MODALS), any(rng, &VERBS));
    match rng.random_range(0..6) {
        0 | 1 => format!("{text} {} {}", any(rng, &PREPOSITIONS), noun_phrase(rng)),
        2 => format!("{text} ({} {}s)", rng.random_range(2..5_000), any(rng, &["line", "row"])),
        _ => text,
    }
}

fn noun_phrase(rng: &mut ChaCha8Rng) -> String {
    let (determiner, noun) = (any(rng, &DETERMINERS), any(rng, &NOUNS));
    match rng.random_range(0..8) {
        0..3 => format!("{determiner} {} {noun}", any(rng, &ADJECTIVES)),
        3 => format!("{determiner} {}'s {noun}", any(rng, &NOUNS)),
        _ => format!("{determiner} {noun}"),
    }
}

pub(super) fn chinese(rng: &mut ChaCha8Rng) -> String {
    several(rng, 1..=2, "", |rng| {
        several(rng, 1..=3, "，", chinese_clause) + any(rng, &["。", "。", "。", "吗？", "！"])
    })
}

pub(super) fn chinese_word(rng: &mut ChaCha8Rng) -> String {
    [any(rng, &CHINESE_VERBS), any(rng, &CHINESE_NOUNS)].concat()
}

fn chinese_clause(rng: &mut ChaCha8Rng) -> String {
    let opener = if rng.random_ratio(1, 3) { any(rng, &CHINESE_OPENERS) } else { "" };
    let quality = match rng.random_range(0..3) {
        0 => format!("{}的", any(rng, &CHINESE_ADJECTIVES)),
        1 => format!("{}的", any(rng, &CHINESE_NOUNS)),
        _ => String::new(),
    };
    let [subject, adverb, verb, object] =
        [&CHINESE_NOUNS, &CHINESE_ADVERBS, &CHINESE_VERBS, &CHINESE_NOUNS]
            .map(|list| any(rng, list));
    [opener, subject, adverb, verb, &quality, object].concat()
}

pub(super) fn sparse(rng: &mut ChaCha8Rng) -> String {
    let blanks = |rng: &mut ChaCha8Rng| match rng.random_range(0..6) {
        0 => "\t".repeat(rng.random_range(1..8)),
        1 => any(rng, &["\n", "\n", "\r\n"]).repeat(rng.random_range(1..6)),
        _ => " ".repeat(rng.random_range(2..48)),
    };
    several(rng, 1..=3, "", |rng| word(rng) + &several(rng, 1..=4, "", blanks))
}

pub(super) fn sparse_word(rng: &mut ChaCha8Rng) -> String {
    word(rng) + &" ".repeat(rng.random_range(4..28)) + any(rng, &["|", "-", ".", ":"])
}

pub(super) fn quoting_markers(rng: &mut ChaCha8Rng) -> String {
    let marker = match rng.random_range(0..7) {
        0 | 1 => cap_marker(rng),
        2 | 3 => tool_result_marker(rng),
        4 | 5 => last_resort_marker(rng),
        _ => SUMMARY_HEADER.into(),
    };
    match rng.random_range(0..4) {
        0 => format!("{}\n\n{marker}\n\n{}", sentence(rng), sentence(rng)),
        1 => format!("{} It says \"{marker}\".", sentence(rng)),
        2 => format!("{} {marker}", technical::log(rng)),
        _ => marker,
    }
}

pub(super) fn cap_marker(rng: &mut ChaCha8Rng) -> String {
    format!("{CAP_MARKER}{} tokens]", original_tokens(rng))
}

pub(super) fn tool_result_marker(rng: &mut ChaCha8Rng) -> String {
    format!("{TOOL_RESULT_MARKER} original ~{} tokens", original_tokens(rng))
}

fn last_resort_marker(rng: &mut ChaCha8Rng) -> String {
    let fate = any(rng, &["not saved", "full text in notes-20250314T092653Z-overflow.md"]);
    format!("{LAST_RESORT_MARKER}{} tokens, {fate}]", original_tokens(rng))
}

fn original_tokens(rng: &mut ChaCha8Rng) -> u32 {
    rng.random_range(1_000..200_000)
}
