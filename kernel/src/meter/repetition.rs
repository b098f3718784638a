//! Text that repeats itself. Tokenizers pack it tightly, and an estimate reads it far too high.

pub(crate) fn is_repetitive(text: &str) -> bool {
    has_long_repeats(text.as_bytes()) || has_many_runs(text.as_bytes())
}

/// Whether a quarter of it is long stretches that repeat a word or two.
fn has_long_repeats(bytes: &[u8]) -> bool {
    const SAMPLES: usize = 8;
    const SAMPLE_BYTES: usize = 96;
    const LONGEST_PERIOD: usize = 32;
    let stride = (bytes.len() / SAMPLES).max(SAMPLE_BYTES);
    let samples = bytes.chunks_exact(stride).map(|chunk| &chunk[..SAMPLE_BYTES]);
    let repeats = |sample: &&[u8]| {
        // Nearly every period fails on a few bytes, which take no call to compare.
        let may_be = |&period: &usize| sample[..4] == sample[period..period + 4];
        (1..=LONGEST_PERIOD).filter(may_be).any(|period| sample.starts_with(&sample[period..]))
    };
    samples.filter(repeats).count() >= 2
}

/// Whether a fifth of it is runs of one character, however short, as in a drawn table or in binary
/// data read as text. Indentation is left out, since estimates know it.
fn has_many_runs(bytes: &[u8]) -> bool {
    const PROBES: usize = 128;
    let probes = bytes.windows(8).step_by(bytes.len() / PROBES + 1);
    let (runs, all) = probes.filter(|probe| probe[0] != b' ').fold((0, 0), |(runs, all), probe| {
        // A character has one to four bytes, so its run repeats after three or after four.
        let is_run = probe[..4] == probe[3..7] || probe[..4] == probe[4..];
        (runs + usize::from(is_run), all + 1)
    });
    runs * 5 > all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(line: fn(usize) -> String) -> String {
        (0..300).map(line).collect()
    }

    #[test]
    fn rules_tables_and_binary_data_are_repetitive() {
        for text in [
            "=-".repeat(20),
            "and so forth, ".repeat(300),
            lines(|n| format!("├──────┼────────┤\n│ {n} │ row of a table │\n")),
            lines(|n| format!("{n:x}{}", "\u{fffd}".repeat(2 + n % 7))),
        ] {
            assert!(is_repetitive(&text), "{text:.40}");
        }
    }

    #[test]
    fn prose_and_indented_code_are_not() {
        for text in [
            String::new(),
            lines(|n| format!("Line {n} says little.\n")),
            lines(|n| format!("第{n}行没有什么内容。")),
            lines(|n| format!("{:24}call({n});\n", "")),
            lines(|n| format!("## Part {n}\n--------\nIt has a short rule and a longer line.\n")),
        ] {
            assert!(!is_repetitive(&text), "{text:.40}");
        }
    }
}
