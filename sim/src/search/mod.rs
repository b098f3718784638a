//! Finds failures that nobody wrote a scenario for, and makes each one small.

mod explore;
mod generate;
mod shrink;
mod symptom;

pub use explore::{Exploration, Failure, Search, Shard};
pub use generate::{from_bytes, from_seed};
pub use shrink::shrink;
