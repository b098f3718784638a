//! Messages, and their JSON form.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Ref, Text};

/// Starts the id of every message that the kernel adds.
pub(crate) const KERNEL_ID_PREFIX: &str = "overbrim:";
const USUAL_ID_BYTES: usize = 24;

/// One message of a conversation. Cloning is one reference count.
///
/// As JSON it is `{"id", "role", "kind", "text"}`, with `tool_name`, `tool_call_id`, `signature`,
/// `images` and `tag` where they apply.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Json", try_from = "Json")]
pub struct Message(Arc<Parts>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Parts {
    id: Arc<str>,
    kind: Kind,
    text: Text,
    images: Vec<Image>,
    tag: Option<Ref>,
}

/// Who says a message, and what it is.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Instructions. Those that open the history are never edited.
    System,
    /// The user's words.
    User,
    /// The model's words.
    Assistant,
    /// The model's reasoning, with the provider's signature if it has one. Kept or dropped whole.
    Reasoning(Option<Arc<str>>),
    /// A tool call. The text is its JSON arguments.
    ToolCall(Tool),
    /// What a tool returned.
    ToolResult(Tool),
}

/// What ties a call to its result.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tool {
    /// The tool's name.
    pub name: Arc<str>,
    /// The id that a call and its result share.
    pub call_id: Arc<str>,
}

/// An image that travels with a message. The host keeps the pixels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// Width in pixels.
    pub width: u32,
    /// Height in pixels.
    pub height: u32,
    /// Its size in the request body.
    pub bytes: u32,
}

impl Image {
    /// What so many bytes of images cost where a relay bills them as text.
    pub fn tokens_as_text(bytes: u64) -> u64 {
        bytes / 3
    }
}

impl Tool {
    /// Names a call, or the result of that call.
    pub fn new(name: impl Into<Arc<str>>, call_id: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), call_id: call_id.into() }
    }
}

impl Image {
    /// An image of `width` by `height` pixels that takes `bytes` in the request body.
    pub fn new(width: u32, height: u32, bytes: u32) -> Self {
        Self { width, height, bytes }
    }
}

impl Kind {
    /// The tool of a call or a result.
    pub fn tool(&self) -> Option<&Tool> {
        match self {
            Self::ToolCall(tool) | Self::ToolResult(tool) => Some(tool),
            _ => None,
        }
    }

    /// Who speaks.
    pub fn role(&self) -> Role {
        match self {
            Self::System => Role::System,
            Self::User => Role::User,
            Self::Assistant | Self::Reasoning(_) | Self::ToolCall(_) => Role::Assistant,
            Self::ToolResult(_) => Role::Tool,
        }
    }

    /// One word for people: `system`, `user`, `assistant`, `reasoning`, `call` or `result`.
    pub fn label(&self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Reasoning(_) => "reasoning",
            Self::ToolCall(_) => "call",
            Self::ToolResult(_) => "result",
        }
    }
}

/// Who speaks in a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The host's instructions.
    System,
    /// The user.
    User,
    /// The model.
    Assistant,
    /// A tool.
    Tool,
}

impl Message {
    /// These two kinds of the kernel's own messages are made afresh for each request.
    pub(crate) const NUDGE_ID: &str = "overbrim:nudge";
    pub(crate) const FILLER_ID: &str = "overbrim:filler:";

    /// A message. Its `id` must stay the same from turn to turn; see [`ContentIds`] if you have none.
    pub fn new(id: impl Into<Arc<str>>, kind: Kind, text: impl Into<Text>) -> Self {
        let (id, text) = (id.into(), text.into());
        Self(Arc::new(Parts { id, kind, text, images: Vec::new(), tag: None }))
    }

    /// The host's name for it. Messages that the kernel adds have ids that start with `overbrim:`.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// What it is.
    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    /// Its text, or a call's JSON arguments.
    pub fn text(&self) -> &Text {
        &self.0.text
    }

    /// The images that travel with it.
    pub fn images(&self) -> &[Image] {
        &self.0.images
    }

    /// On an outgoing message, the ref whose [`Ref::tag`] goes ahead of it.
    pub fn tag(&self) -> Option<Ref> {
        self.0.tag
    }

