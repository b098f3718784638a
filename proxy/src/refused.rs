//! The least that the upstream has refused of a conversation, and when a request may fit after all:
//! it is smaller, as after a rewind, or the upstream may since have been given a larger window.

use overbrim_kernel::Tokens;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::old_reasoning;

/// The whole request is tried again after this many answers, and then after each 512 more.
/// The first refusal may have had a cause that passed, such as what a hosted search added.
const TESTS_AFTER: [u32; 4] = [1, 8, 32, 128];
const LONGEST_WAIT: u32 = 512;

/// Of a request as the client wrote it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Refused {
    /// Without the reasoning of finished turns, which most providers strip.
    text_bytes: usize,
    max_output: Tokens,
    /// The upstream was allowed to shorten it.
    allowed_edits: bool,
    /// Since the first refusal. `None` where the upstream truncates, and a test would lose text.
    answers: Option<u32>,
    /// The refusal may not hold for this request: it has [other settings](crate::routing) or
    /// attachments, or the last one ran a hosted tool, or failed however it was shortened.
    pub is_in_doubt: bool,
}

impl Refused {
    pub fn of(call: &Call) -> Self {
        let request = &call.reading.request;
        let texts = request.messages.iter().map(|message| message.text()).chain(&request.schemas);
        let old_reasoning: usize = old_reasoning::texts(&request.messages).map(|it| it.len()).sum();
        Self {
            text_bytes: texts.map(|text| text.len()).sum::<usize>() - old_reasoning,
            max_output: request.max_output.unwrap_or(0),
            allowed_edits: call.allows_edits(),
            answers: Some(0),
            is_in_doubt: false,
        }
    }

    /// By truncation. No request is taken to fit after that.
    pub fn silently() -> Self {
        Self {
            text_bytes: 0,
            max_output: 0,
            allowed_edits: true,
            answers: None,
            is_in_doubt: false,
        }
    }

    pub fn is_silent(self) -> bool {
        self.answers.is_none()
    }

    pub fn and(self, earlier: Option<Self>) -> Self {
        let earlier = earlier.unwrap_or(self);
        Self {
            text_bytes: self.text_bytes.min(earlier.text_bytes),
            max_output: self.max_output.min(earlier.max_output),
            allowed_edits: self.allowed_edits || earlier.allowed_edits,
            ..earlier
        }
    }

    pub fn count_answer(&mut self) {
        self.answers = self.answers.map(|answers| answers.wrapping_add(1));
    }

    pub fn is_due_for_a_test(self) -> bool {
        let is_due = |it| TESTS_AFTER.contains(&it) || it % LONGEST_WAIT == LONGEST_WAIT - 1;
        self.answers.is_some_and(|answers| self.is_in_doubt || is_due(answers))
    }

    /// Whether `call` has less text, asks for less output, or is the first to allow edits.
    pub fn is_over(self, call: &Call) -> bool {
        let size = Self::of(call);
        size.text_bytes < self.text_bytes
            || size.max_output < self.max_output
            || (size.allowed_edits && !self.allowed_edits)
    }
}
