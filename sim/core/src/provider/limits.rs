//! The model in use: the truth about it, and the host's belief.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub window: u64,
    /// Whether requested output counts against the window.
    pub shared: bool,
    pub believed_window: u64,
    pub believed_shared: bool,
    /// The output that the host would like to request.
    pub output: u64,
    /// The provider's `tokens_per_minute`, which bounds one request too.
    pub per_minute: Option<u64>,
}

impl Limits {
    pub fn budget_of(&self, window: u64, shared: bool) -> u64 {
        window - if shared { self.output.min(window / 2) } else { 0 }
    }

    pub fn true_budget(&self) -> u64 {
        self.budget_of(self.window, self.shared)
            .min(self.per_minute.map_or(u64::MAX, |limit| self.budget_of(limit, true)))
    }

    pub fn believed_budget(&self) -> u64 {
        self.budget_of(self.believed_window, self.believed_shared)
    }

    /// The budgets that a subject may go by, as errors correct its window, its output to that which
    /// it `asks` for, and whether the two are shared.
    pub fn possible_budgets(self, asks: u64) -> impl Iterator<Item = u64> {
        let windows = [self.believed_window, self.window.min(self.believed_window)];
        [self, Self { output: asks, ..self }].into_iter().flat_map(move |limits| {
            let under = |shared| windows.map(|window| limits.budget_of(window, shared));
            [self.believed_shared, self.shared].map(under).into_iter().flatten()
        })
    }

    /// The room that both the provider and the host's settings allow.
    pub fn sure_budget(&self) -> u64 {
        self.budget_of(self.window.min(self.believed_window), self.shared || self.believed_shared)
            .min(self.true_budget())
    }
}
