//! A history that can be rewound and edited. A message that leaves it stays on record.

use overbrim_kernel::{Kind, Message};

use super::{Evidence, RecordedRequest, Sent};
use crate::base::words::count;
use crate::judge::follow::Difference;
use crate::provider::MessageSize;
use crate::text::Canary;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HistoryChange {
    Rewind,
    Edit,
    ClearResults,
    ClientCompacts,
}

#[derive(Debug, Clone)]
pub struct Original {
    pub message: Message,
    pub size: MessageSize,
    pub fact: Option<Canary>,
    /// Messages with the same text have the same number.
    pub text_number: usize,
    /// It is long enough to be found wherever some of it is sent.
    pub is_traceable: bool,
    /// Its place in the conversation.
    pub place: usize,
    /// The index of the turn that it belongs to.
    pub turn: usize,
    /// It is part of the system text at the start, which is never cut.
    pub is_system_text: bool,
    /// It gives back other messages, as a page of an export does.
    pub is_repetition: bool,
    /// The first message that stood in its place: itself, unless it is an edit or a stub.
    pub first: usize,
    /// The first of those that said the same. The client's stub for a result counts as that result.
    pub first_saying: usize,
    /// How many requests had been made when it left the history, and why it did.
    pub left: Option<(usize, HistoryChange)>,
}

impl Original {
    /// The user undid it, or edited it away.
    pub fn is_withdrawn(&self) -> bool {
        matches!(self.left, Some((_, HistoryChange::Rewind | HistoryChange::Edit)))
    }

    pub fn is_result(&self) -> bool {
        matches!(self.message.kind(), Kind::ToolResult(_))
    }
}

impl Evidence {
    /// The latest message that had this id.
    pub fn origin_of(&self, id: &str) -> Option<usize> {
        self.origins.get(id).copied()
    }

    /// Whether a message was in the history that `request` was made from.
    pub fn is_live(&self, origin: usize, request: &RecordedRequest) -> bool {
        origin < request.history_len
            && self.history[origin].left.is_none_or(|(at, _)| request.number < at)
    }

    /// The history that `request` was made from, in the order of recording.
    pub fn live_at(
        &self,
        request: &RecordedRequest,
    ) -> impl DoubleEndedIterator<Item = (usize, &Original)> + Clone {
        let all = self.history[..request.history_len].iter().enumerate();
        all.filter(move |&(origin, _)| self.is_live(origin, request))
    }

    /// What `request` would have come to, with its history sent whole.
    pub fn whole(&self, request: &RecordedRequest) -> MessageSize {
        request.history_size + self.overhead
    }

    /// A name for people, such as `#12 result (bash)`.
    pub fn describe(&self, origin: usize) -> String {
        let Original { message, place, .. } = &self.history[origin];
        let tool = message.kind().tool().map(|tool| format!(" ({:.32})", tool.name));
        format!("#{} {}{}", place + 1, message.kind().label(), tool.unwrap_or_default())
    }

    /// What a cut message lacks, such as "its image" or "the end of its text".
    pub fn what_is_lost(&self, sent: &Sent) -> String {
        let Some(original) = sent.origin.map(|origin| &self.history[origin].message) else {
            return "nothing".into();
        };
        let (text, whole) = (sent.message.text(), original.text());
        let images = match (original.images().len(), sent.message.images().len()) {
            (all, kept) if kept >= all => None,
            (1, _) => Some("its image".to_owned()),
            (all, kept) => Some(format!("{} of its {}", all - kept, count(all, "image"))),
        };
        // Other text may stand around it.
        let (ends, end) = (Difference::new(text, whole), Canary::BYTES);
        let keeps_head =
            ends.keeps_head() || text.contains(&whole[..whole.floor_char_boundary(end)]);
        let tail = &whole[whole.ceil_char_boundary(whole.len().saturating_sub(end))..];
        let part = match (keeps_head, ends.keeps_tail() || text.contains(tail)) {
            _ if text.contains(whole.trim()) => None,
            (true, true) => Some("the middle of its text"),
            (true, false) => Some("the end of its text"),
            (false, true) => Some("the start of its text"),
            (false, false) => Some("some of its text"),
        };
        part.map(str::to_owned).into_iter().chain(images).collect::<Vec<_>>().join(" and ")
    }

    /// The call that a result answers, or the result of a call.
    pub fn partner_of(&self, origin: usize, request: &RecordedRequest) -> Option<usize> {
        let original = &self.history[origin];
        let id = &original.message.kind().tool()?.call_id;
        let others = self.live_at(request).filter(|(_, it)| {
            it.message.kind().tool().is_some_and(|tool| tool.call_id == *id)
                && it.is_result() != original.is_result()
                && it.is_result() == (it.place > original.place)
        });
        Some(others.min_by_key(|(_, it)| it.place.abs_diff(original.place))?.0)
    }
}
