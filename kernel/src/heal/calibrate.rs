//! Corrects the meter by reported usage.
//!
//! Usage describes a request that is past, so it is never taken as the size of the next. It is
//! shared out among that request's messages: those measured before keep their size, and the new
//! ones account for the difference. One dense message then does not inflate all the others.

use serde::{Deserialize, Serialize};

use super::truncation::Watch;
use crate::budget::{MAX_TOKENS, bounded, scale};
use crate::state::{Ledger, Pending, Source};
use crate::{Accuracy, Conversation, Meter, State, Tokens};

/// No text is this many times denser than a meter reads. Images can be.
const MAX_DENSITY: Tokens = 8;

/// The input tokens that a provider reported.
///
/// It deserialises from the `usage` object of OpenAI, Anthropic or Gemini, and knows which of them
/// count cached tokens apart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    #[serde(alias = "promptTokenCount", skip_serializing_if = "Option::is_none")]
    prompt_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_read_input_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_creation_input_tokens: Option<Tokens>,
}

impl Usage {
    /// An input figure that includes any cached tokens, as OpenAI's does.
    pub fn total(input: Tokens) -> Self {
        Self { prompt_tokens: Some(input), ..Self::default() }
    }

    /// An input figure with the tokens read from or written to the cache beside it, as Anthropic's.
    pub fn beside_cache(input: Tokens, cached: Tokens) -> Self {
        Self { input_tokens: Some(input), cache_read_input_tokens: Some(cached), ..Self::default() }
    }

    /// The whole input. `None` where the provider left it out or wrote 0.
    pub fn input(self) -> Option<Tokens> {
        let parts =
            [self.input_tokens, self.cache_read_input_tokens, self.cache_creation_input_tokens];
        let sum = || parts.into_iter().flatten().fold(0, Tokens::saturating_add);
        Some(self.prompt_tokens.unwrap_or_else(sum).min(MAX_TOKENS)).filter(|&input| input > 0)
    }
}

/// What a message was found to take, when the meter read it as `metered`: that reading,
/// the finding, and whether it had images.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Gauge(
    #[serde(deserialize_with = "bounded")] Tokens,
    #[serde(deserialize_with = "bounded")] Tokens,
    bool,
);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Calibration {
    /// The model and the meter that the gauges were taken with.
    taken_with: (String, String),
    /// Thousandths added to the reading of text that has not been measured.
    markup: u16,
    pub overhead: Option<Gauge>,
    pub watch: Watch,
}

impl Calibration {
    pub fn correct(&self, gauge: Option<Gauge>, metered: Tokens, images: bool) -> Tokens {
        // What images cost says nothing of the text that is left without them.
        match gauge.filter(|gauge| gauge.2 == images) {
            Some(Gauge(then, tokens, _)) if then == metered => tokens,
            Some(Gauge(then, tokens, false)) => {
                scale(metered, tokens, then).min(metered * MAX_DENSITY)
            }
            Some(Gauge(then, tokens, true)) => (tokens + metered).saturating_sub(then).max(1),
            None => metered + metered * Tokens::from(self.markup) / 1_000,
        }
    }
}

impl State {
    /// Forgets what was counted with another meter or measured on another model.
    pub(crate) fn use_meter(&mut self, meter: &dyn Meter, conversation: &Conversation) {
        let Self { ledger, cache } = self;
        let (model, name) = (conversation.model.name.as_str(), meter.name());
        let taken_with = &ledger.calibration.taken_with;
        let remeasure = (taken_with.0.as_str(), taken_with.1.as_str()) != (model, name);
        if remeasure {
            ledger.calibration =
                Calibration { taken_with: (model.into(), name.into()), ..Calibration::default() };
            ledger.entries.iter_mut().for_each(|entry| entry.gauge = None);
            ledger.blocks.iter_mut().for_each(|block| block.gauge = None);
        }
        if (cache.rendering.0.as_str(), cache.rendering.1) != (name, conversation.tags) {
            cache.rendering = (name.into(), conversation.tags);
            cache.message_views.clear();
            cache.block_views.clear();
            cache.schemas = None;
        }
    }
}

