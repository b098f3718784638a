//! What a case for our proxy has besides.

use strum::VariantArray;

use super::choices::Choices;
use crate::scenario::{Key, OtherClient, ProxySettings, Scenario, Wire};

/// Each request costs its whole body, several times over.
const MOST_IMAGE_BYTES: u32 = 20_000;

pub fn settings(choices: &mut Choices) -> ProxySettings {
    let kills = (0..choices.weighted(&[(3, 0), (1, 1), (1, 4)]))
        .map(|_| choices.number(1..=120) as u32)
        .collect();
    ProxySettings {
        kills,
        wires: vec![choices.pick(Wire::VARIANTS)],
        stream: choices.chance(40),
        shapes: choices.chance(35),
        others: OtherClient::VARIANTS.iter().copied().filter(|_| choices.chance(20)).collect(),
    }
}

pub fn suit(scenario: &mut Scenario, settings: ProxySettings) {
    let wire = settings.wires[0];
    scenario.proxy = Some(settings);
    if !wire.can_carry(scenario) {
        Key::System.remove(scenario);
    }
    for step in &mut scenario.steps {
        let of_tools = step.tools.iter_mut().flat_map(|tool| &mut tool.images);
        for image in step.images.iter_mut().chain(of_tools) {
            image.bytes = image.bytes.min(MOST_IMAGE_BYTES);
        }
    }
    scenario.policy.clear();
}
