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
    for &tokenizer in Tokenizer::BUILT_IN.iter().filter(|it| it.counts_in_parts()) {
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
fn a_seed_always_gives_the_same_text() {
    assert_eq!(
        tokens(TextKind::Prose, 12, 2),
        "invoice scan track build state short to map find under at open"
    );
    for kind in TextKind::ALL {
        let on_a_fresh_thread = std::thread::spawn(move || tokens(kind, 3_000, 7));
        assert_eq!(tokens(kind, 3_000, 7), on_a_fresh_thread.join().unwrap(), "{kind:?}");
    }
}

#[test]
fn each_kind_is_as_dense_as_the_real_thing() {
    for kind in TextKind::ALL {
        let realistic = match kind {
            TextKind::Prose => 4.0..5.0,
            TextKind::Code | TextKind::Markers => 3.5..4.5,
            TextKind::Json | TextKind::Log => 2.3..3.3,
            TextKind::Hex => 1.6..1.8,
            TextKind::Base64 => 1.4..1.6,
            TextKind::Digits => 1.8..2.2,
            TextKind::Cjk => 1.2..1.7,
            TextKind::RareCjk => 0.45..0.6,
            TextKind::Emoji => 0.4..0.7,
            TextKind::Whitespace => 10.0..30.0,
            TextKind::ControlTokens => 3.0..4.5,
            TextKind::StackTrace => 6.0..9.0,
            TextKind::LongWords => 10.0..15.0,
        };
        let chars_a_token = tokens(kind, 20_000, 1).chars().count() as f64 / 20_000.0;
        assert!(realistic.contains(&chars_a_token), "{kind:?} has {chars_a_token}");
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
        "[prose,code,json,log,hex,base64,digits,cjk,rare-cjk,emoji,whitespace,markers,\
         control-tokens,stack-trace,long-words]"
    );
}
