//! The ways to reach a model that the user named.

mod endpoint;
mod function;

pub use endpoint::{Endpoint, KEY_VARIABLE};
pub use function::Function;
use overbrim_kernel::Message;

use crate::play::subject::format::{Chat, Format};

/// In OpenAI's format. Our images have no pixels, so a real model is not sent them.
fn as_chat(shown: &[Message]) -> Vec<serde_json::Value> {
    let texts: Vec<Message> = shown.iter().map(|it| it.clone().with_images(Vec::new())).collect();
    Chat::new(Format::Openai, &texts).write(0, false)
}
