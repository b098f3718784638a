//! Drives a [`Subject`] as the runner drives any other.

use overbrim_kernel::{Receipt, Remedy, Usage};

use super::{
    Action, Block, Crash, Declined, Feature, PartialMessage, Request, Setup, Span, Subject,
    SubjectDriver, Turn, identify_in_turn,
};
use crate::judge::Features;

pub struct InProcess<S, F> {
    make: F,
    subject: S,
    features: Features,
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
        Self { make, subject, features }
    }

    /// Gives the subject that it replaces.
    fn load(&mut self, state: &str) -> S {
        let mut loaded = (self.make)();
        loaded.load_state(state);
        std::mem::replace(&mut self.subject, loaded)
    }

    /// With each message known for what it is in the history.
    fn identified(&self, request: Request, turn: &Turn) -> Result<Request, Crash> {
        let Features { compress, export, ladder, .. } = self.features;
        if ladder {
            return Ok(request);
        }
        let sent: Vec<_> = request.messages.iter().map(PartialMessage::from).collect();
        let messages = identify_in_turn(&sent, turn, compress || export).map_err(Crash)?;
        Ok(Request { messages, ..request })
    }
}

impl<S: Subject, F: Fn() -> S> SubjectDriver for InProcess<S, F> {
    fn name(&self) -> String {
        std::any::type_name::<S>().into()
    }

    fn features(&self) -> Features {
        self.features
    }

    fn begin(&mut self, _setup: &Setup) -> Result<(), Crash> {
        self.subject = (self.make)();
        Ok(())
    }

    fn turn(&mut self, turn: &Turn) -> Result<Action, Crash> {
        Ok(match self.subject.next_action(turn) {
            Action::Send(request) => Action::Send(self.identified(request, turn)?),
            Action::Summarise(messages) => {
                Action::SummariseWith(self.identified(Request::new(messages), turn)?)
            }
            Action::SummariseWith(request) => {
                Action::SummariseWith(self.identified(request, turn)?)
            }
            other => other,
        })
    }

    fn rehearse(&mut self, turn: &Turn) -> Result<Action, Crash> {
        let living = self.load(&self.subject.save_state());
        let action = self.turn(turn);
        self.subject = living;
        action
    }

    /// The living subject answers, so that what it fails to save shows as a difference.
    fn rehearse_restart(&mut self, turn: &Turn) -> Result<Action, Crash> {
        let state = self.subject.save_state();
        let action = self.turn(turn);
        self.load(&state);
        action
    }

    fn restart(&mut self) -> Result<(), Crash> {
        self.load(&self.subject.save_state());
        Ok(())
    }

    fn page(&mut self, turn: &Turn, text: &str, offset: usize) -> Result<usize, Crash> {
        Ok(self.subject.page_end(turn, text, offset))
    }

    fn accepted(&mut self, usage: Option<Usage>) -> Result<Receipt, Crash> {
        Ok(self.subject.on_accepted(usage))
    }

    fn rejected(&mut self, status: u16, body: &str) -> Result<Remedy, Crash> {
        Ok(self.subject.on_rejected(status, body))
    }

    fn compress(
        &mut self,
        turn: &Turn,
        span: &Span,
        text: &str,
    ) -> Result<Result<Block, Declined>, Crash> {
        Ok(self.subject.on_compress(turn, span, text))
    }

    fn decompress(&mut self, turn: &Turn, id: &str) -> Result<Option<String>, Crash> {
        Ok(self.subject.on_decompress(turn, id))
    }
}
