//! The kernel through its public API. Whole conversations are in `scenarios/`.

mod compatibility;
mod compression;
mod cuts;
mod healing;
mod host;
mod policies;
mod properties;
mod state;
