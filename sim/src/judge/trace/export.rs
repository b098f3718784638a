//! An export, as the host saved it and as a trace keeps it.

use overbrim_kernel::Text;
use rustc_hash::FxHashSet;

/// What was read back from the disk.
#[derive(Debug, Clone)]
pub struct ExportFile {
    pub name: String,
    pub is_private: bool,
    pub content: Text,
}

#[derive(Debug, Clone)]
pub struct Export {
    pub name: String,
    pub is_private: bool,
    /// The fingerprints of the known texts that it holds whole.
    pub texts: FxHashSet<u64>,
    /// The earlier exports that it names.
    pub names: Vec<usize>,
    /// It, or one of those, holds text of another conversation.
    pub leads_to_foreign_text: bool,
}
