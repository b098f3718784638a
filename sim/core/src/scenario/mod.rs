//! A conversation and the world that it is played in, as written in TOML.

pub mod catalogue;
mod changes;
mod expect;
mod final_texts;
mod invariant;
mod keys;
mod limits;
mod plan;
mod proxy;
mod read;
mod resize;
pub mod script;
mod settings;
mod stand_in;
mod text;
mod world;
mod write;

use std::collections::BTreeMap;

pub use expect::{Expect, Mark, TurnOutcome};
pub use final_texts::FinalText;
pub use invariant::Invariant;
pub use keys::Key;
pub use limits::{Length, MAX_WINDOW, MIN_WINDOW};
use overbrim_kernel::{Policy, PolicyError};
pub use plan::Plan;
pub use proxy::{OtherClient, ProxySettings, Wire};
use serde::{Deserialize, Serialize};
pub use settings::*;
pub use stand_in::stand_ins;
pub use text::{Amount, TextSpec};
pub use world::{Tools, World};

use crate::provider::{Fault, Provider};

const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    #[serde(default = "version")]
    pub version: u32,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub seed: u64,
    #[serde(default = "HostKind::both")]
    pub hosts: Vec<HostKind>,
    /// The subject first plays the same conversation with other canaries, which is not judged.
    #[serde(default)]
    pub twice: bool,
    /// Invariants that are not judged, each with the reason.
    #[serde(default)]
    pub waive: BTreeMap<Invariant, String>,
    pub provider: Provider,
    #[serde(default)]
    pub host: Host,
    #[serde(default)]
    pub model: ModelSettings,
    /// With it, our own subject is the real proxy.
    #[serde(default)]
    pub proxy: Option<ProxySettings>,
    /// Keys of a policy file, laid over the policy in use.
    #[serde(default)]
    pub policy: toml::Table,
    #[serde(default)]
    pub expect: Expect,
    #[serde(default, rename = "step")]
    pub steps: Vec<Step>,
}

fn version() -> u32 {
    VERSION
}

/// One user turn, and what happens around it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    pub restart: Option<Restart>,
    pub switch: Option<Switch>,
    /// The user undoes this many turns.
    pub rewind: u32,
    pub edit: Option<Edit>,
    /// The client puts a stub in place of every tool result but this many of the newest.
    pub clear_results: Option<u32>,
    /// The client replaces the history with a summary of its own.
    pub client_compacts: bool,
    /// A system message ahead of the user's.
    pub system: Option<TextSpec>,
    /// An operator asks for a full compression before the user speaks.
    pub full_compression: Option<FullCompression>,
    /// The user speaks while a whole agent is still compacting after the turn before.
    pub impatient: bool,
    pub user: TextSpec,
    pub images: Vec<ImageSpec>,
    /// What the provider answers to the step's first requests, whatever they hold.
    pub faults: Vec<Fault>,
    /// Every export of this turn fails.
    pub export_fails: bool,
    /// The model first summarises all that is not yet in a summary.
    pub compress: bool,
    /// The model first inlines this many blocks, oldest first.
    pub decompress: u32,
    /// Signed reasoning ahead of each of the model's replies.
    pub reasoning: Option<TextSpec>,
    /// What the model says beside each batch of calls.
    pub commentary: Option<TextSpec>,
    pub tools: Vec<ToolSpec>,
    pub sequential: bool,
    /// The user speaks again, after the first batch of results.
    pub interjection: Option<TextSpec>,
    pub reply: TextSpec,
    pub repeat: u32,
    /// Overrides `expect.outcome`.
    pub outcome: Option<TurnOutcome>,
}

impl Default for Step {
    fn default() -> Self {
        Self {
            restart: None,
            switch: None,
            rewind: 0,
            edit: None,
            clear_results: None,
            client_compacts: false,
            system: None,
            full_compression: None,
            impatient: false,
            user: "Continue.".into(),
            images: Vec::new(),
            faults: Vec::new(),
            export_fails: false,
            compress: false,
            decompress: 0,
            reasoning: None,
            commentary: None,
            tools: Vec::new(),
            sequential: false,
            interjection: None,
            reply: "Done.".into(),
            repeat: 1,
            outcome: None,
        }
    }
}

/// The user's message of an earlier turn is replaced in place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// As reports count turns: from 1, with those that were undone.
    pub turn: u32,
    pub user: TextSpec,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolSpec {
    pub name: String,
    /// A fixed id, so that ids recur.
    pub id: Option<String>,
    pub args: TextSpec,
    pub result: TextSpec,
    pub images: Vec<ImageSpec>,
    pub count: u32,
    /// Pads the call's id to this length, as gateways do that pack a signature into it.
    pub id_chars: u32,
}

impl Default for ToolSpec {
    fn default() -> Self {
        let (args, result) = ("".into(), "ok".into());
        Self {
            name: "bash".into(),
            id: None,
            args,
            result,
            images: Vec::new(),
            count: 1,
            id_chars: 0,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImageSpec {
    pub width: u32,
    pub height: u32,
    pub bytes: u32,
}

impl Default for ImageSpec {
    fn default() -> Self {
        Self { width: 1_024, height: 768, bytes: 200_000 }
    }
}

/// What becomes of the subject's state when the host restarts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Restart {
    KeepState,
    LoseState,
}

/// A move to another model. Models with the same true window are the same model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Switch {
    pub window: u64,
    /// What the host takes the window to be. The default is the truth.
    pub belief: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FullCompression {
    /// The subject makes the summary request fit.
    CutFirst,
    /// The host sends the raw history, past the subject.
    Uncut,
}

impl Scenario {
    /// Defaults throughout, and no steps.
    pub fn new(window: u64) -> Self {
        Self {
            version: VERSION,
            description: String::new(),
            seed: 0,
            hosts: HostKind::both(),
            twice: false,
            proxy: None,
            waive: BTreeMap::new(),
            provider: Provider::new(window),
            host: Host::default(),
            model: ModelSettings::default(),
            policy: toml::Table::new(),
            expect: Expect::default(),
            steps: Vec::new(),
        }
    }

    /// The scenario's own policy or, given `base`, its keys laid over that one.
    pub fn policy(&self, base: Option<&Policy>) -> Result<Policy, PolicyError> {
        let mut keys = self.policy.clone();
        if base.is_some() {
            keys.retain(|key, _| !key.eq_ignore_ascii_case("base"));
        }
        let base = base.cloned().unwrap_or_default();
        if keys.is_empty() { Ok(base) } else { base.with_toml(&keys.to_string()) }
    }
}
