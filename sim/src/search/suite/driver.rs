//! Drives a [`Subject`] as the runner drives any other.

use overbrim_kernel::{Receipt, Remedy, Usage};

use super::subject::{Action, Block, Feature, Request, Subject, Turn};
use crate::judge::Features;
use crate::judge::trace::{Purpose, SelfReport, Summary};
use crate::play::subject::{
    Crash, Decision, Declined, PartialMessage, ProposedRequest, Rejected, Setup, Span,
    SubjectDriver, TurnInput, identify,
};

pub struct InProcess<S, F> {
    make: F,
    subject: S,
    features: Features,
    host: Host,
}

/// What the host has for the subject, besides the input of a turn.
#[derive(Default)]
struct Host {
    setup: Option<Setup>,
    summary: Option<Result<String, Rejected>>,
    exported: Option<String>,
}

impl Host {
    fn turn<'a>(&'a self, input: &TurnInput<'a>) -> Turn<'a> {
        let setup = self.setup.as_ref().expect("a conversation has begun");
        Turn {
            messages: input.messages,
            budget: input.budget,
            last_input_tokens: input.last_input_tokens,
            overflowed: input.overflowed,
            summary: self.summary.as_ref().map(Result::as_deref),
            exported: self.exported.as_deref().map(Ok).or(input.export_failure.map(Err)),
            model: input.model,
            schemas: input.schemas,
            tags: input.tags,
            policy: &setup.policy,
            is_full_compression: input.purpose == Purpose::Summary,
            meter: (setup.meter, setup.tokenizer),
        }
    }
}

impl<S: Subject, F: Fn() -> S> InProcess<S, F> {
    pub fn new(make: F) -> Self {
        let subject = make();
        let has = |feature| subject.declared_features().contains(&feature);
        let features = Features {
            compress: has(Feature::Compress),
            export: has(Feature::Export),
            ladder: has(Feature::Ladder),
            heal: has(Feature::Heal),
            restart: has(Feature::Restart),
        };
        Self { make, subject, features, host: Host::default() }
    }

    /// Gives the subject that it replaces.
    fn load(&mut self, state: &str) -> S {
        let mut loaded = (self.make)();
        loaded.load_state(state);
        std::mem::replace(&mut self.subject, loaded)
    }

    fn proposal(&self, request: Request, input: &TurnInput) -> Result<ProposedRequest, Crash> {
        let Request { mut messages, nudge, max_output, drop_stale_reasoning, tokens, room, events } =
            request;
        let Features { compress, export, ladder, .. } = self.features;
        if !ladder {
            let sent: Vec<_> = messages.iter().map(PartialMessage::from).collect();
            messages = identify(&sent, input.messages, input.sources, compress || export)
                .map_err(Crash)?;
        }
        let tier = nudge.as_ref().map(|nudge| nudge.tier);
        let reported = SelfReport { tokens, budget: room, events, nudge: tier };
        Ok(ProposedRequest {
            is_probe: false,
            messages,
            max_output,
            reported,
            nudge,
            drop_stale_reasoning,
            ..ProposedRequest::default()
        })
    }
}

impl<S: Subject, F: Fn() -> S> SubjectDriver for InProcess<S, F> {
    fn name(&self) -> String {
        std::any::type_name::<S>().into()
    }

    fn features(&self) -> Features {
        self.features
    }

    fn begin(&mut self, setup: &Setup) -> Result<(), Crash> {
        self.subject = (self.make)();
        self.host = Host { setup: Some(setup.clone()), ..Host::default() };
        Ok(())
    }

    fn turn(&mut self, input: &TurnInput) -> Result<Decision, Crash> {
        let action = self.subject.next_action(&self.host.turn(input));
        (self.host.summary, self.host.exported) = (None, None);
        Ok(match action {
            Action::Send(request) => Decision::Send(self.proposal(request, input)?),
            Action::Summarise(messages) => {
                Decision::Summarise(self.proposal(Request::new(messages), input)?)
            }
            Action::Export(markdown) => Decision::Export(markdown.into()),
            Action::CannotFit(reason) => Decision::CannotFit(reason),
            Action::Refuse(reason) => Decision::Refuse(reason),
        })
    }

    fn summarised(&mut self, summary: Result<String, Rejected>) {
        self.host.summary = Some(summary);
    }

    fn rehearse(&mut self, input: &TurnInput) -> Result<Decision, Crash> {
        let living = self.load(&self.subject.save_state());
        let decision = self.turn(input);
        self.subject = living;
        decision
    }

    /// The living subject answers, so that what it fails to save shows as a difference.
    fn rehearse_restart(&mut self, input: &TurnInput) -> Result<Decision, Crash> {
        let state = self.subject.save_state();
        let decision = self.turn(input);
        self.load(&state);
        decision
    }

    fn restart(&mut self) -> Result<(), Crash> {
        self.load(&self.subject.save_state());
        Ok(())
    }

    fn exported(&mut self, path: &str) -> Result<(), Crash> {
        self.host.exported = Some(path.to_owned());
        Ok(())
    }

    fn page(&mut self, input: &TurnInput, text: &str, offset: usize) -> Result<usize, Crash> {
        Ok(self.subject.page_end(&self.host.turn(input), text, offset))
    }

    fn accepted(&mut self, usage: Option<Usage>) -> Result<Receipt, Crash> {
        Ok(self.subject.on_accepted(usage))
    }

    fn rejected(&mut self, status: u16, body: &str) -> Result<Remedy, Crash> {
        Ok(self.subject.on_rejected(status, body))
    }

    fn compress(
        &mut self,
        input: &TurnInput,
        span: &Span,
        text: &str,
    ) -> Result<Result<Summary, Declined>, Crash> {
        let is_full = matches!(span, Span::All);
        let taken = self.subject.on_compress(&self.host.turn(input), span, text);
        Ok(taken.map(|Block { id, tier, covered }| Summary {
            id: id.into(),
            tier,
            covered,
            is_full,
        }))
    }

    fn decompress(&mut self, input: &TurnInput, id: &str) -> Result<Option<String>, Crash> {
        Ok(self.subject.on_decompress(&self.host.turn(input), id))
    }
}
