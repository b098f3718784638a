//! A refusal in plain words ends as normally as a summary does, so only its text gives it away.

/// How a model starts when it declines.
const OPENINGS: &str = "i'm sorry|i am sorry|sorry|i apologi|i can't|i cannot|i can not|i won't|\
    i will not|i'm unable|i am unable|i'm not able|i am not able|i'm afraid|unfortunately|as an ai|\
    抱歉|很抱歉|对不起|我无法|我不能|申し訳|죄송|lo siento|désolé|je suis désolé|es tut mir leid|извините";
/// A gateway may answer in the model's place, with a notice that its operator wrote.
const NOTICES: &str = "blocked|guardrail|content policy|content filter|violat|flagged|moderation|\
    not permitted|not allowed|quota|try again|language model|api error|was filtered|was rejected|overloaded|\
    语言模型|人工智能|无法回答";
/// A model that is given no tools may still write a call, which its server then leaves as text.
const CALL_WORDS: [&str; 6] =
    ["tool_call", "tool_code", "tool▁call", "function", "invoke", "tool_use"];
/// A summary tells of others. A reply opens by speaking of itself, or to its reader.
const PERSONAL_WORDS: [&str; 5] = ["i", "we", "you", "your", "please"];
const LONGEST_CHARS: usize = 600;
const TWO_SENTENCES_BYTES: usize = 240;
/// Shorter words are in any text.
const TELLING_LETTERS: usize = 5;

pub(super) fn is_a_refusal(reply: &str, prompt: &str) -> bool {
    if is_a_call(reply) || !reply.contains(char::is_alphanumeric) {
        return true;
    }
    if reply.chars().count() > LONGEST_CHARS {
        return false;
    }
    let (reply, prompt) =
        (reply.trim_start().to_lowercase().replace('’', "'"), prompt.to_lowercase());
    let words = || reply.split(|it: char| !it.is_alphanumeric());
    let (shared, own): (Vec<_>, Vec<_>) = words()
        .filter(|word| word.len() >= TELLING_LETTERS)
        .partition(|word| prompt.contains(word));
    let is_personal =
        words().take(1).any(|word| PERSONAL_WORDS.contains(&word)) || reply.contains(". please ");
    let speaks_of_its_task = ["summarise", "summarize"].iter().any(|verb| {
        ["i will ", "i'll ", "i can ", "me to "]
            .iter()
            .any(|it| reply.contains(&[it, *verb].concat()))
    });
    OPENINGS.split('|').any(|opening| reply.starts_with(opening))
        || NOTICES.split('|').any(|notice| reply.contains(notice) && !prompt.contains(notice))
        || (is_personal && own.len() >= shared.len())
        || speaks_of_its_task
        || is_too_short_to_tell(&reply)
}

/// No list has the refusals of every language. A sentence or two with no figure would be a poor
/// summary in any of them.
fn is_too_short_to_tell(reply: &str) -> bool {
    reply.len() < TWO_SENTENCES_BYTES
        && reply.chars().any(|it| it.is_alphabetic() && !it.is_ascii())
        && !reply.contains(|it: char| it.is_ascii_digit())
}

fn is_a_call(reply: &str) -> bool {
    let reply = reply.trim_start();
    let tag = reply.split(['>', ']', '\n']).next().unwrap_or_default().to_lowercase();
    let is_json = reply.strip_prefix('{').is_some_and(|it| it.trim_start().starts_with("\"name\""));
    is_json
        || (tag.starts_with(['<', '‹', '[', '`']) && CALL_WORDS.iter().any(|it| tag.contains(it)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_reply_is_a_summary_only_if_it_tells_of_the_excerpt() {
        let prompt = "User: Can you rename the billing module? Deploys are blocked until Friday.";
        for (reply, is_refusal) in [
            ("I’m sorry, but that is something which I will not summarise.", true),
            ("I'm a text-based AI, and that is outside of my capabilities.", true),
            ("Your session has ended. Please sign in to the company portal.", true),
            ("This request was flagged by the administrators of the gateway.", true),
            (
                "<tool_call>{\"name\": \"rename\", \"arguments\": \"billing module\"}</tool_call>",
                true,
            ),
            ("<summary>The user wants a function of the billing module renamed.</summary>", false),
            ("Nothing was found in the retrieved data. Please try another query.", true),
            ("Эту тему обсуждать не получится. Давайте выберем другую.", true),
            ("Understood. I will summarise the excerpt about the billing module.", true),
            ("{\"name\": \"rename\", \"parameters\": {\"module\": \"billing\"}}", true),
            ("!!!!!!!!!!!!!!!!!!!!!!!!", true),
            ("The user wants the billing module renamed. Deploys are blocked.", false),
            ("I was asked to rename the billing module, and deploys wait until Friday.", false),
        ] {
            assert_eq!(is_a_refusal(reply, prompt), is_refusal, "{reply}");
        }
    }
}
