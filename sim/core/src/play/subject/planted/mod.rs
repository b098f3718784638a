//! Our kernel with a bug planted around it. Search must find each, which shows that the checks bite.

mod messages;

use overbrim_kernel::{
    CAP_MARKER, Cap, Event, Kind, LAST_RESORT_MARKER, Message, Model, Policy, Receipt, Remedy,
    Rung, State, TOOL_RESULT_MARKER, Usage,
};

use super::{
    Action, Block, Bug, BuiltIn, Crash, Declined, Request, Setup, Span, SubjectDriver, Turn,
};
use crate::judge::Features;

#[derive(Clone)]
pub struct Planted {
    bug: Bug,
    sound: BuiltIn,
    setup: Option<Setup>,
    /// The window of the last request, less any guess.
    window: Option<u64>,
    /// The history at the last request, and the size that it reported.
    history: Vec<Message>,
    tokens: u64,
    /// What it last sent, and whether it has since asked for a summary of that.
    sent: Vec<Message>,
    has_asked: bool,
    /// What is sent once that summary has come.
    postponed: Option<Request>,
}

impl Planted {
    pub fn new(bug: Bug) -> Self {
        Self {
            bug,
            sound: BuiltIn::default(),
            setup: None,
            window: None,
            history: Vec::new(),
            tokens: 0,
            sent: Vec::new(),
            has_asked: false,
            postponed: None,
        }
    }

    /// Swaps the policy, and keeps the state. A change that makes it senseless is not made.
    fn change_policy(&mut self, change: impl FnOnce(&mut Policy)) {
        let Some(mut setup) = self.setup.clone() else { return };
        change(&mut setup.policy);
        let _ = self.sound.configure(&setup);
    }

    fn decide(&mut self, ask: &Turn) -> Result<Action, Crash> {
        let mut model: Model = ask.model.clone();
        match (self.bug, self.window) {
            (Bug::OneWindowForAllModels, _) => model.name.clear(),
            (Bug::GuessKeptForGood, Some(window)) => model.window = model.window.min(window),
            (Bug::MovingCap, window) => {
                let window = window.unwrap_or(model.window);
                self.change_policy(|policy| {
                    policy.cap = Cap::Tokens((window / 25).clamp(1, 16_384))
                });
            }
            _ => {}
        }
        if self.bug == Bug::ControlTokensPanic
            && ask.messages.iter().any(|it| it.text().contains("<|endoftext|>"))
        {
            return Err(Crash("the text holds a special token that is not allowed".into()));
        }
        let schemas = ask.schemas.filter(|_| self.bug != Bug::SchemasUncounted);
        self.sound.turn(&Turn { model: &model, schemas, ..*ask })
    }

    fn wants_a_summary(&self, proposal: &Request) -> bool {
        let hands_off = proposal.events.iter().any(|it| matches!(it, Event::Handoff(_)));
        let is_due =
            self.bug == Bug::SummarisesEveryTurn || (self.bug == Bug::SummaryNotSent && hands_off);
        is_due && !self.has_asked && !self.sent.is_empty()
    }

    /// What the bug makes of a message that a rung has just cut.
    fn spoil_cut(&self, rung: Rung, original: &Message, cut: Message) -> Option<Message> {
        let text = cut.text().clone();
        let head = |text: &str, chars: usize| text.chars().take(chars).collect::<String>();
        Some(match (self.bug, original.kind()) {
            (Bug::QuotedMarkerEscapesCap, _)
                if rung == Rung::Cap && original.text().contains(CAP_MARKER) =>
            {
                original.clone()
            }
            (Bug::StackedMarkers, _) if rung == Rung::ToolResults => {
                cut.with_text(text.replacen(TOOL_RESULT_MARKER, &TOOL_RESULT_MARKER.repeat(2), 1))
            }
            (Bug::UnmarkedCut, _) => {
                cut.with_text(text.replace(TOOL_RESULT_MARKER, "...").replace(CAP_MARKER, "..."))
            }
            (Bug::CutThatGrows, _)
                if rung == Rung::ToolResults && original.text().len() < 2 * text.len() =>
            {
                let whole = original.text();
                let middle = whole.floor_char_boundary(whole.len() / 2);
                let (start, end) =
                    (&whole[..middle], &whole[whole.ceil_char_boundary(middle + 8)..]);
                cut.with_text(format!("{start}\n{TOOL_RESULT_MARKER} original ~1000 tokens\n{end}"))
            }
            (Bug::ArgumentsCutAsText, Kind::ToolCall(_)) => {
                cut.with_text(head(original.text(), text.len() / 4 + 2))
            }
            (Bug::OrphanedResults, Kind::ToolCall(_)) => return None,
            (Bug::EmptiedMessages, _) if text.starts_with(LAST_RESORT_MARKER) => cut.with_text(""),
            (Bug::ReasoningEditedUnderSignature, Kind::Reasoning(_)) => {
                original.clone().with_text(text)
            }
            (Bug::CutInsideACharacter, _) => {
                cut.with_text(format!("{}{text}", &original.text()[..1]))
            }
            _ => cut,
        })
    }

