//! Counts a request, and puts it to the provider.

use overbrim_kernel::{Kind, Message};
use overbrim_wire::ModelRequest;
use xxhash_rust::xxh3::xxh3_64;

use crate::provider::{
    Accepted, Cause, Counter, Fault, ImageBilling, Prompt, Provider, Rejection, RequestSize,
    SimulatedProvider,
};
use crate::text::MeterKind;

/// What a client is told to wait after a passing fault.
const FAULT_SECONDS: u64 = 2;

/// What the provider makes of one request.
#[derive(Debug, Clone)]
pub struct Admission {
    /// Of the HTTP request, as in its [`LogEntry`](super::LogEntry).
    pub serial: u64,
    pub tokens: u64,
    pub bytes: u64,
    pub answer: Result<Accepted, Rejection>,
    /// The seconds after which a rejected request may pass.
    pub(super) retry_after: Option<u64>,
    /// The tokens of the prefix that the request asks to have cached.
    pub(super) marked: u64,
    /// The tokens of all the requests of its turn.
    pub(super) summed: u64,
}

/// Counts requests for one provider. It never forgets a text, so it serves one HTTP request.
pub struct RequestCounter<'a> {
    provider: &'a Provider,
    counter: Counter,
}

/// The tokens of a request: those ahead of its messages, and those of each message.
pub struct Counted {
    pub head: u64,
    pub messages: Vec<u64>,
}

/// When and how a request came.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub serial: u64,
    /// Of its body, unpacked.
    pub bytes: u64,
    /// In seconds since the server started.
    pub clock: u64,
}

impl<'a> RequestCounter<'a> {
    pub fn new(provider: &'a Provider) -> Self {
        Self { provider, counter: Counter::new(provider, MeterKind::Exact) }
    }

    pub fn count(&mut self, request: &ModelRequest) -> Counted {
        let head = self.counter.overhead(request.schemas.as_ref()).tokens
            + self.provider.tokenizer.count(&request.other_text);
        let messages = request.messages.iter().map(|message| self.message(request, message));
        Counted { head, messages: messages.collect() }
    }

    fn message(&mut self, request: &ModelRequest, message: &Message) -> u64 {
        let is_priced =
            self.provider.images == ImageBilling::Pixels && !message.images().is_empty();
        match request.image_tokens.get(message.id()).filter(|_| is_priced) {
            Some(price) => {
                price + self.counter.size(&message.clone().with_images(Vec::new())).tokens
            }
            None => self.counter.size(message).tokens,
        }
    }
}

impl Counted {
    pub fn tokens(&self) -> u64 {
        self.up_to(self.messages.len())
    }

    pub fn admit(
        &self,
        simulated: &mut SimulatedProvider,
        provider: &Provider,
        request: &ModelRequest,
        Arrival { serial, bytes, clock }: Arrival,
    ) -> Admission {
        let messages = &request.messages;
        let last_mark = request.cache_marks.as_ref().map(|marks| marks.iter().copied().max());
        let needs_tools =
            request.has_tool_choice || messages.iter().any(|it| it.kind().tool().is_some());
        let size = RequestSize {
            lacks_tools: needs_tools && request.schemas.is_none() && !request.is_compaction,
            tokens: self.tokens(),
            bytes,
            images: messages.iter().map(|message| message.images().len() as u64).sum(),
            // No window is this large, and the sum with the input cannot wrap.
            max_output: request.max_output.unwrap_or(0).min(u32::MAX.into()),
            clock,
            uncached: last_mark.flatten().map_or(0, |mark| messages.len() - mark),
            invalid: request.invalid.as_ref().map(|error| error.message.clone()),
            ..RequestSize::default()
        };
        let schemas = request.schemas.as_ref().map(|schemas| schemas.fingerprint());
        let prompt = Prompt {
            head: xxh3_64(format!("{:?}", (request.format, &request.model, schemas)).as_bytes()),
            head_tokens: self.head,
            messages,
            tokens_at: &|place| self.messages[place],
        };
        // Where marks are needed and there is none, nothing is cached.
        let cache = provider.cache && last_mark != Some(None);
        let answer = simulated.receive(&Provider { cache, ..provider.clone() }, &size, &prompt);
        let retry_after = match answer.as_ref().map_err(|rejection| rejection.cause) {
            Err(Cause::AllowanceUsed) => {
                provider.tokens_per_minute.map(|limit| simulated.wait(limit, &size))
            }
            Err(Cause::Fault(Fault::Throttle | Fault::TokenThrottle)) => Some(FAULT_SECONDS),
            _ => None,
        };
        let marked = last_mark.flatten().filter(|_| cache).map_or(0, |mark| self.up_to(mark));
        let summed = self.summed(messages);
        Admission { serial, tokens: size.tokens, bytes, answer, retry_after, marked, summed }
    }

    fn up_to(&self, end: usize) -> u64 {
        self.head + self.messages[..end].iter().sum::<u64>()
    }

    /// Conversations arrive mixed, so a turn's earlier requests are read off its history: one
    /// ended with the user's message, and one with each batch of results.
    fn summed(&self, messages: &[Message]) -> u64 {
        let is_result =
            |at: usize| messages.get(at).is_some_and(|it| matches!(it.kind(), Kind::ToolResult(_)));
        let prompt = messages.iter().rposition(|message| *message.kind() == Kind::User);
        let (mut sum, mut so_far) = (0, self.head);
        for (at, tokens) in self.messages.iter().enumerate() {
            so_far += tokens;
            let ends_batch = Some(at) > prompt && is_result(at) && !is_result(at + 1);
            if at + 1 < messages.len() && (Some(at) == prompt || ends_batch) {
                sum += so_far;
            }
        }
        sum + so_far
    }
}
