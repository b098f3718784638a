//! What a reader fills: flat messages, in the order that the model saw them.

use overbrim_kernel::{Kind, Message, Text, Tool};
use overbrim_wire::Format;
use serde_json::{Value, json};

use super::choice::Choice;
use super::log::Lenient;
use super::repairs::{Repair, Repairs};

/// Any content given to it is a string, or parts as one of the wire formats spells them.
#[derive(Default)]
pub(super) struct Conversation {
    pub repairs: Repairs,
    pub choice: Choice,
    schemas: Option<Text>,
    instructions: Vec<Message>,
    /// Each message, in the pieces that it will be joined from.
    messages: Vec<Vec<Message>>,
    /// The place of the latest prompt or result.
    latest_input: Option<usize>,
    /// Context whose place depends on what comes next.
    context: Vec<Message>,
    /// Results that follow the last call of their batch.
    results: Vec<Message>,
}

impl Conversation {
    /// Adds all that a request's body holds.
    pub fn body(&mut self, format: Format, body: &Value) {
        self.flatten(format, body).into_iter().for_each(|message| self.push(message));
    }

    fn flatten(&mut self, format: Format, body: &Value) -> Vec<Message> {
        let reading = format.read(body);
        self.repairs.add(Repair::Stray, reading.strays);
        self.repairs.add(Repair::Skipped, reading.skipped);
        self.repairs.add(Repair::Attachment, reading.attachments);
        self.repairs.add(Repair::NoArguments, reading.calls_without_arguments);
        self.offer(reading.request.schemas);
        reading.request.messages
    }

