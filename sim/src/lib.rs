//! Deterministic simulation and fuzzing for the context management of LLM agents.
//!
//! Implement [`Subject`] for your context manager, and a [`Suite`] plays conversations through it
//! against a simulated provider, in your own `cargo test`. For other languages, use the
//! `overbrim` command with `--subject`.
//!
//! ```no_run
#![doc = include_str!("../examples/trimmer.rs")]
//! ```

#![cfg_attr(fuzzing, allow(dead_code))]

mod agent;
mod cli;
mod diff;
mod facts;
mod fuzzing;
mod harness;
mod input;
mod interrupt;
mod invariants;
mod plan;
mod process;
mod report;
mod run;
mod scenario;
mod script;
mod search;
mod serve;
mod subject;
mod suite;
mod text;
mod tokenizer;
mod trace;
mod transcript;
mod verdict;
mod wire;
mod world;

pub use overbrim_kernel::{Image, Kind, Message, Role, Text, Tool};
pub use suite::{CannotFit, Subject, Suite, Turn};

/// For this project's own binary, tests, benchmarks and fuzz targets. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub mod fuzzing {
        pub use crate::fuzzing::*;
    }
    // Left out of fuzz builds, which it would make twice as long.
    #[cfg(not(fuzzing))]
    pub use crate::cli::{grammar, main};
    pub use crate::harness::{Files, Harness};
    pub use crate::plan::Plan;
    pub use crate::report::snapshot;
    pub use crate::scenario::{Scenario, catalogue};
    pub use crate::subject::Reference;
    pub use crate::verdict::{Judged, Verdict};
}
