//! Counts a request, and puts it to the provider.

use overbrim_kernel::{Kind, Message, Role};

use crate::scenario::{MeterKind, Provider};
use crate::wire::Request;
use crate::world::{Load, Pricer, Rejection, rules};

/// What the provider makes of one request.
#[derive(Debug, Clone)]
pub struct Admission {
    pub tokens: u64,
    pub bytes: u64,
    /// The tokens ahead of the model's last reply, which the request before this one sent too.
    pub cached: u64,
    /// The tokens that the model gets to read.
    pub read: Result<u64, Rejection>,
}

/// `bytes` is the size of the request's body.
pub fn admit(provider: &Provider, request: &Request, bytes: u64) -> Admission {
    // A pricer never forgets, so it lives no longer than one request.
    let mut pricer = Pricer::new(provider, MeterKind::Exact);
    let mut tokens = pricer.overhead(request.schemas.as_ref()).tokens;
    let (mut cached, mut in_reply) = (0, false);
    for message in &request.messages {
        let is_reply = message.kind().role() == Role::Assistant;
        if is_reply && !in_reply && provider.cache {
            cached = tokens;
        }
        in_reply = is_reply;
        tokens += pricer.price(message).tokens;
    }
    let messages: Vec<Message> = request.messages.iter().map(with_output).collect();
    let load = Load {
        tokens,
        bytes,
        // No window is this large, and the sum with the input cannot wrap.
        max_output: request.max_output.unwrap_or(0).min(u32::MAX.into()),
        invalid: rules::check(&messages).err(),
        stale_reasoning: false,
    };
    Admission { tokens, bytes, cached, read: provider.admit(&load) }
}

/// Unlike a scenario's, a real tool may print nothing, and providers take that.
fn with_output(message: &Message) -> Message {
    match message.kind() {
        Kind::ToolResult(_) if message.text().trim().is_empty() => message.clone().with_text("-"),
        _ => message.clone(),
    }
}
