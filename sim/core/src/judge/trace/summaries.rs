//! The summaries that the model wrote, and what each stands for.

use std::sync::Arc;

use overbrim_kernel::Text;

use super::Covered;
use crate::provider::MessageSize;

/// A summary that the subject took.
#[derive(Debug, Clone)]
pub struct Summary {
    /// The id of the message that shows it.
    pub id: Arc<str>,
    pub tier: u8,
    /// The ids of the messages and summaries that it replaces.
    pub covered: Vec<String>,
    pub is_full: bool,
}

#[derive(Debug, Clone)]
pub struct ModelSummary {
    /// The number of the subject's own request for it. `None` if the model wrote it in a tool call.
    pub request: Option<usize>,
    pub text: Text,
    pub size: MessageSize,
    /// The model was stopped for length.
    pub is_cut_off: bool,
    /// What its request showed the model, through earlier summaries too, in the order of recording.
    pub covers: Vec<Covered>,
}

impl ModelSummary {
    pub fn was_shown_whole(&self, origin: usize) -> bool {
        self.covers
            .binary_search_by_key(&origin, |it| it.origin)
            .is_ok_and(|at| self.covers[at].is_intact)
    }
}
