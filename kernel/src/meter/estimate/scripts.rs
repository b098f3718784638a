//! What a character outside ASCII costs, by its script.

use super::{Cost, han};

pub(super) enum Members {
    /// Code points, with both ends included. Past U+FFFF they go by whole groups of 64.
    Ranges(&'static [(u32, u32)]),
    /// Characters of three bytes each.
    Listed(&'static str),
}

pub(super) struct Script {
    pub members: Members,
    /// The cost after a character of another script, with the space before a word.
    pub first: Cost,
    /// The cost after a character of the same script.
    pub next: Cost,
}

const fn joining(first: Cost, next: Cost, ranges: &'static [(u32, u32)]) -> Script {
    Script { members: Members::Ranges(ranges), first, next }
}

const fn each(cost: Cost, ranges: &'static [(u32, u32)]) -> Script {
    joining(cost, cost, ranges)
}

/// A later script takes its members from an earlier one.
pub(super) const SCRIPTS: &[Script] = &[
    // What the tokenizer does not know takes a token a byte, or nearly.
    each(205, &[(0x80, 0x7FF), (0xE80, 0xFFF), (0x1200, 0x137F), (0xFF21, 0xFFEF)]),
    each(305, &[(0x800, 0xE7F), (0x1000, 0x11FF), (0x1380, 0xFF20), (0xFFF0, 0xFFFF)]),
    each(400, &[(0x10000, 0x10FFFF)]),
    // Latin-1 signs, Odia, and general, CJK and full-width punctuation.
    each(
        100,
        &[(0x80, 0xBF), (0xB00, 0xB7F), (0x2000, 0x203F), (0x3000, 0x303F), (0xFF00, 0xFF20)],
    ),
    // The replacement character, which comes in runs where bytes were read as the wrong encoding.
    joining(120, 13, &[(0xFFFD, 0xFFFD)]),
    // Accented Latin letters: western, central European, Vietnamese.
    each(95, &[(0xC0, 0xFF)]),
    each(86, &[(0x100, 0x17F), (0x218, 0x21B)]),
    each(10, &[(0x1A0, 0x1B0), (0x1E00, 0x1EFF)]),
    // Greek.
    joining(71, 37, &[(0x370, 0x3FF)]),
    // Cyrillic: capitals, Russian small letters, and letters that mark other languages.
    each(82, &[(0x400, 0x42F)]),
    joining(100, 16, &[(0x430, 0x44F)]),
    each(106, &[(0x450, 0x4FF)]),
    // Hebrew, Arabic and Thai.
    joining(87, 48, &[(0x5D0, 0x5EA)]),
    joining(76, 31, &[(0x600, 0x6FF)]),
    joining(102, 42, &[(0xE00, 0xE7F)]),
    // Armenian, Devanagari and Bengali, Gujarati, Tamil to Malayalam, Georgian.
    each(45, &[(0x530, 0x58F), (0x900, 0x9FF), (0xA80, 0xAFF), (0xB80, 0xD7F), (0x10A0, 0x10FF)]),
    // Gurmukhi, Sinhala, Myanmar, Khmer.
    joining(101, 52, &[(0xA00, 0xA7F), (0xD80, 0xDFF), (0x1000, 0x109F), (0x1780, 0x17FF)]),
    // Kana and Hangul.
    joining(77, 64, &[(0x3040, 0x30FF)]),
    joining(105, 59, &[(0xAC00, 0xD7AF)]),
    // Han, from rare to common.
    each(216, &[(0x4E00, 0x9FFF)]),
    Script { members: Members::Listed(han::ALONE), first: 107, next: 107 },
    Script { members: Members::Listed(han::IN_WORDS), first: 117, next: 48 },
    // Arrows, mathematics, shapes and dingbats; box drawing; its horizontal lines.
    each(146, &[(0x2040, 0x23FF), (0x25A0, 0x27BF), (0x2B00, 0x2B7F)]),
    each(139, &[(0x2500, 0x259F)]),
    joining(121, 12, &[(0x2500, 0x2501), (0x2550, 0x2550)]),
    // Emoji: rare ones, common ones, and the selectors that follow some.
    each(305, &[(0x1F000, 0x1FAFF)]),
    each(204, &[(0x1F1C0, 0x1F1FF), (0x1F300, 0x1F53F), (0x1F600, 0x1F6BF), (0x1F900, 0x1F97F)]),
    each(50, &[(0xFE00, 0xFE0F)]),
];