    /// System text that stands ahead of the history, wherever the log has it.
    pub fn instruct<'a>(&mut self, texts: impl IntoIterator<Item = &'a str>) {
        self.instructions
            .extend(texts.into_iter().map(|text| Message::new("", Kind::System, text)));
    }

    /// The agent's own summary, which is played only where it is all that is left of the start.
    pub fn compaction(&mut self, summary: &Value) {
        if self.is_empty() {
            self.repairs.note(Repair::Injected);
            self.say("user", summary);
        } else {
            self.repairs.note(Repair::Compaction);
        }
    }

    /// A list of tool definitions, in any spelling.
    pub fn tools(&mut self, tools: &Value) {
        self.offer((!tools.items().is_empty()).then(|| tools.text().into()));
    }

    pub fn offer(&mut self, schemas: Option<Text>) {
        self.schemas = schemas.or(self.schemas.take());
    }

    /// A message of OpenAI's chat format, or of Anthropic's.
    pub fn message(&mut self, message: &Value) {
        self.body(Format::Chat, &json!({ "messages": [message] }));
    }

    pub fn say(&mut self, role: &str, content: &Value) {
        if role == "user" || content != "" && !content.items().is_empty() {
            self.message(&json!({ "role": role, "content": content }));
        }
    }

    pub fn reason(&mut self, text: &str, signature: Option<&str>) {
        if !text.is_empty() {
            self.push(Message::new("", Kind::Reasoning(signature.map(Into::into)), text));
        }
    }

    /// `arguments` are an object, or its JSON.
    pub fn call(&mut self, id: &str, name: &str, arguments: &Value) {
        self.repairs.add(Repair::NoArguments, arguments.is_null().into());
        let arguments = if arguments.is_null() { "{}".into() } else { arguments.text() };
        self.push(Message::new("", Kind::ToolCall(Tool::new(name, id)), arguments));
    }

    /// With no `id`, it answers the first call that waits.
    pub fn result(&mut self, id: &str, content: &Value) {
        self.batched_result(id, content);
        self.end_batch();
    }

    /// For logs that keep a result inside its call. It is held back until the calls end.
    pub fn batched_result(&mut self, id: &str, content: &Value) {
        let result = json!({ "role": "tool", "tool_call_id": id, "content": content });
        let read = self.flatten(Format::Chat, &json!({ "messages": [result] }));
        self.results.extend(read);
    }

    pub fn end_batch(&mut self) {
        std::mem::take(&mut self.results).into_iter().for_each(|result| self.place(result));
    }

    /// What the agent put in the user's voice. It joins the prompt or result beside it, and is a
    /// turn only if it alone draws a reply.
    pub fn context(&mut self, content: &Value) {
        let read = self.as_user(content);
        self.context.extend(read);
    }

    /// As `context`, for what never starts a turn. It joins the latest prompt or result.
    pub fn append(&mut self, content: &Value) {
        let read = self.as_user(content);
        self.join_latest(read);
    }

    pub fn push(&mut self, message: Message) {
        if !matches!(message.kind(), Kind::ToolCall(_)) {
            self.end_batch();
        }
        self.place(message);
    }

    /// Whether there is no prompt or result yet.
    pub fn is_empty(&self) -> bool {
        self.latest_input.is_none()
    }

    /// The messages, the tool definitions and the repairs.
    pub fn finish(mut self) -> (Vec<Message>, Option<Text>, Repairs) {
        self.end_batch();
        let context = std::mem::take(&mut self.context);
        self.join_latest(context);
        let messages = self.instructions.into_iter().chain(self.messages.into_iter().map(join));
        (messages.collect(), self.schemas, self.repairs)
    }

    fn as_user(&mut self, content: &Value) -> Vec<Message> {
        self.end_batch();
        let body = json!({ "messages": [{ "role": "user", "content": content }] });
        let mut read = self.flatten(Format::Chat, &body);
        read.retain(super::repair::is_prompt);
        read
    }

    fn place(&mut self, message: Message) {
        let mut pieces = Vec::new();
        match message.kind() {
            Kind::System => {}
            Kind::User => {
                pieces = std::mem::take(&mut self.context);
                self.repairs.add(Repair::Context, pieces.len());
            }
            _ => self.settle_context(),
        }
        pieces.push(message);
        self.add(pieces);
    }

    fn settle_context(&mut self) {
        let context = std::mem::take(&mut self.context);
        let is_idle = self.latest_input.is_none()
            || self.messages.last().is_some_and(|last| *last[0].kind() == Kind::Assistant);
        if is_idle && !context.is_empty() {
            self.repairs.note(Repair::Injected);
            self.add(context);
        } else {
            self.join_latest(context);
        }
    }

    fn join_latest(&mut self, pieces: Vec<Message>) {
        match self.latest_input {
            Some(place) => {
                self.repairs.add(Repair::Context, pieces.len());
                self.messages[place].extend(pieces);
            }
            None => self.context.extend(pieces),
        }
    }

    fn add(&mut self, pieces: Vec<Message>) {
        if matches!(pieces[0].kind(), Kind::User | Kind::ToolResult(_)) {
            self.latest_input = Some(self.messages.len());
        }
        self.messages.push(pieces);
    }
}

/// An image, as a part of some content. One that is only linked to gets an assumed size.
pub(super) fn image(source: &Value) -> Value {
    json!({ "type": "image_url", "image_url": source })
}

/// A file with a media type, as a part of some content.
pub(super) fn file(media_type: &str, source: &Value) -> Value {
    if media_type.starts_with("image") { image(source) } else { json!({ "type": "file" }) }
}

pub(super) fn text(text: impl Into<Value>) -> Value {
    json!({ "type": "text", "text": text.into() })
}

/// What a tool returned, as content. Any JSON but a string is sent as its text.
pub(super) fn output(value: &Value) -> Value {
    value.text().into()
}

fn join(mut pieces: Vec<Message>) -> Message {
    if pieces.len() == 1 {
        return pieces.remove(0);
    }
    let texts: Vec<_> = pieces.iter().map(|piece| piece.text().as_str()).collect();
    let images = pieces.iter().flat_map(Message::images).copied().collect();
    pieces[0].clone().with_text(texts.join("\n")).with_images(images)
}
