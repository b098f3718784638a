//! A model that the user named, which writes the summaries in place of the scripted one.

use overbrim_kernel::Message;
use serde::{Deserialize, Serialize};

pub trait RealModel: std::fmt::Debug + Send + Sync {
    /// An error says nothing of the subject.
    fn write(&self, shown: &[Message], max_tokens: u64) -> Result<Written, String>;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Written {
    pub text: String,
    /// It was stopped for length.
    #[serde(default)]
    pub is_cut_off: bool,
}
