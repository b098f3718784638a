//! A message as it is sent, and its size.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use crate::pre_tokens::pre_tokens;
use crate::{Accuracy, Budget, Image, Kind, Message, Meter, Ref, Tags, Text, Tokens};

/// What a provider is assumed to add to each message, and once to prime the reply.
const FRAMING_TOKENS: Tokens = 4;
const FRAMING_BYTES: u64 = 64;

/// It holds all that a quiet turn needs, so that a long history is not read from all over the heap.
#[derive(Debug, Clone)]
pub(crate) struct View {
    pub message: Message,
    pub text_tokens: Tokens,
    /// The meter's reading, with framing, tag, tool name and images.
    pub weight: Tokens,
    /// Found only once it is to be sent, which most cuts and long results never are.
    least: OnceLock<Least>,
    pub bytes: u64,
    pub images: u32,
    pub image_bytes: u64,
    pub is_reasoning: bool,
}

/// A draft goes over its items many times, so they hold no view of their own.
#[derive(Debug, Clone)]
pub(crate) enum ViewRef<'a> {
    Cached(&'a View),
    New(Arc<View>),
}

impl Deref for ViewRef<'_> {
    type Target = View;

    fn deref(&self) -> &View {
        match self {
            Self::Cached(view) => view,
            Self::New(view) => view,
        }
    }
}

/// How little a provider may count for a message.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Least {
    pub tokens: Tokens,
    /// It is or holds reasoning, which providers may strip once the user has spoken again.
    pub may_be_stripped: bool,
}

impl View {
    pub fn of(message: Message, meter: &dyn Meter) -> Self {
        let (text, tool, images) = (message.text(), message.kind().tool(), message.images());
        let text_tokens = meter.count_text(text);
        let beside = FRAMING_TOKENS
            + message.tag().map_or(0, |reference| meter.count(&reference.tag()))
            + tool.map_or(0, |tool| meter.count(&tool.name))
            + images.iter().map(image_tokens).sum::<Tokens>();
        let image_bytes = images.iter().map(|image| u64::from(image.bytes)).sum();
        let is_reasoning = matches!(message.kind(), Kind::Reasoning(_));
        Self {
            text_tokens,
            weight: text_tokens + beside,
            least: OnceLock::new(),
            bytes: (text.len() + tool.map_or(0, |tool| tool.call_id.len())) as u64
                + image_bytes
                + FRAMING_BYTES,
            images: images.len() as u32,
            image_bytes,
            is_reasoning,
            message,
        }
    }

    /// With a shorter text, and so without counting its tag and its tool's name again.
    pub fn with_text(&self, text: Text, meter: &dyn Meter) -> Self {
        let text_tokens = meter.count_text(&text);
        Self {
            text_tokens,
            weight: self.weight - self.text_tokens + text_tokens,
            least: OnceLock::new(),
            bytes: self.bytes - self.message.text().len() as u64 + text.len() as u64,
            message: self.message.clone().with_text(text),
            ..*self
        }
    }

    #[inline]
    pub fn least(&self, meter: &dyn Meter) -> Least {
        *self.least.get_or_init(|| self.find_least(meter))
    }

    fn find_least(&self, meter: &dyn Meter) -> Least {
        let text = self.message.text();
        // Chat templates also strip the reasoning that some models write into their replies.
        let is_reply = *self.message.kind() == Kind::Assistant;
        let said = is_reply.then(|| after_inline_reasoning(text)).flatten();
        let least = match (said, meter.accuracy()) {
            _ if self.is_reasoning => 0,
            (Some(said), _) => pre_tokens(said),
            (None, Accuracy::Exact) => self.text_tokens,
            (None, _) => text.pre_tokens(),
        };
        Least { tokens: least * 4 / 5, may_be_stripped: self.is_reasoning || said.is_some() }
    }

    /// With its ref as a tag, if `tags` cover its kind.
    pub fn tagged(message: Message, reference: Ref, tags: Tags, meter: &dyn Meter) -> Self {
        Self::of(tags.apply(message, reference), meter)
    }

    pub fn weight_for(&self, budget: &Budget) -> Tokens {
        let billed_bytes = if budget.bills_image_bytes { self.image_bytes } else { 0 };
        self.weight + Image::tokens_as_text(billed_bytes)
    }

    /// The part of its weight that is for images.
    pub fn image_weight(&self, budget: &Budget) -> Tokens {
        let by_pixels: Tokens = self.message.images().iter().map(image_tokens).sum();
        by_pixels + self.weight_for(budget) - self.weight
    }

    /// Images and reasoning cannot be cut in part.
    pub fn goes_whole(&self) -> bool {
        self.has_images() || self.is_reasoning
    }

    pub fn has_images(&self) -> bool {
        self.images > 0
    }
}

fn after_inline_reasoning(reply: &str) -> Option<&str> {
    const END: &str = "</think>";
    // Few replies have it, and `contains` is by far the faster search.
    reply.contains(END).then(|| reply.rsplit(END).next()).flatten()
}

/// Providers bill by pixels, and scale large images down.
fn image_tokens(image: &Image) -> Tokens {
    let patches = u64::from(image.width.div_ceil(28)) * u64::from(image.height.div_ceil(28));
    patches.clamp(85, 1_600)
}
