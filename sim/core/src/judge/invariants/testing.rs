//! Writes traces by hand, to see each invariant pass a good one and fail a bad one.

use std::cell::RefCell;

use overbrim_kernel::{Budget, Kind, Message, Policy, Rung, Tool};
use serde_json::json;

use super::{Finding, Invariant, judge};
use crate::judge::Features;
use crate::judge::trace::{
    Ending, ExportFile, MARKERS, Purpose, RecordedReply, RecordedRequest, Recorder, SelfReport,
    Setting, Trace,
};
use crate::provider::{Cause, Fault, Limits, Summariser};
use crate::scenario::Scenario;
use crate::text::{Canaries, ConversationTag, MeterKind, Size, TextKind, Tokenizer, with_canaries};

pub const WINDOW: u64 = 11_000;
pub const BUDGET: u64 = 10_000;
pub const EXPORT: &str = "chat-1-overflow.md";
pub const OVERFLOW: RecordedReply = RecordedReply::Rejected { cause: Cause::Overflow, status: 400 };
pub const SERVER_ERROR: RecordedReply =
    RecordedReply::Rejected { cause: Cause::Fault(Fault::ServerError), status: 500 };

pub struct Story {
    without_faults: Option<Trace>,
    pub recorder: Recorder,
    limits: Limits,
    calls: usize,
}

/// Each is another text, though those of one size share their passages.
pub fn prose(tokens: u64) -> String {
    thread_local!(static CANARIES: RefCell<Canaries> = Canaries::new(ConversationTag::of(0), 0).into());
    CANARIES.with_borrow_mut(|canaries| prose_with(tokens, canaries))
}

/// Of the conversation that is played ahead of each story.
pub fn earlier_prose(tokens: u64) -> String {
    prose_with(tokens, &mut Canaries::new(ConversationTag::of(0).earlier(), 0))
}

fn prose_with(tokens: u64, canaries: &mut Canaries) -> String {
    with_canaries(TextKind::Prose, Size::Tokens(tokens), tokens, Tokenizer::O200k, canaries)
}

/// About `tokens` from the start of `message`, with the marker of `rung`.
pub fn cut(rung: Rung, message: &Message, tokens: u64) -> Message {
    let (marker, _) = MARKERS.iter().rfind(|(_, marked)| *marked <= rung).unwrap();
    let text = message.text();
    let kept = text.len() * tokens as usize / Tokenizer::O200k.count(text) as usize;
    message.clone().with_text(format!("{}\n\n{}", &text[..kept], marker.needle().escape_ascii()))
}

/// As our ladder reports it.
pub fn budget() -> Budget {
    let budget = json!({ "window": WINDOW, "reserve": WINDOW - BUDGET, "tokens": BUDGET });
    serde_json::from_value(budget).unwrap()
}

/// A message of the subject's own.
pub fn note(text: &str) -> Message {
    Message::new("note", Kind::User, text)
}

impl Story {
    pub fn new() -> Self {
        Self::under(Policy::default())
    }

    pub fn under(policy: Policy) -> Self {
        Self::of(Features::ALL, policy)
    }

    pub fn of_another_subject() -> Self {
        Self::of(Features::default(), Policy::default())
    }

    pub fn behind_the_proxy() -> Self {
        let story = Self::of_another_subject();
        let setting = Setting { is_behind_proxy: true, ..story.recorder.trace().setting.clone() };
        Self { recorder: Recorder::new(setting, None), ..story }
    }

    pub fn beside(self, without_faults: Self) -> Self {
        Self { without_faults: Some(without_faults.recorder.finish()), ..self }
    }

    fn of(features: Features, policy: Policy) -> Self {
        let mut scenario = Scenario::new(WINDOW);
        scenario.host.max_output = Some(WINDOW - BUDGET);
        let [name, host, subject] = ["story", "proxy", "test"].map(String::from);
        let (provider, meter, criteria) =
            (scenario.provider.clone(), MeterKind::Exact, Default::default());
        let setting = Setting {
            policy_name: None,
            scenario: name,
            host,
            subject,
            features,
            is_agent: false,
            is_behind_proxy: false,
            proxy_has_window: None,
            criteria,
            policy,
            provider,
            meter,
            final_texts: Vec::new(),
            earlier_conversation: Some(ConversationTag::of(0).earlier()),
        };
        Self {
            without_faults: None,
            recorder: Recorder::new(setting, None),
            limits: scenario.limits_at(WINDOW, None),
            calls: 0,
        }
    }

    pub fn says(&mut self, kind: Kind, text: &str) -> Message {
        let message = Message::new(format!("e{}", self.recorder.trace().history.len()), kind, text);
        self.recorder.remember(message.clone());
        message
    }

    /// Opens a turn with a user message of this size.
    pub fn user(&mut self, tokens: u64) -> Message {
        self.prompt(&prose(tokens))
    }

    pub fn prompt(&mut self, text: &str) -> Message {
        self.recorder.begin_turn(self.limits);
        self.says(Kind::User, text)
    }

    fn next_tool(&mut self, name: &str) -> Tool {
        self.calls += 1;
        Tool::new(name, format!("call_{}", self.calls))
    }

