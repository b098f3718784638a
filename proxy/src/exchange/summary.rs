//! Takes the reply to a request for a summary, and logs what became of it.

use overbrim_kernel::SummaryRequest;

use super::{Exchange, Stage, conversation};
use crate::reply::{Answer, Complaint, Verdict, after_reasoning};

impl Exchange {
    /// The kernel's other means remain, so a summary that fails is no error.
    pub(super) fn summarised(&mut self, request: &SummaryRequest, verdict: Verdict) -> Stage {
        let (text, usage) = match verdict {
            Verdict::Answered(Answer { usage: Some(usage), .. })
                if self.lease.session.was_truncated(request, usage) =>
            {
                (Err("by its usage, the upstream dropped some of the request".into()), Some(usage))
            }
            // Some servers call a reply complete, though it ran into the limit.
            Verdict::Answered(Answer { usage, output_tokens, shortfall: None, .. })
                if self.call.reading.request.max_output.is_some()
                    && output_tokens == request.max_output =>
            {
                (Err("the reply took all of the output that was asked for".into()), usage)
            }
            Verdict::Answered(Answer { text, usage, shortfall, .. }) => {
                (shortfall.map_or_else(|| Ok(after_reasoning(&text).to_owned()), Err), usage)
            }
            Verdict::Rejected(Complaint { status, .. }) => {
                (Err(format!("the upstream refused it, with status {status}")), None)
            }
            Verdict::Lost(reason) => (Err(reason), None),
        };
        let conversation = conversation(&self.call, &self.model, &self.protections);
        let block = self.lease.session.summarised(&conversation, request, text.as_deref().ok());
        let outcome = match (block, text) {
            (Some(block), _) => format!("summarised {} messages", block.covered.len()),
            (None, Ok(_)) => {
                "the summary was not taken: it was empty, a refusal, or no shorter".into()
            }
            (None, Err(reason)) => format!("no summary: {reason}"),
        };
        let paid = usage.and_then(|usage| usage.input());
        let paid = paid.map(|tokens| format!("; the request for it took {tokens} tokens"));
        self.lease.note(format_args!("{outcome}{}", paid.unwrap_or_default()));
        Stage::Planning
    }
}
