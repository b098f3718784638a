//! The list of formats. Each has a folder here, and `openai.rs` holds what two of them share.

mod anthropic;
mod chat;
mod gemini;
mod openai;
mod responses;

use crate::{Relay, Wire};

macro_rules! formats {
    ($($(#[$attribute:meta])* $name:ident => $wire:expr,)+) => {
        /// A provider's wire format. It has the methods of [`Wire`].
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        pub enum Format {
            $($(#[$attribute])* $name,)+
        }

        impl Format {
            pub const ALL: &[Self] = &[$(Self::$name),+];

            pub fn relay(self) -> &'static dyn Relay {
                match self {
                    $(Self::$name => &$wire,)+
                }
            }
        }

        impl std::ops::Deref for Format {
            type Target = dyn Wire;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$name => &$wire,)+
                }
            }
        }
    };
}

formats! {
    #[default]
    Chat => chat::ChatCompletions,
    Responses => responses::Responses,
    Anthropic => anthropic::Messages,
    Gemini => gemini::GenerateContent,
}
