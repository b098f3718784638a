//! What is under test: our kernel, a broken copy of it, or somebody else's.

mod bugs;
mod built_in;
#[cfg(feature = "cli")]
mod external;
pub mod format;
mod identify;
mod in_process;
mod interface;
mod planted;
#[cfg(feature = "cli")]
pub mod protocol;
mod proxy;
#[cfg(feature = "cli")]
pub mod server;

pub use bugs::Bug;
pub use built_in::BuiltIn;
#[cfg(feature = "cli")]
pub use external::{External, Launcher, Script, ask_parent};
pub use identify::{PartialMessage, identify, identify_in_turn};
pub use in_process::InProcess;
pub use interface::{
    Action, Block, CannotFit, Declined, Feature, Rejected, Request, Span, Subject, Turn,
};
use overbrim_kernel::{Policy, Receipt, Remedy, Usage};
pub use planted::Planted;
pub use proxy::ProxyDriver;

use crate::judge::Features;
use crate::judge::trace::ExportFile;
use crate::scenario::Step;
use crate::text::{MeterKind, Tokenizer};

/// What a host is configured with, for a whole conversation.
#[derive(Debug, Clone)]
pub struct Setup {
    pub policy: Policy,
    pub meter: MeterKind,
    /// The tokenizer behind an exact meter.
    pub tokenizer: Tokenizer,
    /// A message format gets each text as a list of parts.
    pub has_parts: bool,
    /// The model has none of the subject's tools.
    pub is_without_tools: bool,
}

/// What a subject that has a disk of its own did, or had done to it.
#[derive(Debug, Clone)]
pub enum DiskEvent {
    Exported(ExportFile),
    ExportFailed,
    /// It may have lost some of what it knew.
    Disturbed,
}

/// The subject exited, hung or broke its protocol.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Crash(pub String);

/// A subject, as the host drives it. It holds the state of one conversation at a time.
/// A method is called only if its feature is declared.
pub trait SubjectDriver {
    fn name(&self) -> String;
    fn features(&self) -> Features;

    /// It is our kernel, in this process.
    fn is_ours(&self) -> bool {
        false
    }

    /// A scenario with a `[proxy]` section plays our proxy in its place.
    fn comes_with_a_proxy(&self) -> bool {
        false
    }

    fn planted_bug(&self) -> Option<Bug> {
        None
    }

    /// For a subject with a disk of its own: a turn opens, which may fill that or kill the subject.
    fn stage(&mut self, _step: &Step) {}

    /// Those since the last call.
    fn disk_events(&mut self) -> Vec<DiskEvent> {
        Vec::new()
    }

    /// Starts from an empty state.
    fn begin(&mut self, setup: &Setup) -> Result<(), Crash>;
    fn turn(&mut self, ask: &Turn) -> Result<Action, Crash>;

    /// `ladder`, `restart`: what `turn` would give, with the state left as it is.
    fn rehearse(&mut self, _ask: &Turn) -> Result<Action, Crash> {
        Err(undeclared("rehearse"))
    }

    /// `restart`: as `rehearse`, for a driver whose rehearsal would itself go by the stored state.
    fn rehearse_restart(&mut self, ask: &Turn) -> Result<Action, Crash> {
        self.rehearse(ask)
    }

    /// `restart`: stores the state, and carries on from what was stored.
    fn restart(&mut self) -> Result<(), Crash> {
        Err(undeclared("restart"))
    }

    /// `export`: where the page of `text` that starts at byte `offset` ends.
    fn page(&mut self, _ask: &Turn, _text: &str, _offset: usize) -> Result<usize, Crash> {
        Err(undeclared("page"))
    }

    /// `heal`
    fn accepted(&mut self, _usage: Option<Usage>) -> Result<Receipt, Crash> {
        Err(undeclared("accepted"))
    }

    /// `heal`
    fn rejected(&mut self, _status: u16, _body: &str) -> Result<Remedy, Crash> {
        Err(undeclared("rejected"))
    }

    /// `compress`
    fn compress(
        &mut self,
        _ask: &Turn,
        _span: &Span,
        _text: &str,
    ) -> Result<Result<Block, Declined>, Crash> {
        Err(undeclared("compress"))
    }

    /// `compress`: what the summary with this message id stands in for.
    fn decompress(&mut self, _ask: &Turn, _id: &str) -> Result<Option<String>, Crash> {
        Err(undeclared("decompress"))
    }
}

fn undeclared(operation: &str) -> Crash {
    Crash(format!("the subject declares a feature, but has no `{operation}`"))
}
