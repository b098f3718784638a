//! The conversation as Markdown.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use crate::draft::{Draft, Item};
use crate::state::{BlockKind, Ledger, LedgerEntry, Source};
use crate::{BlockId, Conversation, Kernel, Message, Meter, Ref, State, Text};

/// Stands ahead of the export's path, at the end of a summary's first line.
pub(crate) const EXPORT_REMARK: &str = " — full text in ";
const TITLE: &str = "Conversation export";
/// With the fences.
const USUAL_HEADING_BYTES: usize = 64;

/// Originals for the host to save. Write the file whole or not at all, readable only by its
/// owner, and never over another file.
#[derive(Debug, Clone)]
pub struct Export {
    markdown: String,
    /// Each with its first and last line.
    sources: Vec<(Source, (u32, u32))>,
    ids: Vec<Arc<str>>,
    lines: u32,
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

impl Export {
    /// The file's content. Each message stands in a fenced block, byte for byte.
    pub fn markdown(&self) -> &str {
        &self.markdown
    }

    /// Moves the content out, which spares a copy. The export can still be reported as saved.
    pub fn take_markdown(&mut self) -> String {
        std::mem::take(&mut self.markdown)
    }

    /// The ids of the messages that it holds.
    pub fn message_ids(&self) -> impl Iterator<Item = &str> {
        self.ids.iter().map(|id| &**id)
    }

    pub(crate) fn new(title: &str) -> Self {
        let markdown = format!("# {title}\n");
        let lines = markdown.matches('\n').count() as u32;
        Self { markdown, sources: Vec::new(), ids: Vec::new(), lines }
    }

    pub(crate) fn push_message(&mut self, source: Source, message: &Message) {
        let Source::Message(reference) = source else { return };
        self.markdown.push_str("\n## ");
        reference.push_to(&mut self.markdown);
        self.markdown.extend([" ", message.kind().label()]);
        if let Some(tool) = message.kind().tool() {
            let plain = |c: &char| c.is_alphanumeric() || "_-.:/".contains(*c);
            self.markdown.push_str(" `");
            self.markdown.extend(tool.name.chars().filter(plain));
            self.markdown.push('`');
        }
        for image in message.images() {
            let _ = write!(self.markdown, ", with a {}x{} image", image.width, image.height);
        }
        self.ids.push(message.shared_id());
        self.push_under_heading(source, message.text());
    }

    pub(crate) fn push_block(&mut self, source: Source, ledger: &Ledger) {
        if let Source::Block(id) = source {
            let _ = write!(self.markdown, "\n## {id} summary");
            self.push_under_heading(source, &ledger.block(id).text);
        }
    }

