//! What a provider charges for a message.

use std::iter::Sum;
use std::ops::{Add, Sub};

use overbrim_kernel::{Image, Message, Meter, Ref, Text};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::provider::{ImageBilling, Provider};
use crate::text::{MeterKind, Tokenizer};

/// The JSON around one message in a request body.
const FRAMING_BYTES: u64 = 48;
const LADDER_FRAMING: u64 = 4;
/// The usual estimates of those who have no tokenizer.
const USUAL_BYTES_A_TOKEN: u64 = 3;
const USUAL_IMAGE_TOKENS: u64 = 1_600;
const USUAL_FRAMING: u64 = 8;

/// Of one message, or of several together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct MessageSize {
    /// With framing, tag, tool name and images.
    pub tokens: u64,
    pub text_tokens: u64,
    /// The text as the host's meter reads it.
    pub metered: u64,
    /// What a subject with our ladder takes it for: see `docs/ladder.md`.
    pub weight: u64,
    /// The larger of `tokens` and what a host may fairly take it for.
    pub upper: u64,
    /// By the usual estimates alone.
    pub estimate: u64,
    /// The most that any sensible meter takes it for.
    pub generous: u64,
    pub bytes: u64,
    pub images: u64,
    pub image_bytes: u64,
    pub messages: u64,
}

impl MessageSize {
    fn zip(self, other: Self, each: fn(u64, u64) -> u64) -> Self {
        Self {
            tokens: each(self.tokens, other.tokens),
            text_tokens: each(self.text_tokens, other.text_tokens),
            metered: each(self.metered, other.metered),
            weight: each(self.weight, other.weight),
            image_bytes: each(self.image_bytes, other.image_bytes),
            messages: each(self.messages, other.messages),
            upper: each(self.upper, other.upper),
            estimate: each(self.estimate, other.estimate),
            generous: each(self.generous, other.generous),
            bytes: each(self.bytes, other.bytes),
            images: each(self.images, other.images),
        }
    }
}

impl Add for MessageSize {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, u64::add)
    }
}

/// No figure goes under 0.
impl Sub for MessageSize {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }
}

impl Sum for MessageSize {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), Self::add)
    }
}

/// Counts each text once.
#[derive(Debug)]
pub struct Counter {
    tokenizer: Tokenizer,
    meter: MeterKind,
    framing: u64,
    images: ImageBilling,
    texts: FxHashMap<u64, (u64, u64)>,
    tags: FxHashMap<Ref, (u64, u64)>,
}

impl Counter {
    pub fn new(provider: &Provider, meter: MeterKind) -> Self {
        let Provider { tokenizer, framing, images, .. } = *provider;
        let (texts, tags) = Default::default();
        Self { tokenizer, meter, framing, images, texts, tags }
    }

    pub fn size(&mut self, message: &Message) -> MessageSize {
        let (text_tokens, metered) = self.count(message.text());
        let tool = message.kind().tool();
        let (tag, metered_tag) = message.tag().map_or((0, 0), |tag| self.count_tag(tag));
        let (name, metered_name) = tool.map_or((0, 0), |tool| self.count_name(&tool.name));
        let tokens = text_tokens + tag + name + self.framing_and_images(message);
        let beside = LADDER_FRAMING
            + metered_tag
            + metered_name
            + message.images().iter().map(by_patches).sum::<u64>();
        let upper = text_tokens.max(metered) + beside.max(tokens - text_tokens);
        let image_bytes = message.images().iter().map(|image| u64::from(image.bytes)).sum();
        let images = message.images().len() as u64;
        let written =
            message.text().len() + tool.map_or(0, |tool| tool.name.len() + tool.call_id.len());
        let estimate = (written as u64).div_ceil(USUAL_BYTES_A_TOKEN)
            + USUAL_FRAMING
            + images * USUAL_IMAGE_TOKENS;
        MessageSize {
            tokens,
            weight: metered + beside,
            image_bytes,
            messages: 1,
            upper,
            estimate,
            generous: upper.max(estimate),
            images,
            text_tokens,
            metered,
            bytes: FRAMING_BYTES
                + (message.text().len() + tool.map_or(0, |tool| tool.call_id.len())) as u64
                + image_bytes,
        }
    }

    /// Tool schemas and the priming of the reply.
    pub fn overhead(&mut self, schemas: Option<&Text>) -> MessageSize {
        let (text_tokens, metered) = schemas.map_or((0, 0), |schemas| self.count(schemas));
        let bytes = FRAMING_BYTES + schemas.map_or(0, |schemas| schemas.len() as u64);
        let upper = text_tokens.max(metered) + self.framing.max(LADDER_FRAMING);
        let estimate = (bytes - FRAMING_BYTES).div_ceil(USUAL_BYTES_A_TOKEN);
        MessageSize {
            tokens: text_tokens + self.framing,
            weight: metered + LADDER_FRAMING,
            image_bytes: 0,
            messages: 0,
            upper,
            estimate,
            generous: upper.max(estimate),
            images: 0,
            text_tokens,
            metered,
            bytes,
        }
    }

    /// A whole request, counted afresh by the reference tokenizer.
    pub fn recount(&self, messages: &[Message], schemas: Option<&Text>) -> u64 {
        let each = messages.iter().map(|message| {
            let count = |text: &str| self.tokenizer.recount(text);
            count(message.text())
                + message.tag().map_or(0, |reference| count(&reference.tag()))
                + message.kind().tool().map_or(0, |tool| count(&tool.name))
                + self.framing_and_images(message)
        });
        each.sum::<u64>() + schemas.map_or(0, |text| self.tokenizer.recount(text)) + self.framing
    }

    fn count(&mut self, text: &Text) -> (u64, u64) {
        let (tokenizer, meter) = (self.tokenizer, self.meter);
        let counted = self.texts.entry(text.fingerprint());
        *counted.or_insert_with(|| count_both_ways(tokenizer, meter, text))
    }

    fn count_tag(&mut self, reference: Ref) -> (u64, u64) {
        let (tokenizer, meter) = (self.tokenizer, self.meter);
        let counted = self.tags.entry(reference);
        *counted.or_insert_with(|| count_both_ways(tokenizer, meter, &reference.tag().into()))
    }

    fn count_name(&mut self, name: &str) -> (u64, u64) {
        let (tokenizer, meter) = (self.tokenizer, self.meter);
        let counted = self.texts.entry(xxh3_64(name.as_bytes()));
        *counted.or_insert_with(|| count_both_ways(tokenizer, meter, &name.into()))
    }

    fn framing_and_images(&self, message: &Message) -> u64 {
        self.framing + message.images().iter().map(|image| self.image_tokens(image)).sum::<u64>()
    }

    fn image_tokens(&self, image: &Image) -> u64 {
        match self.images {
            ImageBilling::Pixels => by_pixels(image),
            ImageBilling::Bytes => u64::from(image.bytes).div_ceil(3),
        }
    }
}

/// By the provider, and by the host.
fn count_both_ways(tokenizer: Tokenizer, meter: MeterKind, text: &Text) -> (u64, u64) {
    let tokens = tokenizer.count_text(text);
    (
        tokens,
        if meter == MeterKind::Exact { tokens } else { meter.meter(tokenizer).count_text(text) },
    )
}

fn by_patches(image: &Image) -> u64 {
    (u64::from(image.width.div_ceil(28)) * u64::from(image.height.div_ceil(28))).clamp(85, 1_600)
}

fn by_pixels(image: &Image) -> u64 {
    (u64::from(image.width) * u64::from(image.height) / 750).clamp(1, 1_600)
}
