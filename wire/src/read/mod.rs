//! Request bodies, read into flat messages.
//!
//! One pass serves every use. It reads on past any fault and keeps all the text that it finds, as
//! a log needs. It notes where each message stands, so that a proxy can patch the body. And it
//! remembers the first fault, which is what a provider answers with.

mod content;
mod fault;
mod fields;
pub(crate) mod image;
mod node;
mod pairing;
mod path;
mod reader;
mod server_calls;
mod tools;

use std::collections::{BTreeMap, BTreeSet};

use overbrim_kernel::Protection;
use serde_json::Value;

pub(crate) use self::content::Run;
pub use self::fault::{Fault, Shape};
pub use self::node::Node;
pub use self::path::Path;
pub use self::reader::Reader;
use crate::{ApiError, Endpoint, Format, ModelRequest, Route};

/// As much of a body as could be read.
#[derive(Debug, Default)]
pub struct Reading {
    pub request: ModelRequest,
    /// One for each of the request's messages.
    pub places: Vec<Place>,
    /// The indices of the messages that the model is not shown, such as those before a compaction.
    pub hidden: BTreeSet<usize>,
    /// How many messages there are up to the end of the provider's last compaction.
    pub compacted: usize,
    /// By the message's id, for those that hold more than their text and images.
    pub protections: BTreeMap<String, Protection>,
    /// The first thing that makes the body malformed.
    pub fault: Option<ApiError>,
    /// The first valid feature that is not modelled.
    pub unsupported: Option<String>,
    /// It continues a history that the provider has stored.
    pub is_partial: bool,
    /// The entries of the history that only name an item which the provider has stored.
    pub references: BTreeSet<usize>,
    /// Pieces of unknown shape, kept as text.
    pub strays: usize,
    /// Entries of the history that hold no message.
    pub skipped: usize,
    /// Files and recordings, for which a short note stands.
    pub attachments: usize,
    pub calls_without_arguments: usize,
}

/// Stands in a message's text for a file, a recording or a document that is not text.
pub const ATTACHMENT: &str = "(attachment)";

/// Where a message stands in a body, as JSON pointers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Place {
    /// The values that hold this message and no other.
    pub parts: Vec<String>,
    /// The values that its text was joined from. Arguments and results may be objects.
    pub texts: Vec<String>,
    pub images: Vec<String>,
}

impl Place {
    pub(crate) fn new(part: &Node, text: &Node) -> Self {
        let texts = (!text.is_absent()).then(|| text.pointer()).into_iter().collect();
        Self { texts, ..Self::whole(part) }
    }

    /// For a message whose text cannot be changed in place.
    pub(crate) fn whole(part: &Node) -> Self {
        Self { parts: vec![part.pointer()], ..Self::default() }
    }

    /// Its index in the history. System text that stands beside the history has none.
    pub fn entry(&self) -> Option<usize> {
        let mut steps = self.parts.first()?.split('/').skip(1);
        let key = steps.next()?;
        let is_history = Format::ALL.iter().any(|format| format.profile().history == key);
        is_history.then(|| steps.next().and_then(|index| index.parse().ok()).unwrap_or(0))
    }
}

impl Reading {
    /// Leaves only the messages that the model is shown.
    pub fn drop_hidden(&mut self) {
        let hidden = std::mem::take(&mut self.hidden);
        self.compacted -= hidden.range(..self.compacted).count();
        let mut indices = 0..;
        self.places.retain(|_| indices.next().is_some_and(|index| !hidden.contains(&index)));
        self.request.remove(&hidden);
    }
}

impl Route {
    /// Reads whatever a body holds, however untidy.
    pub fn read(&self, body: &Value) -> Reading {
        let (mut reader, body) = (Reader::new(self), Node::root(body));
        if !body.value.is_object() {
            reader.refuse(ApiError::new(400, "The request body must be a JSON object."));
        }
        self.format.read_into(&mut reader, &body);
        reader.finish()
    }

    /// Reads a body as the provider does, or refuses it in the provider's words.
    pub fn accept(&self, body: &Value) -> Result<ModelRequest, ApiError> {
        let mut reading = self.read(body);
        reading.drop_hidden();
        let unsupported = reading.unsupported.as_deref().map(ApiError::unsupported);
        reading.fault.or(unsupported).map_or(Ok(reading.request), Err)
    }
}

impl Format {
    /// Reads a body that came with no path, as in a log.
    pub fn read(self, body: &Value) -> Reading {
        Route::new(self, Endpoint::Generate).read(body)
    }

    pub fn json(self, body: &[u8]) -> Result<Value, ApiError> {
        serde_json::from_slice(body)
            .map_err(|cause| self.fault(Fault::NotJson(&cause), &Node::root(&Value::Null)))
    }
}
