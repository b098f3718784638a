//! The size of a request. It is a function of the request alone, so no reply changes it.

use serde::{Deserialize, Serialize};

use crate::budget::{MAX_TOKENS, each_bounded};
use crate::{Model, Tokens};

/// What a provider may limit. Weight is the meter's reading, with framing and images.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Axis {
    Weight,
    Output,
    Bytes,
    Images,
    Messages,
}

/// A figure for each [`Axis`], in that order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Load(#[serde(deserialize_with = "each_bounded")] pub [u64; 5]);

/// A request that went out.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Sent {
    pub model: Model,
    pub load: Load,
    /// The load of the system text, the schemas, the user's message and a handoff's note.
    pub minimal: Load,
    /// No provider would count fewer tokens for it.
    pub least_tokens: Tokens,
    /// Nor more, unless it bills images as text.
    pub most_tokens: Tokens,
    pub image_bytes: u64,
    /// The tokens of the longest tool result that the cap could shorten.
    pub longest_result: Tokens,
    /// Beside the minimal request's, so many images do not go on a guess: those of a task that the
    /// user has interrupted, or all but those that this request brings back.
    pub spared_images: u64,
    /// Its number of messages, and a hash of them.
    pub shape: (usize, u32),
    /// It holds all of the last request whose usage could be told, and more.
    pub only_adds: bool,
    /// It may then well get the same usage as the last.
    pub is_cut_to_target: bool,
}

impl Sent {
    /// Whether it has more than the minimal request.
    pub fn has_slack(&self, axis: Axis) -> bool {
        self.load.on(axis) > self.minimal.on(axis)
    }
}

impl Default for Load {
    /// As a ceiling, it limits nothing.
    fn default() -> Self {
        Self([MAX_TOKENS; 5])
    }
}

impl Load {
    /// A ceiling that limits nothing else.
    pub fn only(axis: Axis, limit: u64) -> Self {
        Self::default().with(axis, limit)
    }

    pub fn on(self, axis: Axis) -> u64 {
        self.0[axis as usize]
    }

    pub fn with(mut self, axis: Axis, figure: u64) -> Self {
        self.0[axis as usize] = figure.min(MAX_TOKENS);
        self
    }

    pub fn zip(self, other: Self, each: fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|axis| each(self.0[axis], other.0[axis])))
    }

    /// On any axis.
    pub fn exceeds(self, other: Self) -> bool {
        self.zip(other, u64::min) != self
    }
}
