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
    /// The words of the last test, which was over some other limit, such as one on bytes.
    #[serde(default)]
    pub refused_words: Option<Tokens>,
}

impl Suspicion {
    /// The longest test that is shorter than any refused. `None` if none is left.
    fn next_words(self) -> Option<Tokens> {
        let usage = self.usage.input().unwrap_or(0).min(MOST_TOKENS);
        let weight = self.weight.min(MOST_TOKENS);
        let over = |tokens: Tokens| tokens.min(MOST_TOKENS) * 5 / 4;
        // Some servers keep only half of their window.
        let sizes =
            [over(weight.max(2 * usage)), weight.max(over(usage)), over(2 * usage), over(usage)];
        sizes.into_iter().filter(|&words| self.refused_words.is_none_or(|it| words < it)).max()
    }

    fn words(self) -> Tokens {
        self.next_words().unwrap_or(0)
    }

    /// A shorter test, where this one was refused before the window could have a say.
    pub fn shorter_test(self, verdict: &Verdict) -> Option<Self> {
        let Verdict::Rejected(complaint) = verdict else { return None };
        let next = Self { refused_words: Some(self.words()), ..self };
        (next.next_words().is_some() && !complaint.is_overflow() && !verdict.may_pass())
            .then_some(next)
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
