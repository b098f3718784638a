//! A lower bound on a text's tokens that needs no tokenizer.

use crate::Tokens;

/// The words, numbers and runs of symbols in `text`. Tokenizers split text there before they merge
/// anything, so each takes a token or more.
pub(crate) fn pre_tokens(text: &str) -> Tokens {
    /// Few enough to be counted in a byte, which lets the loop be vectorised.
    const BLOCK: usize = 224;
    let bytes = text.as_bytes();
    let from = |start: usize| bytes.get(start..).unwrap_or_default().chunks(BLOCK);
    let blocks = from(0).zip(from(1)).zip(from(2)).map(|((before, at), after)| {
        let triples = before.iter().zip(at).zip(after);
        triples.fold(0_u8, |sum, ((&a, &b), &c)| sum.wrapping_add(u8::from(starts(a, b, c))))
    });
    blocks.map(Tokens::from).sum()
}

#[inline(always)]
fn starts(before: u8, at: u8, after: u8) -> bool {
    // An apostrophe stays in its word, and all that is not ASCII may be one long word.
    let is_letter = |byte: u8| ((byte | 32).wrapping_sub(b'a') < 26) | (byte > 127) | (byte == 39);
    let is_digit = |byte: u8| byte.wrapping_sub(b'0') < 10;
    let is_symbol = |byte: u8| (byte > b' ') & !is_letter(byte) & !is_digit(byte);
    // A symbol may join the word after it, or the line break before it.
    (is_letter(at) & !is_letter(before))
        | (is_digit(at) & !is_digit(before))
        | (is_symbol(at) & !is_symbol(before) & (before >= b' ') & !is_letter(after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_under_the_true_count_and_near_it_on_prose_and_code() {
        let tokenizer = tiktoken_rs::o200k_base_singleton();
        for (text, least) in [
            ("It doesn't say much, and it says it in 12 plain words. ".repeat(50), 0.85),
            (include_str!("meter/mod.rs").to_owned(), 0.6),
            ("telecommunications responsibilities ".repeat(99), 0.9),
            ("=-".repeat(500), 0.0),
            ("//\n".repeat(500), 0.0),
            ("第一行没有什么内容。".repeat(50), 0.0),
            (String::new(), 0.0),
        ] {
            let (bound, tokens) = (pre_tokens(&text), tokenizer.encode_ordinary(&text).len());
            assert!(
                (least * tokens as f64..=tokens as f64).contains(&(bound as f64)),
                "{text:.30}"
            );
        }
    }
}
