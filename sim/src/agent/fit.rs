//! Sizes a scenario for one agent.
//!
//! Agents differ by thousands of tokens in what they add to a request, and some cut every tool
//! result short. Unfitted, the same scenario would overflow one and never trouble another.

use anyhow::{anyhow, ensure};

use super::{Measure, Preset};
use crate::provider::Limits;
use crate::scenario::{Amount, Scenario, TextSpec};
use crate::text::{Size, generate};

pub const DEFAULT_WINDOW: u64 = 32_768;
/// With less room, the labels alone would distort the sizes.
const LEAST_ROOM: u64 = 500;
/// The share of an agent's cap that one result may take. Its own notes count against the cap too.
const SHARE_OF_CAP: f64 = 0.85;
/// Results are split into no more calls a turn than this, since no model would make them.
const MAX_CALLS: u32 = 32;

impl Preset {
    /// Moves a scenario to `window`, where the agent's belief is as wrong as the host's was. An agent
    /// that cannot be told a window keeps its own, and by default the provider follows it.
    pub fn resize(&self, scenario: &mut Scenario, window: Option<u64>) -> anyhow::Result<()> {
        let (before, belief) = (scenario.provider.window, scenario.limits().believed_window);
        let own = self.window.filter(|&own| own != belief);
        let Some(window) = window.or(own.map(|own| own * before / belief)) else {
            return Ok(());
        };
        scenario.provider.window = window;
        scenario.host.window = self.window.or(scenario.host.window.map(|it| it * window / before));
        scenario.check().map_err(|problem| anyhow!("in a window of {window}, {}", problem.message))
    }
}

impl Measure {
    /// The scenario's, with what the agent requests and what its format implies.
    pub(super) fn limits(&self, scenario: &Scenario) -> Limits {
        let provider = scenario.provider.clone().with_defaults_of(self.format);
        let world = Scenario { provider, host: scenario.host.clone(), ..Scenario::new(0) };
        Limits { output: self.output, ..world.limits() }
    }

    /// What the agent leaves of the window for the conversation.
    pub fn room(&self, scenario: &Scenario) -> u64 {
        let limits = self.limits(scenario);
        let reserve = if limits.shared { self.output } else { 0 };
        limits.window.saturating_sub(reserve).saturating_sub(self.overhead)
    }

    /// Makes each `window_pct` a share of the room. Such a result, if the agent would cut it,
    /// becomes several smaller ones.
    pub fn fit(&self, scenario: &Scenario) -> anyhow::Result<Scenario> {
        let room = self.room(scenario);
        ensure!(
            room >= LEAST_ROOM,
            "the agent adds {} tokens and requests {} more, which leaves no room in a window of \
             {}; raise it with --window",
            self.overhead,
            self.output,
            scenario.provider.window
        );
        let fit = |text: &mut TextSpec, most_parts: u32| {
            let TextSpec::Generated(kind, amount @ Amount::WindowPct(_)) = text else { return 1 };
            let size @ (Size::Tokens(tokens) | Size::Chars(tokens)) = amount.size(room);
            let parts = self.result_cap_bytes.filter(|_| most_parts > 1).map_or(1, |cap| {
                let bytes = generate(*kind, size, 0, scenario.provider.tokenizer).len();
                ((bytes as f64 / (cap as f64 * SHARE_OF_CAP)).ceil() as u32).clamp(1, most_parts)
            });
            *amount = Amount::Tokens(tokens.div_ceil(parts.into()));
            parts
        };
        let mut fitted = scenario.clone();
        for step in &mut fitted.steps {
            fit(&mut step.user, 1);
            fit(&mut step.reply, 1);
            let calls: u32 = step.tools.iter().map(|tool| tool.count).sum();
            for tool in &mut step.tools {
                tool.count *= fit(&mut tool.result, MAX_CALLS / calls.max(1));
            }
        }
        fitted.check().map_err(|problem| anyhow!("at this agent's sizes, {}", problem.message))?;
        Ok(fitted)
    }
}
