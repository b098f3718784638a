//! What happened in a run, and the verdict on it. One judge serves the kernel, other subjects and
//! whole agents.

mod criteria;
mod expectations;
mod features;
pub mod follow;
pub mod invariants;
pub mod trace;
pub mod verdict;
mod violation;

pub use criteria::Criteria;
pub use features::Features;
