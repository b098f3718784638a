//! The conversation. Each scenario switches some features off and leans on others, and its sizes
//! gather at the edges where the rungs change their minds.

use overbrim_kernel::Policy;
use serde_json::json;
use strum::VariantArray;

use super::choices::Choices;
use super::{MAX_WINDOW, Wanted, setting};
use crate::judge::trace::cap_under;
use crate::provider::Fault;
use crate::scenario::{
    Amount, Edit, FullCompression, ImageSpec, Restart, Scenario, Step, Switch, TextSpec, ToolSpec,
};
use crate::text::TextKind;

const MAX_STEPS: u64 = 12;
/// A conversation ends once it has filled its window this many times.
const MAX_WINDOWS: u64 = 10;
/// In a large window that the user chose, twice is enough, and every case is that large.
const MAX_TOKENS_IN_THEIR_WINDOW: u64 = 200_000;
const MAX_TEXT_TOKENS: u64 = 1_500_000;
const MAX_TOKENS: u64 = 4_000_000;
/// Enough turns for any guess to be given up, which `window-sound` waits for.
const TURNS_AFTER_OUTAGE: u32 = 60;
const LAST_WORDS: &str = "Where were we?";

/// How often this scenario uses each feature, in percent.
struct FeatureWeights {
    pastes: u64,
    dumps: u64,
    tools: u64,
    large_arguments: u64,
    bursts: u64,
    repeats: u64,
    reasoning: u64,
    images: u64,
    faults: u64,
    restarts: u64,
    switches: u64,
    failing_exports: u64,
    compression: u64,
    rewinds: u64,
    edits: u64,
    clearing: u64,
    compaction: u64,
    system_messages: u64,
    interjections: u64,
    fixed_ids: u64,
    written_arguments: u64,
    commentary: u64,
    /// Of texts such as "Continue.", which recur, and are too short to follow.
    stock_texts: u64,
}

struct Writer<'a, 'b> {
    choices: &'a mut Choices<'b>,
    weights: FeatureWeights,
    kinds: Vec<TextKind>,
    tool_names: Vec<&'a str>,
    budget: u64,
    cap: u64,
    /// Roughly the tokens written so far.
    written: u64,
    /// What may still be written.
    allowance: u64,
}

