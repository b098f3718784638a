//! Traces and verdicts, for people and for programs.

pub mod dump;
mod fate;
pub mod gist;
pub mod html;
pub mod json;
pub mod junit;
pub mod measures;
pub mod snapshot;
pub mod table;
pub mod terminal;
pub mod timeline;
pub mod words;
