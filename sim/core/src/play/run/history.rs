//! The conversation as a host holds it: whole, and named in that host's way.

use overbrim_kernel::{ContentIds, Image, Kind, Message, Text, Tool};

use super::Run;
use crate::judge::trace::HistoryChange;
use crate::provider::Summariser;
use crate::scenario::script::{Asides, CLIENT_SUMMARY, Round};
use crate::scenario::{HostKind, Step};

const CLEARED: &str = "[The client cleared this old result.]";

pub(super) struct History {
    messages: Vec<Message>,
    /// A proxy's client sends no ids. An extension numbers its own entries.
    content_ids: Option<ContentIds>,
    entries: usize,
    /// The turns that can be undone or edited: the number of each, and where it starts.
    turns: Vec<(usize, usize)>,
}

impl History {
    pub fn new(host: HostKind) -> Self {
        let content_ids = (host == HostKind::Proxy).then(ContentIds::default);
        Self { messages: Vec::new(), content_ids, entries: 0, turns: Vec::new() }
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn open_turn(&mut self, number: usize) {
        self.turns.push((number, self.messages.len()));
    }

    fn push(&mut self, kind: Kind, text: Text, images: &[Image]) -> Message {
        self.entries += 1;
        let id = match &mut self.content_ids {
            Some(ids) => ids.next(&kind, &text),
            None => format!("e{}", self.entries),
        };
        self.messages.push(Message::new(id, kind, text).with_images(images.to_vec()));
        self.messages[self.messages.len() - 1].clone()
    }

    fn rewind(&mut self, turns: usize) {
        let undone = self.turns.split_off(self.turns.len().saturating_sub(turns));
        if let Some(&(_, start)) = undone.first() {
            self.messages.truncate(start);
        }
    }

    fn edit(&mut self, turn: usize, text: &Text) {
        let start = self.turns.iter().find(|(number, _)| *number == turn).map(|&(_, start)| start);
        let mut of_turn = self.messages.iter_mut().skip(start.unwrap_or(usize::MAX));
        if let Some(user) = of_turn.find(|message| *message.kind() == Kind::User) {
            *user = user.clone().with_text(text.clone());
        }
    }

    fn clear_results(&mut self, kept: usize) {
        let results =
            self.messages.iter_mut().filter(|it| matches!(it.kind(), Kind::ToolResult(_)));
        let is_cleared = |it: &Message| it.text().as_str() == CLEARED && it.images().is_empty();
        for result in results.rev().skip(kept).filter(|it| !is_cleared(it)) {
            *result = result.clone().with_text(CLEARED).with_images(Vec::new());
        }
    }

    fn compact(&mut self) {
        let system = self.messages.iter().take_while(|it| *it.kind() == Kind::System).count();
        let summary = Summariser::unbounded().write(&self.messages.split_off(system));
        self.turns.clear();
        self.push(Kind::User, format!("{CLIENT_SUMMARY}\n{summary}").into(), &[]);
        self.push(Kind::Assistant, "Understood.".into(), &[]);
    }

    /// A proxy names each message by its content, as it now stands.
    fn rename(&mut self) {
        let Some(ids) = &mut self.content_ids else { return };
        *ids = ContentIds::default();
        for message in &mut self.messages {
            let id = ids.next(message.kind(), message.text());
            if id != message.id() {
                *message = Message::new(id, message.kind().clone(), message.text().clone())
                    .with_images(message.images().to_vec());
            }
        }
    }
}

impl Run<'_> {
    pub(super) fn say(&mut self, kind: Kind, text: Text, images: &[Image]) {
        self.recorder.remember(self.host.history.push(kind, text, images));
    }

    /// What the user and the client do to the history before the turn.
    pub(super) fn change_history(&mut self, step: &Step, asides: &Asides) {
        if step.rewind > 0 {
            self.rewrite(HistoryChange::Rewind, |history| history.rewind(step.rewind as usize));
        }
        if let Some((edit, text)) = step.edit.as_ref().zip(asides.edited.as_ref()) {
            self.rewrite(HistoryChange::Edit, |history| history.edit(edit.turn as usize, text));
        }
        if let Some(kept) = step.clear_results {
            self.rewrite(HistoryChange::ClearResults, |history| {
                history.clear_results(kept as usize)
            });
        }
        if step.client_compacts {
            self.rewrite(HistoryChange::ClientCompacts, History::compact);
        }
    }

    fn rewrite(&mut self, change: HistoryChange, make: impl FnOnce(&mut History)) {
        let history = &mut self.host.history;
        make(history);
        history.rename();
        self.recorder.rewrite(history.messages(), change);
        self.model_state.forget_unread_export();
    }

    /// The model's reply, and the results of its calls.
    pub(super) fn reply(&mut self, Round { reasoning, say, calls }: &Round) {
        if let Some(reasoning) = reasoning {
            self.say(Kind::Reasoning(reasoning.signature.clone()), reasoning.text.clone(), &[]);
        }
        if let Some(text) = say {
            self.say(Kind::Assistant, text.clone(), &[]);
        }
        let tools =
            || calls.iter().map(|call| (call, Tool::new(call.name.clone(), call.id.clone())));
        for (call, tool) in tools() {
            self.say(Kind::ToolCall(tool), call.args.clone(), &[]);
        }
        for (call, tool) in tools() {
            self.say(Kind::ToolResult(tool), call.result.clone(), &call.images);
        }
    }
}
