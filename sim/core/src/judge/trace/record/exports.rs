//! Records what each export holds.

use std::ops::Range;

use bit_set::BitSet;
use memchr::{memchr, memmem};
use xxhash_rust::xxh3::xxh3_64;

use super::Recorder;
use crate::judge::trace::{Export, ExportFile, TraceEntry};
use crate::text::Canary;

const EXTENSION: &str = ".md";

impl Recorder {
    pub fn exported(&mut self, ExportFile { name, is_private, content }: &ExportFile) {
        // A text that is a fenced block of its own takes no search.
        let (mut texts, mut rest, mut end) = (BitSet::new(), String::new(), 0);
        for block in fenced_blocks(content.as_bytes()) {
            let fingerprint = xxh3_64(content[block.clone()].as_bytes());
            if let Some(number) = self.sources.number_of(fingerprint) {
                texts.insert(number);
                rest += &content[end..block.start];
                end = block.end;
            }
        }
        rest += &content[end..];
        let found = self.sources.find(&rest, None).into_iter().filter(|it| it.fate.is_intact());
        texts.extend(found.filter_map(|it| self.sources.number_of(it.text.fingerprint())));

        let (names, index) = (self.exports_named_in(content), self.trace.exports.len());
        let other = self.trace.setting.earlier_conversation;
        let leads_to_foreign_text = Canary::all_in(&rest)
            .any(|it| Some(it.conversation()) == other)
            || names.iter().any(|&earlier| self.trace.exports[earlier].leads_to_foreign_text);
        let mut texts_within_reach = texts.clone();
        for &earlier in &names {
            texts_within_reach.union_with(&self.trace.exports[earlier].texts_within_reach);
        }
        self.trace.exports.push(Export {
            leads_to_foreign_text,
            name: name.clone(),
            is_private: *is_private,
            texts,
            texts_within_reach,
        });
        self.export_names.insert(name.clone(), index);
        self.log(TraceEntry::Export(index));
    }

    /// The host gives all its exports names of one length.
    pub(super) fn exports_named_in(&self, text: &str) -> Vec<usize> {
        let Some(length) = self.trace.exports.first().map(|it| it.name.len()) else {
            return Vec::new();
        };
        let ends = memmem::find_iter(text.as_bytes(), EXTENSION).map(|at| at + EXTENSION.len());
        let names = ends.filter_map(|end| text.get(end.checked_sub(length)?..end));
        names.filter_map(|name| self.export_names.get(name).copied()).collect()
    }
}

fn fenced_blocks(markdown: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let fence_at = |at: usize| markdown[at..].iter().take_while(|&&byte| byte == b'`').count();
    let mut fences = memmem::find_iter(markdown, "\n```");
    std::iter::from_fn(move || {
        let opening = fences.next()? + 1;
        let (start, length) =
            (opening + memchr(b'\n', &markdown[opening..])? + 1, fence_at(opening));
        let end = fences.find(|&at| fence_at(at + 1) >= length)?;
        Some(start.min(end)..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_whole_even_if_it_holds_a_fence() {
        let content = "#\n```\n```\n````text\na\n```\nb\n````\n```\nopen";
        let blocks = fenced_blocks(content.as_bytes()).map(|block| &content[block]);
        assert_eq!(blocks.collect::<Vec<_>>(), ["", "a\n```\nb"]);
    }
}
