//! What an ASCII character costs, by what comes before it.
//!
//! o200k first splits text into words, groups of up to three digits, runs of punctuation and runs
//! of white space. So most of the cost falls where one of those begins.

use super::Cost;

const LOWER: &[u8] = b"abcdefghijklmnopqrstuvwxyz";
const UPPER: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGIT: &[u8] = b"0123456789";
const PUNCTUATION: &[u8] = br##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;
const NEWLINE: &[u8] = b"\r\n";
const BLANK: &[u8] = b" \t";

/// The cost where no rule below applies. A control character takes a whole token.
pub(super) const USUAL: &[(&[u8], Cost)] = &[
    (LOWER, 22),
    (UPPER, 53),
    (DIGIT, 113),
    (PUNCTUATION, 76),
    // A space is mostly part of the next token.
    (b" ", 10),
    (b"\t", 92),
    (NEWLINE, 70),
];

/// The cost of one of the second set after one of the first. A later rule replaces an earlier one.
pub(super) const AFTER: &[(&[u8], &[u8], Cost)] = &[
    // A word begins, and takes in one space or mark before it.
    (b" ", LOWER, 70),
    (b" ", UPPER, 101),
    (b"\t", LOWER, 43),
    (b"\t", UPPER, 74),
    (PUNCTUATION, LOWER, 38),
    (PUNCTUATION, UPPER, 69),
    (NEWLINE, LOWER, 70),
    (NEWLINE, UPPER, 101),
    // These changes within a word are what makes hex and base64 dense.
    (DIGIT, LOWER, 76),
    (DIGIT, UPPER, 108),
    (LOWER, UPPER, 72),
    // Digits go in threes, and take in no space.
    (DIGIT, DIGIT, 31),
    (b" ", DIGIT, 192),
    (b" ", PUNCTUATION, 151),
    (PUNCTUATION, PUNCTUATION, 32),
    (PUNCTUATION, NEWLINE, 8),
    (BLANK, NEWLINE, 10),
    (NEWLINE, NEWLINE, 7),
    (b"\r", b"\n", 0),
    (b"\n", b"\r", 25),
];

/// The cost of a character after itself. Padding and ruled lines have long tokens.
pub(super) const REPEATED: &[(&[u8], Cost)] =
    &[(b" ", 1), (b"\t", 7), (b"-=*#_./~+", 4), (LOWER, 14), (UPPER, 14)];

/// Each letter, the letters after it that seldom start a new token, and those that sometimes do
/// or that mark a language which the tokenizer knows less well. Any other pair marks random text.
pub(super) const FOLLOWERS: &[(u8, &[u8], &[u8])] = &[
    (b'a', b"bdfgnprstuvwxyz", b"chijklm"),
    (b'b', b"ejloruy", b"acdgist"),
    (b'c', b"ehklortuy", b"abdfimnpsxz"),
    (b'd', b"abesu", b"fgijklmoprtxy"),
    (b'e', b"acdfgmnpqrstvwxy", b"bhijklouz"),
    (b'f', b"aeilnortuy", b"bcdgmsx"),
    (b'g', b"ehinrsy", b"abflmotuv"),
    (b'h', b"aeiot", b"cdlmnrsuyz"),
    (b'i', b"bcdfglmnoprstvxz", b"aehjky"),
    (b'j', b"es", b"abdiklnouv"),
    (b'k', b"e", b"afghilnostuwy"),
    (b'l', b"defiostuy", b"abgkpvw"),
    (b'm', b"ops", b"abdeiltuy"),
    (b'n', b"cdefgopstuy", b"ahijklmvwz"),
    (b'o', b"bcdfglnpruvwxy", b"aehijkmstz"),
    (b'p', b"adehlmorstuy", b"gi"),
    (b'q', b"lu", b"rt"),
    (b'r', b"acdegikmnostuvy", b"flpwx"),
    (b's', b"cehkloptu", b"adgimnqwy"),
    (b't', b"cehiprsy", b"adflouwxz"),
    (b'u', b"bcdefgklmnprstxy", b"ahijvwz"),
    (b'v', b"aeo", b"cdgimrtu"),
    (b'w', b"aehinors", b"dlmpy"),
    (b'x', b"cpty", b"aei"),
    (b'y', b"np", b"aeilmorst"),
    (b'z', b"ey", b"acinotuwx"),
];
pub(super) const COMMON_PAIR: Cost = 4;
pub(super) const OCCASIONAL_PAIR: Cost = 40;
pub(super) const RARE_PAIR: Cost = 125;
/// Added where both letters are capitals.
pub(super) const CAPITALS: Cost = 10;