pub fn add(
    choices: &mut Choices,
    scenario: &mut Scenario,
    policy: &Policy,
    max_requests: u64,
    wanted: Wanted,
) {
    let weights = FeatureWeights {
        pastes: choices.weight(65),
        dumps: choices.weight(45),
        tools: choices.weight(75).max(choices.weight(50)),
        large_arguments: choices.weight(45),
        bursts: choices.weight(50),
        repeats: choices.weight(55),
        reasoning: choices.weight(15),
        images: choices.weight(if scenario.provider.max_images.is_some() { 90 } else { 8 }),
        faults: choices.weight(25),
        restarts: choices.weight(25),
        switches: choices.weight(12),
        failing_exports: choices.weight(10),
        compression: choices.weight(50),
        rewinds: choices.weight(15),
        edits: choices.weight(15),
        clearing: choices.weight(10),
        compaction: choices.weight(8) / 2,
        system_messages: choices.weight(12),
        interjections: choices.weight(15),
        fixed_ids: choices.weight(10),
        written_arguments: choices.weight(12),
        commentary: choices.weight(30),
        stock_texts: choices.pick(&[40, 10, 10]),
    };
    let kind = |choices: &mut Choices| match choices.chance(30) {
        true => choices.pick(&[TextKind::Cjk, TextKind::Cjk, TextKind::RareCjk]),
        false => choices.pick(&TextKind::ALL),
    };
    let kinds = (0..choices.number(1..=3)).map(|_| kind(choices)).collect();
    let window = scenario.provider.window;
    let budget = scenario.limits().sure_budget();
    let cap = cap_under(policy, budget).unwrap_or(budget / 10).min(budget);
    let Wanted { world, keeps } = wanted;
    let own = [&scenario.host.system, &scenario.host.schemas].into_iter().flatten();
    let overhead = own.map(tokens_of).sum::<u64>() + world.overhead();
    let most = world
        .window
        .map_or(MAX_TOKENS, |window| (2 * window).clamp(MAX_TOKENS_IN_THEIR_WINDOW, MAX_TOKENS));
    let allowance = (window * MAX_WINDOWS).min(most);
    let tool_names = match &world.tools {
        Some(tools) => tools.names.iter().map(String::as_str).collect(),
        None => vec!["bash", "read", "skill", "search"],
    };
    let mut writer =
        Writer { choices, weights, kinds, tool_names, budget, cap, written: overhead, allowance };

    let is_unsaid =
        |text: &&str| !world.system.as_ref().is_some_and(|system| system.contains(text));
    let unsaid: Vec<&str> = keeps.iter().map(String::as_str).filter(is_unsaid).collect();
    if !unsaid.is_empty() {
        scenario.steps.push(Step { user: TextSpec::Literal(unsaid.join("\n")), ..Step::default() });
    }
    // What had been written when the history last became shorter.
    let mut gone = 0;
    let mut requests = 0;
    if writer.choices.chance(4)
        && max_requests > 2 * u64::from(TURNS_AFTER_OUTAGE)
        && window <= 16_384
    {
        scenario.steps.extend(writer.outage_and_many_turns());
        requests += u64::from(TURNS_AFTER_OUTAGE);
    }
    for _ in 0..MAX_STEPS + 1 - writer.choices.number(1..=MAX_STEPS) {
        let step = writer.step(window, max_requests - requests);
        if step.rewind > 0
            || step.client_compacts
            || step.clear_results.is_some()
            || step.edit.is_some()
        {
            gone = writer.written - overhead;
        }
        requests += u64::from(step.repeat) * rounds_of(&step);
        scenario.steps.push(step);
        if writer.choices.is_spent() || writer.allowance == 0 || requests >= max_requests {
            break;
        }
    }
    let missing = (budget * 6 / 5).saturating_sub(writer.written - gone);
    if world.window.is_some() && missing > 0 {
        scenario.steps.push(writer.ordinary_work(missing));
    }
    // An ordinary message shows whether the conversation can go on.
    let mut last = Step::default();
    let has_system_text = overhead > 0 || scenario.steps.iter().any(|step| step.system.is_some());
    if !has_system_text && writer.choices.chance(10) {
        last.user = LAST_WORDS.into();
        scenario.expect.keeps.push(LAST_WORDS.into());
    }
    scenario.steps.push(last);
    scenario.fit_changes();
}

fn tokens_of(text: &TextSpec) -> u64 {
    match text {
        TextSpec::Generated(_, Amount::Tokens(tokens)) => *tokens,
        TextSpec::Generated(_, Amount::Chars(chars)) => chars / 2,
        _ => 2,
    }
}

fn rounds_of(step: &Step) -> u64 {
    let calls: u64 = step.tools.iter().map(|tool| u64::from(tool.count)).sum();
    1 + if step.sequential { calls } else { calls.min(1) }
}

impl Writer<'_, '_> {
    fn step(&mut self, first_window: u64, requests_left: u64) -> Step {
        let mut step = Step::default();
        self.stage(&mut step, first_window);
        let start = self.written;
        self.change_history(&mut step);
        step.user = self.text(self.weights.pastes).unwrap_or(step.user);
        step.images = self.images();
        if self.choices.chance(self.weights.tools) {
            step.tools = (0..self.choices.weighted(&[(4, 1), (1, 2), (1, 3)]))
                .map(|_| self.tool())
                .collect();
            step.sequential = self.choices.chance(35);
            if self.choices.chance(self.weights.commentary) {
                step.commentary = self.text(0);
            }
            if self.choices.chance(self.weights.interjections) {
                step.interjection = self.text(self.weights.pastes / 2).or(Some("Wait.".into()));
            }
        }
        if self.choices.chance(self.weights.reasoning) {
            step.reasoning = self.text(if step.sequential { 0 } else { 25 });
        }
        step.reply = self.text(self.weights.dumps).unwrap_or(step.reply);

        let size = (self.written - start).max(1);
        if self.choices.chance(self.weights.repeats) {
            let most = (self.allowance / size).min(requests_left / rounds_of(&step)).min(60);
            step.repeat = self.choices.number(1..=most.max(1)) as u32;
        }
        self.spend(size * u64::from(step.repeat - 1));
        step
    }

