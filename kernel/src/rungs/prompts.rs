//! A reply that stays without its own prompt seems to answer the older one ahead of it, unless the
//! handoff's note stands between them.

use crate::draft::Draft;
use crate::state::Source;
use crate::{Kind, Role};

/// The prompts and replies ahead of the last prompt, each with the item that shows or covers it.
pub(super) struct Exchanges(Vec<(Part, usize)>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Prompt,
    /// A summary or an earlier note stands for it.
    CoveredPrompt,
    Reply,
}

impl Exchanges {
    pub fn of(draft: &Draft) -> Self {
        let current = draft.current.map(Source::Message);
        let earlier = draft.shown_by().take_while(|&(at, _)| draft.history[at].source != current);
        let parts = earlier.filter_map(|(place, item)| {
            let part = match (draft.history[place].message.kind(), draft.items[item].source) {
                (Kind::User, Source::Message(_)) => Part::Prompt,
                (Kind::User, Source::Block(_)) => Part::CoveredPrompt,
                (kind, Source::Message(_)) if kind.role() == Role::Assistant => Part::Reply,
                _ => return None,
            };
            Some((part, item))
        });
        let mut parts = Vec::from_iter(parts);
        parts.dedup();
        Self(parts)
    }

    /// The prompts that would seem to be answered by the reply to a later one, oldest first.
    pub fn mistaken_prompts(&self, stays: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut mistaken = Vec::new();
        let (mut older, mut is_own_gone) = (None, false);
        for &(part, item) in &self.0 {
            match part {
                Part::Prompt if stays(item) => (older, is_own_gone) = (Some(item), false),
                Part::Prompt | Part::CoveredPrompt => is_own_gone = !stays(item),
                Part::Reply if is_own_gone && stays(item) => mistaken.extend(older.take()),
                Part::Reply => {}
            }
        }
        mistaken
    }
}
