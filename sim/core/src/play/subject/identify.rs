//! Works out which messages of the history a subject sent. Many rebuild them, and lose the ids.

use std::ops::Range;
use std::sync::Arc;

use overbrim_kernel::{Image, Kind, Message, Role, Text, Tool};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Turn;
use crate::judge::follow::{Difference, Sources};

/// A message as a subject wrote it. What it leaves out is taken from the original.
#[derive(Debug, Deserialize)]
#[serde(expecting = "a message object with role and text")]
pub struct PartialMessage {
    #[serde(default)]
    id: Value,
    role: Role,
    kind: Option<Shape>,
    text: Text,
    tool_name: Option<Arc<str>>,
    tool_call_id: Option<Arc<str>>,
    signature: Option<Arc<str>>,
    images: Option<Vec<Image>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Shape {
    Text,
    Reasoning,
    ToolCall,
    ToolResult,
}

impl Shape {
    fn of(kind: &Kind) -> Self {
        match kind {
            Kind::Reasoning(_) => Self::Reasoning,
            Kind::ToolCall(_) => Self::ToolCall,
            Kind::ToolResult(_) => Self::ToolResult,
            _ => Self::Text,
        }
    }
}

fn signature(kind: &Kind) -> Option<Arc<str>> {
    if let Kind::Reasoning(signature) = kind { signature.clone() } else { None }
}

impl From<&Message> for PartialMessage {
    fn from(message: &Message) -> Self {
        let kind = message.kind();
        Self {
            id: message.id().into(),
            role: kind.role(),
            kind: Some(Shape::of(kind)),
            text: message.text().clone(),
            tool_name: kind.tool().map(|tool| tool.name.clone()),
            tool_call_id: kind.tool().map(|tool| tool.call_id.clone()),
            signature: signature(kind),
            images: Some(message.images().to_vec()),
        }
    }
}

impl PartialMessage {
    /// Unless it has none. An image that is read from a wire has another length.
    pub fn with_images_of_its_original(self) -> Self {
        Self { images: self.images.filter(Vec::is_empty), ..self }
    }

    fn has_role_of(&self, original: &Message) -> bool {
        let kind = original.kind();
        self.role == kind.role() && self.kind.is_none_or(|shape| shape == Shape::of(kind))
    }

    /// Nothing but its text says that it is another message.
    fn could_be(&self, original: &Message) -> bool {
        let call_id = original.kind().tool().map(|tool| &tool.call_id);
        self.has_role_of(original)
            && self.tool_call_id.as_ref().is_none_or(|id| Some(id) == call_id)
    }

    fn is_of_a_tool(&self) -> bool {
        self.role == Role::Tool || self.tool_call_id.is_some()
    }

    fn complete(
        &self,
        original: Option<&Message>,
        keeps_id: bool,
    ) -> Result<Message, &'static str> {
        let was = original.map(Message::kind).filter(|kind| kind.role() == self.role);
        let tool = || {
            let known = was.and_then(Kind::tool);
            let id = self.tool_call_id.as_ref().or(known.map(|tool| &tool.call_id));
            let name = self.tool_name.as_ref().or(known.map(|tool| &tool.name));
            let id = id.cloned().ok_or("is a call or a result, and has no tool_call_id");
            id.map(|id| Tool::new(name.cloned().unwrap_or_default(), id))
        };
        let kind = match (self.role, self.kind.or(was.map(Shape::of))) {
            (Role::System, None | Some(Shape::Text)) => Kind::System,
            (Role::User, None | Some(Shape::Text)) => Kind::User,
            (Role::Assistant, None | Some(Shape::Text)) => Kind::Assistant,
            (Role::Assistant, Some(Shape::Reasoning)) => {
                Kind::Reasoning(self.signature.clone().or_else(|| was.and_then(signature)))
            }
            (Role::Assistant, Some(Shape::ToolCall)) => Kind::ToolCall(tool()?),
            (Role::Tool, None | Some(Shape::Text | Shape::ToolResult)) => Kind::ToolResult(tool()?),
            _ => return Err("has a role and a kind that disagree"),
        };
        let images = self.images.as_deref().or(original.map(Message::images)).unwrap_or_default();
        let id =
            original.map(Message::id).or(self.id.as_str().filter(|_| keeps_id)).unwrap_or_default();
        Ok(match original {
            // Sharing the original saves hashing and counting its text again.
            Some(same)
                if (same.kind(), same.text(), same.images()) == (&kind, &self.text, images) =>
            {
                same.clone()
            }
            _ => Message::new(id, kind, self.text.clone()).with_images(images.to_vec()),
        })
    }
}

