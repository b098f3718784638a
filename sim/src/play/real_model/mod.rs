//! A model that the user named, which writes the summaries in place of the scripted one.

#[cfg(feature = "cli")]
mod endpoint;
#[cfg(feature = "cli")]
mod function;

#[cfg(feature = "cli")]
pub use endpoint::{Endpoint, KEY_VARIABLE};
#[cfg(feature = "cli")]
pub use function::Function;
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

/// In OpenAI's format. Our images have no pixels, so a real model is not sent them.
#[cfg(feature = "cli")]
fn as_chat(shown: &[Message]) -> Vec<serde_json::Value> {
    use crate::play::subject::format::{Chat, Format};
    let texts: Vec<Message> = shown.iter().map(|it| it.clone().with_images(Vec::new())).collect();
    Chat::new(Format::Openai, &texts).write(0, false)
}
