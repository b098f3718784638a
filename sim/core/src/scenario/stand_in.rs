//! Scenarios with the shape and sizes of a recording, and none of its words.
//!
//! Only numbers cross over: every text is generated, and every tool and call gets a new name.

use std::collections::BTreeMap;

use overbrim_kernel::Image;

use super::script::{Call, Exchange, Round};
use super::{Amount, ImageSpec, Plan, Scenario, Step, TextSpec, ToolSpec};
use crate::text::{Size, TextKind, Tokenizer, generate};

/// Those that differ in how they tokenise, and not in what they say.
const KINDS: [TextKind; 11] = [
    TextKind::Prose,
    TextKind::Code,
    TextKind::Json,
    TextKind::Log,
    TextKind::Hex,
    TextKind::Base64,
    TextKind::Digits,
    TextKind::Cjk,
    TextKind::RareCjk,
    TextKind::Emoji,
    TextKind::Whitespace,
];
const SAMPLE_TOKENS: u64 = 2_000;
/// Providers' own ids are shorter. A longer one takes up room, and keeps its length.
const USUAL_ID_CHARS: usize = 64;

/// A step has one batch of calls, or one call at a time. A recorded turn may mix the two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Batches {
    /// One call at a time, unless the turn has just one batch.
    Spread,
    /// Each batch is a turn of its own.
    Apart,
    Merged,
}

/// The ways to stand in for `recording`, from the closest.
pub fn stand_ins(recording: &Plan) -> impl Iterator<Item = Scenario> {
    let tokenizer = recording.scenario.provider.tokenizer;
    let samples = KINDS.map(|kind| {
        let sample = generate(kind, Size::Tokens(SAMPLE_TOKENS), 0, tokenizer);
        (kind, density(&sample, SAMPLE_TOKENS))
    });
    let ways = [false, true].into_iter().flat_map(|by_chars| {
        [Batches::Spread, Batches::Apart, Batches::Merged].map(|batches| (by_chars, batches))
    });
    ways.filter_map(move |(by_chars, batches)| {
        let tools = BTreeMap::new();
        let mut scenario =
            Writer { tokenizer, samples: &samples, by_chars, batches, tools }.scenario(recording);
        scenario.check().is_ok().then_some(scenario)
    })
}

/// Bytes and characters to a token, on a scale where twice as many is always as far.
fn density(text: &str, tokens: u64) -> [f64; 2] {
    [text.len(), text.chars().count()].map(|size| (size as f64 / tokens as f64).ln())
}

struct Writer<'a> {
    tokenizer: Tokenizer,
    samples: &'a [(TextKind, [f64; 2])],
    /// Whether sizes are as a meter of characters sees them, and not as the provider does.
    by_chars: bool,
    batches: Batches,
    /// The number that stands for each tool's name.
    tools: BTreeMap<String, usize>,
}

impl Writer<'_> {
    fn scenario(mut self, recording: &Plan) -> Scenario {
        let mut scenario = recording.scenario.clone();
        scenario.host.system = recording.system.as_deref().and_then(|text| self.text(text));
        scenario.host.schemas = recording.schemas.as_deref().and_then(|text| self.text(text));
        scenario.steps = recording.turns.iter().flat_map(|(_, turn)| self.steps(turn)).collect();
        scenario
    }

    fn steps(&mut self, turn: &Exchange) -> Vec<Step> {
        let mut steps: Vec<Step> = match self.batches {
            Batches::Apart if !turn.rounds.is_empty() => {
                let runs = turn.rounds.chunk_by(|_, next| next.calls.is_empty());
                runs.map(|rounds| self.step(rounds)).collect()
            }
            _ => vec![self.step(&turn.rounds)],
        };
        steps[0].user = self.text(&turn.user).unwrap_or(Step::default().user);
        steps[0].images = images(&turn.images);
        steps
    }

    fn step(&mut self, rounds: &[Round]) -> Step {
        let mut step = Step::default();
        for round in rounds {
            let mut said = round.say.as_deref();
            for call in &round.calls {
                step.tools.push(self.tool(call, said.take().unwrap_or_default()));
            }
            step.reply = said.and_then(|said| self.text(said)).unwrap_or(step.reply);
        }
        let batches = rounds.iter().filter(|round| !round.calls.is_empty()).count();
        step.sequential = batches > 1 && self.batches == Batches::Spread;
        // A step reasons alike before each of its replies, so they share what the turn had.
        let replies = 1 + if step.sequential { step.tools.len() } else { batches.min(1) };
        let reasoning =
            rounds.iter().filter_map(|round| Some(round.reasoning.as_ref()?.text.as_str()));
        step.reasoning = self.share(&reasoning.collect::<String>(), replies as u64);
        step
    }

    /// A step says nothing beside its calls, so what was `said` there counts as arguments.
    fn tool(&mut self, call: &Call, said: &str) -> ToolSpec {
        let (next, unset) = (self.tools.len() + 1, ToolSpec::default());
        let number = *self.tools.entry(call.name.to_string()).or_insert(next);
        let args = if call.args.as_str() == "{}" { "" } else { call.args.as_str() };
        ToolSpec {
            name: format!("t{number}"),
            args: self.text(&[said, args].concat()).unwrap_or(unset.args.clone()),
            result: self.text(&call.result).unwrap_or(unset.result.clone()),
            images: images(&call.images),
            id_chars: if call.id.len() > USUAL_ID_CHARS {
                call.id.len().min(2_048) as u32
            } else {
                0
            },
            ..unset
        }
    }

    fn text(&self, text: &str) -> Option<TextSpec> {
        self.share(text, 1)
    }

    /// One of `parts` equal shares of `text`, of the kind that tokenises most like it.
    fn share(&self, text: &str, parts: u64) -> Option<TextSpec> {
        let tokens = Some(self.tokenizer.count(text)).filter(|&tokens| tokens > 0)?;
        let [bytes, chars] = density(text, tokens);
        let distance = |sample: &[f64; 2]| (sample[0] - bytes).abs() + (sample[1] - chars).abs();
        let (kind, _) =
            self.samples.iter().min_by(|a, b| distance(&a.1).total_cmp(&distance(&b.1)))?;
        let amount = match self.by_chars {
            true => Amount::Chars((text.chars().count() as u64).div_ceil(parts)),
            false => Amount::Tokens(tokens.div_ceil(parts)),
        };
        Some(TextSpec::Generated(*kind, amount))
    }
}

/// Within what a scenario may ask for.
fn images(images: &[Image]) -> Vec<ImageSpec> {
    let image = |image: &Image| ImageSpec {
        width: image.width.min(16_384),
        height: image.height.min(16_384),
        bytes: image.bytes.clamp(1, 64 << 20),
    };
    images.iter().take(100).map(image).collect()
}