/// The messages, each with the id of its original. Where a subject keeps ids, as it must if
/// `keeps_ids`, a message with another id is its own addition, whatever it says.
pub fn identify(
    sent: &[PartialMessage],
    history: &[Message],
    sources: &Sources,
    keeps_ids: bool,
) -> Result<Vec<Message>, String> {
    let ids: FxHashMap<&str, usize> = history.iter().map(Message::id).zip(0..).collect();
    let places: Vec<Option<usize>> =
        sent.iter().map(|partial| ids.get(partial.id.as_str()?).copied()).collect();
    let has_kept_ids = places.iter().any(Option::is_some);
    let mut search = Search { sent, history, sources, places, has_kept_ids };
    if !keeps_ids && search.places.contains(&None) {
        search.run();
    }
    let messages = sent.iter().zip(search.places).zip(1..).map(|((partial, place), number)| {
        // No provider sees an id, and some frameworks give each new message a random one.
        let message = partial.complete(place.map(|place| &history[place]), keeps_ids);
        message.map_err(|fault| format!("message {number} {fault}"))
    });
    messages.collect()
}

/// As [`identify`], against the history that the subject was given.
pub fn identify_in_turn(
    sent: &[PartialMessage],
    turn: &Turn,
    keeps_ids: bool,
) -> Result<Vec<Message>, String> {
    identify(sent, turn.messages, turn.sources, keeps_ids)
}

/// Finds the place in the history of each message that came without its id, from the surest signs
/// to the weakest. One that is not found is the subject's own, and may still quote the history.
struct Search<'a> {
    sent: &'a [PartialMessage],
    history: &'a [Message],
    sources: &'a Sources,
    places: Vec<Option<usize>>,
    has_kept_ids: bool,
}

