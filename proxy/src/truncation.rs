//! Usage can be low because the upstream dropped input, or because it counts in a way of its own.
//! A long text of known size tells the two apart, before anything of the user's is cut.

use overbrim_kernel::{Tokens, Usage};
use serde::{Deserialize, Serialize};

use crate::reply::Verdict;

/// Usage is the upstream's word, and must not decide how much memory is taken.
const MOST_TOKENS: Tokens = 2_000_000;
/// Each is one token to any model, and to a gateway that reckons four bytes a token.
const WORDS: [&str; 8] = [" the", " and", " for", " was", " not", " but", " all", " one"];
/// Tokenizers keep letters and digits apart, so each of these is a token too.
const CHARACTERS: [&str; 4] = ["q", "7", "z", "3"];

/// A reply whose usage the kernel would take for truncation, and has not been told of yet.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Suspicion {
    pub usage: Usage,
    /// Of the request that it answered.
    pub weight: Tokens,
    /// What the test asks for: no more than that request did, or it might be refused for this.
    pub output: Tokens,
    /// Of the request that it answered, so the upstream takes a body of this size.
    #[serde(default)]
    pub bytes: u64,
    #[serde(default)]
    pub test: Test,
}

/// The tests in their order. The first that the window has a say in settles the matter.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) enum Test {
    /// More words than any window that could have cut the request.
    #[default]
    Long,
    /// A token for each byte, to stay within a limit on bytes.
    Dense,
    /// A gateway that reckons by bytes counts dense text low, so a shorter one must show whether
    /// the last count was a ceiling.
    ShorterDense { last_count: Tokens },
    /// About as many words as the request had tokens, to stay within a minute's allowance. It comes
    /// last, since it may fit in a window that the request was over.
    Short,
}

impl Suspicion {
    fn tokens(self) -> Tokens {
        let usage = self.usage.input().unwrap_or(0).min(MOST_TOKENS);
        // Some servers keep only half of their window.
        let long = self.weight.max(2 * usage).min(MOST_TOKENS) * 5 / 4;
        let dense = long.min(self.bytes * 9 / 10);
        match self.test {
            Test::Long => long,
            Test::Short => self.weight.max(usage * 5 / 4).min(MOST_TOKENS),
            Test::Dense => dense,
            Test::ShorterDense { .. } => dense * 9 / 10,
        }
    }

    pub fn prompt(self) -> String {
        match self.test {
            Test::Long | Test::Short => filler(self.tokens()),
            Test::Dense | Test::ShorterDense { .. } => test_prompt(self.tokens(), &CHARACTERS),
        }
    }

    /// `None` if this verdict settles the matter, or no test is left.
    pub fn next_test(self, verdict: &Verdict) -> Option<Self> {
        let is_over_another_limit =
            matches!(verdict, Verdict::Rejected(it) if !it.is_overflow()) && !verdict.may_pass();
        let test = match (self.test, verdict) {
            (Test::Long, _) if is_over_another_limit => Test::Dense,
            (Test::Dense, _) if is_over_another_limit => Test::Short,
            (Test::Dense, Verdict::Answered(answer)) if !self.is_cleared_by(verdict) => {
                Test::ShorterDense { last_count: answer.usage.and_then(Usage::input)? }
            }
            _ => return None,
        };
        Some(Self { test, ..self })
    }

    /// Only an upstream that answers the test, and does not show that it read all of it, truncates.
    /// A refusal proves nothing, whatever its reason.
    pub fn is_cleared_by(self, verdict: &Verdict) -> bool {
        match verdict {
            Verdict::Answered(answer) => {
                let count = answer.usage.and_then(Usage::input);
                match self.test {
                    Test::ShorterDense { last_count } => count < Some(last_count),
                    _ => count >= Some(self.tokens() * 9 / 10),
                }
            }
            Verdict::Rejected(complaint) => complaint.status != 200 && !verdict.may_pass(),
            Verdict::Lost(_) => false,
        }
    }
}

/// A prompt of this many tokens or more.
pub(crate) fn filler(tokens: Tokens) -> String {
    test_prompt(tokens, &WORDS)
}

/// It starts with its length, so that no cache has any of it.
fn test_prompt(tokens: Tokens, words: &[&str]) -> String {
    let words = words.iter().copied().cycle().take(tokens.min(2 * MOST_TOKENS) as usize);
    let words = String::from_iter(words);
    format!("These {tokens} words only test a limit:{words}\nReply with the word OK.")
}

/// An upstream that answers a long test, or says that it is too long, hides no overflow in an empty
/// reply.
pub(crate) fn is_plain(verdict: &Verdict) -> bool {
    match verdict {
        Verdict::Rejected(complaint) => complaint.status != 200 && complaint.is_overflow(),
        other => matches!(other, Verdict::Answered(_)),
    }
}
