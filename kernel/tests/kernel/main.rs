//! The kernel through its public API. Whole conversations are in `scenarios/`.

mod compatibility;
mod compression;
mod cuts;
mod handoff;
mod healing;
mod history;
mod host;
mod images;
mod layers;
mod policies;
mod properties;
mod session;
mod state;
