//! An export, as the host saved it and as a trace keeps it.

use bit_set::BitSet;
use overbrim_kernel::Text;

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
    /// The known texts that it holds whole, by their [numbers](super::Original::text_number).
    pub texts: BitSet,
    /// Those, and the texts of the earlier exports that it names, or that they name.
    pub texts_within_reach: BitSet,
    /// It, or an export that it leads to, holds text of another conversation.
    pub leads_to_foreign_text: bool,
}
