//! What a provider would charge, in units of one uncached input token.

use std::fmt;
use std::iter::Sum;
use std::str::FromStr;

use serde::Serialize;

use crate::judge::trace::{Purpose, RecordedRequest};

const MAX_PRICE: f64 = 1_000.0;

/// The price of a token, as a multiple of that of an uncached input token.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Prices {
    pub cache_read: f64,
    pub cache_write: f64,
    pub output: f64,
}

/// Tokens, by the price that they are charged at.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Billed {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Default for Prices {
    fn default() -> Self {
        Self { cache_read: 0.1, cache_write: 1.25, output: 5.0 }
    }
}

impl fmt::Display for Prices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cache_read, cache_write, output } = self;
        write!(f, "cache_read={cache_read},cache_write={cache_write},output={output}")
    }
}

/// Prices that are left out keep their defaults.
impl FromStr for Prices {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let mut prices = Self::default();
        for item in list.split(',') {
            let (key, ratio) = item.split_once('=').unwrap_or((item, ""));
            let price = match key.trim().to_lowercase().replace('-', "_").as_str() {
                "cache_read" => &mut prices.cache_read,
                "cache_write" => &mut prices.cache_write,
                "output" => &mut prices.output,
                _ => return Err(format!("`{key}` has no price; write as in {}", Self::default())),
            };
            let ratio = ratio.trim().parse().ok().filter(|it| (0.0..=MAX_PRICE).contains(it));
            *price = ratio.ok_or_else(|| {
                format!("write `{key}=N`, in uncached input tokens, from 0 to {MAX_PRICE}")
            })?;
        }
        Ok(prices)
    }
}

impl Prices {
    pub fn cost(&self, billed: Billed) -> f64 {
        billed.input as f64
            + billed.cache_read as f64 * self.cache_read
            + billed.cache_write as f64 * self.cache_write
            + billed.output as f64 * self.output
    }

    /// For a reader who meets a cost.
    pub fn legend(&self) -> String {
        let Self { cache_read, cache_write, output } = self;
        format!(
            "Cost is in uncached input tokens: a cache read is {cache_read}, a cache write \
             {cache_write} and output {output} (--prices)."
        )
    }
}

impl Billed {
    /// The input of a request. A rejected one is free, and nobody pays to cache a summary request,
    /// whose text is about to go.
    pub fn of(request: &RecordedRequest, has_cache: bool) -> Self {
        let (cache_read, fresh) = (request.cached, request.tokens.saturating_sub(request.cached));
        match request.purpose {
            _ if request.reply.cause().is_some() => Self::default(),
            Purpose::Turn if has_cache => {
                Self { cache_read, cache_write: fresh, ..Self::default() }
            }
            _ => Self { cache_read, input: fresh, ..Self::default() },
        }
    }
}

impl Sum for Billed {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            input: a.input + b.input,
            cache_read: a.cache_read + b.cache_read,
            cache_write: a.cache_write + b.cache_write,
            output: a.output + b.output,
        })
    }
}
