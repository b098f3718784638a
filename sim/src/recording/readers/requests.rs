//! Logs of traffic, in which each request repeats the history as the agent had cut it by then.

use overbrim_kernel::{Kind, Message, Text, Tool};
use serde_json::Value;

use crate::recording::conversation::Conversation;
use crate::recording::repairs::{Repair, Repairs};

/// So many messages in a row are proof enough that two requests overlap.
const MAX_OVERLAP: usize = 32;
/// How many conversations may be under way side by side.
const MAX_OPEN: usize = 64;
/// How many messages back the call for a result is looked for.
const MAX_WAITING: usize = 4_096;

/// The requests so far, sorted into conversations, of which the latest to go on is last.
#[derive(Default)]
pub(super) struct Requests(Vec<Thread>);

#[derive(Default)]
struct Thread {
    /// Every message that was sent, as it was first sent.
    history: Vec<Message>,
    /// Those that are compared: reasoning comes and goes from one request to the next.
    marks: Vec<u64>,
    latest: LoggedRequest,
}

#[derive(Default)]
struct LoggedRequest {
    system: Vec<Message>,
    schemas: Option<Text>,
    marks: usize,
    reply: Vec<Message>,
    repairs: Repairs,
}

impl Requests {
    pub fn add(&mut self, request: Conversation, reply: Conversation) {
        let (messages, schemas, repairs) = request.finish();
        let (system, mut sent): (Vec<_>, Vec<_>) =
            messages.into_iter().partition(|message| *message.kind() == Kind::System);
        let (places, marks): (Vec<_>, Vec<_>) =
            sent.iter().enumerate().filter_map(|(at, message)| Some((at, mark(message)?))).unzip();

        let open = self.0.iter().enumerate().rev().take(MAX_OPEN);
        let overlaps = open.filter_map(|(at, thread)| Some((thread.overlap(&marks, &system)?, at)));
        let (reply, ..) = reply.finish();
        let has_prompt = sent.iter().any(|message| *message.kind() == Kind::User);
        let (mut thread, known) = match overlaps.max_by_key(|&((length, _), at)| (length, at)) {
            Some(((_, end), at)) => (self.0.remove(at), end),
            None if has_prompt => (Thread::default(), 0),
            // Some traces give only what is new since the last reply.
            None => return self.0.last_mut().map_or((), |thread| thread.go_on(sent, reply)),
        };
        thread
            .history
            .extend(sent.drain(known.checked_sub(1).map_or(0, |last| places[last] + 1)..));
        thread.marks.extend(&marks[known..]);
        thread.latest = LoggedRequest { system, schemas, marks: marks.len(), reply, repairs };
        self.0.push(thread);
    }

    /// What `tool` returned. It is played unless a later request has it.
    pub fn add_result(&mut self, tool: &str, content: &Value) {
        let mut open =
            self.0.iter_mut().rev().take(MAX_OPEN).map(|thread| &mut thread.latest.reply);
        let Some((call, reply)) = open.find_map(|reply| Some((waiting(reply, tool)?, reply)))
        else {
            return;
        };
        reply.push(Message::new("", Kind::ToolResult(call), content.as_str().unwrap_or_default()));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds one conversation to `out`. Beside the longest, there are titles, summaries and sub-agents.
    pub fn finish(self, out: &mut Conversation) {
        out.repairs.add(Repair::OtherConversation, self.0.len().saturating_sub(1));
        let chosen =
            out.choice.pick(self.0, |thread| thread.marks.len() + thread.latest.reply.len());
        let Thread { history, latest, .. } = chosen.unwrap_or_default();
        out.offer(latest.schemas);
        out.repairs.merge(latest.repairs);
        [latest.system, history, latest.reply].into_iter().flatten().for_each(|it| out.push(it));
    }
}

/// The first call of `tool` that has no result yet. A span's name may have words ahead of the tool's.
fn waiting(messages: &[Message], tool: &str) -> Option<Tool> {
    let name = tool.rsplit(' ').next().unwrap_or(tool);
    let recent = messages.iter().rev().take_while(|it| *it.kind() != Kind::User).take(MAX_WAITING);
    let own = recent.map(Message::kind).filter(|it| it.tool().is_some_and(|it| *it.name == *name));
    let (results, calls): (Vec<_>, Vec<_>) = own.partition(|it| matches!(it, Kind::ToolResult(_)));
    calls.iter().rev().nth(results.len())?.tool().cloned()
}

impl Thread {
    /// Results that `sent` holds take the place of those that the tools' own spans gave.
    fn go_on(&mut self, sent: Vec<Message>, reply: Vec<Message>) {
        let is_result = |message: &Message| matches!(message.kind(), Kind::ToolResult(_));
        let earlier = &mut self.latest.reply;
        if sent.iter().any(is_result) {
            while earlier.pop_if(|message| is_result(message)).is_some() {}
        }
        earlier.extend(sent.into_iter().chain(reply));
    }

    /// If a request goes on from here: how many of our last messages it repeats, and where they end
    /// in it. Where a conversation repeats itself, the end nearest to the last request's is taken.
    fn overlap(&self, marks: &[u64], system: &[Message]) -> Option<(usize, usize)> {
        let length = |end: usize| {
            let pairs = self.marks.iter().rev().zip(marks[..end].iter().rev());
            pairs.take(MAX_OVERLAP).take_while(|(ours, theirs)| ours == theirs).count()
        };
        let nearness = |end: usize| std::cmp::Reverse(end.abs_diff(self.latest.marks));
        let end = (1..=marks.len()).max_by_key(|&end| (length(end), nearness(end)))?;
        // A request for a title may quote the first prompt, under instructions of its own.
        let is_alike = system.iter().map(mark).eq(self.latest.system.iter().map(mark));
        (length(end) > usize::from(!is_alike)).then_some((length(end), end))
    }
}

/// A call or a result is known by its id, as an agent may cut its text.
fn mark(message: &Message) -> Option<u64> {
    let id = message.kind().tool().map(|tool| &*tool.call_id).filter(|id| !id.is_empty());
    let known_by = (message.kind().label(), id.unwrap_or(message.text().trim()));
    let hasher = rustc_hash::FxBuildHasher;
    let is_reasoning = matches!(message.kind(), Kind::Reasoning(_));
    (!is_reasoning).then(|| std::hash::BuildHasher::hash_one(&hasher, known_by))
}