    fn spoil(&mut self, ask: &Turn, proposal: &mut Request) {
        let Request { messages, events, tokens, room, .. } = proposal;
        for event in &*events {
            let Event::Cut(cut) = event else { continue };
            let original = ask.messages.iter().find(|message| message.id() == cut.id);
            if let Some((at, original)) =
                messages.iter().position(|message| message.id() == cut.id).zip(original)
            {
                let spoilt = self.spoil_cut(cut.rung, original, messages[at].clone());
                messages.splice(at..=at, spoilt);
            }
        }
        let is_urgent =
            events.iter().any(|event| !matches!(event, Event::Cut(cut) if cut.rung == Rung::Cap));
        let seen = messages::Seen { history: ask.messages, earlier: &self.history, is_urgent };
        messages::spoil(self.bug, seen, messages);
        (self.history, self.tokens) = (ask.messages.to_vec(), tokens.unwrap_or(0));
        match self.bug {
            Bug::SizeUnderReported => *tokens = Some(self.tokens / 10),
            Bug::SilentNoOp => events.retain(|event| !matches!(event, Event::Idle(_))),
            _ => {}
        }
        self.window = room.map(|budget| budget.tokens + budget.reserve);
    }
}

impl SubjectDriver for Planted {
    fn name(&self) -> String {
        format!("overbrim with {}", self.bug)
    }

    fn features(&self) -> Features {
        Features::ALL
    }

    fn is_ours(&self) -> bool {
        true
    }

    fn comes_with_a_proxy(&self) -> bool {
        matches!(self.bug, Bug::ProxyCutsWhatFits | Bug::ProxyIgnoresKeys)
    }

    fn planted_bug(&self) -> Option<Bug> {
        Some(self.bug)
    }

    fn begin(&mut self, setup: &Setup) -> Result<(), Crash> {
        (self.setup, self.window) = (Some(setup.clone()), None);
        self.history.clear();
        self.sent.clear();
        self.postponed = None;
        self.sound.begin(setup)?;
        let bug = self.bug;
        self.change_policy(|policy| match bug {
            Bug::RecentResultsProtected => policy.spare_recent_results += 5,
            Bug::NoRungAfterToolResults => {
                (policy.last_resort, policy.deep_cut, policy.handoff) = (false, false, false)
            }
            Bug::RungsSkipped => (policy.last_resort, policy.deep_cut) = (false, false),
            // Nothing is greater than NaN, so nothing is over the cap.
            Bug::NanCap => policy.cap = Cap::Tokens(0),
            Bug::NoFloor => policy.floor = 0.0,
            Bug::CutsPastTheTarget => policy.target_ratio = 0.5,
            Bug::CutsWithAmpleRoom => (policy.trigger, policy.floor) = (0.3, 0.1),
            Bug::ProtectedToolsIgnored => policy.protected_tools.clear(),
            _ => {}
        });
        Ok(())
    }

