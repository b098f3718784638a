//! Keeps an LLM conversation inside its context window without losing anything.

mod message;
mod refs;
mod text;

pub use message::{ContentIds, Image, Kind, Message, Role, Tool};
pub use refs::{BadRef, BlockId, Ref};
pub use text::Text;

/// A number of tokens.
pub type Tokens = u64;
