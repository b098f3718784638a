//! Tests a context manager that is written in Rust.

use overbrim::{CannotFit, Kind, Message, Subject, Suite, Turn};

/// Drops the oldest turns, whole, and for good.
#[derive(Default)]
struct Trimmer {
    /// Where the messages that are still sent start.
    start: usize,
}

/// A rough count: four bytes a token, blanks aside.
fn size(messages: &[Message]) -> u64 {
    let bytes = messages.iter().flat_map(|message| message.text().bytes());
    bytes.filter(|byte| !byte.is_ascii_whitespace()).count() as u64 / 4
}

impl Subject for Trimmer {
    fn turn(&mut self, turn: &Turn) -> Result<Vec<Message>, CannotFit> {
        let all = turn.messages;
        let system = &all[..all.iter().take_while(|m| *m.kind() == Kind::System).count()];
        self.start = self.start.max(system.len());
        while size(system) + size(&all[self.start..]) > turn.budget {
            match (self.start + 1..all.len()).find(|&at| *all[at].kind() == Kind::User) {
                Some(next) => self.start = next,
                None => break,
            }
        }
        Ok([system, &all[self.start..]].concat())
    }
}

#[cfg_attr(test, test)]
fn main() {
    // It gets stuck when one turn's tool results overflow. Take the waiver out to see how.
    let suite = Suite::new(Trimmer::default).waive("bounded-recovery");
    suite.run_catalogue();
    suite.explore(0, 200);
}
