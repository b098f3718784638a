//! The `[proxy]` section, with which a scenario is played through our real proxy.

use overbrim_kernel::Output;
use overbrim_wire::{Format, OutputRule};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::VariantArray;

use super::{Expect, Scenario, TextSpec};
use crate::text::MeterKind;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProxySettings {
    pub wires: Vec<Wire>,
    /// The client asks for its replies as streams.
    pub stream: bool,
    /// The client's requests have more in them than text: see the manual.
    pub shapes: bool,
    /// Who else uses the proxy, ahead of every third turn.
    pub others: Vec<OtherClient>,
    /// The proxy is killed, and the disk loses power, in the middle of each of these writes.
    pub kills: Vec<u32>,
}

impl Default for ProxySettings {
    fn default() -> Self {
        let (others, kills) = Default::default();
        Self { wires: Wire::VARIANTS.into(), stream: false, shapes: false, others, kills }
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Wire {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

/// Each sends the same history, and then words of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum OtherClient {
    /// It has another key, under which the window is smaller.
    Stranger,
    /// It has the same key.
    Fork,
}

impl Wire {
    pub fn format(self) -> Format {
        match self {
            Self::Chat => Format::Chat,
            Self::Responses => Format::Responses,
            Self::Anthropic => Format::Anthropic,
            Self::Gemini => Format::Gemini,
        }
    }

    /// Only OpenAI's formats have a place for a system message ahead of the user's.
    pub fn can_carry(self, scenario: &Scenario) -> bool {
        matches!(self, Self::Chat | Self::Responses)
            || scenario.steps.iter().all(|step| step.system.is_none())
    }
}

impl Scenario {
    /// What it expects of our kernel's outcomes and rungs does not bind the proxy.
    pub fn add_proxy(&mut self) {
        if self.proxy.is_none() {
            self.proxy = Some(ProxySettings::default());
            self.expect =
                Expect { keeps: std::mem::take(&mut self.expect.keeps), ..Expect::default() };
            self.steps.iter_mut().for_each(|step| step.outcome = None);
        }
    }

    /// With the beliefs that the proxy has on this wire, and without what only a host of the kernel
    /// can stage.
    pub fn behind_the_proxy(&self, wire: Wire) -> Self {
        let mut scenario = self.clone();
        let is_shared = wire.format().profile().output == OutputRule::Reserved;
        scenario.host.output = Some(if is_shared { Output::Shared } else { Output::Separate });
        (scenario.host.meter, scenario.host.without_tools) = (MeterKind::Estimate, true);
        (scenario.twice, scenario.model.reread) = (false, false);
        scenario.policy.clear();
        scenario.proxy.get_or_insert_default().wires = vec![wire];
        // These formats hold arguments as an object, so the proxy never sees how they were written.
        let calls = scenario.steps.iter_mut().flat_map(|step| &mut step.tools);
        for call in calls.filter(|_| matches!(wire, Wire::Anthropic | Wire::Gemini)) {
            if let TextSpec::Json(written) = &mut call.args {
                let object = serde_json::from_str(written).map(Value::Object);
                *written = object.unwrap_or_else(|_| json!({ "input": written })).to_string();
            }
        }
        if scenario.host.window.is_none() {
            let switches = scenario.steps.iter_mut().filter_map(|step| step.switch.as_mut());
            switches.for_each(|switch| switch.belief = None);
        }
        scenario
    }
}
