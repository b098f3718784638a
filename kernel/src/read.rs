//! Reads back what was cut, in pages that fit under the cap.

use crate::cut::{offset_of_char, search};
use crate::draft::Draft;
use crate::state::{Placed, Source};
use crate::{Cap, Conversation, Depth, Kernel, Kind, Meter, Model, Ref, State, Text, export};

/// A part of an export, small enough to be a tool result.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page<'a> {
    /// The page itself.
    pub text: &'a str,
    /// The byte offset of the next page, if there is one.
    pub next: Option<usize>,
}

/// A page of something that [`Kernel::read`] found.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Excerpt {
    /// The page itself.
    pub text: String,
    /// The byte offset of the next page, if there is one.
    pub next: Option<usize>,
}

impl<M: Meter> Kernel<M> {
    /// A page of an original, from the history. `name` is a message's ref, the id of a tool call
    /// (for its result), a block's id, or an export's path. `None` if it names nothing.
    pub fn read(
        &self,
        state: &mut State,
        conversation: &Conversation,
        name: &str,
        offset: usize,
    ) -> Option<Excerpt> {
        let name = name.trim().trim_matches(['[', ']']);
        let block = name.parse().ok();
        let block = block.and_then(|id| self.decompress(state, conversation, id, Depth::Full));
        let text = block.map(Text::from).or_else(|| {
            let draft = self.draft(state, conversation);
            original(&draft, name).or_else(|| export::named(&draft, name))
        })?;
        let page = self.page(state, conversation.model, &text, offset);
        Some(Excerpt { text: page.text.to_owned(), next: page.next })
    }

    /// The part of `text` from byte `offset` that fits under the cap, however long its lines are.
    pub fn page<'a>(&self, state: &State, model: &Model, text: &'a str, offset: usize) -> Page<'a> {
        let budget = state.ledger.room(model).without_guess();
        let cap = self.policy.cap.under(budget).or(Cap::Auto.under(budget)).unwrap_or(1);
        let start = text.floor_char_boundary(offset);
        let rest = &text[start..];
        // Bounds the counting: only runs of blanks take more characters a token.
        let most = (8 * cap).min(rest.len() as u64);
        let length = search::largest_within(cap, (most, 2 * cap), |chars| {
            let length = offset_of_char(rest, chars as usize);
            (length, self.meter.count(&rest[..length]))
        });
        let end = start + length.max(offset_of_char(rest, 1));
        Page { text: &text[start..end], next: (end < text.len()).then_some(end) }
    }
}

/// Call ids can recur, so the newest match is taken.
fn original(draft: &Draft, name: &str) -> Option<Text> {
    let source = name.parse::<Ref>().ok().map(Source::Message);
    let is_named = |placed: &&Placed| match placed.message.kind() {
        Kind::ToolResult(tool) if *tool.call_id == *name => true,
        _ => source.is_some() && placed.source == source,
    };
    draft.history.iter().rfind(is_named).map(|placed| placed.message.text().clone())
}
