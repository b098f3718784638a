//! What one model's rejections teach. A stated window is kept; a guessed one expires.

use serde::{Deserialize, Serialize};

use super::{Diagnosis, Remedy};
use crate::budget::{MAX_TOKENS, scale, share};
use crate::draft::FRAMING_TOKENS;
use crate::state::Pending;
use crate::{Accuracy, Ref, Tokens};

/// A guess lasts this many accepted requests, and twice as many each time that it is needed again.
const FIRST_GUESS_LASTS: u32 = 8;
const GUESS_LASTS_AT_MOST: u32 = 32;
/// A smaller request fits any window in use, and is never cut for an error that gives no reason.
const SMALL_REQUEST: Tokens = 1_500;
/// What a provider may add to each message, beyond what is assumed.
const MOST_FRAMING: Tokens = 16;
/// Output is not lowered past this in search of a request that fits.
const LEAST_OUTPUT: Tokens = 256;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Learned {
    pub(super) window: Option<Tokens>,
    pub(super) max_output: Option<Tokens>,
    pub(super) shared: bool,
    pub(super) drop_stale_reasoning: bool,
    /// The largest request accepted.
    proven: Option<Size>,
    pub(super) guess: Option<Guess>,
    guesses: u32,
    pub(super) trouble: Trouble,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Size {
    /// Corrected by reported usage.
    #[serde(deserialize_with = "crate::budget::bounded")]
    pub tokens: Tokens,
    #[serde(deserialize_with = "crate::budget::bounded")]
    pub metered: Tokens,
    #[serde(deserialize_with = "crate::budget::bounded")]
    pub bytes: u64,
    #[serde(deserialize_with = "crate::budget::bounded")]
    pub output: Tokens,
}

/// Ceilings that the provider did not state. `MAX_TOKENS` stands for none.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Limit {
    pub tokens: Tokens,
    pub output: Tokens,
    pub bytes: u64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Guess {
    pub limit: Limit,
    requests_left: u32,
}

/// The rejections since the last accepted request.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Trouble {
    strikes: u32,
    unexplained: u32,
    pub limit: Option<Limit>,
    pub rejected: Option<Size>,
    pub alone: Option<Alone>,
    /// Thousandths of the metered size that were reported for a request that looked truncated.
    truncated_to: Option<Tokens>,
}

/// What became of a user message that was sent with nothing beside it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Alone {
    RetryWithOutput(Ref, Tokens),
    Refused(Ref),
}

/// The most that a request can really have taken.
fn at_most(pending: &Pending, accuracy: Accuracy) -> Tokens {
    let (size, parts) = (pending.size, pending.parts.len() as Tokens);
    let rough_schemas = if accuracy == Accuracy::Rough { 3 * pending.overhead } else { 0 };
    let most = match accuracy {
        // Some relays bill images by their length.
        _ if pending.parts.iter().any(|part| part.images) => size.bytes,
        Accuracy::Exact => size.metered,
        // Schemas have no estimate, and framing is no denser than it is.
        _ => (2 * pending.likely() + rough_schemas).saturating_sub(FRAMING_TOKENS * parts),
    };
    most.max(size.tokens) + MOST_FRAMING * parts
}

impl Learned {
    pub fn drop_guess(&mut self) {
        self.guess = None;
    }

    pub fn end_trouble(&mut self) {
        self.trouble = Trouble::default();
    }

    pub(super) fn accepted(&mut self, pending: &Pending, reported: Option<Tokens>) {
        let size = Size { tokens: reported.unwrap_or(pending.size.tokens), ..pending.size };
        if self.proven.is_none_or(|proven| size.tokens > proven.tokens) {
            self.proven = Some(size);
        }
        if let Some(mut limit) = std::mem::take(&mut self.trouble).limit {
            // The guess was made in the meter's terms, and usage now shows how low those were.
            limit.tokens = limit.tokens.max(scale(limit.tokens, size.tokens, pending.size.tokens));
            let lasts = (FIRST_GUESS_LASTS << self.guesses.min(8)).min(GUESS_LASTS_AT_MOST);
            self.guess = Some(Guess { limit, requests_left: lasts });
            self.guesses = self.guesses.saturating_add(1);
        }
        self.guess = self.guess.and_then(|Guess { limit, requests_left }| {
            let limit = Limit {
                tokens: limit.tokens.max(size.tokens),
                bytes: limit.bytes.max(size.bytes),
                ..limit
            };
            Some(Guess { limit, requests_left: requests_left.checked_sub(1)? })
        });
    }

