//! A cut is stored as a recipe, so that it gives the same bytes on every later turn.

mod arguments;
pub(crate) mod marker;
pub(crate) mod search;

use std::cell::OnceCell;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use arguments::StringValue;
pub(crate) use marker::{Marker, Rest};

use crate::message::Digest;
use crate::text::char_count;
use crate::{Kind, Message, Tokens};

const USUAL_MARKER_BYTES: usize = 160;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Shortening {
    /// Characters kept at each end.
    pub keep: u32,
    pub marker: Marker,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rest: Option<Rest>,
    /// The size that the marker states.
    pub original: Tokens,
    /// For a call: shorten its arguments as one string, as its own strings are too small.
    pub wrapped: bool,
    /// Of the result, to know it again if the host hands it back.
    pub shown: Digest,
}

/// A message to be cut. A search tries several cuts of it, and parses a call's arguments once.
pub(crate) struct Original<'a> {
    pub message: &'a Message,
    strings: OnceCell<Vec<StringValue>>,
}

impl<'a> Original<'a> {
    pub fn new(message: &'a Message) -> Self {
        Self { message, strings: OnceCell::new() }
    }
}

impl Shortening {
    /// The export that it names.
    pub fn export(&self) -> Option<u32> {
        match (self.marker, self.rest) {
            (Marker::Exported(export), _) | (_, Some(Rest::File { export, .. })) => Some(export),
            _ => None,
        }
    }

    /// In its marker, or as where the rest is.
    pub fn names_export(&self, index: u32) -> bool {
        self.marker == Marker::Exported(index)
            || matches!(self.rest, Some(Rest::File { export, .. }) if export == index)
    }

    /// Nothing but the marker is left of a message of this kind.
    pub fn is_stub(&self, kind: &Kind) -> bool {
        self.keep == 0 && (self.wrapped || !matches!(kind, Kind::ToolCall(_)))
    }

    pub fn apply(&self, original: &Original, exports: &[Arc<str>]) -> Message {
        let (text, message) = (self.text(original, exports), original.message);
        match (message.kind(), self.marker) {
            (Kind::Reasoning(_), _) => Message::new(message.shared_id(), Kind::Assistant, text),
            (_, Marker::Cap) => message.clone().with_text(text),
            _ => message.clone().with_text(text).with_images(Vec::new()),
        }
    }

    pub fn text(&self, original: &Original, exports: &[Arc<str>]) -> String {
        let mut marker = String::with_capacity(USUAL_MARKER_BYTES);
        self.marker.write(&mut marker, self.original, exports);
        if let Some(rest) = self.rest {
            let _ = rest.write(&mut marker, self.marker, exports);
        }
        let (text, keep) = (original.message.text().as_str(), self.keep as usize);
        match original.message.kind() {
            // A signature covers every byte, so none of the reasoning stays.
            Kind::Reasoning(_) => marker,
            Kind::ToolCall(_) if self.wrapped => arguments::wrap(text, keep, &marker),
            Kind::ToolCall(_) => {
                let strings = original.strings.get_or_init(|| arguments::string_values(text));
                arguments::shorten_strings(text, strings, keep, &marker)
            }
            _ if keep == 0 => marker,
            _ => ends(text, keep, &marker),
        }
    }
}

/// The first and last `keep` characters of `text` around `marker`. The two never overlap.
pub(crate) fn ends(text: &str, keep: usize, marker: &str) -> String {
    let (head, rest) = text.split_at(offset_of_char(text, keep));
    // Counting a slice's characters is many times faster than walking them.
    let mut tail_start = rest.len();
    let mut wanted = keep;
    while wanted > 0 && tail_start > 0 {
        let start = rest.floor_char_boundary(tail_start.saturating_sub(wanted));
        wanted -= char_count(&rest[start..tail_start]);
        tail_start = start;
    }
    let tail = &rest[tail_start..];
    let gap = |end: &str| if end.is_empty() { "" } else { "\n\n" };
    [head, gap(head), marker, gap(tail), tail].concat()
}

/// Where the character after the first `count` starts.
pub(crate) fn offset_of_char(text: &str, count: usize) -> usize {
    let (mut end, mut wanted) = (0, count);
    while wanted > 0 && end < text.len() {
        let next = text.ceil_char_boundary(end.saturating_add(wanted));
        wanted -= char_count(&text[end..next]);
        end = next;
    }
    end
}
