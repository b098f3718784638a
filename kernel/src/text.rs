use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Tokens;
use crate::pre_tokens::pre_tokens;

/// Immutable text that is cheap to clone, and is hashed and measured at most once.
#[derive(Clone, Default)]
pub struct Text(Arc<Shared>);

#[derive(Default)]
struct Shared {
    string: Box<str>,
    fingerprint: OnceLock<u64>,
    char_count: OnceLock<usize>,
    pre_tokens: OnceLock<Tokens>,
    layout: OnceLock<Layout>,
}

/// What an export has to know of a text.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub line_breaks: usize,
    /// In a row.
    pub most_backticks: usize,
}

impl Text {
    /// The text itself.
    pub fn as_str(&self) -> &str {
        &self.0.string
    }

    /// A hash of the bytes, the same on every machine and in every release.
    #[inline]
    pub fn fingerprint(&self) -> u64 {
        *self.0.fingerprint.get_or_init(|| xxhash_rust::xxh3::xxh3_64(self.as_bytes()))
    }

    pub(crate) fn char_count(&self) -> usize {
        *self.0.char_count.get_or_init(|| char_count(self))
    }

    pub(crate) fn pre_tokens(&self) -> Tokens {
        *self.0.pre_tokens.get_or_init(|| pre_tokens(self))
    }

    pub(crate) fn layout(&self) -> Layout {
        *self.0.layout.get_or_init(|| {
            let (mut most_backticks, mut rest) = (0, self.as_str());
            while let Some(start) = memchr::memchr(b'`', rest.as_bytes()) {
                let after = rest[start..].trim_start_matches('`');
                most_backticks = most_backticks.max(rest.len() - start - after.len());
                rest = after;
            }
            let line_breaks = memchr::memchr_iter(b'\n', self.as_bytes()).count();
            Layout { line_breaks, most_backticks }
        })
    }
}

/// Most text is ASCII, which is several times as fast to tell as its characters are to count.
pub(crate) fn char_count(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl From<String> for Text {
    fn from(string: String) -> Self {
        Self(Arc::new(Shared { string: string.into(), ..Shared::default() }))
    }
}

impl From<&str> for Text {
    fn from(string: &str) -> Self {
        string.to_owned().into()
    }
}

impl PartialEq for Text {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.as_str() == other.as_str()
    }
}

impl Eq for Text {}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}