    /// Learns what an overflow reply states, and returns the request's true size, or a lower
    /// bound on it where the meter must have been wrong.
    pub(super) fn read_overflow(
        &mut self,
        pending: &Pending,
        diagnosis: &Diagnosis,
        accuracy: Accuracy,
    ) -> Option<Tokens> {
        let Size { tokens, output, .. } = pending.size;
        self.shared |= diagnosis.output_shared;
        let mut prompt = diagnosis.prompt_tokens.map(|prompt| prompt.min(MAX_TOKENS));
        let Some(window) = diagnosis.window.map(|window| window.min(MAX_TOKENS)) else {
            return prompt;
        };
        if self.window != Some(window) {
            (self.window, self.guess, self.trouble.limit) = (Some(window), None, None);
        }
        // Some servers call the sum of input and output "the prompt". A meter that reads low
        // by as much as the output would make any server seem to.
        let reads_low = accuracy == Accuracy::Rough && pending.likely() > tokens + output / 2;
        let is_sum = |prompt: &Tokens| {
            !reads_low && prompt.abs_diff(tokens + output) < output.min(tokens) / 4
        };
        if let Some(sum) = prompt.filter(|prompt| !diagnosis.output_shared && is_sum(prompt)) {
            (self.shared, prompt) = (true, Some(sum.saturating_sub(output)));
        }
        // The output is to blame only if the input surely fitted.
        let (least, most) =
            prompt.map_or((tokens, at_most(pending, accuracy)), |input| (input, input));
        self.shared |= most <= window && least + output > window;
        let room = self.room(&pending.model);
        let admitted = if room.shared { window.saturating_sub(output) } else { window };
        // Where asking for less output may be enough, that is tried first.
        let output_was_fair = !room.shared || output <= room.budget.reserve;
        prompt.or((tokens <= admitted && output_was_fair).then(|| admitted + admitted / 8))
    }

    /// Arms the next request, given the best reading of the rejected one.
    pub(super) fn overflowed(&mut self, pending: &Pending, tokens: Tokens) {
        let size = Size { tokens, ..pending.size };
        self.proven.take_if(|proven| proven.tokens >= tokens && proven.output >= size.output);
        self.strike(size);
        let room = self.room(&pending.model);
        let asked_too_much = room.shared && size.output > room.budget.reserve;
        if asked_too_much {
            self.tighten(|limit| limit.output = room.budget.reserve);
        }
        let stated = self.window.is_some();
        let explained =
            stated && self.trouble.strikes <= 2 && (tokens > room.budget.firm() || asked_too_much);
        if !explained {
            // Corrections that keep falling short are not trusted, so that the limit always sinks.
            let is_trusted = self.trouble.strikes <= 2;
            self.shrink(if is_trusted {
                size
            } else {
                Size { tokens: tokens.min(pending.size.tokens), ..size }
            });
        }
        if let Some(current) = pending.bare() {
            self.rejected_alone(current, size, stated && size.output <= room.budget.window / 2);
        }
    }

    /// Returns whether the meter is to blame: a smaller request fell short by the same factor.
    pub(super) fn truncated(&mut self, pending: &Pending, reported: Tokens) -> bool {
        let ratio = scale(reported, 1_000, pending.size.metered);
        if self
            .trouble
            .truncated_to
            .replace(ratio)
            .is_some_and(|last| last.abs_diff(ratio) <= last / 20)
        {
            self.end_trouble();
            return true;
        }
        self.strike(pending.size);
        // Servers that truncate keep half of their window or more.
        let factor = self.factor();
        self.tighten(|limit| limit.tokens = share(pending.size.tokens, factor).min(2 * reported));
        false
    }

