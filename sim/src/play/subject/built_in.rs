//! Our kernel, in this process.

use std::time::Duration;

use overbrim_kernel::{
    CharsOverFour, CompressError, Conversation, Depth, Export, Failure, Kernel, Kind, Message,
    Meter, Policy, Receipt, Refusal, Rejection, Remedy, Session, State, Step, SummaryRequest,
    ToolReply, Usage,
};
use serde_json::json;

use super::{
    Crash, Decision, Declined, ProposedRequest, Rejected, Setup, Span, SubjectDriver, TurnInput,
};
use crate::judge::Features;
use crate::judge::trace::{Purpose, SelfReport, Summary};

type AnyMeter = &'static (dyn Meter + Sync);

#[derive(Clone)]
pub struct BuiltIn {
    session: Session<AnyMeter>,
    /// The export that the host is saving.
    export: Option<Export>,
    is_without_tools: bool,
    /// The summary that the host is asking for, and then what came of it.
    summary: Option<(SummaryRequest, Option<String>)>,
}

impl Default for BuiltIn {
    fn default() -> Self {
        let kernel =
            Kernel::new(Policy::default(), &CharsOverFour as _).expect("the default is valid");
        Self {
            session: Session::new(kernel, State::default()),
            export: None,
            is_without_tools: false,
            summary: None,
        }
    }
}

impl BuiltIn {
    pub fn state(&self) -> &State {
        self.session.state()
    }

    pub fn set_state(&mut self, state: State) {
        self.open(self.session.kernel().clone(), state);
    }

    /// Keeps the state.
    pub fn configure(&mut self, setup: &Setup) -> Result<(), Crash> {
        let kernel = Kernel::new(setup.policy.clone(), setup.meter.meter(setup.tokenizer));
        let kernel = kernel.map_err(|error| Crash(error.to_string()))?;
        let state = std::mem::take(self.session.parts().1);
        self.is_without_tools = setup.is_without_tools;
        self.open(kernel, state);
        Ok(())
    }

    fn open(&mut self, kernel: Kernel<AnyMeter>, state: State) {
        let session = Session::new(kernel, state);
        self.session = if self.is_without_tools { session.without_tools() } else { session };
    }

    pub fn rejected_with(&mut self, rejection: Rejection) -> Remedy {
        match self.session.rejected_with(rejection) {
            Ok(Duration::ZERO) => Remedy::Retry,
            Ok(_) => Remedy::Wait,
            Err(_) => Remedy::Stop,
        }
    }
}

fn conversation<'a>(ask: &TurnInput<'a>) -> Conversation<'a> {
    let conversation = Conversation::new(ask.messages, ask.model).with_tags(ask.tags);
    ask.schemas.map_or(conversation, |schemas| conversation.with_schemas(schemas))
}

impl SubjectDriver for BuiltIn {
    fn name(&self) -> String {
        "overbrim".into()
    }

    fn features(&self) -> Features {
        Features::ALL
    }

    fn is_ours(&self) -> bool {
        true
    }

    fn comes_with_a_proxy(&self) -> bool {
        true
    }

    fn begin(&mut self, setup: &Setup) -> Result<(), Crash> {
        *self = Self::default();
        self.configure(setup)
    }

