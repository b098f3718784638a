//! Traces and verdicts, for people and for programs.

pub mod baseline;
pub mod brief;
pub mod cost;
#[cfg(feature = "cli")]
pub mod diff;
mod figures;
pub mod finding;
pub mod html;
#[cfg(feature = "cli")]
pub mod json;
#[cfg(feature = "cli")]
pub mod junit;
pub mod markdown;
pub mod measures;
#[cfg(feature = "cli")]
pub mod recall;
mod retention;
pub mod snapshot;
#[cfg(feature = "cli")]
pub mod sweep;
pub mod table;
pub mod terminal;
pub mod timeline;
pub mod words;