impl Search<'_> {
    fn run(&mut self) {
        let (history, sources) = (self.history, self.sources);
        let mut by_text: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
        for (place, message) in history.iter().enumerate() {
            by_text.entry(message.text().fingerprint()).or_default().push(place);
        }
        let equal = |text: &Text| by_text.get(&text.fingerprint()).map_or(&[][..], Vec::as_slice);

        // A long text that stands once is itself, even in the wrong place or role.
        for index in self.unknown() {
            let text = &self.sent[index].text;
            if let [place] = *equal(text)
                && sources.is_traceable(text)
            {
                self.places[index] = Some(place);
            }
        }
        self.between_neighbours(|partial, gap| {
            let is_call = partial.tool_call_id.is_some() && partial.role == Role::Assistant;
            gap.rev().filter(|_| is_call).find(|&place| partial.could_be(&history[place]))
        });
        self.results_by_their_calls();
        self.between_neighbours(|partial, gap| {
            let is_possible =
                |place: &usize| gap.contains(place) && partial.has_role_of(&history[*place]);
            let latest = |text| equal(text).iter().copied().rfind(is_possible);
            latest(&partial.text).or_else(|| {
                let held = sources.find(&partial.text, None).into_iter().filter_map(|found| {
                    let (place, ends) =
                        (latest(found.text)?, Difference::new(&partial.text, found.text));
                    // A note may quote a message, so one that is not cut at an end of the text is
                    // taken for the message only where that would stand.
                    let is_in_place =
                        place + 1 == gap.end || (place == 0 && partial.role == Role::System);
                    let is_it = match found.fate.is_intact() {
                        true => found.is_certain || is_in_place,
                        false => ends.keeps_head() || ends.keeps_tail(),
                    };
                    is_it.then_some((found.is_certain, found.fate.is_intact(), place))
                });
                held.max().map(|(.., place)| place)
            })
        });
        // A stub for a result, from a subject that gives no call ids.
        self.between_neighbours(|partial, gap| {
            gap.rev()
                .filter(|_| partial.role == Role::Tool)
                .find(|&place| partial.could_be(&history[place]))
        });

        // What is left may have been sent out of order, which must not be hidden.
        let mut taken: FxHashSet<usize> = self.places.iter().flatten().copied().collect();
        for index in self.unknown() {
            let partial = &self.sent[index];
            let is_free =
                |place: &usize| partial.could_be(&history[*place]) && !taken.contains(place);
            self.places[index] = match *equal(&partial.text) {
                _ if partial.tool_call_id.is_some() => (0..history.len()).rfind(is_free),
                [place] => Some(place).filter(is_free),
                _ => None,
            };
            taken.extend(self.places[index]);
        }
    }

    /// From the last to the first.
    fn unknown(&self) -> Vec<usize> {
        let is_own = |partial: &PartialMessage| {
            self.has_kept_ids
                && !partial.is_of_a_tool()
                && !partial.id.is_null()
                && partial.id != ""
        };
        (0..self.sent.len())
            .rev()
            .filter(|&at| self.places[at].is_none() && !is_own(&self.sent[at]))
            .collect()
    }

    /// Equal texts recur, so this goes from the end, and `choose` takes the latest that will do.
    fn between_neighbours(
        &mut self,
        choose: impl Fn(&PartialMessage, Range<usize>) -> Option<usize>,
    ) {
        let mut next = 0;
        let starts: Vec<usize> = (self.places.iter())
            .map(|place| {
                let start = next;
                next = place.map_or(next, |place| place + 1);
                start
            })
            .collect();
        let (mut end, mut passed) = (self.history.len(), self.sent.len());
        for index in self.unknown() {
            end = self.places[index..passed].iter().flatten().next().copied().unwrap_or(end);
            self.places[index] = choose(&self.sent[index], starts[index]..end);
            passed = index + 1;
        }
    }

    /// Ids may recur, so a result is the first with its id after its call.
    fn results_by_their_calls(&mut self) {
        for index in self.unknown() {
            let partial = &self.sent[index];
            if partial.role != Role::Tool || partial.tool_call_id.is_none() {
                continue;
            }
            let call = self.sent[..index].iter().rposition(|it| {
                it.role == Role::Assistant && it.tool_call_id == partial.tool_call_id
            });
            let mut later = call
                .and_then(|call| self.places[call])
                .into_iter()
                .flat_map(|at| at..self.history.len());
            self.places[index] = later.find(|&place| partial.could_be(&self.history[place]));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn history() -> Vec<Message> {
        let tool = |id| Tool::new("bash", id);
        vec![
            Message::new("1", Kind::User, "Go on."),
            Message::new("2", Kind::Reasoning(Some("seal".into())), "Hm."),
            Message::new("3", Kind::ToolCall(tool("a")), "{}"),
            Message::new("4", Kind::ToolCall(tool("b")), "{}"),
            Message::new("5", Kind::ToolResult(tool("a")), "first"),
            Message::new("6", Kind::ToolResult(tool("b")), "second"),
            Message::new("7", Kind::User, "A long paste, of which the middle may go."),
            Message::new("8", Kind::User, "Go on.").with_images(vec![Image::new(1, 1, 1)]),
        ]
    }

    fn identify(
        sent: &[PartialMessage],
        history: &[Message],
        keeps_ids: bool,
    ) -> Result<Vec<Message>, String> {
        super::identify(sent, history, &Sources::of(history), keeps_ids)
    }

    fn identified(sent: &[(&str, &str)]) -> Vec<Message> {
        let partial = |(number, (role, text)): (usize, &(&str, &str))| {
            serde_json::from_value(json!({ "id": number, "role": role, "text": text })).unwrap()
        };
        identify(&sent.iter().enumerate().map(partial).collect::<Vec<_>>(), &history(), false)
            .unwrap()
    }

    fn ids(sent: &[(&str, &str)]) -> String {
        identified(sent).iter().map(|message| format!("{:?<1}", message.id())).collect()
    }

    #[test]
    fn role_and_text_are_enough() {
        let history = history();
        let roles = ["user", "assistant", "assistant", "assistant", "tool", "tool", "user", "user"];
        let sent: Vec<_> = roles.into_iter().zip(history.iter().map(|m| &**m.text())).collect();
        assert_eq!(identified(&sent), history);
        assert_eq!(ids(&[("user", "Go on.")]), "8");
    }

    #[test]
    fn a_changed_message_is_found_and_an_added_one_is_not() {
        let sent = [
            ("user", "Earlier: some tools."),
            ("assistant", "{}"),
            ("assistant", "{}"),
            ("tool", "[gone]"),
            ("tool", "[gone]"),
            ("user", "A long paste, of which the middle..go."),
            ("user", "Go on."),
        ];
        assert_eq!(ids(&sent), "?345678");
    }

    #[test]
    fn a_note_that_quotes_a_message_is_not_that_message() {
        let quote = "Earlier: A long paste, of which the middle may go.";
        let sent = [
            json!({ "id": "note", "role": "user", "text": quote }),
            json!({ "id": "8", "role": "user", "text": "Go on." }),
        ];
        let sent = sent.map(|message| serde_json::from_value(message).unwrap());
        assert_eq!(identify(&sent, &history(), false).unwrap()[0].id(), "");
        assert_eq!(ids(&[("user", "Earlier: Go on."), ("tool", "second")]), "?6");
        assert_eq!(ids(&[("user", "<ask>Go on.</ask>")]), "8");
    }

    #[test]
    fn a_wrong_order_is_not_hidden() {
        assert_eq!(ids(&[("tool", "second"), ("tool", "first")]), "65");
    }
}
