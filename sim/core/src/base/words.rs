//! Figures and users' text, as people read them.

use std::borrow::Cow;

use textwrap::core::display_width;

/// Such as `950`, `12.4k` or `1.05M`.
pub fn size(tokens: u64) -> String {
    match tokens {
        ..1_000 => tokens.to_string(),
        1_000..99_950 => format!("{:.1}k", tokens as f64 / 1e3),
        99_950..999_500 => format!("{:.0}k", tokens as f64 / 1e3),
        _ => format!("{:.2}M", tokens as f64 / 1e6),
    }
}

/// Such as `1 turn` or `2 turns`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Text from a user or a subject, with nothing that a terminal would act on or XML refuses.
pub fn plain(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        (c.is_control() && c != '\n')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    text.chars().map(|c| if acts(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// `text`, cut to `width` columns.
pub fn fit(text: &str, width: usize) -> String {
    if display_width(text) <= width {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += display_width(c.encode_utf8(&mut [0; 4]));
        used < width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_keep_three_digits() {
        assert_eq!(
            [999, 1_000, 99_949, 99_950, 999_500].map(size),
            ["999", "1.0k", "99.9k", "100k", "1.00M"]
        );
    }

    #[test]
    fn terminal_codes_become_text() {
        assert_eq!(plain("a\x1b[2J\r\u{202e}é\n"), "a\\u{1b}[2J\\r\\u{202e}é\n");
    }
}
