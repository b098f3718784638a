//! What a context manager forgets: facts are planted in a conversation, and counted after each
//! window's worth of it.

mod facts;
mod loss;
mod planting;
pub mod real_model;
mod score;

pub use facts::FactKind;
pub use loss::{Cause, Loss};
pub use planting::{Planted, conversation, plant};
pub use score::{Recall, Row};
