//! How the provider behind each format behaves, unless a user says otherwise.

use overbrim_kernel::Output;
use overbrim_wire::{Format, OutputRule};
use serde::Deserialize;
use serde_json::Value;

use crate::provider::{Overflow, Provider, UsageStyle};

impl Provider {
    /// Takes the way of `format`'s own provider for each setting that was left at its default.
    pub fn with_defaults_of(mut self, format: Format) -> Self {
        let profile = format.profile();
        if self.overflow == Overflow::default() {
            let style = Value::from(profile.overflow);
            self.overflow = Overflow::deserialize(style).expect("a format names a style");
        }
        if self.output == Output::default() {
            let is_reserved = profile.output == OutputRule::Reserved;
            self.output = if is_reserved { Output::Shared } else { Output::Separate };
        }
        if self.usage == UsageStyle::default() && profile.caching.is_apart {
            self.usage = UsageStyle::Exclusive;
        }
        self
    }
}