    pub(super) fn output_refused(&mut self, pending: &Pending, stated: Option<Tokens>) -> Remedy {
        let asked = pending.size.output;
        let lower = stated.filter(|stated| (1..asked).contains(stated));
        match lower.or((asked > LEAST_OUTPUT).then_some(asked / 2)) {
            Some(lower) => {
                self.max_output = Some(lower);
                Remedy::Retry
            }
            None => Remedy::Stop,
        }
    }

    pub(super) fn too_many_bytes(&mut self, pending: &Pending, stated: Option<u64>) -> Remedy {
        self.strike(pending.size);
        let guessed = share(pending.size.bytes, self.factor());
        self.tighten(|limit| {
            limit.bytes = stated.filter(|&stated| stated > 0).unwrap_or(guessed).min(guessed).max(1)
        });
        self.trouble.alone = pending.bare().map(Alone::Refused);
        Remedy::Retry
    }

    pub(super) fn reasoning_is_bound(&mut self) -> Remedy {
        if std::mem::replace(&mut self.drop_stale_reasoning, true) {
            Remedy::Stop
        } else {
            Remedy::Retry
        }
    }

    /// An error with no reason may be an overflow or a passing fault. The nearer the window, the
    /// sooner a smaller request is tried.
    pub(super) fn unexplained(&mut self, pending: &Pending, accuracy: Accuracy) -> Remedy {
        let size = pending.size;
        let firm = self.room(&pending.model).budget.firm();
        let unproven = self.proven.is_none_or(|proven| size.tokens > proven.tokens);
        self.trouble.unexplained = self.trouble.unexplained.saturating_add(1);
        let is_suspect = unproven && size.tokens >= firm / 2 && !pending.is_bare;
        if self.trouble.unexplained < if is_suspect { 2 } else { 4 } {
            return Remedy::Wait;
        }
        self.strike(size);
        // A markup learned from other text is no ground for refusing this one.
        if let Some(current) = pending.bare().filter(|_| pending.likely() > firm) {
            self.rejected_alone(current, size, false);
        } else if at_most(pending, accuracy) >= SMALL_REQUEST && pending.bare().is_none() {
            self.shrink(size);
        } else if size.output > LEAST_OUTPUT {
            self.tighten(|limit| limit.output = (size.output / 3).max(LEAST_OUTPUT));
        } else {
            return Remedy::Stop;
        }
        Remedy::Retry
    }

    fn strike(&mut self, size: Size) {
        self.trouble.strikes = self.trouble.strikes.saturating_add(1);
        self.trouble.rejected = Some(size);
    }

    /// The first retry is gentle, and may overshoot. The rest converge geometrically.
    fn factor(&self) -> f64 {
        if self.trouble.strikes <= 1 { 0.8 } else { 0.6 }
    }

    fn tighten(&mut self, change: impl FnOnce(&mut Limit)) {
        let none = Limit { tokens: MAX_TOKENS, output: MAX_TOKENS, bytes: MAX_TOKENS };
        change(self.trouble.limit.get_or_insert(self.guess.map_or(none, |guess| guess.limit)));
    }

    fn shrink(&mut self, Size { tokens, output, .. }: Size) {
        let factor = self.factor();
        let smaller = share(tokens, factor);
        let proven =
            self.proven.filter(|proven| proven.output >= output && self.trouble.strikes <= 2);
        self.tighten(|limit| match proven {
            // That much output was granted before, so the input is at fault.
            Some(proven) if proven.tokens < tokens => limit.tokens = smaller.max(proven.tokens),
            None if output > LEAST_OUTPUT => {
                // Either may be, and asking for less output loses nothing.
                let total = share(tokens + output, factor);
                limit.tokens = smaller.max(total / 2);
                limit.output = (total - limit.tokens).max(LEAST_OUTPUT).min(output);
            }
            _ => limit.tokens = smaller,
        });
    }

    /// A message is refused only when the output asked for beside it cannot be to blame.
    fn rejected_alone(&mut self, current: Ref, size: Size, output_was_fair: bool) {
        let lean = (size.tokens.min(size.metered) / 8).max(LEAST_OUTPUT);
        self.trouble.alone = Some(match size.output {
            output if output_was_fair || output <= lean => Alone::Refused(current),
            output if output <= size.tokens => Alone::RetryWithOutput(current, lean),
            output => Alone::RetryWithOutput(current, share(output, 0.6)),
        });
    }
}
