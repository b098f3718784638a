//! The short names by which a model points at messages and blocks.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A name that is neither a message ref such as `m00012` nor a block id such as `b3`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a ref: write m00012 for a message or b3 for a block")]
pub struct BadRef(String);

macro_rules! numbered_name {
    ($(#[$doc:meta])* $name:ident, $prefix:literal, $zeros:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub struct $name(u32);

        impl $name {
            pub(crate) fn at(index: usize) -> Self {
                Self(index as u32 + 1)
            }

            pub(crate) fn index(self) -> usize {
                self.0 as usize - 1
            }

            /// Its number, counting from 1.
            pub fn number(self) -> u32 {
                self.0
            }

            /// Each tag and marker has a name, and `write!` pads a character at a time.
            fn parts(self, digits: &mut itoa::Buffer) -> [&str; 2] {
                let (padded, digits) = (concat!($prefix, $zeros), digits.format(self.0));
                [&padded[..padded.len().saturating_sub(digits.len()).max(1)], digits]
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.parts(&mut itoa::Buffer::new()).into_iter().try_for_each(|it| f.write_str(it))
            }
        }

        impl FromStr for $name {
            type Err = BadRef;

            fn from_str(name: &str) -> Result<Self, BadRef> {
                let digits = name.trim().strip_prefix([$prefix, $prefix.to_ascii_uppercase()]);
                let number = digits.and_then(|digits| digits.parse().ok());
                number.filter(|&n| n > 0).map(Self).ok_or_else(|| BadRef(name.chars().take(40).collect()))
            }
        }

        impl TryFrom<String> for $name {
            type Error = BadRef;

            fn try_from(name: String) -> Result<Self, BadRef> {
                name.parse()
            }
        }

        impl From<$name> for String {
            fn from(name: $name) -> Self {
                name.parts(&mut itoa::Buffer::new()).concat()
            }
        }
    };
}

numbered_name!(
    /// A message's permanent name, such as `m00012`. Refs grow past five digits when needed.
    Ref, 'm', "00000"
);
numbered_name!(
    /// A compressed block's name, such as `b3`.
    BlockId, 'b', "0"
);

impl Ref {
    /// The tag that a host sends ahead of the message, as a content part of its own.
    pub fn tag(self) -> String {
        let mut digits = itoa::Buffer::new();
        let [start, digits] = self.parts(&mut digits);
        ["[", start, digits, "]"].concat()
    }

    pub(crate) fn push_to(self, text: &mut String) {
        text.extend(self.parts(&mut itoa::Buffer::new()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ref_is_padded_to_five_digits_and_grows_past_them() {
        let names = [1, 12, 99_999, 100_000, 1_234_567].map(|number| Ref(number).to_string());
        assert_eq!(names, ["m00001", "m00012", "m99999", "m100000", "m1234567"]);
        assert_eq!([1, 120].map(|number| BlockId(number).to_string()), ["b1", "b120"]);
    }
}
