//! The texts that a conversation ends with, whatever the subject makes of it.

use overbrim_kernel::{Role, Text};

use super::Plan;

/// A prompt, a tool result or a reply. Reports look for the fact in its middle.
#[derive(Debug, Clone)]
pub struct FinalText {
    pub text: Text,
    pub role: Role,
}

/// One turn, while it is in the history.
struct Said<'a> {
    number: u32,
    prompt: &'a Text,
    /// `None` for a result that the client has cleared.
    rest: Vec<(Role, Option<&'a Text>)>,
}

impl Plan {
    /// Without those that the user or the client takes back, or the last reply, which no request
    /// follows.
    pub fn final_texts(&self) -> Vec<FinalText> {
        let mut turns: Vec<Said> = Vec::new();
        for ((step, exchange), number) in self.turns.iter().zip(1..) {
            let step = &self.scenario.steps[*step];
            turns.truncate(turns.len().saturating_sub(step.rewind as usize));
            if let Some((edit, text)) = step.edit.as_ref().zip(exchange.asides.edited.as_ref())
                && let Some(turn) = turns.iter_mut().find(|turn| turn.number == edit.turn)
            {
                turn.prompt = text;
            }
            if let Some(kept) = step.clear_results {
                let results = turns
                    .iter_mut()
                    .flat_map(|turn| &mut turn.rest)
                    .filter(|(role, _)| *role == Role::Tool);
                results.rev().skip(kept as usize).for_each(|(_, text)| *text = None);
            }
            if step.client_compacts {
                turns.clear();
            }
            let mut rest = Vec::from_iter(
                exchange.asides.interjection.iter().map(|it| (Role::User, Some(it))),
            );
            for round in &exchange.rounds {
                rest.extend(round.calls.iter().map(|call| (Role::Tool, Some(&call.result))));
                rest.extend(
                    round
                        .say
                        .iter()
                        .filter(|_| round.calls.is_empty())
                        .map(|it| (Role::Assistant, Some(it))),
                );
            }
            turns.push(Said { number, prompt: &exchange.user, rest });
        }
        if let Some(last) = turns.last_mut() {
            last.rest.pop_if(|(role, _)| *role == Role::Assistant);
        }
        let texts = turns
            .into_iter()
            .flat_map(|turn| [(Role::User, Some(turn.prompt))].into_iter().chain(turn.rest));
        texts.filter_map(|(role, text)| Some(FinalText { text: text?.clone(), role })).collect()
    }
}
