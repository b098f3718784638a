use std::collections::BTreeSet;

use overbrim_kernel::{CAP_MARKER, LAST_RESORT_MARKER, SUMMARY_HEADER, TOOL_RESULT_MARKER};

use super::*;

fn sizes() -> impl Iterator<Item = u64> {
    (0..150).chain([999, 1_000, 4_001, 8_193])
}

fn tokens(kind: TextKind, tokens: u64, seed: u64) -> String {
    generate(kind, Size::Tokens(tokens), seed, Tokenizer::O200k)
}

#[test]
fn token_sizes_are_exact() {
    for tokenizer in Tokenizer::ALL {
        for kind in TextKind::ALL {
            for size in sizes() {
                let text = generate(kind, Size::Tokens(size), size, tokenizer);
                assert_eq!(tokenizer.recount(&text), size, "{kind:?} {tokenizer:?} {text:?}");
                assert_eq!(text.trim().is_empty(), size == 0, "{kind:?} {text:?}");
            }
        }
    }
}

#[test]
fn character_sizes_are_exact() {
    for kind in TextKind::ALL {
        for size in sizes() {
            let text = generate(kind, Size::Chars(size), size, Tokenizer::O200k);
            assert_eq!(text.chars().count() as u64, size, "{kind:?} {text:?}");
            assert_eq!(text.trim().is_empty(), size == 0, "{kind:?} {text:?}");
        }
    }
}

#[test]
fn a_huge_text_is_exact() {
    assert_eq!(Tokenizer::O200k.count(&tokens(TextKind::Hex, 16_000_000, 1)), 16_000_000);
}

#[test]
fn seeds_give_different_texts_with_different_ends() {
    for kind in TextKind::ALL {
        let distinct = |size, part: fn(&str) -> String| {
            (0..200).map(|seed| part(&tokens(kind, size, seed))).collect::<BTreeSet<_>>().len()
        };
        assert_eq!(distinct(10, str::to_owned), 200, "{kind:?}");
        assert_eq!(distinct(500, |text| text.chars().take(80).collect()), 200, "{kind:?}");
        assert_eq!(distinct(500, |text| text.chars().rev().take(80).collect()), 200, "{kind:?}");
    }
}

#[test]
fn markers_are_quoted_from_the_start() {
    let text = tokens(TextKind::Markers, 2_000, 1);
    let lines: Vec<_> = text.lines().collect();
    assert_eq!(lines[0], SUMMARY_HEADER);
    assert!(lines[2].starts_with(CAP_MARKER) && lines[3].starts_with(TOOL_RESULT_MARKER));
    assert!(text.matches(LAST_RESORT_MARKER).count() > 3);
}

#[test]
fn kinds_are_named_as_in_scenarios() {
    assert_eq!(
        serde_json::to_string(&TextKind::ALL).unwrap().replace('"', ""),
        "[prose,code,json,log,hex,base64,digits,cjk,rare-cjk,emoji,whitespace,markers]"
    );
}
