//! aider's `.aider.chat.history.md`: Markdown, to which each session is appended. The user's lines
//! start with `####`, aider's own with `>`, and the rest are the model's.

use crate::recording::conversation::Conversation;
use crate::recording::repairs::Repair;

pub const NAME: &str = "aider chat history";

const SESSION: &str = "# aider chat started at ";
const USER: &str = "#### ";
/// The commands that carry a prompt. The others never reach the model.
const PROMPTS: [&str; 3] = ["/ask ", "/code ", "/architect "];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Speaker {
    User,
    Aider,
    Model,
}

pub fn fits(source: &str) -> bool {
    source.trim_start().starts_with(SESSION)
}

/// Reads the last session in which the user says anything.
pub fn read(source: &str, out: &mut Conversation) {
    let sessions = source.split(&format!("\n{SESSION}")).map(messages).collect::<Vec<_>>();
    let mut sessions: Vec<_> = sessions.into_iter().filter(|it| !it.is_empty()).collect();
    for (role, text) in sessions.pop().unwrap_or_default() {
        out.say(role, &text.into());
    }
    out.repairs.add(Repair::OtherConversation, sessions.len());
}

fn messages(session: &str) -> Vec<(&'static str, String)> {
    // aider ends the user's lines with two blanks, which tells them from the model's headings,
    // unless an editor has trimmed them.
    let is_marked = |line: &str| line.starts_with(USER) && line.ends_with("  ");
    let has_marks = session.lines().any(is_marked);
    let lines = session.trim_start().lines().skip(1).map(|line| match line.strip_prefix(USER) {
        Some(typed) if !has_marks || is_marked(line) => (Speaker::User, typed.trim_end()),
        _ if line.starts_with("> ") || line == ">" => (Speaker::Aider, line),
        _ => (Speaker::Model, line),
    });
    let mut messages = Vec::new();
    for run in lines.collect::<Vec<_>>().chunk_by(|a, b| a.0 == b.0) {
        let text = run.iter().map(|line| line.1).collect::<Vec<_>>().join("\n").trim().to_owned();
        let is_command = text.starts_with('/') && !PROMPTS.iter().any(|it| text.starts_with(it));
        match run[0].0 {
            _ if text.is_empty() => {}
            Speaker::User if !is_command => messages.push(("user", text)),
            Speaker::Model if !messages.is_empty() => messages.push(("assistant", text)),
            _ => {}
        }
    }
    messages
}
