//! Divides a conversation into rounds, and writes facts into each.

use overbrim_kernel::{Role, Text};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use strum::VariantArray;

use super::facts::{self, FactKind};
use crate::scenario::script::{Exchange, Round};
use crate::scenario::{Amount, Plan, Scenario, Step, TextSpec, ToolSpec};
use crate::text::TextKind;

const TURNS_A_ROUND: u64 = 10;
/// In a smaller window, a round has one fact of each kind and not two, so that a summary has room for all.
const LARGE_WINDOW: u64 = 16_000;
/// So that a request follows the last round's last reply.
const LAST_WORDS: &str = "Where were we?";

/// A request of the script: its turn, counting from 1, and how many results the turn has by then.
pub type Moment = (usize, usize);

#[derive(Debug, Clone)]
pub struct Fact {
    pub kind: FactKind,
    /// What was said of it, in order. A later statement replaces an earlier one.
    pub statements: Vec<Statement>,
}

#[derive(Debug, Clone)]
pub struct Statement {
    pub value: String,
    pub sentence: String,
    /// Counting from 1.
    pub round: usize,
    /// The first request that can hold it.
    pub moment: Moment,
}

/// A conversation with facts in it.
#[derive(Debug, Clone)]
pub struct Planted {
    pub plan: Plan,
    pub facts: Vec<Fact>,
    /// The request that ends each round.
    pub ends: Vec<Moment>,
}

/// A text that a fact can be written into.
struct Place<'a> {
    text: &'a mut Text,
    role: Role,
    moment: Moment,
}

/// Ordinary work: each turn has a prompt, a tool's result and a reply.
pub fn conversation(window: u64, rounds: usize, has_tools: bool) -> Scenario {
    let text = |kind, percent: u64| {
        TextSpec::Generated(kind, Amount::Tokens((window * percent).div_ceil(100 * TURNS_A_ROUND)))
    };
    let read =
        ToolSpec { name: "read".into(), result: text(TextKind::Log, 50), ..ToolSpec::default() };
    let step = Step {
        user: text(TextKind::Prose, if has_tools { 30 } else { 80 }),
        tools: Vec::from_iter(has_tools.then_some(read)),
        reply: text(TextKind::Prose, 20),
        repeat: (TURNS_A_ROUND * rounds as u64) as u32,
        ..Step::default()
    };
    Scenario { steps: vec![step], ..Scenario::new(window) }
}

/// Plants at most `rounds`, and fewer if the conversation is shorter. What follows them is left out.
/// Without `has_tools`, results are not played, and do not count.
pub fn plant(mut plan: Plan, rounds: usize, has_tools: bool) -> Planted {
    let Scenario { seed, ref provider, .. } = plan.scenario;
    let (window, tokenizer) = (provider.window, provider.tokenizer);
    let mut by_round: Vec<Vec<Place>> = Vec::new();
    let mut filled = window;
    for place in places(&mut plan.turns, has_tools) {
        // A text that fills several windows is still one round.
        if filled >= window {
            filled %= window;
            by_round.push(Vec::new());
        }
        filled += tokenizer.count(place.text);
        by_round.last_mut().expect("one was just added").push(place);
    }
    by_round.truncate(rounds);

    let (random, each) =
        (&mut ChaCha8Rng::seed_from_u64(seed), if window < LARGE_WINDOW { 1 } else { 2 });
    let (kinds, mut facts, mut values) = (FactKind::VARIANTS, Vec::<Fact>::new(), Vec::new());
    for (places, round) in by_round.iter_mut().zip(1..) {
        let count = each * kinds.len();
        // Each later round also replaces one fact of the round before, of a kind that changes.
        let replaced = (round > 1).then(|| facts.len() - count + round % kinds.len());
        let first = facts.len();
        facts.extend(
            kinds.iter().cycle().take(count).map(|&kind| Fact { kind, statements: Vec::new() }),
        );
        for (nth, index) in (first..first + count).chain(replaced).enumerate() {
            let Fact { kind, statements } = &mut facts[index];
            let value =
                std::iter::repeat_with(|| facts::value(random)).find(|it| !values.contains(it));
            let (value, topic) = (value.expect("it has no end"), facts::topic(index / kinds.len()));
            let sentence = match statements.is_empty() {
                true => kind.sentence(&topic, &value),
                false => kind.correction(&topic, &value),
            };
            // The kinds take turns at coming last, where nothing has had to go yet.
            let place = choose(places, *kind, ((nth + 2 * round) % count) as f64 / count as f64);
            *place.text = with_line(place.text, &sentence);
            values.push(value.clone());
            statements.push(Statement { value, sentence, round, moment: place.moment });
        }
    }

    let ends: Vec<Moment> =
        by_round.iter().flat_map(|places| places.last()).map(|it| it.moment).collect();
    let last_turn = ends.last().map_or(0, |&(turn, _)| turn);
    plan.turns.truncate(last_turn);
    if plan.turns.len() < last_turn {
        let rounds = vec![Round { say: Some("Done.".into()), ..Round::default() }];
        plan.scenario.steps.push(Step::default());
        let step = plan.scenario.steps.len() - 1;
        plan.turns
            .push((step, Exchange { user: LAST_WORDS.into(), rounds, ..Exchange::default() }));
    }
    plan.values = values;
    Planted { plan, facts, ends }
}

fn places(turns: &mut [(usize, Exchange)], has_tools: bool) -> Vec<Place<'_>> {
    let mut places = Vec::new();
    for ((_, Exchange { user, rounds, .. }), turn) in turns.iter_mut().zip(1..) {
        places.push(Place { text: user, role: Role::User, moment: (turn, 0) });
        let mut results = 0;
        for Round { say, calls, .. } in rounds {
            if calls.is_empty() {
                places.extend(say.as_mut().map(|text| Place {
                    text,
                    role: Role::Assistant,
                    moment: (turn + 1, 0),
                }));
            } else if has_tools {
                results += calls.len();
                let moment = (turn, results);
                places.extend(calls.iter_mut().map(|it| Place {
                    text: &mut it.result,
                    role: Role::Tool,
                    moment,
                }));
            }
        }
    }
    places
}

/// A text by whoever would say such a fact, about `share` of the way through the round.
fn choose<'p, 'a>(places: &'p mut [Place<'a>], kind: FactKind, share: f64) -> &'p mut Place<'a> {
    let role = match kind {
        FactKind::Decision => Role::Assistant,
        FactKind::Identifier => Role::Tool,
        _ => Role::User,
    };
    let wanted = (share * places.len() as f64) as usize;
    let nearest =
        (0..places.len()).min_by_key(|&at| (places[at].role != role, at.abs_diff(wanted)));
    &mut places[nearest.expect("a round has a text")]
}

/// On a line of its own, in the middle where the text has a line break there.
fn with_line(text: &str, sentence: &str) -> Text {
    let middle = text.floor_char_boundary(text.len() / 2);
    match text[middle..].find('\n').map(|at| text.split_at(middle + at)) {
        Some((before, after)) => format!("{before}\n{sentence}{after}").into(),
        None => format!("{text}\n{sentence}").into(),
    }
}
