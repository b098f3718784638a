//! Plays a scenario through a subject and judges the run. It is a part of the `overbrim` crate, and
//! may change in any release.
//!
//! A search spends nearly all its time here. As a crate of its own, it can be optimised for speed
//! while the rest of the command is built quickly.

// The layers, from the bottom up. Each imports only those before it.
pub mod base;

pub mod text;

pub mod provider;

pub mod scenario;

pub mod judge;

pub mod play;
