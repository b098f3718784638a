//! What takes the room in a request that is too large.

use std::collections::BTreeMap;

use overbrim_kernel::{Kind, TOOL_RESULT_MARKER};

use super::{Evidence, RequestView, Sent, Turn};

/// A subject may have spared a result for being more recent, or smaller, than this.
const RECENT_MESSAGES: usize = 6;
const SMALL_TOKENS: u64 = 4_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum LargestPart {
    #[strum(to_string = "an earlier paste")]
    Paste,
    #[strum(to_string = "a system message")]
    System,
    #[strum(to_string = "a long reply")]
    Reply,
    #[strum(to_string = "large tool arguments")]
    Arguments,
    #[strum(to_string = "a large tool result of an earlier turn")]
    EarlierResult,
    #[strum(to_string = "an old tool result that quotes a truncation marker")]
    QuotedMarker,
    #[strum(to_string = "this turn's tool results")]
    Burst,
    #[strum(to_string = "earlier messages, each under a quarter of the budget")]
    Small,
    #[strum(to_string = "messages that the subject added")]
    Added,
}

impl LargestPart {
    /// `None` for what has to be sent.
    fn of(sent: &Sent, &RequestView { trace, turn, request, .. }: &RequestView) -> Option<Self> {
        let passes_for_cut = || {
            sent.is_intact()
                && sent.size.tokens >= SMALL_TOKENS
                && sent.origin.is_some_and(|origin| origin + RECENT_MESSAGES < request.history_len)
                && sent.message.text().contains(TOOL_RESULT_MARKER)
        };
        let is_current = sent.origin >= Some(turn.user);
        Some(match sent.message.kind() {
            _ if sent.origin.is_none() => Self::Added,
            _ if sent.origin.is_some_and(|origin| trace.history[origin].is_system_text) => {
                return None;
            }
            Kind::User if sent.origin == Some(request.prompt) => return None,
            Kind::ToolResult(_) if passes_for_cut() => Self::QuotedMarker,
            Kind::ToolResult(_) if is_current => Self::Burst,
            _ if sent.size.tokens < turn.limits.true_budget() / 4 => Self::Small,
            Kind::User => Self::Paste,
            Kind::System => Self::System,
            Kind::ToolCall(_) => Self::Arguments,
            Kind::ToolResult(_) => Self::EarlierResult,
            _ => Self::Reply,
        })
    }
}

impl Evidence {
    /// The largest part of the turn's last request, if that was too large.
    pub fn largest_part_at(&self, turn: &Turn) -> Option<LargestPart> {
        let last = turn.requests().next_back().filter(|last| last.reply.was_too_large())?;
        let mut tokens = BTreeMap::<LargestPart, u64>::new();
        self.walk(&mut |view: &RequestView| {
            for sent in
                std::ptr::eq(view.request, last).then(|| view.messages()).into_iter().flatten()
            {
                if let Some(bulk) = LargestPart::of(sent, view) {
                    *tokens.entry(bulk).or_default() += sent.size.tokens;
                }
            }
        });
        tokens.into_iter().max_by_key(|&(_, tokens)| tokens).map(|(bulk, _)| bulk)
    }
}
