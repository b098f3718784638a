//! The count of what had to be mended.

use std::collections::BTreeMap;

/// A kind of repair. They are reported in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Repair {
    LoneSurrogate,
    Skipped,
    Stray,
    Attachment,
    LostParent,
    OffBranch,
    Undone,
    SubAgent,
    OtherConversation,
    Notice,
    Compaction,
    Withheld,
    Injected,
    Context,
    LateSystem,
    NoOpening,
    BlankUser,
    EmptyReply,
    SplitReply,
    ReplyImage,
    BlankReasoning,
    OnlyReasoning,
    NoClosingReply,
    NoName,
    NoId,
    ReusedId,
    NoArguments,
    Arguments,
    NoResult,
    NoCall,
    LateResult,
    EmptyResult,
}

impl Repair {
    /// What is counted, as one and as many, and the rest of the line.
    #[rustfmt::skip]
    fn words(self) -> ([&'static str; 2], &'static str) {
        const ENTRY: [&str; 2] = ["entry", "entries"];
        const MESSAGE: [&str; 2] = ["message", "messages"];
        const REPLY: [&str; 2] = ["reply", "replies"];
        const CALL: [&str; 2] = ["call", "calls"];
        const RESULT: [&str; 2] = ["result", "results"];
        match self {
            Self::LoneSurrogate => (["character", "characters"], "had half a surrogate pair: replaced with U+FFFD"),
            Self::Skipped => (ENTRY, "held no message: left out"),
            Self::Stray => (["piece", "pieces"], "had an unknown type or role: kept as text"),
            Self::Attachment => (["attachment", "attachments"], "had no text to count: added a placeholder"),
            Self::LostParent => (ENTRY, "named a missing parent: joined to the entry before"),
            Self::OffBranch => (MESSAGE, "lay on abandoned branches: left out"),
            Self::Compaction => (["compaction", "compactions"], "summarised earlier messages: kept those messages instead"),
            Self::Undone => (ENTRY, "had been undone: left out"),
            Self::SubAgent => (MESSAGE, "belonged to a sub-agent: left out"),
            Self::OtherConversation => (["other conversation", "other conversations"], "shared the file: left out"),
            Self::Notice => (MESSAGE, "came from neither the user nor the model: left out"),
            Self::Withheld => (["shell command", "shell commands"], "never reached the model: left out"),
            Self::Injected => (MESSAGE, "came from the shell, an extension or a summary: played as the user's"),
            Self::Context => (MESSAGE, "held context that the agent added: joined to a prompt or result"),
            Self::LateSystem => (["system message", "system messages"], "came in mid-conversation: moved to the system text"),
            Self::NoOpening => (["conversation", "conversations"], "did not start with the user: added a placeholder"),
            Self::BlankUser => (["user message", "user messages"], "had no text: added a placeholder"),
            Self::EmptyReply => (REPLY, "had no content: left out"),
            Self::SplitReply => (REPLY, "directly followed another: joined to it"),
            Self::ReplyImage => (["image", "images"], "came from the model or the system: moved to the user's message"),
            Self::BlankReasoning => (["reasoning block", "reasoning blocks"], "had no readable text: left out"),
            Self::OnlyReasoning => (REPLY, "held only reasoning: kept as text"),
            Self::NoClosingReply => (["turn", "turns"], "had no closing reply: the model will supply one"),
            Self::NoName => (CALL, "had no tool name: added a placeholder"),
            Self::NoId => (CALL, "had no id: added one"),
            Self::ReusedId => (CALL, "reused an id: renamed"),
            Self::NoArguments => (CALL, "had no arguments that could be found: played without"),
            Self::Arguments => (CALL, "had arguments that were no JSON object: wrapped in one"),
            Self::NoResult => (CALL, "had no result: added a placeholder"),
            Self::NoCall => (RESULT, "had no call: added a placeholder"),
            Self::LateResult => (RESULT, "came late: moved next to the call"),
            Self::EmptyResult => (RESULT, "had no text: added a placeholder"),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Repairs(BTreeMap<Repair, usize>);

impl Repairs {
    pub fn note(&mut self, repair: Repair) {
        self.add(repair, 1);
    }

    pub fn add(&mut self, repair: Repair, count: usize) {
        if count > 0 {
            *self.0.entry(repair).or_default() += count;
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(repair, count)| self.add(repair, count));
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |(repair, &count): (&Repair, &usize)| {
            let ([one, many], rest) = repair.words();
            format!("{count} {} {rest}", if count == 1 { one } else { many })
        };
        self.0.iter().map(line).collect()
    }
}
