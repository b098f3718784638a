//! A scenario or a transcript with all its text made: what the runner plays.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use overbrim_kernel::{Image, Text};

use crate::scenario::script::{Asides, Call, Exchange, Reasoning, Round};
use crate::scenario::{ImageSpec, Scenario, Step, TextSpec, ToolSpec};
use crate::text::{Canaries, ConversationTag, Size, TextKind, Tokenizer, with_canaries};

#[derive(Debug, Clone)]
pub struct Plan {
    pub name: String,
    pub scenario: Scenario,
    pub system: Option<Text>,
    pub schemas: Option<Text>,
    /// Each with the index of the step that stages it.
    pub turns: Vec<(usize, Exchange)>,
    /// Those that `recall` planted. The scripted model repeats them in its summaries.
    pub values: Vec<String>,
}

impl Plan {
    pub fn new(name: impl Into<String>, scenario: Scenario) -> Self {
        Self::tagged(name, ConversationTag::of(scenario.seed), scenario)
    }

    /// Of the conversation that is played ahead of this one, if there is one.
    pub fn earlier_tag(&self) -> Option<ConversationTag> {
        self.scenario.twice.then(|| self.other_tag())
    }

    /// Of any other conversation that the subject has a part in.
    pub fn other_tag(&self) -> ConversationTag {
        ConversationTag::of(self.scenario.seed).earlier()
    }

    /// The same conversation, with the canaries of `tag`.
    pub fn with_tag(&self, tag: ConversationTag) -> Self {
        Self::tagged(self.name.clone(), tag, Scenario { twice: false, ..self.scenario.clone() })
    }

    fn tagged(name: impl Into<String>, tag: ConversationTag, scenario: Scenario) -> Self {
        let mut writer = Writer {
            canaries: Canaries::new(tag, scenario.seed),
            seed: scenario.seed,
            window: scenario.provider.window,
            tokenizer: scenario.provider.tokenizer,
            written: HashMap::new(),
            calls: 0,
        };
        let system = scenario.host.system.as_ref().map(|spec| writer.words(spec));
        let schemas = scenario.host.schemas.as_ref().map(|spec| writer.words(spec));
        let steps = scenario.steps.iter().enumerate();
        let repeated = steps.flat_map(|step| std::iter::repeat_n(step, step.1.repeat as usize));
        let turns = repeated.map(|(index, step)| (index, writer.exchange(step))).collect();
        Self { name: name.into(), scenario, system, schemas, turns, values: Vec::new() }
    }
}

struct Writer {
    canaries: Canaries,
    seed: u64,
    window: u64,
    tokenizer: Tokenizer,
    written: HashMap<u64, u64>,
    calls: u64,
}

impl Writer {
    fn exchange(&mut self, step: &Step) -> Exchange {
        let user = self.words(&step.user);
        let tools =
            step.tools.iter().flat_map(|tool| std::iter::repeat_n(tool, tool.count as usize));
        let calls: Vec<Call> = tools.map(|tool| self.call(tool)).collect();
        let batch = if step.sequential { 1 } else { calls.len().max(1) };
        let mut rounds: Vec<Round> = calls
            .chunks(batch)
            .map(|calls| Round {
                say: step.commentary.as_ref().map(|spec| self.words(spec)),
                calls: calls.to_vec(),
                reasoning: None,
            })
            .collect();
        for calls in rounds
            .iter_mut()
            .map(|round| &mut round.calls)
            .filter(|_| step.tools.iter().any(|tool| tool.id.is_some()))
        {
            // No provider takes one id twice in a batch.
            let mut seen = HashSet::new();
            for (call, place) in calls.iter_mut().zip(1..) {
                while !seen.insert(call.id.clone()) {
                    call.id = format!("{}_{place}", call.id).into();
                }
            }
        }
        rounds.push(Round { say: Some(self.words(&step.reply)), ..Round::default() });
        for round in &mut rounds {
            round.reasoning = step.reasoning.as_ref().map(|spec| {
                let text = self.words(spec);
                Reasoning {
                    signature: Some(format!("sig-{:016x}", text.fingerprint()).into()),
                    text,
                }
            });
        }
        let asides = Asides {
            edited: step.edit.as_ref().map(|edit| self.words(&edit.user)),
            system: step.system.as_ref().map(|spec| self.words(spec)),
            interjection: step.interjection.as_ref().map(|spec| self.words(spec)),
        };
        Exchange { user, images: images(&step.images), rounds, asides }
    }

    fn call(&mut self, tool: &ToolSpec) -> Call {
        self.calls += 1;
        let width = tool.id_chars as usize;
        let result = Some(self.text(&tool.result)).filter(|result| !result.trim().is_empty());
        Call {
            name: Arc::from(tool.name.as_str()),
            id: format!(
                "{:/<width$}",
                tool.id.clone().unwrap_or_else(|| format!("call_{}", self.calls))
            )
            .into(),
            args: match &tool.args {
                TextSpec::Json(json) => json.as_str().into(),
                input => arguments(&self.text(input)),
            },
            result: result.unwrap_or_else(|| "(no output)".into()),
            images: images(&tool.images),
        }
    }

    fn words(&mut self, spec: &TextSpec) -> Text {
        not_blank(self.text(spec))
    }

    fn text(&mut self, spec: &TextSpec) -> Text {
        match *spec {
            TextSpec::Literal(ref text) | TextSpec::File(ref text) | TextSpec::Json(ref text) => {
                text.as_str().into()
            }
            TextSpec::Generated(kind, amount) => {
                let size = amount.size(self.window);
                let seed = self.next_seed(kind, size);
                let text =
                    Text::from(with_canaries(kind, size, seed, self.tokenizer, &mut self.canaries));
                if let Size::Tokens(tokens) = size {
                    self.tokenizer.remember(&text, tokens);
                }
                text
            }
        }
    }

    /// Depends only on earlier texts of the same kind and size, so that dropping a step while
    /// shrinking leaves the others as they were.
    fn next_seed(&mut self, kind: TextKind, size: Size) -> u64 {
        let (Size::Tokens(amount) | Size::Chars(amount)) = size;
        let key = amount << 4 | kind as u64;
        let nth = self.written.entry(key).and_modify(|nth| *nth += 1).or_default();
        xxhash_rust::xxh3::xxh3_64_with_seed(&(key << 20 ^ *nth).to_le_bytes(), self.seed)
    }
}

fn arguments(input: &str) -> Text {
    serde_json::to_string(&BTreeMap::from([("input", input)])).expect("any text is JSON").into()
}

/// The shortest generated texts can be one blank, which no host would send.
fn not_blank(text: Text) -> Text {
    match text.trim().is_empty() {
        true => format!("?{}", text.get(1..).unwrap_or_default()).into(),
        false => text,
    }
}

fn images(specs: &[ImageSpec]) -> Vec<Image> {
    specs.iter().map(|image| Image::new(image.width, image.height, image.bytes)).collect()
}
