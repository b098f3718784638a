//! What any command needs: input, files, processes and words. It knows nothing of conversations.

pub mod files;
pub mod input;
pub mod interrupt;
#[cfg(feature = "cli")]
pub mod lines;
#[cfg(feature = "cli")]
pub mod parallel;
pub mod process;
pub mod words;
