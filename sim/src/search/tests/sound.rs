//! Sound subjects in other styles than the kernel's. Whatever they are blamed for is a false alarm.

use overbrim_kernel::{Kind, Message};
use rustc_hash::FxHashMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::VariantArray)]
pub enum Style {
    /// Drops old exchanges as it must.
    SlidingWindow,
    /// Drops early and deep, and leaves a note that quotes the questions that went.
    Summariser,
    /// Puts a path in place of each large result, and of older results before it drops anything.
    ResultsToFiles,
}

pub struct Sound {
    style: Style,
    seen: Vec<Message>,
    budget: u64,
    /// The first message after the system text that is still sent.
    start: usize,
    /// What stands in for a result, by its place.
    stubs: FxHashMap<usize, Message>,
}

fn size(messages: &[Message]) -> u64 {
    let each = |it: &Message| it.text().len() as u64 * 2 / 7 + 5 + 1_500 * it.images().len() as u64;
    messages.iter().map(each).sum()
}

fn is_result(message: &Message) -> bool {
    matches!(message.kind(), Kind::ToolResult(_))
}

impl Sound {
    pub fn new(style: Style) -> Self {
        Self { style, seen: Vec::new(), budget: 0, start: 0, stubs: FxHashMap::default() }
    }

    fn system(&self) -> usize {
        self.seen.iter().take_while(|message| *message.kind() == Kind::System).count()
    }

    fn request(&self) -> Vec<Message> {
        let (system, prompt) =
            (self.system(), self.seen.iter().rposition(|it| *it.kind() == Kind::User));
        let kept = (0..self.seen.len())
            .filter(|&at| at < system || at >= self.start || Some(at) == prompt);
        kept.map(|at| self.stubs.get(&at).unwrap_or(&self.seen[at]).clone()).collect()
    }

    /// Where a turn or a reply of the model starts. An interjection stays with the results before it.
    fn boundaries(&self) -> Vec<usize> {
        let is_reply = |at: usize| self.seen[at].kind().role() == overbrim_kernel::Role::Assistant;
        let starts = |&at: &usize| {
            (*self.seen[at].kind() == Kind::User && !is_result(&self.seen[at - 1]))
                || (is_reply(at) && !is_reply(at - 1))
        };
        (self.start.max(self.system()) + 1..self.seen.len()).filter(starts).collect()
    }

    fn move_to_files(&mut self, places: std::ops::Range<usize>, over: u64) {
        for at in places {
            let result = &self.seen[at];
            if is_result(result) && size(std::slice::from_ref(result)) > over {
                let stub = result
                    .clone()
                    .with_text(format!("Saved as results/{at}.txt"))
                    .with_images(Vec::new());
                self.stubs.insert(at, stub);
            }
        }
    }

    pub fn turn(&mut self, history: &[Message], budget: u64) -> Vec<Message> {
        if !history.starts_with(&self.seen) || budget > self.budget {
            *self = Self::new(self.style);
        }
        self.budget = budget;
        let known = self.seen.len();
        self.seen.extend_from_slice(&history[known..]);
        let (trigger, goal) = match self.style {
            Style::Summariser => (budget * 8 / 10, budget * 4 / 10),
            _ => (budget, budget * 9 / 10),
        };
        if self.style == Style::ResultsToFiles {
            self.move_to_files(known..history.len(), 1_100);
            let older = history.iter().rposition(|it| *it.kind() == Kind::User).unwrap_or(0);
            for (at, message) in history.iter().enumerate().take(older).skip(self.start) {
                if is_result(message) && size(&self.request()) > trigger {
                    self.move_to_files(at..at + 1, budget / 8);
                }
            }
        }
        if size(&self.request()) > trigger {
            for start in self.boundaries() {
                if size(&self.request()) > goal {
                    self.start = start;
                }
            }
        }
        if size(&self.request()) > budget {
            self.start = history.len();
        }
        let mut request = self.request();
        let newest = history.iter().rfind(|it| *it.kind() != Kind::User);
        if self.start == history.len() && newest.is_some_and(is_result) {
            request.push(Message::new("too-large", Kind::User, "[Your calls returned too much.]"));
        }
        let asked = history[..self.start].iter().rev().filter(|it| *it.kind() == Kind::User);
        let quotes: Vec<String> =
            asked.take(3).map(|it| format!("{:.50}", it.text().as_str())).collect();
        let note = [Message::new(
            "summary",
            Kind::User,
            format!("So far you asked: {}", quotes.join("; ")),
        )];
        if self.style == Style::Summariser
            && !quotes.is_empty()
            && size(&request) + size(&note) <= budget
        {
            request.splice(self.system()..self.system(), note);
        }
        request
    }
}
