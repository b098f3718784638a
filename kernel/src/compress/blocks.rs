//! Checks a summary, and commits it as a block.

use serde::{Deserialize, Serialize};

use super::ranges;
use crate::draft::Draft;
use crate::export::EXPORT_REMARK;
use crate::message::KERNEL_ID_PREFIX;
use crate::state::{BlockKind, Fold, NudgeHistory, Source};
use crate::view::View;
use crate::{
    Accuracy, BlockId, Conversation, Kernel, Message, Meter, SUMMARY_HEADER, State, Tokens,
};

const MAX_TIER: u8 = 3;
const MAX_TOPIC_CHARS: usize = 120;

/// The arguments of the model's compress call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The ref, block id or message id at one end of the range.
    pub start: String,
    /// The same for the other end.
    pub end: String,
    /// What is to stand in for the range.
    pub text: String,
    /// A few words for the block's header.
    #[serde(default)]
    pub topic: Option<String>,
}

impl Summary {
    /// A summary of the range from `start` to `end`, both included.
    pub fn new(start: impl Into<String>, end: impl Into<String>, text: impl Into<String>) -> Self {
        Self { start: start.into(), end: end.into(), text: text.into(), topic: None }
    }
}

/// A summary that was committed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Compressed {
    /// The new block.
    pub block: BlockId,
    /// Its tier, from 1 to 3.
    pub tier: u8,
    /// The id of the message that now stands in the request.
    pub id: String,
    /// The ids of the messages and summaries that it replaces.
    pub covered: Vec<String>,
    /// How much smaller the request is.
    pub saved: Tokens,
}

/// Why a summary changed nothing. The text is written for the model.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CompressError {
    /// An end of the range names nothing in the conversation.
    #[error("{0:?} is not a ref or block id of this conversation")]
    UnknownRef(String),
    /// The summary is empty, too short or too long.
    #[error("the summary must have from {0} to {1} characters")]
    BadLength(usize, usize),
    /// The range is protected, already compressed or too short, and another would do.
    #[error("that range holds too little that may be compressed; use one of those offered")]
    TooLittle,
    /// The request would not get smaller.
    #[error("the summary is no shorter than what it replaces")]
    NoSaving,
    /// No range would do, or too many calls were rejected. Further calls this turn are pointless.
    #[error("nothing more can be compressed in this turn; carry on without calling compress")]
    Final,
}

impl<M: Meter> Kernel<M> {
    /// Answers the model's compress call. On an error the request stays as it was.
    ///
    /// Keep compress calls and their results out of the history: the summary takes their place.
    pub fn compress(
        &self,
        state: &mut State,
        conversation: &Conversation,
        summary: &Summary,
    ) -> Result<Compressed, CompressError> {
        self.compress_selected(state, conversation, summary, &|draft| select(draft, summary))
    }

    /// `select` gives the new block's tier, and the items that it replaces.
    pub(crate) fn compress_selected(
        &self,
        state: &mut State,
        conversation: &Conversation,
        summary: &Summary,
        select: &dyn Fn(&Draft) -> Selected,
    ) -> Result<Compressed, CompressError> {
        let draft = self.draft(state, conversation);
        let turn = draft.current;
        let tries_left =
            self.policy.max_rejected_calls.saturating_sub(draft.ledger.nudges.rejected_in(turn));
        let mut range = None;
        let checked = select(&draft).and_then(|(tier, covered)| {
            let items = || covered.iter().map(|&index| &draft.items[index]);
            range = items().next().map(|it| (it.source, items().map(|it| it.size).sum()));
            let ends = locate(&draft, &summary.start).ok().zip(locate(&draft, &summary.end).ok());
            let read = ends.map_or(Read::Covered, |(start, end)| Read::Range([start.0, end.0]));
            check(&draft, tier, &covered, summary.topic.as_deref(), &summary.text, read)
        });
        let futile = range.filter(|_| matches!(checked, Err(CompressError::NoSaving)));
        let error = match checked {
            Ok(block) if tries_left > 0 => return Ok(commit(state, block)),
            Err(error) if tries_left > 1 && has_viable_range(&draft) => error,
            _ => CompressError::Final,
        };
        state.ledger.nudges.reject(turn, futile);
        Err(error)
    }
}

fn has_viable_range(draft: &Draft) -> bool {
    !ranges::of_messages(draft).is_empty()
        || (1..MAX_TIER).any(|tier| !ranges::of_summaries(draft, tier).is_empty())
}

type Selected = Result<(u8, Vec<usize>), CompressError>;

