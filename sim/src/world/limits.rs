//! The model in use: the truth about it, and the host's belief.

use overbrim_kernel::{Model, Output, Protocol};

use crate::scenario::Scenario;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub window: u64,
    /// Whether requested output counts against the window.
    pub shared: bool,
    pub believed_window: u64,
    pub believed_shared: bool,
    /// The output that the host would like to request.
    pub output: u64,
}

impl Limits {
    pub fn new(scenario: &Scenario, window: u64, belief: Option<u64>) -> Self {
        let Scenario { provider, host, .. } = scenario;
        let believed_window = belief.unwrap_or(window);
        let shared = provider.output == Output::Shared;
        let believed_shared = match (host.output, host.protocol) {
            (Some(output), _) => output == Output::Shared,
            (None, Some(protocol)) => protocol == Protocol::OpenAi,
            (None, None) => shared,
        };
        let output = host.max_output.unwrap_or((believed_window / 8).min(4_096));
        Self { window, shared, believed_window, believed_shared, output }
    }

    /// What the host tells its subject. The name tells models apart without giving the truth away.
    pub fn model(&self, scenario: &Scenario) -> Model {
        let name =
            format!("model-{:08x}", xxhash_rust::xxh3::xxh3_64(&self.window.to_le_bytes()) as u32);
        let mut model = Model::new(name, self.believed_window, self.output);
        model.protocol = scenario.host.protocol.unwrap_or_default();
        model.output = match scenario.host.protocol {
            Some(_) => scenario.host.output,
            None => Some(if self.believed_shared { Output::Shared } else { Output::Separate }),
        };
        model
    }

    pub fn budget_of(&self, window: u64, shared: bool) -> u64 {
        window - if shared { self.output.min(window / 2) } else { 0 }
    }

    pub fn true_budget(&self) -> u64 {
        self.budget_of(self.window, self.shared)
    }

    pub fn believed_budget(&self) -> u64 {
        self.budget_of(self.believed_window, self.believed_shared)
    }

    /// The room that both the provider and the host's settings allow.
    pub fn sure_budget(&self) -> u64 {
        self.budget_of(self.window.min(self.believed_window), self.shared || self.believed_shared)
    }
}
