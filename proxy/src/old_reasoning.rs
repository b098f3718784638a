//! Most providers strip the reasoning of finished turns before they count. So it does not put a
//! request over `--window`, until usage shows that this upstream counts it.

use overbrim_kernel::{Estimate, Kind, Message, Meter, Text, Tokens};

/// The reasoning ahead of the user's last message.
pub(crate) fn texts(history: &[Message]) -> impl Iterator<Item = &Text> {
    let last_prompt = history.iter().rposition(|it| *it.kind() == Kind::User).unwrap_or(0);
    let old = history[..last_prompt].iter().filter(|it| matches!(it.kind(), Kind::Reasoning(_)));
    old.map(Message::text)
}

pub(crate) fn tokens(history: &[Message]) -> Tokens {
    texts(history).map(|text| Estimate.count(text)).sum()
}

/// Whether `usage` includes the `reasoning` of a request of this `weight`. A small share cannot be
/// told from an error of the meter.
pub(crate) fn is_counted(reasoning: Tokens, weight: Tokens, usage: Tokens) -> bool {
    4 * reasoning >= weight && usage + reasoning / 2 > weight
}