/// One part of a request while usage is shared out.
struct Reading {
    metered: Tokens,
    tokens: Tokens,
    fresh: bool,
    images: bool,
}

fn is_fresh(gauge: Option<Gauge>, metered: Tokens) -> bool {
    gauge.is_none_or(|gauge| gauge.0 != metered)
}

/// Scales the readings picked by `among` so that all add up to `reported`, as far as `bounds` let.
fn share_out(
    readings: &mut [Reading],
    reported: Tokens,
    among: impl Fn(&Reading) -> bool,
    bounds: impl Fn(&Reading) -> (Tokens, Tokens),
) {
    let (mut have, all) = readings.iter().fold((0, 0), |(picked, all), reading| {
        (picked + reading.tokens * Tokens::from(among(reading)), all + reading.tokens)
    });
    let mut want = (reported + have).saturating_sub(all);
    if want == have {
        return;
    }
    for reading in readings.iter_mut().filter(|reading| among(reading)) {
        let share = scale(reading.tokens, want, have);
        (have, want) = (have - reading.tokens, want.saturating_sub(share));
        let (least, most) = bounds(reading);
        reading.tokens = share.clamp(least, most.max(least));
    }
}

impl Ledger {
    pub(super) fn calibrate(&mut self, pending: &Pending, reported: Tokens, accuracy: Accuracy) {
        let read = |gauge, metered, likely, images: bool| {
            let fresh = is_fresh(gauge, metered);
            let is_guessed = fresh && likely != metered && !images;
            let tokens =
                if is_guessed { likely } else { self.calibration.correct(gauge, metered, images) };
            Reading { metered, tokens, fresh, images }
        };
        let (overhead, extra) = (pending.overhead, pending.extra);
        let mut readings: Vec<Reading> = (pending.parts.iter())
            .map(|part| read(self.gauge(part.source), part.metered, part.likely, part.images))
            .chain([
                read(self.calibration.overhead, overhead, overhead, false),
                read(None, extra, extra, false),
            ])
            .collect();
        let least = |reading: &Reading| match accuracy {
            Accuracy::Exact if !reading.images => reading.metered,
            _ => reading.metered.div_ceil(20),
        };
        let within =
            |most: Tokens| move |reading: &Reading| (least(reading), reading.metered * most);
        let unbounded = |reading: &Reading| (least(reading), MAX_TOKENS);
        // New images come first: some relays bill them by bytes, at a hundred times the usual price.
        share_out(&mut readings, reported, |reading| reading.fresh && reading.images, unbounded);
        share_out(
            &mut readings,
            reported,
            |reading| reading.fresh && !reading.images,
            within(MAX_DENSITY),
        );
        share_out(&mut readings, reported, |reading| reading.images, unbounded);
        share_out(&mut readings, reported, |_| true, unbounded);

        let mut gauges = readings
            .iter()
            .map(|reading| Some(Gauge(reading.metered, reading.tokens, reading.images)));
        for (part, gauge) in pending.parts.iter().zip(&mut gauges) {
            match part.source {
                Source::Message(reference) => self.entries[reference.index()].gauge = gauge,
                Source::Block(id) => self.blocks[id.index()].gauge = gauge,
            }
        }
        self.calibration.overhead = gauges.next().flatten();
        if accuracy != Accuracy::Exact {
            // Damped, so that a few short messages do not set it.
            let text = || readings.iter().filter(|reading| !reading.images);
            let metered = text().map(|reading| reading.metered).sum::<Tokens>() + 500;
            let tokens = text().map(|reading| reading.tokens).sum::<Tokens>() + 500;
            self.calibration.markup =
                (scale(tokens, 1_000, metered).clamp(1_000, 1_500) - 1_000) as u16;
        }
    }
}
