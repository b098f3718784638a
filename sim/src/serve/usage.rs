//! The token counts that a reply reports.

use overbrim_wire::{Format, Usage};

use super::{Admission, ModelReply};
use crate::provider::{Accepted, Provider, UsageStyle};

pub fn of(
    format: Format,
    provider: &Provider,
    admission: &Admission,
    reply: &ModelReply,
) -> Option<Usage> {
    let (input, prefix) = match admission.answer {
        Ok(Accepted { read, cached, .. }) => (read, cached),
        Err(_) => (admission.tokens, 0),
    };
    let plain = Usage { input, output: reply.tokens(provider.tokenizer), ..Usage::default() };
    let caching = format.profile().caching;
    Some(match (provider.usage, caching.is_apart) {
        (UsageStyle::None, _) => return None,
        (UsageStyle::Zero, _) => Usage::default(),
        (UsageStyle::Summed, _) => {
            Usage { input: admission.summed - (admission.tokens - input), ..plain }
        }
        // The format's own provider, with its rules for what is cached.
        (UsageStyle::Inclusive, false) | (UsageStyle::Exclusive, true) => {
            let cached = caching.of(prefix);
            let written = caching.of(admission.marked.min(input)).saturating_sub(cached);
            Usage { cached, written, ..plain }
        }
        // Another server that speaks the format, and counts the other way.
        (UsageStyle::Inclusive, true) => plain,
        (UsageStyle::Exclusive, false) => Usage { input: input - prefix, cached: prefix, ..plain },
    })
}
