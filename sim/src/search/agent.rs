//! Search over whole agents, whose conversations take seconds and never quite repeat.

use overbrim_kernel::Output;

use super::{Player, Wanted, from_seed};
use crate::agent::{Driver, leave_out_unstaged};
use crate::base::input::InputError;
use crate::judge::verdict::RunResult;
use crate::provider::Provider;
use crate::scenario::{Amount, Host, Key, ModelSettings, Scenario, Step, TextSpec, ToolSpec};
use crate::text::TextKind;

const MAX_TURNS: u32 = 8;
const MAX_REPEAT: u32 = 4;
const MAX_COUNT: u32 = 4;
/// Agents wait for seconds after each.
const MAX_FAULTS: usize = 2;
/// Smaller generated texts are small talk, and keep their size.
const LEAST_LARGE_TOKENS: u64 = 121;
/// In percent of the room: the largest text, and what a conversation adds up to.
const MAX_TEXT_PCT: f64 = 150.0;
const TOTAL_PCT: (f64, f64) = (120.0, 400.0);
/// The longest reply, where the agent sets no limit.
const OPEN_REPLY_PCT: f64 = 25.0;

#[derive(Clone)]
pub struct AgentPlayer<'a> {
    driver: &'a Driver,
    /// The window is the user's choice, so no case has another and shrinking keeps it.
    world: Scenario,
    has_room_for_output: bool,
    /// No model writes more than it is asked for.
    max_reply_pct: f64,
    without: Vec<Key>,
}

impl<'a> AgentPlayer<'a> {
    /// Fails if the agent cannot be played in the world of this scenario.
    pub fn new(driver: &'a Driver, world: &Scenario) -> anyhow::Result<Self> {
        let measure = driver.measure(world)?;
        measure.fit(world)?;
        let max_reply_pct = match measure.output {
            0 => OPEN_REPLY_PCT,
            output => (output * 100 / measure.room(world)).clamp(1, 100) as f64,
        };
        let mut world = world.clone();
        world.provider.output = Output::Shared;
        let has_room_for_output = measure.room(&world) >= world.provider.window / 3;
        Ok(Self { driver, world, has_room_for_output, max_reply_pct, without: Vec::new() })
    }

    /// Leaves these keys out of its cases.
    pub fn without(self, without: Vec<Key>) -> Self {
        Self { without, ..self }
    }
}

impl Player for AgentPlayer<'_> {
    fn case(&self, seed: u64, case: u64) -> Scenario {
        let keeps = &self.driver.options.criteria.keeps;
        self.adapt(from_seed(seed, case, Wanted { keeps, ..Wanted::default() }))
    }

    /// The same shape of conversation in fewer, larger steps, with sizes as shares of the room.
    fn adapt(&self, mut case: Scenario) -> Scenario {
        for key in &self.without {
            key.remove(&mut case);
        }
        leave_out_unstaged(&mut case, &self.driver.preset);
        let (limits, window) = (case.limits(), self.world.provider.window);
        let Provider { overflow, usage, cache, output, rules, .. } = case.provider;
        let output = if self.has_room_for_output { output } else { Output::Separate };
        let is_misled = limits.believed_window > limits.window;
        let belief = self.driver.preset.window.or(is_misled.then_some(2 * window));

        Scenario {
            seed: case.seed,
            provider: Provider {
                overflow,
                usage,
                cache,
                output,
                rules,
                ..self.world.provider.clone()
            },
            host: Host { window: belief, ..Host::default() },
            model: ModelSettings { compress: case.model.compress, ..ModelSettings::default() },
            steps: condense(case.steps, limits.sure_budget(), self.max_reply_pct),
            ..Scenario::new(window)
        }
    }

    fn admits(&self, scenario: &Scenario) -> bool {
        scenario.provider.window == self.world.provider.window
            && scenario.provider.tokenizer == self.world.provider.tokenizer
            && self.driver.preset.window.is_none_or(|own| own == scenario.limits().believed_window)
    }

    /// The agent has been seen to work, so a scenario that it cannot be set up for shows nothing.
    fn play(&mut self, scenario: &Scenario) -> Result<Vec<RunResult>, InputError> {
        Ok(self.driver.play("", scenario).map(|played| played.run).into_iter().collect())
    }

    fn confirmations(&self) -> u32 {
        2
    }
}

fn condense(generated: Vec<Step>, budget: u64, max_reply_pct: f64) -> Vec<Step> {
    let (mut steps, mut turns, mut total) = (Vec::new(), 0, 0.0);
    for mut step in generated.into_iter().filter(|step| *step != Step::default()) {
        if turns == MAX_TURNS || total >= TOTAL_PCT.1 {
            break;
        }
        let fewer_turns = lower(&mut step.repeat, MAX_REPEAT.min(MAX_TURNS - turns));
        step.faults.truncate(MAX_FAULTS);
        let mut share = to_share(&mut step.user, fewer_turns, budget, MAX_TEXT_PCT)
            + to_share(&mut step.reply, fewer_turns, budget, max_reply_pct);
        for tool in &mut step.tools {
            // Whatever it is called, a call only reads a file.
            *tool =
                ToolSpec { result: tool.result.clone(), count: tool.count, ..ToolSpec::default() };
            let fewer = fewer_turns * lower(&mut tool.count, MAX_COUNT);
            share +=
                to_share(&mut tool.result, fewer, budget, MAX_TEXT_PCT) * f64::from(tool.count);
        }
        (turns, total) = (turns + step.repeat, total + share * f64::from(step.repeat));
        steps.push(step);
    }
    // A conversation that never fills the window would be seconds lost.
    if total < TOTAL_PCT.0 {
        let share = Amount::WindowPct(((TOTAL_PCT.0 - total) / 3.0).ceil());
        let user = TextSpec::Generated(TextKind::Prose, share);
        steps.insert(0, Step { user, repeat: 3, ..Step::default() });
    }
    // Two ordinary messages tell a lost turn from a stuck conversation.
    steps.push(Step { repeat: 2, ..Step::default() });
    steps
}

/// Gives the factor by which it fell.
fn lower(times: &mut u32, most: u32) -> f64 {
    f64::from(std::mem::replace(times, most.min(*times))) / f64::from(*times)
}

/// Makes a large text a share of the room, `factor` times as large, and gives that share.
fn to_share(text: &mut TextSpec, factor: f64, budget: u64, max_pct: f64) -> f64 {
    let TextSpec::Generated(_, amount) = text else { return 0.0 };
    let Amount::Tokens(tokens @ LEAST_LARGE_TOKENS..) = *amount else { return 0.0 };
    let share = (tokens as f64 * factor * 100.0 / budget as f64).ceil().min(max_pct);
    *amount = Amount::WindowPct(share);
    share
}
