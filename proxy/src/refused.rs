//! The least that the upstream has refused of a conversation. After a rewind, say, a request is
//! smaller than that, and may need none of the summaries and cuts that were made for it.

use overbrim_kernel::Tokens;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::old_reasoning;

/// Of a request as the client wrote it. The default is under every request.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Refused {
    /// Without the reasoning of finished turns, which most providers strip.
    text_bytes: usize,
    max_output: Tokens,
}

impl Refused {
    pub fn of(call: &Call) -> Self {
        let request = &call.reading.request;
        let texts = request.messages.iter().map(|message| message.text()).chain(&request.schemas);
        let old_reasoning: usize = old_reasoning::texts(&request.messages).map(|it| it.len()).sum();
        let text_bytes = texts.map(|text| text.len()).sum::<usize>() - old_reasoning;
        Self { text_bytes, max_output: request.max_output.unwrap_or(0) }
    }

    pub fn and(self, earlier: Option<Self>) -> Self {
        let earlier = earlier.unwrap_or(self);
        Self {
            text_bytes: self.text_bytes.min(earlier.text_bytes),
            max_output: self.max_output.min(earlier.max_output),
        }
    }

    /// Whether `call` has less text, or asks for less output.
    pub fn is_over(self, call: &Call) -> bool {
        let size = Self::of(call);
        size.text_bytes < self.text_bytes || size.max_output < self.max_output
    }
}
