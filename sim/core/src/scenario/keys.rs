//! The optional keys of a scenario, which search can leave out for a host that never meets them.

use std::mem::take;
use std::str::FromStr;

use serde::Serialize;
use strum::VariantArray;

use super::{Scenario, Step, TextSpec, ToolSpec};
use crate::provider::{Overflow, Style, UsageStyle};
use crate::text::TextKind;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Key {
    Rewind,
    Edit,
    ClearResults,
    ClientCompacts,
    System,
    Interjection,
    Id,
    /// Arguments as written.
    Args,
    MaxImages,
    TokensPerMinute,
    /// Usage that is zero, or summed.
    Usage,
    LengthStop,
    Rules,
    ControlTokens,
    StackTrace,
    LongWords,
    Keeps,
    Restart,
    Switch,
    Faults,
    FullCompression,
    ExportFails,
    Compress,
    Decompress,
    Reasoning,
    IdChars,
    /// Those in tool results.
    ToolImages,
    Images,
    MaxBytes,
    Twice,
    Parts,
    Commentary,
    MaxMessages,
    WithoutTools,
    Proxy,
}

/// Whether there was anything to clear.
fn clear<T: Default + PartialEq>(value: &mut T) -> bool {
    take(value) != T::default()
}

impl Key {
    /// Unless it asks for them, another subject is not given these.
    pub const OURS_ALONE: [Self; 2] = [Self::Rules, Self::Keeps];

    /// Gives whether the scenario had it.
    pub fn remove(self, scenario: &mut Scenario) -> bool {
        let steps = |scenario: &mut Scenario, remove: fn(&mut Step) -> bool| {
            scenario.steps.iter_mut().map(remove).filter(|&had| had).count() > 0
        };
        let tools = |scenario: &mut Scenario, remove: fn(&mut ToolSpec) -> bool| {
            let tools = scenario.steps.iter_mut().flat_map(|step| &mut step.tools);
            tools.map(remove).filter(|&had| had).count() > 0
        };
        let provider = &mut scenario.provider;
        match self {
            Self::Rewind => steps(scenario, |step| clear(&mut step.rewind)),
            Self::Edit => steps(scenario, |step| clear(&mut step.edit)),
            Self::ClearResults => steps(scenario, |step| clear(&mut step.clear_results)),
            Self::ClientCompacts => steps(scenario, |step| clear(&mut step.client_compacts)),
            Self::System => steps(scenario, |step| clear(&mut step.system)),
            Self::Interjection => steps(scenario, |step| clear(&mut step.interjection)),
            Self::Id => tools(scenario, |tool| clear(&mut tool.id)),
            Self::Args => tools(scenario, |tool| {
                let is_json = matches!(tool.args, TextSpec::Json(_));
                if is_json {
                    tool.args = ToolSpec::default().args;
                }
                is_json
            }),
            Self::MaxImages => clear(&mut provider.max_images),
            Self::TokensPerMinute => clear(&mut provider.tokens_per_minute),
            Self::Usage => {
                matches!(provider.usage, UsageStyle::Zero | UsageStyle::Summed)
                    && clear(&mut provider.usage)
            }
            Self::LengthStop => {
                provider.overflow == Overflow::Named(Style::LengthStop)
                    && clear(&mut provider.overflow)
            }
            Self::Rules => clear(&mut provider.rules),
            Self::ControlTokens => scenario.replace_kind(TextKind::ControlTokens),
            Self::StackTrace => scenario.replace_kind(TextKind::StackTrace),
            Self::LongWords => scenario.replace_kind(TextKind::LongWords),
            Self::Keeps => clear(&mut scenario.expect.keeps),
            Self::Restart => steps(scenario, |step| clear(&mut step.restart)),
            Self::Switch => steps(scenario, |step| clear(&mut step.switch)),
            Self::Faults => steps(scenario, |step| clear(&mut step.faults)),
            Self::FullCompression => steps(scenario, |step| clear(&mut step.full_compression)),
            Self::ExportFails => steps(scenario, |step| clear(&mut step.export_fails)),
            Self::Compress => steps(scenario, |step| clear(&mut step.compress)),
            Self::Decompress => steps(scenario, |step| clear(&mut step.decompress)),
            Self::Reasoning => steps(scenario, |step| clear(&mut step.reasoning)),
            Self::IdChars => tools(scenario, |tool| clear(&mut tool.id_chars)),
            Self::ToolImages => tools(scenario, |tool| clear(&mut tool.images)),
            Self::Images => {
                Self::ToolImages.remove(scenario) | steps(scenario, |step| clear(&mut step.images))
            }
            Self::MaxBytes => clear(&mut provider.max_bytes),
            Self::Twice => clear(&mut scenario.twice),
            Self::MaxMessages => clear(&mut provider.max_messages),
            Self::WithoutTools => clear(&mut scenario.host.without_tools),
            Self::Proxy => clear(&mut scenario.proxy),
            Self::Parts => clear(&mut scenario.host.parts),
            Self::Commentary => steps(scenario, |step| clear(&mut step.commentary)),
        }
    }
}

impl Scenario {
    /// A text that is never said would fail `keeps` whatever the subject does.
    pub fn says_what_it_keeps(&self) -> bool {
        let mut unsaid: Vec<&String> = self.expect.keeps.iter().collect();
        let searched = self.clone().try_each_text(|_, text, _| {
            if let TextSpec::Literal(said) | TextSpec::File(said) = text {
                unsaid.retain(|kept| !said.contains(*kept));
            }
            Ok(())
        });
        searched.is_ok() && unsaid.is_empty()
    }

    /// Makes prose of each text of this kind, and gives whether there was any.
    fn replace_kind(&mut self, unwanted: TextKind) -> bool {
        let mut is_found = false;
        let replaced = self.try_each_text(|_, text, _| {
            if let TextSpec::Generated(kind, _) = text
                && *kind == unwanted
            {
                (*kind, is_found) = (TextKind::Prose, true);
            }
            Ok(())
        });
        replaced.is_ok() && is_found
    }
}

impl FromStr for Key {
    type Err = String;

    /// With or without its section, such as `provider.rules`.
    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.rsplit('.').next().unwrap_or(text).trim().to_lowercase().replace('-', "_");
        let name = if name == "overflow" { Self::LengthStop.to_string() } else { name };
        Self::VARIANTS.iter().copied().find(|key| key.to_string() == name).ok_or_else(|| {
            let names: Vec<String> = Self::VARIANTS.iter().map(Self::to_string).collect();
            format!("there is no such key; write any of {}", names.join(", "))
        })
    }
}