    /// The text to send: with its [tag](Self::tag) on a line ahead of it, unless it is a call's
    /// arguments, which have to stay JSON.
    pub fn tagged_text(&self) -> Cow<'_, str> {
        match self.tag().filter(|_| !matches!(self.kind(), Kind::ToolCall(_))) {
            Some(reference) => format!("{}\n{}", reference.tag(), self.text()).into(),
            None => self.text().as_str().into(),
        }
    }

    /// The same message with other text.
    pub fn with_text(mut self, text: impl Into<Text>) -> Self {
        Arc::make_mut(&mut self.0).text = text.into();
        self
    }

    /// The same message with these images.
    pub fn with_images(mut self, images: Vec<Image>) -> Self {
        Arc::make_mut(&mut self.0).images = images;
        self
    }

    /// The kernel put it between two messages of one role, for a strict chat template.
    pub fn is_filler(&self) -> bool {
        self.id().starts_with(Self::FILLER_ID)
    }

    pub(crate) fn shared_id(&self) -> Arc<str> {
        self.0.id.clone()
    }

    /// A message of the kernel's own. It speaks as the user, since few providers take system text
    /// in mid-conversation, and a model's summary should not gain that authority.
    pub(crate) fn added(name: impl std::fmt::Display, text: impl Into<Text>) -> Self {
        Self::new(format!("{KERNEL_ID_PREFIX}{name}"), Kind::User, text)
    }

    pub(crate) fn with_tag(mut self, tag: Option<Ref>) -> Self {
        if self.tag() != tag {
            Arc::make_mut(&mut self.0).tag = tag;
        }
        self
    }
}

/// Changes whenever a message's kind, call id, text or images do. It has 52 bits, so that it
/// survives a trip through JavaScript.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Digest(pub u64);

impl Digest {
    pub fn of(message: &Message) -> Self {
        Self(fingerprint(message.kind(), message.text(), message.images()) >> 12)
    }

    pub fn is_none(&self) -> bool {
        self.0 == 0
    }
}

fn fingerprint(kind: &Kind, text: &Text, images: &[Image]) -> u64 {
    let call_id = kind.tool().map_or("", |tool| &tool.call_id);
    let mut bytes =
        [kind.label().as_bytes(), &text.fingerprint().to_le_bytes(), call_id.as_bytes()].concat();
    let figures = images.iter().flat_map(|image| [image.width, image.height, image.bytes]);
    bytes.extend(figures.flat_map(u32::to_le_bytes));
    xxh3_64(&bytes)
}

/// Derives ids from content, for a proxy whose client sends none.
///
/// Feed it the history in order. Equal texts recur, so each repeat gets an id of its own.
#[derive(Debug, Clone, Default)]
pub struct ContentIds {
    seen: FxHashMap<u64, u32>,
}

impl ContentIds {
    /// The id of the next message in the history.
    pub fn next(&mut self, kind: &Kind, text: &Text) -> String {
        let content = fingerprint(kind, text, &[]);
        let occurrence = self.seen.entry(content).or_default();
        *occurrence += 1;
        let mut id = String::with_capacity(USUAL_ID_BYTES);
        let _ = write!(id, "{content:016x}-{occurrence}");
        id
    }
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "a message object with id, role, kind and text")]
struct Json {
    #[serde(default)]
    id: Arc<str>,
    role: Role,
    kind: Option<JsonKind>,
    text: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_name: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    images: Vec<Image>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<Ref>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum JsonKind {
    Text,
    Reasoning,
    ToolCall,
    ToolResult,
}

impl From<Message> for Json {
    fn from(message: Message) -> Self {
        let Parts { id, kind, text, images, tag } = Arc::unwrap_or_clone(message.0);
        let (tool_name, tool_call_id) = kind.tool().cloned().map(|t| (t.name, t.call_id)).unzip();
        let role = kind.role();
        let (kind, signature) = match kind {
            Kind::System | Kind::User | Kind::Assistant => (JsonKind::Text, None),
            Kind::Reasoning(signature) => (JsonKind::Reasoning, signature),
            Kind::ToolCall(_) => (JsonKind::ToolCall, None),
            Kind::ToolResult(_) => (JsonKind::ToolResult, None),
        };
        Self { id, role, kind: Some(kind), text, tool_name, tool_call_id, signature, images, tag }
    }
}

impl TryFrom<Json> for Message {
    type Error = &'static str;

    fn try_from(json: Json) -> Result<Self, Self::Error> {
        let tool = || {
            let call_id = json.tool_call_id.ok_or("a call or a result needs a tool_call_id");
            call_id.map(|id| Tool::new(json.tool_name.unwrap_or_default(), id))
        };
        let kind = match (json.role, json.kind) {
            (Role::System, None | Some(JsonKind::Text)) => Kind::System,
            (Role::User, None | Some(JsonKind::Text)) => Kind::User,
            (Role::Assistant, None | Some(JsonKind::Text)) => Kind::Assistant,
            (Role::Assistant, Some(JsonKind::Reasoning)) => Kind::Reasoning(json.signature),
            (Role::Assistant, Some(JsonKind::ToolCall)) => Kind::ToolCall(tool()?),
            (Role::Tool, None | Some(JsonKind::ToolResult)) => Kind::ToolResult(tool()?),
            _ => {
                return Err("role and kind disagree: reasoning and tool_call need the role \
                            assistant, and tool_result needs the role tool");
            }
        };
        let Json { id, text, images, tag, .. } = json;
        Ok(Self(Arc::new(Parts { id, kind, text, images, tag })))
    }
}
