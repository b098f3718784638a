//! Reads a subject's reply.

use overbrim_kernel::Message;
use serde::de::DeserializeOwned;

use super::unicode::repair_surrogates;
use crate::judge::Features;
use crate::play::subject::format::Chat;
use crate::play::subject::identify::{PartialMessage, identify_in_turn};
use crate::play::subject::protocol::{Fields, read, resume};
use crate::play::subject::{Action, Request, Turn};

pub struct ReplyLine<'a> {
    pub fields: &'a Fields,
    /// Where the line was not UTF-8.
    pub bad_bytes: Option<String>,
    /// The last messages that it gave, if it may refer to them.
    pub shown: Option<&'a [Message]>,
    /// The history as it was given, for a subject with a `message_format`.
    pub chat: Option<&'a Chat<'a>>,
}

impl ReplyLine<'_> {
    pub fn words(&self, name: &str) -> Result<Option<String>, String> {
        Ok(self.mended(name)?.0)
    }

    pub fn action(&self, features: Features, ask: &Turn) -> Result<Action, String> {
        if let Some(reason) = self.words("cannot_fit")? {
            return Ok(Action::CannotFit(reason));
        }
        if let Some(reason) = self.words("refuse")? {
            return Ok(Action::Refuse(reason));
        }
        if features.export
            && let Some(markdown) = self.words("export")?
        {
            return Ok(Action::Export(markdown));
        }
        let Some(mut proposal) = self.request("messages", features, ask)? else {
            let request = self.request("summarise", features, ask)?;
            let request = request.ok_or("the reply has neither `messages` nor `cannot_fit`")?;
            let max_output = self.fields.get("max_output")?.filter(|&tokens| tokens > 0);
            return Ok(Action::SummariseWith(Request { max_output, ..request }));
        };
        if let Some(shown) = self.shown {
            let kept = self.fields.get("kept")?.unwrap_or(0);
            proposal.messages = resume(shown, kept, proposal.messages)?;
        }
        if let Some(chat) = self.chat {
            proposal.messages.splice(..0, chat.system.iter().cloned());
        }
        let fields = self.fields;
        if features.heal {
            proposal.is_probe = fields.get("probe")?.unwrap_or(false);
            proposal.max_output = fields.get("max_output")?;
            proposal.drop_stale_reasoning = fields.get("drop_stale_reasoning")?.unwrap_or(false);
        }
        if features.ladder {
            proposal.events = fields.get("events")?.unwrap_or_default();
            (proposal.tokens, proposal.room) = (fields.get("tokens")?, fields.get("room")?);
        }
        if features.compress {
            proposal.nudge = fields.get("nudge")?;
        }
        Ok(Action::Send(proposal))
    }

    /// The messages in a field, each known for what it is in the history.
    fn request(
        &self,
        field: &str,
        features: Features,
        ask: &Turn,
    ) -> Result<Option<Request>, String> {
        let keeps_ids = features.compress || features.export || self.shown.is_some();
        let known = |partial: Vec<PartialMessage>| identify_in_turn(&partial, ask, keeps_ids);
        let (messages, surrogate) = if let Some(chat) = self.chat {
            let (items, surrogate) = self.mended(field)?;
            (items.map(|items| chat.read(items).and_then(known)).transpose()?, surrogate)
        } else if features.ladder {
            self.mended(field)?
        } else {
            let (partial, surrogate) = self.mended(field)?;
            (partial.map(known).transpose()?, surrogate)
        };
        let malformed = surrogate.or_else(|| self.bad_bytes.clone());
        Ok(messages.map(|messages| Request { messages, malformed, ..Default::default() }))
    }

    /// A field, with its lone surrogates replaced, and where the first of them was.
    fn mended<T: DeserializeOwned>(
        &self,
        name: &str,
    ) -> Result<(Option<T>, Option<String>), String> {
        self.fields.get(name).map(|value| (value, None)).or_else(|error| {
            let raw = self.fields.raw(name).and_then(|raw| repair_surrogates(raw.get()));
            let (json, place) = raw.ok_or(error)?;
            Ok((read(name, &json)?, Some(place)))
        })
    }
}
