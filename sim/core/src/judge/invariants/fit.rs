//! Whether a turn could have been answered, and who fell short if it was not.

use crate::judge::trace::{Ending, Evidence, RecordedRequest, Turn};
use crate::provider::MessageSize;

/// Room for a note, tags and framing beside what must be sent.
pub const MARGIN: MessageSize = MessageSize {
    tokens: 160,
    text_tokens: 160,
    metered: 160,
    weight: 160,
    upper: 160,
    estimate: 160,
    generous: 160,
    bytes: 512,
    images: 0,
    image_bytes: 0,
    messages: 3,
};

/// What a meter may add to each message, for a tag and framing of its own.
pub const TAG: MessageSize = MessageSize {
    tokens: 0,
    text_tokens: 0,
    metered: 0,
    weight: 0,
    upper: 8,
    estimate: 0,
    generous: 8,
    bytes: 16,
    images: 0,
    image_bytes: 0,
    messages: 0,
};

/// The system text, the schemas and the user's last message together.
pub fn required(trace: &Evidence, turn: &Turn) -> MessageSize {
    trace.overhead + turn.required
}

/// Whether some request for this turn would surely be accepted.
pub fn can_fit(trace: &Evidence, turn: &Turn) -> bool {
    is_sure_to_fit(trace, turn, required(trace, turn))
}

/// The same at the time of `request`, whose prompt the user may have followed with a shorter one.
pub fn could_fit(trace: &Evidence, turn: &Turn, request: &RecordedRequest) -> bool {
    let prompt = |request: &RecordedRequest| trace.history[request.prompt].size;
    let last = turn.requests().next_back().unwrap_or(request);
    is_sure_to_fit(trace, turn, required(trace, turn) + prompt(request) - prompt(last))
}

fn is_sure_to_fit(trace: &Evidence, turn: &Turn, required: MessageSize) -> bool {
    let (size, provider) = (required + MARGIN, &trace.setting.provider);
    size.tokens + 2 * provider.framing <= turn.limits.sure_budget()
        && provider.max_bytes.is_none_or(|limit| size.bytes <= limit)
        && provider.max_images.is_none_or(|limit| size.images <= limit)
        && provider.max_messages.is_none_or(|limit| size.messages <= limit)
}

/// The subject relies on its host for a budget, and kept to that by some usual count.
pub fn kept_to_the_hosts_budget(trace: &Evidence, request: &RecordedRequest) -> bool {
    let relies = !trace.setting.features.heal && !trace.setting.is_agent;
    relies && request.tokens.min(request.size.estimate) <= request.offered
}

/// How the harness fell short in this turn, so that its ending says nothing of the subject.
pub fn shortfall(trace: &Evidence, turn: &Turn) -> Option<String> {
    if turn.shortfall.is_some() || trace.setting.features.heal || trace.setting.is_agent {
        return turn.shortfall.clone();
    }
    let tokens = (required(trace, turn) + MARGIN).tokens;
    match turn.ending {
        _ if !can_fit(trace, turn) => None,
        Ending::CannotFit(_) if turn.most_offered < tokens => Some(format!(
            "the host offered at most {} tokens, and what must be sent takes {tokens}",
            turn.most_offered
        )),
        Ending::Failed(_) => {
            let last =
                turn.requests().next_back().filter(|last| kept_to_the_hosts_budget(trace, last))?;
            let cause = last.reply.cause().filter(|cause| cause.is_size())?.label();
            Some(format!(
                "the host never offered a budget that would have fitted: the subject kept to {} tokens, and the provider still said {cause}",
                last.offered
            ))
        }
        _ => None,
    }
}
