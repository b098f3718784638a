//! The conversation as Markdown, and reading it back in pages.

use std::fmt::Write;

use crate::cut::{offset_of_char, search};
use crate::draft::Draft;
use crate::state::{BlockKind, Ledger, Source};
use crate::{Cap, Conversation, Kernel, Message, Meter, Model, State};

/// Originals for the host to save. Write the file whole or not at all, readable only by its
/// owner, and never over another file.
#[derive(Debug, Clone)]
pub struct Export {
    markdown: String,
    sources: Vec<Source>,
}

/// How compressed sections appear in [`Kernel::export`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportForm {
    /// As their original messages.
    Full,
    /// As their summaries.
    Folded,
}

/// A part of an export, small enough to be a tool result.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page<'a> {
    /// The page itself.
    pub text: &'a str,
    /// The byte offset of the next page, if there is one.
    pub next: Option<usize>,
}

impl Export {
    /// The file's content. Each message stands in a fenced block, byte for byte.
    pub fn markdown(&self) -> &str {
        &self.markdown
    }

    pub(crate) fn sources(&self) -> &[Source] {
        &self.sources
    }

    pub(crate) fn new(title: &str) -> Self {
        Self { markdown: format!("# {title}\n"), sources: Vec::new() }
    }

    pub(crate) fn push_message(&mut self, source: Source, message: &Message) {
        let Source::Message(reference) = source else { return };
        let mut heading = format!("{reference} {}", message.kind().label());
        if let Some(tool) = message.kind().tool() {
            let plain = |c: &char| c.is_alphanumeric() || "_-.:/".contains(*c);
            let _ = write!(heading, " `{}`", tool.name.chars().filter(plain).collect::<String>());
        }
        for image in message.images() {
            let _ = write!(heading, ", with a {}x{} image", image.width, image.height);
        }
        self.push(source, &heading, message.text());
    }

    pub(crate) fn push_block(&mut self, source: Source, ledger: &Ledger) {
        if let Source::Block(id) = source {
            self.push(source, &format!("{id} summary"), &ledger.block(id).text);
        }
    }

    fn push(&mut self, source: Source, heading: &str, text: &str) {
        let mut longest = 0;
        let mut rest = text;
        while let Some(start) = memchr::memchr(b'`', rest.as_bytes()) {
            let after = rest[start..].trim_start_matches('`');
            longest = longest.max(rest.len() - start - after.len());
            rest = after;
        }
        let fence = "`".repeat((longest + 1).max(3));
        let _ = write!(self.markdown, "\n## {heading}\n\n{fence}text\n{text}\n{fence}\n");
        self.sources.push(source);
    }
}

pub(crate) fn has_unsaved(draft: &Draft) -> bool {
    let mut sources = draft.history.iter().filter_map(|placed| placed.source);
    sources.any(|source| matches!(source, Source::Message(_)) && !draft.ledger.is_exported(source))
}

/// What no earlier export holds, so that exports together grow only as the conversation does.
/// A handoff's export also repeats the whole context that it ends.
pub(crate) fn unsaved(draft: &Draft) -> Export {
    let ledger = draft.ledger;
    let mut export = Export::new("Conversation export");
    if let Some(previous) = ledger.exports.last() {
        let _ = write!(export.markdown, "\nEarlier messages are in {previous}\n");
    }
    let roots = ledger.roots();
    let repeats = |source| {
        let root = ledger.cover(source).map(|id| ledger.block(roots[id.index()]));
        draft.handoff.is_some() && root.is_none_or(|block| block.kind != BlockKind::Handoff)
    };
    for placed in draft.history {
        if let Some(source) = placed.source.filter(|&s| !ledger.is_exported(s) || repeats(s)) {
            export.push_message(source, &placed.message);
        }
    }
    let blocks = (0..ledger.blocks.len()).map(|index| Source::Block(crate::BlockId::at(index)));
    for block in blocks.filter(|&block| !ledger.is_exported(block)) {
        export.push_block(block, ledger);
    }
    export
}

impl<M: Meter> Kernel<M> {
    /// The whole conversation as Markdown, with nothing cut.
    pub fn export(
        &self,
        state: &mut State,
        conversation: &Conversation,
        form: ExportForm,
    ) -> Export {
        let draft = self.draft(state, conversation);
        let ledger = draft.ledger;
        let mut export = Export::new("Conversation export");
        let mut shown = vec![false; ledger.blocks.len()];
        for placed in draft.history {
            let Some(source) = placed.source else { continue };
            let ancestors =
                std::iter::successors(ledger.cover(source), |&id| ledger.block(id).parent);
            let summary =
                ancestors.filter(|&id| ledger.block(id).kind != BlockKind::Handoff).last();
            match summary.filter(|_| form == ExportForm::Folded) {
                None => export.push_message(source, &placed.message),
                Some(id) if !std::mem::replace(&mut shown[id.index()], true) => {
                    export.push_block(Source::Block(id), ledger);
                }
                Some(_) => {}
            }
        }
        export
    }

    /// The part of `text` from byte `offset` that fits under the cap, however long its lines are.
    pub fn page<'a>(&self, state: &State, model: &Model, text: &'a str, offset: usize) -> Page<'a> {
        let budget = state.ledger.room(model).budget.firm();
        let cap = self.policy.cap.under(budget).or(Cap::Auto.under(budget)).unwrap_or(1);
        let start = text.floor_char_boundary(offset);
        let rest = &text[start..];
        // Bounds the counting: only runs of blanks take more characters a token.
        let most = cap.saturating_mul(8).min(rest.len() as u64);
        let length = search::largest_within(cap, (most, cap.saturating_mul(2)), |chars| {
            let length = offset_of_char(rest, chars as usize);
            (length, self.meter.count(&rest[..length]))
        });
        let end = start + length.max(offset_of_char(rest, 1));
        Page { text: &text[start..end], next: (end < text.len()).then_some(end) }
    }
}
