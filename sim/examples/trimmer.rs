//! Tests a context manager that is written in Rust.

use overbrim::{CannotFit, Kind, Message, Subject, Suite, Turn};

/// Drops the oldest exchanges, whole and for good, and never the user's last message.
#[derive(Default)]
struct Trimmer {
    /// The history and the budget as it last saw them.
    seen: Vec<Message>,
    budget: u64,
    /// Where the messages that are still sent start.
    start: usize,
}

/// A cautious count: three bytes a token, and 1,600 tokens an image.
fn size<'a>(messages: impl Iterator<Item = &'a Message>) -> u64 {
    messages.map(|m| m.text().len() as u64 / 3 + 4 + 1_600 * m.images().len() as u64).sum()
}

/// Whether a request may start at `at`: not between a call and its reasoning, or its result.
fn is_boundary(all: &[Message], at: usize) -> bool {
    let is_reply =
        |m: &Message| !matches!(m.kind(), Kind::User | Kind::System | Kind::ToolResult(_));
    at == all.len()
        || *all[at].kind() == Kind::User
        || (is_reply(&all[at]) && !is_reply(&all[at - 1]))
}

impl Subject for Trimmer {
    fn turn(&mut self, turn: &Turn) -> Result<Vec<Message>, CannotFit> {
        let all = turn.messages;
        if !all.starts_with(&self.seen) || turn.budget > self.budget {
            // The user has undone or edited something, or there is more room.
            self.start = 0;
        }
        (self.seen, self.budget) = (all.to_vec(), turn.budget);
        let system = all.iter().take_while(|m| *m.kind() == Kind::System).count();
        let prompt = all.iter().rposition(|m| *m.kind() == Kind::User);
        let from = |start: usize| {
            let kept =
                (0..all.len()).filter(move |&at| at < system || at >= start || Some(at) == prompt);
            kept.map(|at| &all[at])
        };
        while self.start < all.len() && size(from(self.start)) > turn.budget {
            let later = self.start.max(system) + 1..=all.len();
            self.start = later.into_iter().find(|&at| is_boundary(all, at)).unwrap_or(all.len());
        }
        let mut request: Vec<Message> = from(self.start).cloned().collect();
        let newest = all.iter().rfind(|m| *m.kind() != Kind::User).map(Message::kind);
        if self.start == all.len() && matches!(newest, Some(Kind::ToolResult(_))) {
            // Otherwise the model would get the very request that made it call.
            request.push(Message::new("note", Kind::User, "[Your calls returned too much.]"));
        }
        Ok(request)
    }
}

#[cfg_attr(test, test)]
fn main() {
    let suite = Suite::new(Trimmer::default);
    suite.run_catalogue();
    suite.explore(0, 200);
}
