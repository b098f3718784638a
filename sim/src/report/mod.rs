//! Traces and verdicts, for people and for programs.

pub mod dump;
pub mod json;
pub mod snapshot;
pub mod table;
pub mod timeline;
pub mod words;
