//! The simulated provider: its counts, rules and errors, and the scripted model behind it.

mod admission;
mod cache;
mod counting;
mod defaults;
mod faults;
mod limits;
mod model;
mod overflow;
pub mod rules;
mod settings;
mod simulated;

pub use admission::{Cause, Rejection, RequestSize};
pub use cache::Prompt;
pub use counting::{Counter, MessageSize};
pub use faults::Fault;
pub use limits::Limits;
pub use model::{Compliance, Summariser};
pub use overflow::{Overflow, Style};
pub use settings::{ImageBilling, Provider, Signatures, UsageStyle};
pub use simulated::{Accepted, SimulatedProvider};
