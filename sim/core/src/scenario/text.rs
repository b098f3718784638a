//! A text in a scenario: a string, a file, or a kind with a size.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_untagged::UntaggedEnumVisitor;

use crate::text::{Size, TextKind};

#[derive(Debug, Clone, PartialEq)]
pub enum TextSpec {
    Literal(String),
    /// Becomes a literal when the scenario is loaded.
    File(String),
    Generated(TextKind, Amount),
    /// The arguments of a call, as written.
    Json(String),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Amount {
    Tokens(u64),
    Chars(u64),
    /// Of the true window that the scenario starts with.
    WindowPct(f64),
}

impl Amount {
    pub fn size(self, window: u64) -> Size {
        match self {
            Self::Tokens(tokens) => Size::Tokens(tokens),
            Self::Chars(chars) => Size::Chars(chars),
            Self::WindowPct(pct) => Size::Tokens((window as f64 * pct / 100.0).ceil() as u64),
        }
    }
}

impl From<&str> for TextSpec {
    fn from(text: &str) -> Self {
        Self::Literal(text.to_owned())
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    file: Option<String>,
    json: Option<String>,
    kind: Option<TextKind>,
    tokens: Option<u64>,
    chars: Option<u64>,
    window_pct: Option<f64>,
}

impl TryFrom<Table> for TextSpec {
    type Error = &'static str;

    fn try_from(table: Table) -> Result<Self, Self::Error> {
        let amount = match (table.tokens, table.chars, table.window_pct) {
            (None, None, None) => None,
            (Some(tokens), None, None) => Some(Amount::Tokens(tokens)),
            (None, Some(chars), None) => Some(Amount::Chars(chars)),
            (None, None, Some(pct)) if pct >= 0.0 && pct.is_finite() => {
                Some(Amount::WindowPct(pct))
            }
            (None, None, Some(_)) => return Err("`window_pct` is out of range; write, say, 50"),
            _ => return Err("a text has one size: keep one of `tokens`, `chars` and `window_pct`"),
        };
        match (table.file, table.json, table.kind, amount) {
            (Some(file), None, None, None) => Ok(Self::File(file)),
            (None, Some(json), None, None) => Ok(Self::Json(json)),
            (_, Some(_), ..) => Err("`json` stands by itself; leave the other keys out"),
            (None, None, kind, Some(amount)) => {
                Ok(Self::Generated(kind.unwrap_or(TextKind::Prose), amount))
            }
            _ => {
                Err("write either `file`, or `kind` with one of `tokens`, `chars` and `window_pct`")
            }
        }
    }
}

impl<'de> Deserialize<'de> for TextSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting("a string, { file = \"path\" } or { kind = \"prose\", tokens = 100 }")
            .string(|text| Ok(text.into()))
            .map(|map| map.deserialize::<Table>()?.try_into().map_err(serde::de::Error::custom))
            .deserialize(deserializer)
    }
}

impl Serialize for TextSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut table = Table::default();
        match *self {
            Self::Literal(ref text) => return serializer.serialize_str(text),
            Self::File(ref file) => table.file = Some(file.clone()),
            Self::Json(ref json) => table.json = Some(json.clone()),
            Self::Generated(kind, amount) => {
                table.kind = Some(kind);
                match amount {
                    Amount::Tokens(tokens) => table.tokens = Some(tokens),
                    Amount::Chars(chars) => table.chars = Some(chars),
                    Amount::WindowPct(pct) => table.window_pct = Some(pct),
                }
            }
        }
        table.serialize(serializer)
    }
}
