//! Canaries: words that stand in one generated text and in no other, so that whatever holds one
//! names its source. They are letters and digits, and so survive escaping and wrapping.

use std::fmt;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use xxhash_rust::xxh3::xxh3_64;

const PREFIX: &str = "FACT";
const DIGITS: usize = 12;
/// Without it, a canary that is cut short could run into other digits and become another.
const END: u8 = b'x';
/// The last nine digits tell texts apart, and the first three conversations.
const SERIALS: u64 = 1_000_000_000;

static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(PREFIX));

/// Such as `FACT001000000007x`. In both OpenAI encodings, all take the same number of tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Canary(u64);

/// What the canaries of one conversation share. The default belongs to none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ConversationTag(u64);

/// Hands out the canaries of one conversation, or of one summary in it.
#[derive(Debug)]
pub struct Canaries {
    tag: ConversationTag,
    serial: u64,
}

impl Canary {
    pub const BYTES: usize = PREFIX.len() + DIGITS + 1;

    pub fn all_in(text: &str) -> impl Iterator<Item = Self> {
        FINDER.find_iter(text.as_bytes()).filter_map(|at| {
            let (&last, digits) =
                text.as_bytes().get(at + PREFIX.len()..at + Self::BYTES)?.split_last()?;
            let is_canary = last == END && digits.iter().all(u8::is_ascii_digit);
            is_canary
                .then(|| Self(digits.iter().fold(0, |sum, it| sum * 10 + u64::from(it - b'0'))))
        })
    }

    /// Where the first word is that starts as a canary does.
    pub(super) fn next_in(text: &str) -> Option<usize> {
        FINDER.find(text.as_bytes())
    }

    /// The canary in the middle of a text, where a cut takes it first. Reports call it a fact.
    pub fn fact_of(text: &str) -> Option<Self> {
        Self::fact_among(&Vec::from_iter(Self::all_in(text)))
    }

    /// The same, given all the canaries of the text.
    pub fn fact_among(all: &[Self]) -> Option<Self> {
        (all.len() > 2).then(|| all[all.len() / 2])
    }

    pub fn conversation(self) -> ConversationTag {
        ConversationTag(self.0 / SERIALS)
    }
}

impl fmt::Display for Canary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Generated text is full of them, and `write!` pads a character at a time.
        let (mut word, mut rest) = ([END; Self::BYTES], self.0);
        word[..PREFIX.len()].copy_from_slice(PREFIX.as_bytes());
        for digit in word[PREFIX.len()..][..DIGITS].iter_mut().rev() {
            (*digit, rest) = (b'0' + (rest % 10) as u8, rest / 10);
        }
        f.write_str(str::from_utf8(&word).expect("it is ASCII"))
    }
}

impl ConversationTag {
    pub fn of(seed: u64) -> Self {
        Self(1 + seed % 499)
    }

    /// The tag of the conversation that is played first, when a scenario is played twice.
    pub fn earlier(self) -> Self {
        Self(self.0 + 500)
    }
}

impl Canaries {
    pub fn new(tag: ConversationTag, seed: u64) -> Self {
        Self { tag, serial: xxh3_64(&seed.to_le_bytes()) % SERIALS }
    }

    pub(super) fn take(&mut self) -> Canary {
        self.serial = (self.serial + 1) % SERIALS;
        Canary(self.tag.0 * SERIALS + self.serial)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::{Size, TextKind, Tokenizer, with_canaries};

    #[test]
    fn a_text_keeps_its_size_and_has_canaries_at_its_ends_and_all_along() {
        let (mut canaries, mut seen) = (Canaries::new(ConversationTag::of(7), 7), Vec::new());
        for (kind, &tokenizer) in
            TextKind::ALL.into_iter().zip([Tokenizer::O200k, Tokenizer::Cl100k].iter().cycle())
        {
            for (tokens, least) in [(5, 0), (16, 2), (100, 3), (2_000, 9)] {
                let text = with_canaries(kind, Size::Tokens(tokens), 7, tokenizer, &mut canaries);
                assert_eq!(tokenizer.recount(&text), tokens, "{kind:?}: {text}");
                let own: Vec<Canary> = Canary::all_in(&text).collect();
                assert!(own.len() >= least, "{kind:?}: {text}");
                assert!(own.last().is_none_or(|last| text.ends_with(&last.to_string())));
                assert_eq!(Canary::fact_of(&text).is_some(), tokens >= 100);
                seen.extend(own);
            }
            let text = with_canaries(kind, Size::Chars(777), 7, tokenizer, &mut canaries);
            assert_eq!(text.chars().count(), 777);
        }
        assert!(seen.is_sorted_by(|a, b| a < b), "none comes twice");
    }

    #[test]
    fn only_a_whole_canary_is_found() {
        let found = |text| Canary::all_in(text).map(|it| it.to_string()).collect::<Vec<_>>();
        assert_eq!(found(r"\nFACT001000000007x\n"), ["FACT001000000007x"]);
        assert!(found("FACT0010000000071234 FACT00100x FACT").is_empty());
    }
}