    fn push_under_heading(&mut self, source: Source, text: &Text) {
        /// A blank line, the heading, another blank line and the fence.
        const LINES_AHEAD: u32 = 4;
        let layout = text.layout();
        let more = "`".repeat(layout.most_backticks.saturating_sub(2));
        self.markdown.extend(["\n\n```", &more, "text\n", text, "\n```", &more, "\n"]);
        let first = self.lines.saturating_add(LINES_AHEAD + 1);
        let last = first.saturating_add(layout.line_breaks as u32);
        self.lines = last.saturating_add(1);
        self.sources.push((source, (first, last)));
    }
}

pub(crate) fn has_unsaved(draft: &Draft) -> bool {
    let (spared, sources) =
        (spared(draft), draft.history.iter().filter_map(|placed| placed.source));
    sources.into_iter().any(|source| {
        matches!(source, Source::Message(it) if !spared.contains(&it))
            && !draft.ledger.is_exported(source)
    })
}

/// A model with no tools is given its exports as files. Those leave out the messages that stay
/// whole, since these are the ones that a client rewrites, or that a fork does not share.
fn spared(draft: &Draft) -> BTreeSet<Ref> {
    let items = draft.items.iter().filter(|item| !draft.has_tools && item.new_cut.is_none());
    let whole = items.filter(|item| item.is_required || item.is_task || item.is_kept_by_host);
    whole.filter_map(Item::reference).collect()
}

/// What no earlier export holds, so that exports together grow only as the conversation does.
/// A handoff's export also repeats the whole context that it ends.
pub(crate) fn unsaved(draft: &Draft) -> Export {
    let (ledger, spared) = (draft.ledger, spared(draft));
    let mut export = of_messages(draft, ledger.exports.len(), |reference, entry| {
        (entry.export.is_none() || (draft.handoff.is_some() && !entry.was_handed_off))
            && !spared.contains(&reference)
    });
    let blocks = (0..ledger.blocks.len()).map(|index| Source::Block(BlockId::at(index)));
    for block in blocks.filter(|&block| !ledger.is_exported(block)) {
        export.push_block(block, ledger);
    }
    export
}

/// The messages of the history that were first saved in the export at `path`.
pub(crate) fn named(draft: &Draft, path: &str) -> Option<Text> {
    let index = draft.ledger.exports.iter().rposition(|known| **known == *path)?;
    Some(of_messages(draft, index, |_, entry| entry.export == Some(index as u32)).markdown.into())
}

/// The export that follows the first `earlier` ones.
fn of_messages(
    draft: &Draft,
    earlier: usize,
    is_wanted: impl Fn(Ref, &LedgerEntry) -> bool,
) -> Export {
    let mut export = Export::new(&match draft.ledger.exports[..earlier].last() {
        Some(previous) => format!("{TITLE}\n\nEarlier messages are in {previous}"),
        None => TITLE.to_owned(),
    });
    let wanted = draft.history.iter().filter_map(|placed| match placed.source? {
        source @ Source::Message(it) if is_wanted(it, draft.ledger.entry(it)) => {
            Some((source, &placed.message))
        }
        _ => None,
    });
    let wanted = Vec::from_iter(wanted);
    let bytes = wanted.iter().map(|(_, message)| message.text().len() + USUAL_HEADING_BYTES);
    export.markdown.reserve(bytes.sum());
    export.sources.reserve(wanted.len());
    export.ids.reserve(wanted.len());
    wanted.into_iter().for_each(|(source, message)| export.push_message(source, message));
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
        let mut export = Export::new(TITLE);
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
}

impl State {
    /// Stops naming every export, as when one is lost or must not be read any more. Summaries stay.
    /// Cuts and handoffs are made again where they are still needed, after a new export.
    pub fn forget_exports(&mut self) {
        self.settle();
        let ledger = &mut self.ledger;
        ledger.dissolve(ledger.blocks.iter().map(|it| it.kind == BlockKind::Handoff).collect());
        ledger.exports.clear();
        for entry in &mut ledger.entries {
            (entry.cut, entry.export, entry.lines) = (None, None, None);
        }
        for block in &mut ledger.blocks {
            block.exported = false;
            if let Some((header, summary)) = block.text.split_once('\n')
                && let Some((header, _)) = header.rsplit_once(EXPORT_REMARK)
            {
                (block.text, block.awaits_export) = (format!("{header}\n{summary}").into(), true);
            }
        }
        self.cache = Default::default();
    }

    /// Records that `export` is now whole on disk. Markers will name it as `path`.
    pub fn exported(&mut self, export: &Export, path: &str) {
        let ledger = &mut self.ledger;
        let index = ledger.exports.len() as u32;
        ledger.exports.push(path.into());
        self.cache.bare_note = None;
        // These named it by a stand-in for its path.
        self.cache.tried_cuts.retain(|(_, cut), _| !cut.names_export(index));
        for block in ledger.blocks.iter_mut().filter(|block| block.awaits_export) {
            let named = block.text.replacen('\n', &format!("{EXPORT_REMARK}{path}\n"), 1);
            (block.text, block.awaits_export) = (named.into(), false);
            self.cache.block_views.clear();
        }
        for &(source, lines) in &export.sources {
            match source {
                Source::Message(reference) => {
                    let entry = ledger.entries.get_mut(reference.index());
                    if let Some(entry) = entry.filter(|entry| entry.export.is_none()) {
                        (entry.export, entry.lines) = (Some(index), Some(lines));
                    }
                }
                Source::Block(id) => {
                    if let Some(b) = ledger.blocks.get_mut(id.index()) {
                        b.exported = true;
                    }
                }
            }
        }
    }
}