    /// A few turns, a fault, and then plain chat that fills the window twice.
    fn outage_and_many_turns(&mut self) -> [Step; 3] {
        let user = TextSpec::Generated(TextKind::Prose, Amount::Tokens((self.budget / 30).max(1)));
        let chat = |repeat| Step { user: user.clone(), repeat, ..Step::default() };
        let faults = vec![self.choices.pick(Fault::VARIANTS); self.choices.pick(&[1, 2, 6])];
        self.spend(2 * self.budget);
        [
            chat(self.choices.number(1..=20) as u32),
            Step { faults, ..chat(1) },
            chat(TURNS_AFTER_OUTAGE),
        ]
    }

    /// Turns of a prompt, a call and a reply, that add up to `tokens`.
    fn ordinary_work(&mut self, tokens: u64) -> Step {
        let repeat = self.choices.pick(&[12, 30, 60]).min(tokens.div_ceil(100));
        let text = |kind, percent: u64| {
            TextSpec::Generated(kind, Amount::Tokens((tokens * percent).div_ceil(100 * repeat)))
        };
        let name = self.choices.pick(&self.tool_names).into();
        let tools = vec![ToolSpec { name, result: text(self.kinds[0], 70), ..ToolSpec::default() }];
        let (user, reply) = (text(TextKind::Prose, 15), text(TextKind::Prose, 15));
        Step { user, tools, reply, repeat: repeat as u32, ..Step::default() }
    }

    /// What happens around the turn.
    fn stage(&mut self, step: &mut Step, first_window: u64) {
        let (choices, weights) = (&mut *self.choices, &self.weights);
        step.restart = choices.maybe(weights.restarts, |choices| {
            choices.weighted(&[(3, Restart::KeepState), (1, Restart::LoseState)])
        });
        step.switch = choices.maybe(weights.switches, |choices| {
            let window = choices
                .pick(&[first_window / 2, first_window, first_window * 3 / 2, first_window / 5])
                .clamp(setting::LEAST_WINDOW, MAX_WINDOW);
            Switch { window, belief: setting::belief(choices, window) }
        });
        if choices.chance(weights.faults) {
            let (fault, times) = (
                choices.pick(Fault::VARIANTS),
                choices.weighted(&[(4, 1), (2, 2), (1, 3), (2, 5), (1, 12)]),
            );
            step.faults = std::iter::repeat_n(fault, times)
                .chain(choices.maybe(25, |choices| choices.pick(Fault::VARIANTS)))
                .collect();
        }
        step.export_fails = choices.chance(weights.failing_exports);
        step.compress = choices.chance(weights.compression);
        step.decompress =
            choices.maybe(weights.compression, |choices| choices.number(1..=6) as u32).unwrap_or(0);
        step.full_compression = choices.maybe(weights.compression / 3, |choices| {
            choices.weighted(&[(3, FullCompression::CutFirst), (1, FullCompression::Uncut)])
        });
    }

    /// `Scenario::fit_changes` brings the turns that these name within reach.
    fn change_history(&mut self, step: &mut Step) {
        let (choices, weights) = (&mut *self.choices, &self.weights);
        step.rewind =
            choices.maybe(weights.rewinds, |choices| choices.pick(&[1, 2, 3, 12])).unwrap_or(0);
        step.clear_results = choices.maybe(weights.clearing, |choices| choices.pick(&[2, 0, 1, 6]));
        step.client_compacts = choices.chance(weights.compaction);
        if let Some(turn) =
            choices.maybe(weights.edits, |choices| choices.pick(&[1, 2, 3, 8, 30, 240]))
        {
            let user = self.text(self.weights.pastes).unwrap_or("Never mind.".into());
            step.edit = Some(Edit { turn, user });
        }
        if self.choices.chance(self.weights.system_messages) {
            step.system = self.text(40).or(Some("The mode has changed.".into()));
        }
    }

