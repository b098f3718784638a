//! What both ends of the subject protocol share. `docs/protocol.md` describes it.

use std::collections::BTreeMap;

use overbrim_kernel::{Message, Model, Policy, Tags, Text, Usage};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Rejected;
use crate::judge::Features;
use crate::judge::trace::Purpose;
use crate::text::{MeterKind, Tokenizer};

pub const VERSION: u64 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::VariantArray)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Feature {
    Compress,
    Export,
    Ladder,
    Heal,
    Restart,
    Memory,
    #[serde(other)]
    #[cfg_attr(feature = "cli", value(skip))]
    Unknown,
}

impl Features {
    pub fn declared(list: &[Feature]) -> Self {
        Self {
            compress: list.contains(&Feature::Compress),
            export: list.contains(&Feature::Export),
            ladder: list.contains(&Feature::Ladder),
            heal: list.contains(&Feature::Heal),
            restart: list.contains(&Feature::Restart),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Op {
    #[default]
    Hello,
    Turn,
    Accepted,
    Rejected,
    Compress,
    Decompress,
    Page,
    State,
}

/// Any request. Each op has some of the fields, and the rest are left out.
#[serde_with::skip_serializing_none]
#[derive(Debug, Default, Serialize)]
pub struct RequestLine<'a> {
    pub op: Op,
    pub protocol: Option<u64>,
    pub features: Option<&'a [Feature]>,
    pub budget: Option<u64>,
    pub last_input_tokens: Option<Option<u64>>,
    pub overflowed: Option<bool>,
    pub schema_tokens: Option<u64>,
    pub purpose: Option<Purpose>,
    pub model: Option<&'a Model>,
    pub schemas: Option<&'a Text>,
    pub tags: Option<Tags>,
    pub policy: Option<&'a Policy>,
    pub meter: Option<MeterKind>,
    pub tokenizer: Option<Tokenizer>,
    pub exported: Option<&'a str>,
    pub export_failure: Option<&'a str>,
    pub usage: Option<Usage>,
    pub status: Option<u16>,
    pub body: Option<&'a str>,
    pub range: Option<Ends>,
    pub summary: Option<&'a str>,
    pub summary_failure: Option<&'a Rejected>,
    pub id: Option<&'a str>,
    pub text: Option<&'a str>,
    pub offset: Option<usize>,
    pub rehearse: Option<bool>,
    pub state: Option<&'a RawValue>,
    pub kept: Option<usize>,
    pub system: Option<String>,
    pub messages: Option<Messages<'a>>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Messages<'a> {
    Ours(&'a [Message]),
    /// In the subject's `message_format`.
    Theirs(Vec<Value>),
}

/// The first and last message of a range, each by its ref and by its id.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ends {
    pub start: String,
    pub end: String,
    pub start_id: String,
    pub end_id: String,
}

/// A line, whose fields are parsed only when they are asked for. So an unknown one is never an
/// error, and `state` is handed back byte for byte.
pub struct Fields(BTreeMap<String, Box<RawValue>>);

impl Fields {
    pub fn parse(line: &str) -> Result<Self, String> {
        serde_json::from_str(line.trim_start_matches('\u{feff}'))
            .map(Self)
            .map_err(|error| format!("the line is not one JSON object ({error})"))
    }

    pub fn raw(&self, name: &str) -> Option<&RawValue> {
        self.0.get(name).map(|raw| &**raw)
    }

    pub fn take(&mut self, name: &str) -> Option<Box<RawValue>> {
        self.0.remove(name)
    }

    /// `None` for a field that is null or left out.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, String> {
        self.raw(name).map_or(Ok(None), |raw| read(name, raw.get()))
    }

    pub fn need<T: DeserializeOwned>(&self, name: &str) -> Result<T, String> {
        self.get(name)?.ok_or_else(|| format!("`{name}` is missing"))
    }
}

pub fn read<T: DeserializeOwned>(name: &str, json: &str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| format!("`{name}` is not as it should be ({error})"))
}

/// How many messages two lists start with alike.
pub fn shared_start(a: &[Message], b: &[Message]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// The first `kept` of `earlier`, and then `rest`.
pub fn resume(
    earlier: &[Message],
    kept: usize,
    rest: Vec<Message>,
) -> Result<Vec<Message>, String> {
    let start = earlier.get(..kept).ok_or_else(|| {
        format!("`kept` is {kept}, and the last list had {} messages", earlier.len())
    })?;
    Ok(start.iter().cloned().chain(rest).collect())
}
