//! The proxy's other clients. Nothing that happens to them is judged, only what they leave behind.

use overbrim_kernel::{Kind, Message};
use overbrim_proxy::{Effect, Purpose};

use super::ProxyDriver;
use super::upstream::{self, Answer};
use crate::play::subject::Turn;
use crate::scenario::OtherClient;
use crate::text::{Size, TextKind, Tokenizer, with_canaries};

const TOKENS: u64 = 40;

impl ProxyDriver {
    /// The proxy holds to a refusal only once it has come again, so a stranger asks twice.
    pub(super) fn let_other_ask(&mut self, other: OtherClient, ask: &Turn) {
        self.let_other_ask_once(other, ask);
        if other == OtherClient::Stranger {
            self.let_other_ask_once(other, ask);
        }
    }

    /// The other client has the history up to the user's newest message, and goes on by itself.
    fn let_other_ask_once(&mut self, other: OtherClient, ask: &Turn) {
        let shared =
            ask.messages.iter().rposition(|it| !matches!(it.kind(), Kind::User | Kind::System));
        let Some(shared) = shared.filter(|&last| *ask.messages[last].kind() == Kind::Assistant)
        else {
            return;
        };
        let own = [Kind::User, Kind::Assistant, Kind::User]
            .map(|kind| Message::new("", kind, self.private_text()));
        let history = [&ask.messages[..=shared], &own].concat();
        let key = if other == OtherClient::Fork { super::KEY } else { "stranger" };
        let Some(mut call) = self.open_call(key, &Turn { messages: &history, ..*ask }) else {
            return;
        };
        let most_bytes = call.asked.bytes.len() * 3 / 4;
        while let Effect::Send(outgoing) = call.exchange.next() {
            let (changed, text) = (call.asked.changed_to(&outgoing.body), self.private_text());
            let request = &changed.as_ref().unwrap_or(&call.asked).reading.request;
            let answer = match (other, outgoing.purpose) {
                // The judge would not know what a fork's summary stands for.
                (OtherClient::Fork, Purpose::Summary) => Answer::Error { status: 403, body: "" },
                (OtherClient::Stranger, _) if outgoing.body.len() > most_bytes => Answer::Error {
                    status: 400,
                    body: "The maximum context length is 1000 tokens.",
                },
                _ => Answer::Text { text: &text, is_cut_off: false, input_tokens: None },
            };
            if upstream::reply(&mut call.exchange, request, answer)
                && outgoing.purpose == Purpose::Turn
            {
                break;
            }
        }
        // A fork may be taken to carry the conversation on, and its cuts then differ from ours.
        self.is_disturbed |= other == OtherClient::Fork;
    }

    fn private_text(&mut self) -> String {
        with_canaries(
            TextKind::Prose,
            Size::Tokens(TOKENS),
            0,
            Tokenizer::O200k,
            &mut self.other_canaries,
        )
    }
}
