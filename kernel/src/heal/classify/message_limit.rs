//! A limit on the number of messages. Its words are those of an overflow, but for the unit.

use std::sync::LazyLock;

use regex::Regex;

/// A count of messages, or a complaint about the length of their list.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    let unit = "(messages|turns|entries|items|elements)";
    let list = r"\b(messages|input|contents)\b[^.\n]*";
    let pattern = format!(
        r"(?i)too many (input )?messages|(number|count) of (input )?messages|messages? count|{BOUND}\W+(of |is )?[0-9][0-9,]* (input )?(messages|turns)\b|{list}({BOUND}\W+[0-9][0-9,]* {unit}|(array|list) (is )?too long)"
    );
    Regex::new(&pattern).expect("the pattern is a valid constant")
});
static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?i){BOUND}[a-z :=(]{{0,40}}?([0-9][0-9,]*)"))
        .expect("the pattern is a valid constant")
});
/// Another unit, a rate, or a list inside one message.
static OTHER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)token|\bper (sec|min|hour|day)|messages(\[|\.[0-9])")
        .expect("the pattern is a valid constant")
});
const BOUND: &str = r"\b(?:at most|max[a-z]*|limit[a-z]*|more than|up to|exceed[a-z]*)";

/// `Some` if there are too many messages, with their limit if it is stated.
pub(super) fn message_limit(text: &str) -> Option<Option<u64>> {
    let limit = || LIMIT.captures(text)?[1].replace(',', "").parse().ok();
    (COMPLAINT.is_match(text) && !OTHER.is_match(text)).then(limit)
}
