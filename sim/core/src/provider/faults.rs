//! Errors that have nothing to do with the request.

use serde::{Deserialize, Serialize};

use super::{Cause, Rejection};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Fault {
    Throttle,
    /// A throttle that is worded like an overflow.
    TokenThrottle,
    EmptyThrottle,
    Overloaded,
    ServerError,
    BrokenStream,
    EmptyBadRequest,
    Unauthorized,
}

impl Fault {
    /// Whether a client cannot tell it from an overflow.
    pub fn gives_no_reason(self) -> bool {
        matches!(self, Self::ServerError | Self::BrokenStream | Self::EmptyBadRequest)
    }

    pub fn rejection(self, tokens: u64) -> Rejection {
        let reject =
            |status, code, message: &str| Rejection::new(Cause::Fault(self), status, code, message);
        match self {
            Self::Throttle => {
                reject(429, "rate_limit_exceeded", "Rate limit reached. Try again in 2s.")
            }
            Self::TokenThrottle => reject(
                429,
                "throttled",
                &format!(
                    "Too many tokens: limit {} per minute, requested {tokens}. Please wait before trying again.",
                    tokens * 2
                ),
            ),
            Self::EmptyThrottle => Rejection::raw(Cause::Fault(self), 429, String::new()),
            Self::Overloaded => reject(529, "overloaded_error", "Overloaded"),
            Self::ServerError => reject(500, "server_error", "Internal server error"),
            Self::BrokenStream => Rejection::raw(Cause::Fault(self), 200, String::new()),
            Self::EmptyBadRequest => Rejection::raw(Cause::Fault(self), 400, String::new()),
            Self::Unauthorized => reject(401, "invalid_api_key", "Incorrect API key provided."),
        }
    }
}
