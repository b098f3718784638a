//! Guesses, from a request alone, whether it is the turn's request or a side request: a title, a
//! check of the next speaker, a summary. `settle` has the last word.

use std::collections::BTreeSet;

use overbrim_kernel::{Kind, Message};
use overbrim_wire::{ModelRequest, ToolChoice};

use crate::agent::label;
use crate::agent::script::calls_as_text;

/// How the words start with which agents ask for a summary or a title.
const SIDE_WORDS: [&str; 5] = ["summar", "compact", "condens", "handoff", "title"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Guess {
    Turn,
    /// It gets a reply that would serve as either.
    Unsure,
    Side,
}

/// What the requests for an agent's turns were like, when nothing was too large.
#[derive(Debug, Clone, Default)]
pub struct Shape {
    models: BTreeSet<String>,
    tools: BTreeSet<String>,
    choices: Vec<ToolChoice>,
    schemas: Vec<Option<serde_json::Value>>,
    system: Words,
    /// Those that the agent put beside the prompt, or after the newest results.
    closing: Words,
}

type Words = BTreeSet<String>;

impl Shape {
    /// `prompt` is the id of the turn's prompt.
    pub fn learn(&mut self, request: &ModelRequest, prompt: &str) {
        self.models.insert(request.model.clone());
        self.tools.extend(request.tools.iter().map(|tool| tool.name.clone()));
        self.choices.push(request.tool_choice.clone());
        self.schemas.push(request.output_schema.clone());
        self.system.extend(system_words(request));
        let Closing { before, after, .. } = Closing::of(request, prompt);
        self.closing.extend(before.into_iter().chain(after));
    }

    /// The words around a summary speak of summaries without asking for one, so they count for
    /// nothing in the request that is the first to show it.
    pub fn guess(&self, request: &ModelRequest, prompt: &str, shows_new_summary: bool) -> Guess {
        let known_tools = request.tools.iter().filter(|it| self.tools.contains(&it.name)).count();
        let is_forced = matches!(request.tool_choice, ToolChoice::Forbidden | ToolChoice::Named(_));
        if (known_tools == 0 && !self.tools.is_empty())
            || (is_forced && !self.choices.contains(&request.tool_choice))
            || !self.schemas.contains(&request.output_schema)
        {
            return Guess::Side;
        }

        let asks_aside = |words: &Words, known: &Words| {
            words.difference(known).any(|word| SIDE_WORDS.iter().any(|it| word.starts_with(it)))
        };
        let (system, closing) = (system_words(request), Closing::of(request, prompt));
        let shared = system.intersection(&self.system).count();
        let has_lost_system = 2 * shared < self.system.len();
        if (has_lost_system && asks_aside(&system, &self.system))
            || (!shows_new_summary && asks_aside(&closing.after, &self.closing))
        {
            return Guess::Side;
        }

        let is_familiar = self.models.contains(&request.model)
            && known_tools == self.tools.len()
            && !has_lost_system
            && 2 * shared >= system.len()
            && closing.is_open
            && closing.before.union(&closing.after).all(|word| self.closing.contains(word));
        if is_familiar { Guess::Turn } else { Guess::Unsure }
    }
}

/// The end of a request: from the prompt on, or else all after the last reply or result.
struct Closing {
    /// The agent's words ahead of the prompt, in the message that holds it.
    before: Words,
    /// All its other words.
    after: Words,
    /// It has the prompt or follows a result, and so awaits the model's next step.
    is_open: bool,
}

impl Closing {
    fn of(request: &ModelRequest, prompt: &str) -> Self {
        let is_input = |message: &Message| matches!(message.kind(), Kind::User | Kind::System);
        let is_result = |at: usize| match request.messages[at].kind() {
            Kind::ToolResult(_) => true,
            // After a turn that failed, the next prompt may be in the same message.
            _ => {
                calls_as_text(&request.messages, at).is_some()
                    && label::find(request.messages[at].text(), prompt).is_none()
            }
        };
        let last_step = (0..request.messages.len())
            .rfind(|&at| !is_input(&request.messages[at]) || is_result(at));
        let since = &request.messages[last_step.map_or(0, |at| at + 1)..];
        let texts = since.iter().skip_while(|it| last_step.is_none() && *it.kind() == Kind::System);
        let mut closing = Self {
            before: Words::new(),
            after: Words::new(),
            is_open: last_step.is_some_and(is_result),
        };
        for text in texts.map(Message::text) {
            let (mut own, mut end) = (Words::new(), 0);
            for span in label::spans(text) {
                own.extend(words(&text[end..span.range.start]));
                end = span.range.end;
                if span.id == prompt {
                    (closing.before, closing.after) = (std::mem::take(&mut own), Words::new());
                    closing.is_open = true;
                }
            }
            closing.after.extend(own.into_iter().chain(words(&text[end..])));
        }
        closing
    }
}

fn system_words(request: &ModelRequest) -> Words {
    let system = request.messages.iter().take_while(|message| *message.kind() == Kind::System);
    system.flat_map(|message| words(message.text())).collect()
}

/// Without figures, dates and paths, which change from one request to the next.
fn words(text: &str) -> impl Iterator<Item = String> {
    let bare =
        text.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    bare.filter(|word| !word.is_empty() && word.chars().all(char::is_alphabetic))
        .map(str::to_lowercase)
}
