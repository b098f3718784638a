//! What each step must leave alone.

use std::ops::Range;

use crate::Kind;
use crate::draft::Draft;

fn is_named(patterns: &[String], kind: &Kind) -> bool {
    kind.tool().is_some_and(|tool| {
        patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
            Some(start) => tool.name.starts_with(start),
            None => *tool.name == **pattern,
        })
    })
}

impl Draft<'_> {
    /// System text and the current user message, which every request carries whole.
    pub fn is_core(&self, index: usize) -> bool {
        self.current == Some(index) || self.items[index].view.is_system
    }

    pub fn is_protected_tool(&self, index: usize) -> bool {
        is_named(&self.policy.protected_tools, self.items[index].kind())
    }

    /// The index from which the host's last `count` messages stand.
    pub fn start_of_last(&self, count: usize) -> usize {
        let own = (0..self.items.len()).rev().filter(|&at| self.items[at].reference().is_some());
        own.take(count).last().unwrap_or(self.items.len())
    }

    /// For each item, whether the model may compress it. Summaries themselves are `false`.
    pub fn compressible(&self) -> Vec<bool> {
        let recent_tokens = self.policy.recent_tokens.min(self.budget() / 4);
        let (mut messages, mut tokens) = (0, 0);
        let mut old = vec![true; self.items.len()];
        for (index, item) in self.items.iter().enumerate().rev() {
            if messages >= self.policy.recent_messages && tokens >= recent_tokens {
                break;
            }
            if item.reference().is_some() && !is_named(&self.policy.bulk_tools, item.kind()) {
                (messages, tokens, old[index]) = (messages + 1, tokens + item.size, false);
            }
        }
        self.without_protected(old)
    }

    /// For each item, whether a full compression of all before `end` takes it.
    pub fn compressible_before(&self, end: usize) -> Vec<bool> {
        self.without_protected((0..self.items.len()).map(|index| index < end).collect())
    }

    fn without_protected(&self, mut free: Vec<bool>) -> Vec<bool> {
        for (index, item) in self.items.iter().enumerate() {
            free[index] &= item.reference().is_some()
                && !self.is_core(index)
                && !self.is_protected_tool(index);
        }
        for unit in self.units() {
            if free[unit.clone()].contains(&false) {
                free[unit].fill(false);
            }
        }
        free
    }

    /// The runs that stand or fall together: reasoning with what follows it, and a batch of calls
    /// with the text before it and all its results.
    pub fn units(&self) -> impl Iterator<Item = Range<usize>> {
        let mut start = 0;
        let mut open_calls = 0_usize;
        (0..self.items.len()).filter_map(move |index| {
            let kind = self.items[index].kind();
            match kind {
                Kind::ToolCall(_) => open_calls += 1,
                Kind::ToolResult(_) => open_calls = open_calls.saturating_sub(1),
                _ => {}
            }
            let joined = match (kind, self.items.get(index + 1).map(|next| next.kind())) {
                (_, None | Some(Kind::User | Kind::System)) => false,
                (Kind::Reasoning(_), _) | (Kind::Assistant, Some(Kind::ToolCall(_))) => true,
                _ => open_calls > 0,
            };
            if joined {
                return None;
            }
            open_calls = 0;
            Some(std::mem::replace(&mut start, index + 1)..index + 1)
        })
    }
}
