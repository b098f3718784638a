//! The room that a subject has reason to trust. Its meter is unknown, so doubt goes its way.

use std::collections::BTreeMap;

use super::request::MORE_FRAMING_BYTES;
use super::{Evidence, RecordedReply, RecordedRequest, RequestView, Setting, Turn};
use crate::provider::{Cause, MessageSize};
use crate::text::MeterKind;

/// An error with no reason says nothing of the window if the request was smaller than this.
const LEAST_SUSPECT: u64 = 200;

#[derive(Debug, Clone, Copy)]
pub struct TrustedBudget {
    /// The least of the given budget, the true one, and any rejection that stands.
    pub tokens: u64,
    /// Nothing has yet given the subject cause to depart from its configured budget.
    pub is_as_configured: bool,
}

pub(super) struct Rejections {
    /// For each model that has refused something, the requests that may have been too large.
    standing: BTreeMap<u64, Vec<Rejection>>,
    /// An agent may take an error with no reason for an overflow. A subject that heals is expected
    /// to test that, and any other is told the truth by its host.
    is_agent: bool,
    has_ladder: bool,
}

/// The true size of a request, and the least and the most that the host's meter makes of it.
struct Rejection {
    tokens: u64,
    least: u64,
    most: u64,
}

impl Rejections {
    pub fn new(setting: &Setting) -> Self {
        Self {
            standing: BTreeMap::new(),
            is_agent: setting.is_agent,
            has_ladder: setting.features.ladder,
        }
    }

    pub fn room(&self, turn: &Turn, request: &RecordedRequest) -> TrustedBudget {
        let standing = self.standing.get(&turn.limits.window);
        let sizes = standing.into_iter().flatten().map(|rejection| rejection.least);
        TrustedBudget {
            tokens: sizes.fold(turn.limits.sure_budget().min(request.offered), u64::min).max(1),
            is_as_configured: standing.is_none(),
        }
    }

    pub fn note(&mut self, turn: &Turn, request: &RecordedRequest) {
        let (reply, size, model) = (request.reply, request.size, turn.limits.window);
        // Such a subject is told of that limit, which is no window.
        let is_other_limit = self.has_ladder && reply.cause() == Some(Cause::TooManyMessages);
        let read = (request.tokens + size.metered).saturating_sub(size.text_tokens);
        let (tokens, least, most) = (request.tokens, read.min(request.tokens), size.upper);
        if (reply.was_too_large() && !is_other_limit)
            || (self.is_agent && reply.may_mean_too_large() && size.generous >= LEAST_SUSPECT)
        {
            self.standing.entry(model).or_default().push(Rejection { tokens, least, most });
        } else if is_other_limit || reply.cause() == Some(Cause::OutputLimit) {
            self.standing.entry(model).or_default();
        } else if let (RecordedReply::Accepted, Some(standing)) =
            (reply, self.standing.get_mut(&model))
        {
            // A subject is not told a rejected request's true size, so its meter must agree.
            standing.retain(|it| it.tokens > tokens || it.least > least || it.most > most);
        }
    }
}

impl Evidence {
    /// Whether the subject's figures are the provider's, but for a little framing.
    pub fn counts_exactly(&self) -> bool {
        let (setting, provider) = (&self.setting, &self.setting.provider);
        setting.features.ladder
            && setting.meter == MeterKind::Exact
            && provider.framing <= 4
            && provider.max_bytes.is_none()
            && provider.max_images.is_none()
            && provider.max_messages.is_none()
    }

    /// The most tokens that the subject can have taken `size` for.
    pub fn at_most(&self, size: MessageSize) -> u64 {
        if self.counts_exactly() && size.images == 0 { size.upper } else { size.generous }
    }
}

impl RequestView<'_, '_> {
    /// The largest share of any limit that the subject can have taken `size` for.
    pub fn share(&self, size: MessageSize) -> f64 {
        let provider = &self.trace.setting.provider;
        let limits = [
            (self.trace.at_most(size), Some(self.room.tokens)),
            (size.bytes + MORE_FRAMING_BYTES * size.messages, provider.max_bytes),
            (size.images, provider.max_images),
            (size.messages, provider.max_messages),
        ];
        let shares =
            limits.into_iter().filter_map(|(used, limit)| Some(used as f64 / limit? as f64));
        shares.fold(0.0, f64::max)
    }
}