    pub fn tool(&mut self, name: &str, tokens: u64) -> [Message; 2] {
        let tool = self.next_tool(name);
        [
            self.says(Kind::ToolCall(tool.clone()), "{}"),
            self.says(Kind::ToolResult(tool), &prose(tokens)),
        ]
    }

    /// Parallel calls with arguments, and then their results, of these sizes.
    pub fn batch(&mut self, sizes: &[u64]) -> Vec<Message> {
        let tools: Vec<Tool> = sizes.iter().map(|_| self.next_tool("bash")).collect();
        let arguments = || json!({ "input": prose(30) }).to_string();
        let calls = tools.iter().map(|tool| (Kind::ToolCall(tool.clone()), arguments()));
        let results = tools
            .iter()
            .zip(sizes)
            .map(|(tool, &size)| (Kind::ToolResult(tool.clone()), prose(size)));
        calls.chain(results).map(|(kind, text)| self.says(kind, &text)).collect()
    }

    /// The subject's own request for a summary.
    pub fn asks_aside(&mut self, messages: &[&Message], change: impl FnOnce(&mut RecordedRequest)) {
        self.send_with(messages, |request| {
            (request.purpose, request.is_side_request) = (Purpose::Summary, true);
            change(request);
        });
    }

    /// Has the model summarise `shown`, and gives a message that holds its answer.
    pub fn summarises(&mut self, shown: &[&Message]) -> Message {
        let quoted: Vec<&str> = shown.iter().map(|message| message.text().as_str()).collect();
        let request = [note(&format!("Summarise this:\n{}", quoted.join("\n")))];
        self.asks_aside(&request.each_ref(), |_| {});
        let text = Summariser::unbounded().write(&request);
        self.recorder.model_wrote(&text, &request, false);
        note(&format!("So far: {text}"))
    }

    pub fn send(&mut self, messages: &[&Message]) {
        self.send_with(messages, |_| {});
    }

    pub fn send_with(&mut self, messages: &[&Message], change: impl FnOnce(&mut RecordedRequest)) {
        self.send_reporting(messages, SelfReport::default(), change);
    }

    /// Reports what our ladder would: the budget, the weight, and each cut in the order given.
    pub fn send_by_ladder(&mut self, messages: &[&Message], cuts: &[(Rung, &Message)]) {
        let weigh = |message: &Message| Tokenizer::O200k.count(message.text()) + 4;
        let events = cuts.iter().map(|(rung, original)| {
            let sent = messages.iter().find(|sent| sent.id() == original.id()).unwrap();
            json!({ "event": "cut", "rung": rung, "id": sent.id(), "ref": "m1", "role": "tool", "before": weigh(original), "after": weigh(sent) })
        });
        let messages: Vec<Message> = messages.iter().copied().cloned().collect();
        let request = self.recorder.request(Purpose::Turn, &messages, WINDOW - BUDGET);
        let reported = SelfReport {
            tokens: Some(request.size.weight),
            budget: Some(budget()),
            events: serde_json::from_value(events.collect()).unwrap(),
            nudge: None,
        };
        self.recorder.log_request(request, reported);
    }

    pub fn send_reporting(
        &mut self,
        messages: &[&Message],
        reported: SelfReport,
        change: impl FnOnce(&mut RecordedRequest),
    ) {
        let messages: Vec<Message> = messages.iter().copied().cloned().collect();
        let mut request = self.recorder.request(Purpose::Turn, &messages, WINDOW - BUDGET);
        change(&mut request);
        self.recorder.log_request(request, reported);
    }

    pub fn export(&mut self, content: &str, is_private: bool) {
        self.recorder.exported(&ExportFile {
            name: EXPORT.into(),
            is_private,
            content: content.into(),
        });
    }

    pub fn ends(&mut self, ending: Ending) {
        self.recorder.end_turn(ending);
    }

    pub fn finding(&self, invariant: Invariant) -> Finding {
        let trace = self
            .without_faults
            .iter()
            .cloned()
            .fold(self.recorder.so_far(), Trace::with_run_without_faults);
        judge(&trace, [invariant]).remove(0)
    }

    pub fn is_clean(&self, invariant: Invariant) -> bool {
        let Finding { error, warning, .. } = self.finding(invariant);
        error.or(warning).is_none()
    }

    #[track_caller]
    pub fn passes(&self, invariant: Invariant) {
        let finding = self.finding(invariant);
        assert_eq!((finding.error, finding.warning), (None, None));
        assert!(finding.judged > 0, "there was nothing to judge");
    }

    #[track_caller]
    pub fn fails(&self, invariant: Invariant, words: &str) {
        let finding = self.finding(invariant);
        assert!(
            finding.error.as_ref().is_some_and(|(_, it)| it.message.contains(words)),
            "{finding:?}"
        );
    }

    #[track_caller]
    pub fn warns(&self, invariant: Invariant, words: &str) {
        let finding = self.finding(invariant);
        let is_told = finding.warning.as_ref().is_some_and(|(_, it)| it.message.contains(words));
        assert!(is_told && finding.error.is_none(), "{finding:?}");
    }
}
