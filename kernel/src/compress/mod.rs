//! The model writes summaries; the kernel decides what they may replace, and keeps the blocks.

mod blocks;
mod decompress;
mod full;
mod nudge;
mod ranges;

pub(crate) use blocks::select;
pub use blocks::{CompressError, Compressed, Summary};
pub use decompress::Depth;
pub(crate) use full::full_instruction;
pub use nudge::Nudge;
pub(crate) use nudge::nudge;
pub use ranges::Range;
pub(crate) use ranges::is_worth_offering;
