//! A provider with a memory: the faults to come, its prompt cache, and what it has served lately.

use std::collections::VecDeque;

use super::Cause;
use super::cache::{PrefixCache, Prompt};
use super::{Fault, Provider, Rejection, RequestSize};

#[derive(Debug)]
pub struct SimulatedProvider {
    faults: VecDeque<Fault>,
    cache: PrefixCache,
    /// The requests of the last minute: when each came, and what it took of the allowance.
    last_minute: VecDeque<(u64, u64)>,
    read_in_turn: u64,
}

/// How much of a request the model read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Accepted {
    /// Fewer than were sent, if the provider truncated.
    pub read: u64,
    pub cached: u64,
    /// With the earlier requests of the turn.
    pub read_in_turn: u64,
}

impl SimulatedProvider {
    /// Its cache holds this many conversations.
    pub fn new(conversations: usize) -> Self {
        Self {
            faults: VecDeque::new(),
            cache: PrefixCache::new(conversations),
            last_minute: VecDeque::new(),
            read_in_turn: 0,
        }
    }

    /// `faults` answer the next requests, whatever those hold.
    pub fn begin_turn(&mut self, faults: &[Fault]) {
        self.faults = faults.iter().copied().collect();
        self.read_in_turn = 0;
    }

    /// Whoever adds up usage never got this answer's.
    pub fn leave_out_of_sum(&mut self, answer: &Accepted) {
        self.read_in_turn -= answer.read;
    }

    pub fn receive(
        &mut self,
        settings: &Provider,
        size: &RequestSize,
        prompt: &Prompt,
    ) -> Result<Accepted, Rejection> {
        if let Some(fault) = self.faults.pop_front() {
            return Err(fault.rejection(size.tokens));
        }
        let read = settings.admit(size, prompt.messages)?;
        settings.tokens_per_minute.map_or(Ok(()), |limit| self.spend(limit, size))?;
        self.read_in_turn += read;

        let messages = &prompt.messages[..prompt.messages.len() - size.uncached];
        let is_cached = settings.cache && read == size.tokens && !messages.is_empty();
        let cached =
            if is_cached { self.cache.read_and_store(&Prompt { messages, ..*prompt }) } else { 0 };
        Ok(Accepted { read, cached, read_in_turn: self.read_in_turn })
    }

    /// The seconds until enough of a minute's allowance of `limit` is free again for a request.
    pub fn wait(&self, limit: u64, size: &RequestSize) -> u64 {
        let mut used = size.tokens + size.max_output;
        let in_the_way = self.last_minute.iter().rev().find(|(_, tokens)| {
            used += tokens;
            used > limit
        });
        in_the_way.map_or(0, |(clock, _)| (clock + 60).saturating_sub(size.clock))
    }

    fn spend(&mut self, limit: u64, size: &RequestSize) -> Result<(), Rejection> {
        self.last_minute.retain(|&(clock, _)| clock + 60 > size.clock);
        let used: u64 = self.last_minute.iter().map(|&(_, tokens)| tokens).sum();
        let requested = size.tokens + size.max_output;
        if used + requested > limit {
            let message = format!(
                "Rate limit reached on tokens per min (TPM): Limit {limit}, Used {used}, Requested {requested}. \
                 Please try again in {}s.",
                self.wait(limit, size)
            );
            return Err(Rejection::new(Cause::AllowanceUsed, 429, "rate_limit_exceeded", &message));
        }
        self.last_minute.push_back((size.clock, requested));
        Ok(())
    }
}
