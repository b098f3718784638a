//! Our kernel, in this process.

use std::time::Duration;

use overbrim_kernel::{
    CharsOverFour, CompressError, Conversation, Depth, Export, Failure, Kernel, Kind, Message,
    Meter, Policy, Receipt, Refusal, Rejection, Remedy, Session, State, Step, SummaryRequest,
    ToolReply, Usage,
};
use serde_json::json;

use super::{Action, Block, Crash, Declined, Request, Setup, Span, SubjectDriver, Turn};
use crate::judge::Features;

type AnyMeter = &'static (dyn Meter + Sync);

#[derive(Clone)]
pub struct BuiltIn {
    session: Session<AnyMeter>,
    /// The export that the host is saving.
    export: Option<Export>,
    is_without_tools: bool,
    /// The summary that the host is asking for.
    summary: Option<SummaryRequest>,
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

fn conversation<'a>(ask: &Turn<'a>) -> Conversation<'a> {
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

    fn turn(&mut self, ask: &Turn) -> Result<Action, Crash> {
        match ask.exported {
            Some(Ok(path)) => {
                let export = self.export.take().ok_or(Crash("no export was asked for".into()))?;
                self.session.saved(&export, path);
            }
            Some(Err(reason)) => self.session.save_failed(reason),
            None => {}
        }
        if let Some(request) = self.summary.take() {
            self.session.summarised(&conversation(ask), &request, ask.summary.and_then(Result::ok));
        }
        let step = match ask.is_full_compression {
            true => self.session.step_to_summary(&conversation(ask)),
            false => self.session.step(&conversation(ask)),
        };
        Ok(match step {
            Ok(Step::Send(request)) => Action::Send(Request {
                messages: request.messages,
                max_output: Some(request.max_output),
                tokens: Some(request.tokens),
                room: Some(request.budget),
                events: request.events,
                nudge: request.nudge,
                drop_stale_reasoning: request.drop_stale_reasoning,
                is_probe: request.is_probe,
                ..Request::default()
            }),
            Ok(Step::Summarise(request)) => {
                let messages = vec![Message::new("summary", Kind::User, request.prompt.as_str())];
                let max_output = Some(request.max_output);
                self.summary = Some(request);
                Action::SummariseWith(Request { max_output, ..Request::new(messages) })
            }
            Ok(Step::Save(export)) => Action::Export(self.export.insert(export).take_markdown()),
            Err(Failure::Refused(refusal @ Refusal::CannotFit { .. })) => {
                Action::CannotFit(refusal.to_string())
            }
            Err(failure) => Action::Refuse(failure.to_string()),
            Ok(other) => {
                return Err(Crash(format!("a step that this host does not take: {other:?}")));
            }
        })
    }

    fn rehearse(&mut self, ask: &Turn) -> Result<Action, Crash> {
        self.clone().turn(ask)
    }

    fn restart(&mut self) -> Result<(), Crash> {
        let reopened =
            serde_json::to_string(self.state()).and_then(|stored| serde_json::from_str(&stored));
        self.set_state(
            reopened.map_err(|error| Crash(format!("the stored state does not open: {error}")))?,
        );
        Ok(())
    }

    fn page(&mut self, ask: &Turn, text: &str, offset: usize) -> Result<usize, Crash> {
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
        ask: &Turn,
        span: &Span,
        text: &str,
    ) -> Result<Result<Block, Declined>, Crash> {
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
        Ok(match taken {
            Ok(block) => Ok(Block::new(block.id, block.tier, block.covered)),
            Err(error) => {
                Err(Declined { reason: error.to_string(), is_final: error == CompressError::Final })
            }
        })
    }

    fn decompress(&mut self, ask: &Turn, id: &str) -> Result<Option<String>, Crash> {
        let block = id.rsplit(':').next().and_then(|name| name.parse().ok());
        let (kernel, state) = self.session.parts();
        Ok(block.and_then(|block| kernel.decompress(state, &conversation(ask), block, Depth::Full)))
    }
}
