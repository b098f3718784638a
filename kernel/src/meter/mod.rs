//! Token counters.

mod estimate;

pub use estimate::Estimate;

use crate::text::char_count;
use crate::{Text, Tokens};

/// Counts the tokens of a text. The same text must always give the same count.
///
/// For an exact meter, wrap your tokenizer and return [`Accuracy::Exact`].
pub trait Meter {
    /// The tokens in `text`.
    fn count(&self, text: &str) -> Tokens;

    /// The same count, for the text of a message. A meter that remembers its counts can look this
    /// one up by [`Text::fingerprint`], which is worked out only once.
    fn count_text(&self, text: &Text) -> Tokens {
        self.count(text)
    }

    /// Tells meters apart, so that counts kept from another one are not reused.
    fn name(&self) -> &str;

    /// How far the counts can be trusted.
    fn accuracy(&self) -> Accuracy {
        Accuracy::Rough
    }
}

/// How near a [`Meter`] comes to the provider's count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Accuracy {
    /// It is the provider's tokenizer.
    Exact,
    /// It seldom reads more than 1.35 times the true count.
    Close,
    /// It can be wrong several times over.
    Rough,
}

/// The usual rule of thumb: one token for four characters.
#[derive(Debug, Clone, Copy, Default)]
pub struct CharsOverFour;

impl Meter for CharsOverFour {
    fn count(&self, text: &str) -> Tokens {
        char_count(text).div_ceil(4) as Tokens
    }

    fn count_text(&self, text: &Text) -> Tokens {
        text.char_count().div_ceil(4) as Tokens
    }

    fn name(&self) -> &str {
        "chars/4"
    }
}

macro_rules! meter_behind {
    ($($pointer:ty),*) => {$(
        impl<M: Meter + ?Sized> Meter for $pointer {
            fn count(&self, text: &str) -> Tokens {
                (**self).count(text)
            }

            fn count_text(&self, text: &Text) -> Tokens {
                (**self).count_text(text)
            }

            fn name(&self) -> &str {
                (**self).name()
            }

            fn accuracy(&self) -> Accuracy {
                (**self).accuracy()
            }
        }
    )*};
}

meter_behind!(&M, Box<M>);
