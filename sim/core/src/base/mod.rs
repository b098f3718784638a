//! What any command needs: input, files, processes and words. It knows nothing of conversations.

pub mod files;
pub mod input;
pub mod interrupt;
#[cfg(feature = "cli")]
pub mod lines;
pub mod parallel;
#[cfg(feature = "cli")]
pub mod process;
pub mod words;
