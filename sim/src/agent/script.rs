//! A plan, as it is played to a whole agent.

use overbrim_kernel::{Kind, Message, Text};

use super::{Preset, label};
use crate::provider::Fault;
use crate::scenario::{Key, Plan, Scenario};

/// How the name of each file starts that a call reads.
const RESULT_FILE: &str = "result-";

#[derive(Debug, Clone)]
pub struct Script {
    pub turns: Vec<Turn>,
}

#[derive(Debug, Clone)]
pub struct Turn {
    /// The user first types the preset's command that summarises the history.
    pub compacts_first: bool,
    /// The user does not wait for a compaction that follows the turn before.
    pub is_impatient: bool,
    pub user: Message,
    pub faults: Vec<Fault>,
    /// The model asks for each batch in one reply.
    pub batches: Vec<Vec<Read>>,
    pub reply: Message,
}

/// A tool call. Whatever the scenario calls it, it reads a file that holds its result.
#[derive(Debug, Clone)]
pub struct Read {
    pub call_id: String,
    pub file: String,
    pub content: Text,
}

impl Script {
    pub fn new(plan: &Plan, with_tools: bool) -> Self {
        let mut calls = 0;
        let turns = plan.turns.iter().zip(1..).map(|((step, exchange), number)| {
            let said = |name, kind, text: &str| {
                let id = format!("{name} {number}");
                Message::new(id.as_str(), kind, label::wrap(&id, text))
            };
            let mut read = |content: &Text| {
                calls += 1;
                let (call_id, file) =
                    (format!("call_{calls}"), format!("{RESULT_FILE}{calls}.txt"));
                Read { call_id, file, content: content.clone() }
            };
            let rounds =
                exchange.rounds.iter().filter(|round| with_tools && !round.calls.is_empty());
            let reply = exchange.rounds.last().and_then(|round| round.say.as_deref());
            Turn {
                compacts_first: plan.scenario.steps[*step].full_compression.is_some(),
                is_impatient: plan.scenario.steps[*step].impatient,
                user: said("turn", Kind::User, &exchange.user),
                faults: plan.scenario.steps[*step].faults.clone(),
                batches: rounds
                    .map(|round| round.calls.iter().map(|call| read(&call.result)).collect())
                    .collect(),
                reply: said("reply", Kind::Assistant, reply.unwrap_or_default()),
            }
        });
        Self { turns: turns.collect() }
    }
}

/// Some agents write the model's calls as its text, and send their results as the user's. This
/// gives those calls, if the message at `place` is such a result.
pub fn calls_as_text(messages: &[Message], place: usize) -> Option<&Text> {
    let calls = messages[..place].last().filter(|it| *it.kind() == Kind::Assistant)?.text();
    let names_a_file = calls.split(RESULT_FILE).skip(1).any(|rest| {
        rest.starts_with(char::is_numeric)
            && rest.trim_start_matches(char::is_numeric).starts_with(".txt")
    });
    (*messages[place].kind() == Kind::User && names_a_file).then_some(calls)
}

/// Removes the keys that only the simulator's host can stage, and gives those that were set.
pub fn leave_out_unstaged(scenario: &mut Scenario, preset: &Preset) -> Vec<String> {
    use Key::*;
    let keys = [
        Rewind,
        Edit,
        ClearResults,
        ClientCompacts,
        System,
        Interjection,
        Id,
        Args,
        Restart,
        Switch,
        FullCompression,
        ExportFails,
        Compress,
        Decompress,
        Reasoning,
        IdChars,
        Images,
        Twice,
        Parts,
        Commentary,
    ];
    let keys = keys.into_iter().filter(|&key| key != FullCompression || preset.compact.is_none());
    keys.filter(|key| key.remove(scenario)).map(|key| key.to_string()).collect()
}