    /// JSON that is not one long string.
    fn written_arguments(&mut self) -> TextSpec {
        let most = (self.budget.min(self.allowance) / 8).clamp(1, 400);
        let items = 0..self.choices.maybe(40, |choices| choices.number(1..=most)).unwrap_or(2);
        let json = match self.choices.number(0..=3) {
            0 => json!({ "lines": items.map(|line| line * 37).collect::<Vec<_>>() }).to_string(),
            1 => {
                let edit = |line| json!({ "line": line, "text": "a \"quoted\"\tword, é" });
                format!("{:#}", json!({ "edits": items.map(edit).collect::<Vec<_>>() }))
            }
            2 => json!({ "old": "left ".repeat(items.end as usize * 4), "new": "right ".repeat(items.end as usize * 4) }).to_string(),
            _ => r#"{ "big": 12345678901234567890123, "ratio": 1.50, "face": "\ud83d\ude00" }"#.into(),
        };
        self.spend(json.len() as u64 / 3);
        TextSpec::Json(json)
    }

    fn tool(&mut self) -> ToolSpec {
        let start = self.written;
        let mut tool =
            ToolSpec { name: self.choices.pick(&self.tool_names).into(), ..ToolSpec::default() };
        tool.id = self.choices.maybe(self.weights.fixed_ids, |_| "call_0".into());
        tool.args = match self.choices.chance(self.weights.written_arguments) {
            true => self.written_arguments(),
            false => self.text(self.weights.large_arguments).unwrap_or(tool.args),
        };
        tool.result = self.text(80).unwrap_or(tool.result);
        tool.images = self.images();
        tool.id_chars = self.choices.maybe(2, |_| 1_200).unwrap_or(0);
        let size = (self.written - start).max(1);
        if self.choices.chance(self.weights.bursts) {
            tool.count = self.choices.number(1..=(self.allowance / size).clamp(1, 24)) as u32;
        }
        self.spend(size * u64::from(tool.count - 1));
        tool
    }

    fn images(&mut self) -> Vec<ImageSpec> {
        let image = |choices: &mut Choices| {
            let (width, height) =
                choices.pick(&[(256, 256), (1_024, 768), (16, 16), (4_000, 3_000)]);
            let bytes = choices.pick(&[1_500, 200, 20_000, 270_000]);
            vec![ImageSpec { width, height, bytes }; choices.weighted(&[(4, 1), (1, 3)])]
        };
        self.choices.maybe(self.weights.images / 2, image).unwrap_or_default()
    }

    /// Large in `percent` of cases. `None` leaves the default, so that equal texts recur.
    fn text(&mut self, percent: u64) -> Option<TextSpec> {
        let amount = match self.choices.chance(percent) && self.allowance > 0 {
            true => self.large(),
            false => self.choices.maybe(100 - self.weights.stock_texts, |choices| {
                Amount::Tokens(choices.number(1..=120))
            })?,
        };
        let text = TextSpec::Generated(self.choices.pick(&self.kinds), amount);
        self.spend(tokens_of(&text));
        Some(text)
    }

    fn large(&mut self) -> Amount {
        let (choices, budget) = (&mut *self.choices, self.budget);
        let edge =
            |choices: &mut Choices| budget * choices.pick(&[950, 855, 1_000, 750, 250]) / 1_000;
        let tokens = match choices.number(0..=11) {
            0..=2 => budget * choices.number(2..=20) / 100,
            3 => budget * choices.number(20..=80) / 100,
            4 => budget * choices.pick(&[110, 130, 200, 400]) / 100,
            5 => edge(choices),
            6 | 7 => edge(choices).saturating_sub(self.written % budget + choices.number(0..=60)),
            8 => choices.pick(&[self.cap, self.cap * 5 / 4]),
            9 => self.cap * choices.number(50..=300) / 100,
            10 => 1_000,
            _ => {
                return Amount::Chars(
                    choices.pick(&[4_000, 5_000, 4_060]) + choices.number(0..=4) - 2,
                );
            }
        };
        Amount::Tokens((tokens + choices.number(0..=4)).saturating_sub(2).clamp(1, MAX_TEXT_TOKENS))
    }

    fn spend(&mut self, tokens: u64) {
        self.written += tokens;
        self.allowance = self.allowance.saturating_sub(tokens);
    }
}
