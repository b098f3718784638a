//! JavaScript writes half a surrogate pair when it cuts an emoji in two. No Rust string holds one.

use std::borrow::Cow;

/// Of an escape such as `\ud83d`.
pub const ESCAPE_LEN: usize = 6;

/// JSON with U+FFFD for each escaped lone surrogate, and where those stand.
pub fn replace_lone(json: &str) -> (Cow<'_, str>, Vec<usize>) {
    let unit = |at: usize| {
        let digits = json.get(at..at + ESCAPE_LEN)?.strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let (mut mended, mut places, mut resume) = (Cow::from(json), Vec::new(), 0);
    for at in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if at < resume {
            continue;
        }
        resume = match (unit(at), unit(at + ESCAPE_LEN)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => at + 2 * ESCAPE_LEN,
            (Some(0xD800..=0xDFFF), _) => {
                mended.to_mut().replace_range(at..at + ESCAPE_LEN, r"\ufffd");
                places.push(at);
                at + ESCAPE_LEN
            }
            _ => at + 2,
        };
    }
    (mended, places)
}