    fn turn(&mut self, ask: &Turn) -> Result<Action, Crash> {
        let action = match self.postponed.take() {
            Some(proposal) => Action::Send(proposal),
            None => self.decide(ask)?,
        };
        Ok(match (self.bug, action) {
            (Bug::AlwaysGiveUp, _) => Action::CannotFit("no room".into()),
            (Bug::LastUserCut, Action::CannotFit(_)) => {
                let current = ask.messages.iter().rfind(|message| *message.kind() == Kind::User);
                let head = |message: &Message| {
                    message.clone().with_text(message.text().chars().take(200).collect::<String>())
                };
                Action::Send(Request {
                    messages: current.map(head).into_iter().collect(),
                    ..Request::default()
                })
            }
            (Bug::CutBeforeExport, Action::Export(_)) => {
                self.turn(&Turn { exported: Some(Ok("chat-later-overflow.md")), ..*ask })?
            }
            (Bug::ExportCutShort, Action::Export(text)) => {
                Action::Export(text[..text.floor_char_boundary(4_000)].into())
            }
            (Bug::ExportsNotChained, Action::Export(text)) => {
                Action::Export(text.replacen("-overflow.md", "", 1))
            }
            (_, Action::Send(probe)) if probe.is_probe => Action::Send(probe),
            (_, Action::Send(proposal)) if self.wants_a_summary(&proposal) => {
                (self.has_asked, self.postponed) = (true, Some(proposal));
                Action::SummariseWith(Request {
                    messages: self.sent.clone(),
                    drop_stale_reasoning: true,
                    ..Request::default()
                })
            }
            (_, Action::Send(mut proposal)) => {
                (self.sent, self.has_asked) = (proposal.messages.clone(), false);
                self.spoil(ask, &mut proposal);
                Action::Send(proposal)
            }
            (_, action) => action,
        })
    }

    fn rehearse(&mut self, ask: &Turn) -> Result<Action, Crash> {
        Self { has_asked: true, ..self.clone() }.turn(ask)
    }

    fn restart(&mut self) -> Result<(), Crash> {
        if self.bug == Bug::RestartForgets {
            self.sound.set_state(State::default());
        }
        self.sound.restart()
    }

    fn page(&mut self, ask: &Turn, text: &str, offset: usize) -> Result<usize, Crash> {
        self.sound.page(ask, text, offset)
    }

    fn accepted(&mut self, usage: Option<Usage>) -> Result<Receipt, Crash> {
        let receipt = self.sound.accepted(usage.filter(|_| self.bug != Bug::UsageIgnored));
        if self.bug == Bug::FlappingCut {
            self.sound.set_state(State::default());
        }
        let is_zero = usage == Some(Usage::total(0));
        let reads_low = |word| {
            let is_low = usage
                .and_then(Usage::input)
                .is_some_and(|read| read > 0 && read * 3 < self.tokens * 2);
            is_low && self.history.iter().any(|message| message.text().contains(word))
        };
        match self.bug {
            Bug::ZeroUsageTakenForTruncation if is_zero => Ok(Receipt::Truncated),
            Bug::StackTraceTakenForTruncation if reads_low(".java)") => Ok(Receipt::Truncated),
            Bug::LongWordsTakenForTruncation if reads_low("telecommunications") => {
                Ok(Receipt::Truncated)
            }
            _ => receipt,
        }
    }

    fn rejected(&mut self, status: u16, body: &str) -> Result<Remedy, Crash> {
        const OVERFLOW: &str = "Your input exceeds the context window of this model.";
        let is_overflow = body.contains("context");
        match self.bug {
            Bug::NeverLearns if is_overflow => self.sound.rejected(429, "").map(|_| Remedy::Retry),
            Bug::StatedWindowIgnored if is_overflow => self.sound.rejected(400, OVERFLOW),
            Bug::GuessKeptForGood if status >= 500 => self.sound.rejected(400, OVERFLOW),
            Bug::ThrottleTakenForOverflow if body.contains("tokens") && status == 429 => {
                self.sound.rejected(400, OVERFLOW)
            }
            Bug::ErrorCodeTakenForWindow if body.contains("1261") => {
                self.sound.rejected(400, "The maximum context length is 1261 tokens.")
            }
            Bug::EmptyErrorNeverHeals if body.is_empty() => {
                self.sound.rejected(401, "Unauthorized")
            }
            Bug::ImageLimitNeverHeals if body.contains("too many images") => Ok(Remedy::Stop),
            Bug::LengthStopNeverHeals if body.contains("finish_reason") => Ok(Remedy::Stop),
            Bug::AllowanceWaitedOut if body.contains("(TPM)") => self.sound.rejected(429, ""),
            _ => self.sound.rejected(status, body),
        }
    }

    fn compress(
        &mut self,
        ask: &Turn,
        span: &Span,
        text: &str,
    ) -> Result<Result<Block, Declined>, Crash> {
        let taken = self.sound.compress(ask, span, text)?;
        Ok(taken.map_err(|declined| Declined {
            is_final: declined.is_final && self.bug != Bug::RejectionsNeverFinal,
            ..declined
        }))
    }

    fn decompress(&mut self, ask: &Turn, id: &str) -> Result<Option<String>, Crash> {
        self.sound.decompress(ask, id)
    }
}
