use rand::prelude::*;
use rand::rngs::ChaCha8Rng;

use super::reference::{LONG_BLANKS_BYTES, encoding};
use super::*;
use crate::text::{Canaries, Canary, ConversationTag, Size, TextKind, generate, with_canaries};

/// Something from each class that either pre-tokeniser tells apart, and what lies at their edges.
#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    " ", " ", "  ", "\t", "\n", "\n", "\n\n", "\r", "\r\n", "\u{b}", "\u{85}", "\u{a0}", "\u{2028}",
    "\u{3000}", "\u{feff}", "\u{1c}", "\0", "/", "//", "\\", "\\n", "\\n", "\\t", "\\\"", "'", "'s",
    "'LL", "’", ".", "\"", ");", "_", "a", "n", "s", "re", "the", "Word", "HTTP", "é", "ſ", "ǅ", "ʰ",
    "1", "23", "4567", "²", "٣", "Ⅷ", "\u{301}", "\u{93e}", "\u{fe0f}", "\u{200d}", "中", "文件", "㐀",
    "𠀀", "の", "。", "，", "！", "😀", "👍🏽", "❤", "Ⓐ", "<|endoftext|>",
    ",", ", ", "] ",
];

fn jumble(rng: &mut ChaCha8Rng, most: usize) -> String {
    (0..rng.random_range(0..=most)).map(|_| *FRAGMENTS.choose(rng).unwrap()).collect()
}

#[track_caller]
fn assert_counts_agree(text: &str) {
    for tokenizer in Tokenizer::BUILT_IN {
        let plain = encoding(tokenizer).encode_ordinary(text).len() as u64;
        assert_eq!(tokenizer.recount(text), plain, "{tokenizer:?} {text:?}");
        assert_eq!(tokenizer.count(text), plain, "{tokenizer:?} {text:?}");
    }
}

#[test]
fn each_encoding_gives_its_own_count() {
    assert!(Tokenizer::BUILT_IN.iter().all(|tokenizer| tokenizer.count("") == 0));
    assert_eq!(
        [Tokenizer::O200k, Tokenizer::Cl100k]
            .map(|tokenizer| tokenizer.count("お誕生日おめでとう")),
        [8, 9]
    );
}

#[test]
fn counts_agree_on_awkward_text() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..20_000 {
        assert_counts_agree(&jumble(&mut rng, 12));
    }
}

#[test]
fn counts_agree_on_the_sections_that_were_remembered_as_they_were_written() {
    let mut canaries = Canaries::new(ConversationTag::of(0), 0);
    for kind in TextKind::ALL {
        for tokenizer in Tokenizer::BUILT_IN {
            let text = with_canaries(kind, Size::Tokens(2_000), 3, tokenizer, &mut canaries);
            assert!(text.len() > parts::LEAST_BYTES_FOR_SECTIONS);
            assert_counts_agree(&text);
        }
    }
}

#[test]
fn counts_agree_on_generated_text_cut_and_escaped() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for kind in TextKind::ALL {
        for seed in 0..15 {
            let text = generate(kind, Size::Chars(1_000), seed, Tokenizer::O200k);
            let mut place = || text.floor_char_boundary(rng.random_range(0..=text.len()));
            let (head, tail) = (&text[..place()], &text[place()..]);
            let cut = format!("{head}{}{tail}", jumble(&mut rng, 3));
            assert_counts_agree(&cut);
            assert_counts_agree(&serde_json::json!({ "input": cut }).to_string());
        }
    }
}

#[test]
fn counts_agree_on_awkward_text_around_canaries() {
    let mut rng = ChaCha8Rng::seed_from_u64(4);
    for _ in 0..100 {
        let section = |_| format!("{}{}", jumble(&mut rng, 12), Canary::default());
        let text: String = (0..60).map(section).collect();
        assert!(text.len() >= parts::LEAST_BYTES_FOR_SECTIONS);
        assert_counts_agree(&text);
    }
}

#[test]
fn carving_out_blanks_changes_no_count() {
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    for blank in [" ", "\t ", " \u{a0}\u{3000}\u{2003}"].repeat(12) {
        let blanks = blank.repeat(LONG_BLANKS_BYTES / blank.len() + rng.random_range(0..4));
        let [before, between, after] = [3, 3, 1].map(|most| jumble(&mut rng, most));
        assert_counts_agree(&format!("{before}{blanks}{between}{blanks}{after}"));
    }
}

#[test]
fn a_million_blanks_are_counted() {
    let blanks = " ".repeat(128 * 8_000);
    assert_eq!(Tokenizer::R50k.count(&format!("a{blanks}\n b")), 128 * 8_000 + 3);
    for tokenizer in [Tokenizer::O200k, Tokenizer::Cl100k] {
        // The longest token is 128 spaces.
        assert_eq!(tokenizer.recount(&blanks), 8_000);
        assert_eq!(tokenizer.count(&format!("a{blanks} b")), 8_002);
    }
}

#[test]
fn other_endless_pretokens_are_counted() {
    for part in ["word", "-=", "文件", " \n"] {
        assert_counts_agree(&part.repeat(50_000 / part.len()));
    }
}
