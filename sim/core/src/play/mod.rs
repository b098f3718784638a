//! Plays a conversation through a subject, and records a trace.

pub mod dump;
pub mod exports;
pub mod harness;
pub mod real_model;
mod run;
pub mod subject;
