//! Usage can be low because the upstream dropped input, or because it counts in a way of its own.
//! A long text of known size tells the two apart, before anything of the user's is cut.

use overbrim_kernel::{Tokens, Usage};
use serde::{Deserialize, Serialize};

use crate::reply::Verdict;

/// Usage is the upstream's word, and must not decide how much memory is taken.
const MOST_TOKENS: Tokens = 2_000_000;
/// Each is one token to any model, and to a gateway that reckons four bytes a token.
const WORDS: [&str; 8] = [" the", " and", " for", " was", " not", " but", " all", " one"];

/// A reply whose usage the kernel would take for truncation, and has not been told of yet.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Suspicion {
    pub usage: Usage,
    /// Of the request that it answered.
    pub weight: Tokens,
    /// What the test asks for: no more than that request did, or it might be refused for this.
    pub output: Tokens,
    /// The first test was over some other limit, such as a minute's allowance.
    #[serde(default)]
    pub is_second_test: bool,
}

impl Suspicion {
    /// More than any window that could have cut that request. Some servers keep only half of theirs.
    /// A second test is as large as the request was, and still over the usage.
    fn words(self) -> Tokens {
        let usage = self.usage.input().unwrap_or(0);
        match self.is_second_test {
            true => self.weight.max(usage * 5 / 4).min(MOST_TOKENS),
            false => self.weight.max(2 * usage).min(MOST_TOKENS) * 5 / 4,
        }
    }

    /// A shorter test, where this one was refused before the window could have a say.
    pub fn second_test(self, verdict: &Verdict) -> Option<Self> {
        let Verdict::Rejected(complaint) = verdict else { return None };
        (!self.is_second_test && !complaint.is_overflow() && !verdict.may_pass())
            .then_some(Self { is_second_test: true, ..self })
    }

    pub fn prompt(self) -> String {
        filler(self.words())
    }

    /// Only an upstream that answers the test, and does not show that it read all of it, truncates.
    /// A refusal proves nothing, whatever its reason.
    pub fn is_cleared_by(self, verdict: &Verdict) -> bool {
        match verdict {
            Verdict::Answered(answer) => {
                answer.usage.and_then(Usage::input) >= Some(self.words() * 9 / 10)
            }
            Verdict::Rejected(complaint) => complaint.status != 200 && !verdict.may_pass(),
            Verdict::Lost(_) => false,
        }
    }
}

/// A prompt of this many tokens or more. It starts with its length, so that no cache has any of it.
pub(crate) fn filler(tokens: Tokens) -> String {
    let words = WORDS.into_iter().cycle().take(tokens.min(2 * MOST_TOKENS) as usize);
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
