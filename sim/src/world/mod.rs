//! What surrounds a subject: a provider, a scripted model, and a folder for exports.

mod exports;
mod faults;
mod limits;
pub mod model;
mod overflow;
mod pricing;
mod provider;
pub mod rules;

pub use exports::{Folder, write_new};
pub use faults::Fault;
pub use limits::Limits;
pub use overflow::{Overflow, Style};
pub use pricing::{KnownSizes, Price, Pricer};
pub use provider::{Cause, Load, Rejection};
