//! A provider, a host and a model.

use overbrim_kernel::{Output, Protocol};
use strum::VariantArray;

use super::choices::Choices;
use crate::provider::rules::Rule;
use crate::provider::{Compliance, ImageBilling, Overflow, Signatures, Style, UsageStyle};
use crate::scenario::{Amount, HostKind, MAX_WINDOW, MIN_WINDOW, Scenario, TextSpec, World};
use crate::text::{MeterKind, TextKind, Tokenizer};

pub const LEAST_WINDOW: u64 = 2_048;

/// From 2k to 1M, and mostly small, for speed.
pub fn window(choices: &mut Choices) -> u64 {
    let sizes = [
        (200, LEAST_WINDOW),
        (300, 4_096),
        (250, 8_192),
        (150, 16_384),
        (70, 32_768),
        (20, 65_536),
        (9, 131_072),
        (1, 1_000_000),
    ];
    let window = choices.weighted(&sizes);
    window
        + choices
            .maybe(30, |choices| choices.number(0..=window / 2))
            .filter(|_| window < 1_000_000)
            .unwrap_or(0)
}

/// A window that the host is wrongly configured with, if it is.
pub fn belief(choices: &mut Choices, window: u64) -> Option<u64> {
    choices.maybe(40, |choices| window * choices.pick(&[200, 101, 110, 150, 400, 1_000, 70]) / 100)
}

pub fn scenario(choices: &mut Choices, max_window: u64, world: &World) -> Scenario {
    let window = window(choices).min(max_window).max(least_window(world));
    let window = world.window.unwrap_or(window);
    let mut scenario = Scenario::new(window);
    scenario.seed = choices.number(0..=u16::MAX.into());
    scenario.hosts = vec![choices.pick(&HostKind::both())];

    scenario.twice = choices.chance(12);

    let provider = &mut scenario.provider;
    provider.tokenizer = choices.weighted(&[(9, Tokenizer::O200k), (1, Tokenizer::Cl100k)]);
    // It is slow to count with, since its lines do not add up.
    if window <= 16_384 && choices.chance(8) {
        provider.tokenizer = Tokenizer::R50k;
    }
    provider.output = choices.weighted(&[(3, Output::Shared), (1, Output::Separate)]);
    provider.overflow = choices
        .maybe(70, |choices| Overflow::Named(choices.pick(Style::VARIANTS)))
        .unwrap_or_default();
    provider.framing = choices.weighted(&[(16, 3), (2, 4), (1, 0), (1, 12)]);
    provider.usage = choices.weighted(&[
        (12, UsageStyle::Inclusive),
        (3, UsageStyle::Exclusive),
        (3, UsageStyle::None),
        (1, UsageStyle::Zero),
        (1, UsageStyle::Summed),
    ]);
    provider.cache = !choices.chance(10);
    provider.max_bytes = choices.maybe(6, |choices| (window * choices.number(1..=6)).max(1_024));
    provider.max_output = choices.maybe(6, |choices| choices.number(64..=window / 4));
    provider.max_images = choices.maybe(6, |choices| choices.pick(&[3, 1, 8, 20]));
    provider.max_messages = choices.maybe(5, |choices| choices.pick(&[40, 12, 100]));
    provider.tokens_per_minute = choices
        .maybe(5, |choices| (window * choices.pick(&[75, 50, 100, 300]) / 100).max(MIN_WINDOW));
    let rules = [&[Rule::Alternate, Rule::UserFirst][..], &[Rule::Alternate], &[Rule::UserFirst]];
    provider.rules = choices.maybe(8, |choices| choices.pick(&rules).to_vec()).unwrap_or_default();
    provider.images = choices.weighted(&[(3, ImageBilling::Pixels), (1, ImageBilling::Bytes)]);
    provider.signatures = choices.weighted(&[(3, Signatures::Block), (1, Signatures::Prefix)]);

    let host = &mut scenario.host;
    host.window = belief(choices, window);
    host.max_output =
        choices.maybe(30, |choices| window * choices.pick(&[25, 1, 49, 50, 100]) / 100);
    host.meter = choices.pick(&[MeterKind::Estimate, MeterKind::Exact, MeterKind::CharsOverFour]);
    let mut overhead = |percent, kind| {
        let share = |choices: &mut Choices| {
            choices.weighted(&[(20, 1), (10, 5), (6, 20), (2, 45), (1, 80)])
        };
        choices.maybe(percent, |choices| {
            TextSpec::Generated(kind, Amount::Tokens((window * share(choices) / 100).max(1)))
        })
    };
    (host.system, host.schemas) = (overhead(50, TextKind::Prose), overhead(25, TextKind::Json));
    host.protocol =
        choices.maybe(15, |choices| choices.pick(&[Protocol::Anthropic, Protocol::OpenAi]));
    host.without_tools = choices.chance(20);
    host.parts = choices.chance(25);
    host.compress_after_cut = choices.chance(12);
    if choices.chance(5) {
        (host.deadline, provider.summary_tokens_per_second) =
            (Some(300), Some((window / 600).max(1)));
    }

    let model = &mut scenario.model;
    use Compliance::{Comply, Empty, Ignore, Inflate, Overrun, RepeatBadCall};
    model.compress = choices.weighted(&[
        (8, Ignore),
        (8, Comply),
        (1, RepeatBadCall),
        (1, Empty),
        (1, Inflate),
        (1, Overrun),
    ]);
    (model.greedy, model.reread) = (choices.chance(55), choices.chance(6));
    give_way(&mut scenario, world);
    scenario
}

/// Most of it is left for the conversation.
pub fn least_window(world: &World) -> u64 {
    (4 * world.overhead()).min(MAX_WINDOW)
}

/// Takes out what the user's world settles, and what their model would never meet.
fn give_way(scenario: &mut Scenario, world: &World) {
    let Scenario { provider, host, .. } = scenario;
    if world.window.is_some() {
        (host.window, host.max_output, provider.max_output) = (None, world.max_output, None);
        (provider.tokenizer, provider.images) = Default::default();
        for text in [&mut host.system, &mut host.schemas] {
            if let Some(TextSpec::Generated(_, Amount::Tokens(tokens))) = text {
                *tokens = (*tokens).min(provider.window / 20);
            }
        }
    }
    host.system.take_if(|_| world.system.is_some());
    host.schemas.take_if(|_| world.tools.is_some());
    if world.tokenizer.is_some() {
        provider.tokenizer = Tokenizer::default();
    }
}
