//! Deterministic simulation and fuzzing for the context management of LLM agents.
//!
//! Implement [`Subject`] for your context manager, and a [`Suite`] plays conversations through it
//! against a simulated provider, in your own `cargo test`. Python and JavaScript have
//! packages of the same name, and any other language has the `overbrim` command with `--subject`.
//!
//! ```no_run
#![doc = include_str!("../examples/trimmer.rs")]
//! ```

// Much of the harness serves only the command.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

use overbrim_core::{base, judge, play, provider, scenario, text};

// The layers above those, from the bottom up. Each imports only those before it.
#[cfg(feature = "cli")]
mod serve;

mod recording;

#[cfg(feature = "cli")]
mod recall;

mod report;

#[cfg(feature = "cli")]
mod agent;

mod search;

#[cfg(feature = "cli")]
mod cli;

/// The kernel, some of whose types a [`Subject`] with [`Feature`]s meets.
pub use overbrim_kernel as kernel;
pub use overbrim_kernel::{Image, Kind, Message, Role, Text, Tool};
pub use play::subject::{
    Action, Block, CannotFit, Declined, Feature, Rejected, Request, Span, Subject, Turn,
};
pub use search::Counterexample;
pub use search::suite::{Error, Report, Suite};

/// For this project's own binary, tests, benchmarks and fuzz targets. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub mod fuzzing {
        pub use crate::search::fuzzing::*;
    }
    #[cfg(feature = "cli")]
    pub use crate::cli::{grammar, main};
    pub use crate::judge::verdict::{RunResult as Judged, Verdict};
    pub use crate::play::harness::{Files, Harness};
    pub use crate::play::subject::BuiltIn as Reference;
    pub use crate::report::snapshot;
    pub use crate::scenario::{Plan, Scenario, catalogue};
}