/// The new block's tier, and the items that it replaces.
pub(crate) fn select(draft: &Draft, summary: &Summary) -> Selected {
    let (start, end) = (locate(draft, &summary.start)?, locate(draft, &summary.end)?);
    let (mut first, mut last) = (start.0.min(end.0), start.0.max(end.0));
    for unit in draft.units() {
        first = if unit.contains(&first) { unit.start } else { first };
        last = if unit.contains(&last) { unit.end - 1 } else { last };
    }
    let tier_at = |index: usize| ranges::tier_of(draft, &draft.items[index]);
    let of_blocks = start.1 || end.1;
    let absorbed = if of_blocks { (first..=last).filter_map(tier_at).min() } else { Some(1) };
    let covered = |free: &[bool]| -> Vec<usize> {
        let is_covered =
            |&index: &usize| free[index] || (absorbed.is_some() && tier_at(index) == absorbed);
        (first..=last).filter(is_covered).collect()
    };
    let holds = |free: &[bool], least: usize| {
        // The model cannot know that an opening message in its range will stay.
        let counted = (first..=last).filter(|&index| free[index] || draft.items[index].is_task);
        free[first..=last].contains(&true)
            && ranges::chars_up_to(counted.map(|index| &draft.items[index]), least) == least
    };
    let free = draft.compressible();
    if let Some(tier) = absorbed.filter(|_| of_blocks) {
        return Ok((tier.saturating_add(1).min(MAX_TIER), covered(&free)));
    }
    if holds(&free, draft.policy.min_range_chars.max(1)) {
        return Ok((1, covered(&free)));
    }
    // Usage may have moved the edge of the recent messages since this range was offered.
    let ends = (draft.items[start.0].source, draft.items[end.0].source);
    let offered =
        draft.ledger.nudges.offered.contains(&ends).then(|| draft.compressible_before(last + 1));
    offered
        .filter(|free| holds(free, 1))
        .map(|free| (1, covered(&free)))
        .ok_or(CompressError::TooLittle)
}

/// The item that shows `name`, and whether `name` is a block's. What is already compressed is
/// shown by its outermost block.
fn locate(draft: &Draft, name: &str) -> Result<(usize, bool), CompressError> {
    let ledger = draft.ledger;
    let by_id = draft.history.iter().find(|placed| !name.is_empty() && placed.message.id() == name);
    let named = by_id
        .and_then(|placed| placed.source)
        .or_else(|| Source::named(name.strip_prefix(KERNEL_ID_PREFIX).unwrap_or(name)));
    let named = named.filter(|&source| ledger.holds(source));
    let shown =
        std::iter::successors(named, |&source| ledger.cover(source).map(Source::Block)).last();
    (draft.items.iter().position(|item| Some(item.source) == shown))
        .map(|index| (index, matches!(named, Some(Source::Block(_)))))
        .ok_or_else(|| CompressError::UnknownRef(name.chars().take(40).collect()))
}

/// What a summary was written from. An edit of any of it undoes the summary.
#[derive(Clone, Copy)]
pub(super) enum Read {
    Covered,
    /// A range between these two items, either of which may be one that stays.
    Range([usize; 2]),
    ToTheEnd,
}

/// A block is made only if its summary is of a sound length and the request shrinks.
pub(super) fn check(
    draft: &Draft,
    tier: u8,
    covered: &[usize],
    topic: Option<&str>,
    summary: &str,
    read: Read,
) -> Result<(Fold, Compressed), CompressError> {
    let (least, most) = (draft.policy.min_summary_chars, draft.policy.max_summary_chars);
    let summary = summary.trim();
    if !(least..=most).contains(&summary.chars().count()) {
        return Err(CompressError::BadLength(least, most));
    }
    let block = BlockId::at(draft.ledger.blocks.len());
    let places = draft.places_of(covered);
    let mut header = format!("{SUMMARY_HEADER} {block}");
    if let Some(topic) = topic {
        header += " — ";
        header.extend(topic.chars().take(MAX_TOPIC_CHARS).filter(|c| !c.is_control()));
    }
    if let Some(path) = draft.ledger.exports.last().filter(|_| draft.are_exported(&places)) {
        header = format!("{header}{EXPORT_REMARK}{path}");
    }
    let message = Message::added(block, format!("{header}\n{summary}"));
    let view = View::of(message, draft.meter);
    let items = || covered.iter().map(|&index| &draft.items[index]);
    let saved = items().map(|item| item.size).sum::<Tokens>().saturating_sub(draft.weigh(&view));
    // A rough meter reads a dense summary far too low, so its bytes must shrink as well.
    let is_rough = draft.meter.accuracy() == Accuracy::Rough;
    let grows = |size: fn(&View) -> u64| size(&view) >= items().map(|item| size(&item.view)).sum();
    if saved == 0 || grows(|view| view.weight) || (is_rough && grows(|view| view.bytes)) {
        return Err(CompressError::NoSaving);
    }
    let (mut first, mut end) = (places.first().copied(), places.last().map_or(0, |last| last + 1));
    match read {
        Read::Covered => {}
        Read::Range(ends) => {
            let named = draft.places_of(&ends);
            first = named.iter().copied().chain(first).min();
            end = named.last().map_or(end, |last| end.max(last + 1));
        }
        Read::ToTheEnd => end = draft.history.len(),
    }
    let fold = Fold {
        span: first.and_then(|first| draft.ledger.span_of(&draft.history[first..end])),
        kind: BlockKind::Summary { tier },
        text: view.message.text().clone(),
        covers: items().map(|item| item.source).collect(),
        follows: None,
    };
    let covered = items().map(|item| item.view.message.id().to_owned()).collect();
    Ok((fold, Compressed { block, tier, id: view.message.id().to_owned(), covered, saved }))
}

pub(super) fn commit(state: &mut State, (fold, compressed): (Fold, Compressed)) -> Compressed {
    state.ledger.fold(fold);
    let NudgeHistory { offered, futile, .. } = std::mem::take(&mut state.ledger.nudges);
    state.ledger.nudges = NudgeHistory { offered, futile, ..NudgeHistory::default() };
    compressed
}
