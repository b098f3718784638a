//! Finds failures that nobody wrote a scenario for, and makes each one small.

#[cfg(feature = "cli")]
mod agent;
mod counterexample;
mod database;
mod explore;
pub mod fuzzing;
mod generate;
mod player;
mod shrink;
pub mod suite;
mod symptom;
#[cfg(test)]
mod tests;

#[cfg(feature = "cli")]
pub use agent::AgentPlayer;
pub use counterexample::{Counterexample, Outcome};
pub use database::Database;
pub use explore::{Exploration, Failure, Search, Shard};
pub use generate::{Wanted, for_proxy_from_bytes, from_fuzz_input, from_seed};
pub use player::{Player, SubjectPlayer};
pub use shrink::shrink;
