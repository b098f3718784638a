//! The texts that show the model where something was taken out.

use std::fmt::{self, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Ref, Tokens};

/// Opens the cap's marker: `[acp: tool-result truncated, original ~N tokens]`.
pub const CAP_MARKER: &str = "[acp: tool-result truncated, original ~";

/// The tool-result rung's marker. ` original ~N tokens` follows it.
pub const TOOL_RESULT_MARKER: &str = "[truncated for context space]";

/// Opens the marker of the last resort and the deep cut:
/// `[cut for context space, original ~N tokens, full text in PATH]`.
pub const LAST_RESORT_MARKER: &str = "[cut for context space, original ~";

/// Opens every summary.
pub const SUMMARY_HEADER: &str = "[Compressed conversation section]";

/// A tighter cut keeps the greater marker, so that it never stops naming an export.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Marker {
    Cap,
    ToolResult,
    Unsaved,
    Exported(u32),
}

impl Marker {
    /// Every cut that is tried has one, and `write!` takes several times as long.
    pub fn write(self, out: &mut String, original: Tokens, exports: &[Arc<str>]) {
        let mut digits = itoa::Buffer::new();
        let size = digits.format(original);
        match self {
            Self::Cap => out.extend([CAP_MARKER, size, " tokens]"]),
            Self::ToolResult => out.extend([TOOL_RESULT_MARKER, " original ~", size, " tokens"]),
            Self::Unsaved => out.extend([LAST_RESORT_MARKER, size, " tokens, not saved]"]),
            Self::Exported(index) => {
                let path = export_path(exports, index);
                out.extend([LAST_RESORT_MARKER, size, " tokens, full text in ", path, "]"]);
            }
        }
    }
}

/// How the model can read what was cut. It follows the marker.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Rest {
    Tool(Ref),
    File { export: u32, lines: Option<(u32, u32)> },
}

impl Rest {
    pub fn write(self, out: &mut String, marker: Marker, exports: &[Arc<str>]) -> fmt::Result {
        let (path, lines) = match self {
            Self::Tool(reference) => {
                out.push_str(" [decompress ");
                reference.push_to(out);
                return out.write_char(']');
            }
            Self::File { export, lines } => (export_path(exports, export), lines),
        };
        let is_named = matches!(marker, Marker::Exported(_));
        match (is_named, lines) {
            (true, None) => Ok(()),
            (true, Some((first, last))) => write!(out, " [lines {first}-{last}]"),
            (false, None) => write!(out, " [full text in {path}]"),
            (false, Some((first, last))) => {
                write!(out, " [full text in {path}, lines {first}-{last}]")
            }
        }
    }
}

/// How a handoff's note starts, given how many `messages` and new `results` go.
pub(crate) fn note_heading(export: Option<&str>, messages: usize, results: usize) -> String {
    let mut text = match export {
        Some(path) => format!("[Fresh context. The earlier conversation is in {path}]"),
        None => "[Fresh context. The earlier conversation could not be saved]".to_owned(),
    };
    let _ = write!(text, "\nMessages left out: {messages}.");
    if results > 0 {
        let _ = write!(text, " Results of your last calls that did not fit: {results}.");
    }
    text
}

/// A plan may name the export that it is about to ask for. Such a plan is never sent.
pub(crate) fn export_path(exports: &[Arc<str>], index: u32) -> &str {
    let known = exports.get(index as usize).or(exports.last());
    known.map_or("conversation-20260101T000000Z-overflow.md", |path| path)
}
