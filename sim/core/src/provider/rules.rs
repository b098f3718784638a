//! What a strict chat template rejects.

use overbrim_kernel::{Kind, Message};
use serde::{Deserialize, Serialize};

/// A rule of a strict chat template, which most providers do not have.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    /// Neither the user nor the assistant speaks twice in a row.
    Alternate,
    /// The first message after the system text is the user's.
    UserFirst,
    /// Over HTTP, a request with calls in its history, or with `tool_choice`, defines tools.
    ToolsGiven,
}

impl Rule {
    /// The error is the template's own.
    pub fn check(self, messages: &[Message], lacks_tools: bool) -> Result<(), &'static str> {
        let kinds = messages.iter().map(Message::kind).filter(|kind| **kind != Kind::System);
        match self {
            Self::UserFirst if kinds.clone().next() != Some(&Kind::User) => {
                Err("The first message after the system text must be from the user.")
            }
            Self::ToolsGiven if lacks_tools => {
                Err("Tool calls and `tool_choice` are only allowed when `tools` are given.")
            }
            Self::UserFirst | Self::ToolsGiven => Ok(()),
            Self::Alternate => {
                let spoken = kinds.filter(|kind| !matches!(kind, Kind::Reasoning(_)));
                let mut pairs = spoken.clone().zip(spoken.skip(1));
                match pairs.any(|(a, b)| a == b && matches!(a, Kind::User | Kind::Assistant)) {
                    true => {
                        Err("Conversation roles must alternate user/assistant/user/assistant/...")
                    }
                    false => Ok(()),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use overbrim_kernel::Tool;

    use super::*;

    /// `u` is the user, `t` assistant text, `A` a call and `a` its result.
    fn messages(shape: &str) -> Vec<Message> {
        let message = |letter: char| {
            let tool = Tool::new("bash", letter.to_ascii_lowercase().to_string());
            let kind = match letter {
                'u' => Kind::User,
                't' => Kind::Assistant,
                'A'..='Z' => Kind::ToolCall(tool),
                _ => Kind::ToolResult(tool),
            };
            Message::new("", kind, "{}")
        };
        shape.chars().map(message).collect()
    }

    #[test]
    fn a_strict_template_wants_turns_that_open_with_the_user() {
        let broken = |shape| {
            [Rule::Alternate, Rule::UserFirst]
                .map(|rule| rule.check(&messages(shape), false).is_err())
        };
        assert_eq!(broken("utAatu"), [false, false]);
        assert_eq!(broken("uutu"), [true, false]);
        assert_eq!(broken("uttu"), [true, false]);
        assert_eq!(broken("tu"), [false, true]);
    }
}
