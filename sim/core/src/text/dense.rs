//! Text that takes far more tokens than its length suggests.

use base64::prelude::*;
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;

use super::vocabulary::{JOINED_EMOJI, any, several};

pub(super) fn hex(rng: &mut ChaCha8Rng) -> String {
    match rng.random_range(0..8) {
        0..4 => {
            let groups = several(rng, 8..=8, " ", |rng| hex_digits(rng, 4));
            format!("000{}0: {groups}", hex_digits(rng, 4))
        }
        4 => hex_digits(rng, 40),
        _ => hex_digits(rng, 64),
    }
}

pub(super) fn hex_word(rng: &mut ChaCha8Rng) -> String {
    let digits = rng.random_range(2..=8);
    hex_digits(rng, digits)
}

pub(super) fn hex_digits(rng: &mut ChaCha8Rng, digits: usize) -> String {
    (0..digits).filter_map(|_| char::from_digit(rng.random_range(0..16), 16)).collect()
}

pub(super) fn base64(rng: &mut ChaCha8Rng) -> String {
    BASE64_STANDARD.encode(rng.random::<[u8; 57]>())
}

pub(super) fn base64_word(rng: &mut ChaCha8Rng) -> String {
    base64(rng)[..rng.random_range(2..=8)].into()
}

pub(super) fn digits(rng: &mut ChaCha8Rng) -> String {
    let separator = any(rng, &[",", " ", "\t"]);
    several(rng, 6..=14, separator, number)
}

pub(super) fn number(rng: &mut ChaCha8Rng) -> String {
    let digits = rng.random_range(2..=9);
    let whole = rng.random_range(0..10_u32.pow(digits));
    if rng.random_ratio(1, 5) {
        format!("{}.{:02}", whole / 100, whole % 100)
    } else {
        whole.to_string()
    }
}

pub(super) fn rare_han(rng: &mut ChaCha8Rng) -> String {
    several(rng, 2..=4, "，", |rng| several(rng, 4..=10, "", rare_han_character)) + "。"
}

pub(super) fn rare_han_word(rng: &mut ChaCha8Rng) -> String {
    several(rng, 1..=2, "", rare_han_character)
}

/// Most of the main block is rare already. The extensions add three- and four-token characters.
fn rare_han_character(rng: &mut ChaCha8Rng) -> String {
    let block = match rng.random_range(0..40) {
        0 => '\u{20000}'..='\u{2A6D6}',
        1 | 2 => '\u{3400}'..='\u{4DB5}',
        _ => '\u{4E00}'..='\u{9FA5}',
    };
    rng.random_range(block).into()
}

pub(super) fn emoji(rng: &mut ChaCha8Rng) -> String {
    several(rng, 2..=5, " ", |rng| several(rng, 1..=6, "", emoji_word)) + &face(rng)
}

pub(super) fn emoji_word(rng: &mut ChaCha8Rng) -> String {
    match rng.random_range(0..8) {
        0 => any(rng, &JOINED_EMOJI).into(),
        1 | 2 => face(rng),
        3 | 4 => rng.random_range('\u{1F337}'..='\u{1F393}').into(),
        _ => rng.random_range('\u{1F400}'..='\u{1F4FC}').into(),
    }
}

fn face(rng: &mut ChaCha8Rng) -> String {
    rng.random_range('\u{1F600}'..='\u{1F64F}').into()
}