    fn turn(&mut self, ask: &TurnInput) -> Result<Decision, Crash> {
        if let Some(reason) = ask.export_failure {
            self.session.save_failed(reason);
        }
        if let Some((request, text)) = self.summary.take() {
            self.session.summarised(&conversation(ask), &request, text.as_deref());
        }
        let step = match ask.purpose {
            Purpose::Turn => self.session.step(&conversation(ask)),
            _ => self.session.step_to_summary(&conversation(ask)),
        };
        Ok(match step {
            Ok(Step::Send(request)) => Decision::Send(ProposedRequest {
                messages: request.messages,
                max_output: Some(request.max_output),
                reported: SelfReport {
                    tokens: Some(request.tokens),
                    budget: Some(request.budget),
                    events: request.events,
                    nudge: request.nudge.as_ref().map(|nudge| nudge.tier),
                },
                nudge: request.nudge,
                drop_stale_reasoning: request.drop_stale_reasoning,
                is_probe: request.is_probe,
                ..ProposedRequest::default()
            }),
            Ok(Step::Summarise(request)) => {
                let messages = vec![Message::new("summary", Kind::User, request.prompt.as_str())];
                let max_output = Some(request.max_output);
                self.summary = Some((request, None));
                Decision::Summarise(ProposedRequest { messages, max_output, ..Default::default() })
            }
            Ok(Step::Save(export)) => {
                Decision::Export(self.export.insert(export).markdown().into())
            }
            Err(Failure::Refused(refusal @ Refusal::CannotFit { .. })) => {
                Decision::CannotFit(refusal.to_string())
            }
            Err(failure) => Decision::Refuse(failure.to_string()),
            Ok(other) => {
                return Err(Crash(format!("a step that this host does not take: {other:?}")));
            }
        })
    }

    fn summarised(&mut self, summary: Result<String, Rejected>) {
        if let Some((_, text)) = &mut self.summary {
            *text = summary.ok();
        }
    }

    fn rehearse(&mut self, ask: &TurnInput) -> Result<Decision, Crash> {
        self.clone().turn(ask)
    }

    fn restart(&mut self) -> Result<(), Crash> {
        let reopened =
            serde_json::to_vec(self.state()).and_then(|stored| serde_json::from_slice(&stored));
        self.set_state(
            reopened.map_err(|error| Crash(format!("the stored state does not open: {error}")))?,
        );
        Ok(())
    }

    fn exported(&mut self, path: &str) -> Result<(), Crash> {
        let export = self.export.take().ok_or_else(|| Crash("no export was asked for".into()))?;
        self.session.saved(&export, path);
        Ok(())
    }

    fn page(&mut self, ask: &TurnInput, text: &str, offset: usize) -> Result<usize, Crash> {
        Ok(self
            .session
            .kernel()
            .page(self.state(), ask.model, text, offset)
            .next
            .unwrap_or(text.len()))
    }

    fn accepted(&mut self, usage: Option<Usage>) -> Result<Receipt, Crash> {
        Ok(self.session.accepted(usage))
    }

    fn rejected(&mut self, status: u16, body: &str) -> Result<Remedy, Crash> {
        Ok(self.rejected_with(Rejection::new(status, body)))
    }

    fn compress(
        &mut self,
        ask: &TurnInput,
        span: &Span,
        text: &str,
    ) -> Result<Result<Summary, Declined>, Crash> {
        let conversation = conversation(ask);
        let taken = match span {
            Span::All => {
                let (kernel, state) = self.session.parts();
                kernel.compress_all(state, &conversation, text)
            }
            Span::Range { refs: [start, end], .. } => {
                let arguments = json!({ "start": start, "end": end, "text": text }).to_string();
                match self.session.call(&conversation, "compress", &arguments) {
                    Some(ToolReply::Compressed(block)) => Ok(block),
                    Some(ToolReply::Refused(error)) => Err(error),
                    other => return Err(Crash(format!("the compress tool gave {other:?}"))),
                }
            }
        };
        let is_full = matches!(span, Span::All);
        Ok(match taken {
            Ok(block) => Ok(Summary {
                id: block.id.into(),
                tier: block.tier,
                covered: block.covered,
                is_full,
            }),
            Err(error) => {
                Err(Declined { reason: error.to_string(), is_final: error == CompressError::Final })
            }
        })
    }

    fn decompress(&mut self, ask: &TurnInput, id: &str) -> Result<Option<String>, Crash> {
        let block = id.rsplit(':').next().and_then(|name| name.parse().ok());
        let (kernel, state) = self.session.parts();
        Ok(block.and_then(|block| kernel.decompress(state, &conversation(ask), block, Depth::Full)))
    }
}
