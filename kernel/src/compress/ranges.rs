//! The ranges worth compressing. Every range offered would be accepted.

use serde::{Deserialize, Serialize};

use crate::Tokens;
use crate::draft::{Draft, Item};
use crate::state::{BlockKind, Source};

/// A stretch of the request that one summary may replace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Range {
    /// The ref or block id of its first message.
    pub start: String,
    /// The ref or block id of its last message.
    pub end: String,
    /// The id of its first message in the request.
    pub start_id: String,
    /// The id of its last message in the request.
    pub end_id: String,
    /// The size of what a summary would replace.
    pub tokens: Tokens,
}

impl Range {
    /// For a context manager that has no refs, and names the ends by their ids.
    pub fn between_ids(first: &str, last: &str, tokens: Tokens) -> Self {
        let (start, end) = (first.to_owned(), last.to_owned());
        Self { start_id: start.clone(), end_id: end.clone(), start, end, tokens }
    }

    fn new(first: &Item, last: &Item, tokens: Tokens) -> Self {
        let name = |item: &Item| match item.source {
            Source::Message(reference) => reference.to_string(),
            Source::Block(id) => id.to_string(),
        };
        let id = |item: &Item| item.view.message.id().to_owned();
        Self { start: name(first), end: name(last), start_id: id(first), end_id: id(last), tokens }
    }
}

/// The characters of `items`, counted only as far as `enough`.
pub(super) fn chars_up_to<'a>(items: impl Iterator<Item = &'a Item<'a>>, enough: usize) -> usize {
    let mut chars = 0;
    for item in items {
        if chars >= enough {
            break;
        }
        chars += item.view.message.text().char_count();
    }
    chars.min(enough)
}

/// Runs of compressible messages. One that is too short joins the next, or else the one before.
pub(super) fn of_messages(draft: &Draft) -> Vec<Range> {
    let (free, least) = (draft.compressible(), draft.policy.min_range_chars);
    let mut spans: Vec<(usize, usize, Tokens)> = Vec::new();
    let (mut open, mut chars, mut start) = (None, 0, 0);
    for run in free.chunk_by(PartialEq::eq) {
        let items = &draft.items[start..start + run.len()];
        if run[0] {
            let (_, last, tokens) = open.get_or_insert((start, start, 0));
            *last = start + run.len() - 1;
            *tokens += items.iter().map(|item| item.size).sum::<Tokens>();
            chars += chars_up_to(items.iter(), least - chars);
            if chars >= least {
                spans.extend(open.take());
                chars = 0;
            }
        }
        start += run.len();
    }
    if let (Some((_, end, total)), Some((_, last, tokens))) = (spans.last_mut(), open) {
        (*end, *total) = (last, *total + tokens);
    }
    (spans.into_iter())
        .filter(|&(first, _, tokens)| is_worth_it(draft, &draft.items[first], tokens))
        .map(|(first, last, tokens)| Range::new(&draft.items[first], &draft.items[last], tokens))
        .collect()
}

pub(crate) fn is_worth_offering(draft: &Draft, items: &[usize]) -> bool {
    let tokens = items.iter().map(|&at| draft.items[at].size).sum();
    items.first().is_some_and(|&first| is_worth_it(draft, &draft.items[first], tokens))
}

/// A range whose summary was no shorter must double first.
fn is_worth_it(draft: &Draft, first: &Item, tokens: Tokens) -> bool {
    let mut futile = draft.ledger.nudges.futile.iter();
    tokens >= draft.policy.min_range_tokens
        && !futile.any(|&(start, weight)| start == first.source && tokens / 2 < weight)
}

/// From the first to the last summary of `tier`, if there are several.
pub(super) fn of_summaries(draft: &Draft, tier: u8) -> Vec<Range> {
    let of_tier = |item: &&Item| tier_of(draft, item) == Some(tier);
    let summaries: Vec<&Item> = draft.items.iter().filter(of_tier).collect();
    let tokens = summaries.iter().map(|item| item.size).sum();
    match summaries[..] {
        [first, .., last] if is_worth_it(draft, first, tokens) => {
            vec![Range::new(first, last, tokens)]
        }
        _ => Vec::new(),
    }
}

pub(super) fn tier_of(draft: &Draft, item: &Item) -> Option<u8> {
    let Source::Block(id) = item.source else { return None };
    let BlockKind::Summary { tier } = draft.ledger.block(id).kind else { return None };
    Some(tier)
}
