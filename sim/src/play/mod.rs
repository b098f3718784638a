//! Plays a conversation through a subject or a whole agent, and records a trace.

#[cfg(feature = "cli")]
pub mod agent;
pub mod exports;
pub mod harness;
pub mod real_model;
mod run;
pub mod subject;
