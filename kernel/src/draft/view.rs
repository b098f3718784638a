//! A message as it is sent, and what the meter makes of it.

use crate::meter::is_repetitive;
use crate::{Accuracy, Estimate, Image, Kind, Message, Meter, Ref, Tags, Tokens};

/// What a provider is assumed to add to each message, and once to prime the reply.
pub(crate) const FRAMING_TOKENS: Tokens = 4;
const FRAMING_BYTES: u64 = 64;

/// It holds all that a quiet turn needs, so that a long history is not read from all over the heap.
#[derive(Debug, Clone)]
pub(crate) struct View {
    pub message: Message,
    pub text_tokens: Tokens,
    /// With framing, tag, tool name and images.
    pub metered: Tokens,
    /// As `metered`, but by the estimate where the meter is rough. Usage is shared out by this.
    pub likely: Tokens,
    pub bytes: u64,
    /// An inexact meter may read it several times too high.
    pub is_repetitive: bool,
    pub is_system: bool,
    pub is_reasoning: bool,
    pub has_images: bool,
}

impl View {
    pub fn of(message: Message, meter: &dyn Meter) -> Self {
        let text_tokens = meter.count(message.text());
        let tag = message.tag().map_or(0, |reference| meter.count(&reference.tag()));
        let tool = message.kind().tool();
        let name = tool.map_or(0, |tool| meter.count(&tool.name));
        let images: Tokens = message.images().iter().map(image_tokens).sum();
        let bytes = message.text().len() as u64
            + tool.map_or(0, |tool| tool.call_id.len() as u64)
            + message.images().iter().map(|image| u64::from(image.bytes)).sum::<u64>()
            + FRAMING_BYTES;
        let beside = tag + name + images + FRAMING_TOKENS;
        let likely = match meter.accuracy() {
            Accuracy::Rough => Estimate.count(message.text()),
            _ => text_tokens,
        };
        Self {
            text_tokens,
            metered: text_tokens + beside,
            likely: likely + beside,
            bytes,
            is_repetitive: meter.accuracy() != Accuracy::Exact
                && (is_repetitive(message.text())
                    || tool.is_some_and(|tool| is_repetitive(&tool.name))),
            is_system: matches!(message.kind(), Kind::System),
            is_reasoning: matches!(message.kind(), Kind::Reasoning(_)),
            has_images: !message.images().is_empty(),
            message,
        }
    }

    /// With its ref as a tag, if `tags` cover its kind.
    pub fn tagged(message: Message, reference: Ref, tags: Tags, meter: &dyn Meter) -> Self {
        let tag = tags.cover(message.kind()).then_some(reference);
        Self::of(message.with_tag(tag), meter)
    }
}

/// Providers bill by pixels, and scale large images down. Reported usage corrects the rest.
fn image_tokens(image: &Image) -> Tokens {
    let patches = u64::from(image.width.div_ceil(28)) * u64::from(image.height.div_ceil(28));
    patches.clamp(85, 1_600)
}
