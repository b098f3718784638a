//! What the model does beside its script: it compresses, decompresses and reads exports back.

use std::sync::Arc;

use overbrim_kernel::{Kind, Message, Nudge, Range, Text};
use serde_json::{Value, json};

use super::{Run, TurnResult, sight};
use crate::judge::trace::{Ending, ExportFile, Purpose, SelfReport, Summary, TraceEntry};
use crate::play::subject::{Block, Declined, Request, Span};
use crate::provider::{Compliance, Summariser};
use crate::scenario::script::{Call, Round};
use crate::scenario::{FullCompression, HostKind, Step};

/// The host breaks off after this many replies in a row whose summaries were all rejected...
const MAX_FRUITLESS_REPLIES: u32 = 24;
/// ...or this many that did nothing but compress.
const MAX_COMPRESSING_REPLIES: u32 = 400;
/// Inlined blocks are summarised and inlined again, which would double the history each time. So
/// the model stops once it has inlined this many bytes for each token of the window.
const MAX_INLINED_BYTES_A_TOKEN: u64 = 32;
const MAX_PAGES_A_TURN: usize = 48;
/// Pages are exported and read back in their turn, so this too would feed on itself.
const MAX_READ_BACK_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct ModelState {
    /// The ids of the summaries that are in force, oldest first, and whether each was inlined.
    blocks: Vec<(Arc<str>, bool)>,
    inlined_bytes: u64,
    read_back_bytes: usize,
    /// The newest export, if it has not been read back.
    unread: Option<ExportFile>,
    calls: u32,
}

impl ModelState {
    pub fn forget_blocks(&mut self) {
        self.blocks.clear();
    }

    pub fn forget_unread_export(&mut self) {
        self.unread = None;
    }

    pub fn note_export(&mut self, file: ExportFile) {
        self.unread = (self.read_back_bytes < MAX_READ_BACK_BYTES).then_some(file);
    }

    fn call(&mut self, name: &str, args: &Value, result: impl Into<Text>) -> Call {
        self.calls += 1;
        let id = format!("call_{name}_{}", self.calls).into();
        Call {
            name: name.into(),
            id,
            args: args.to_string().into(),
            result: result.into(),
            images: Vec::new(),
        }
    }
}

impl Run<'_> {
    /// Gets a request accepted to which the model gives the next reply of its script.
    pub(super) fn answer(&mut self) -> TurnResult<()> {
        let compliance = self.host.plan.scenario.model.compress;
        let (mut fruitless, mut is_insisting) = (0, false);
        for _ in 0..MAX_COMPRESSING_REPLIES {
            let Request { messages, nudge, .. } = self.send(Purpose::Turn)?;
            let calls = match (compliance, &nudge) {
                _ if !self.features.compress => Vec::new(),
                (Compliance::RepeatBadCall, _) if is_insisting || nudge.is_some() => {
                    bad_call(&messages)
                }
                (Compliance::Ignore | Compliance::Overrun | Compliance::Call, _) | (_, None) => {
                    Vec::new()
                }
                (_, Some(nudge)) => {
                    answer_nudge(self.summariser(), self.ranges(nudge, &messages), &messages)
                }
            };
            if calls.is_empty() {
                return Ok(());
            }
            fruitless += 1;
            for (span, text) in calls {
                match self.compress(&span, &text, &messages)? {
                    None => fruitless = 0,
                    Some(declined) => is_insisting = !declined.is_final,
                }
            }
            if fruitless >= MAX_FRUITLESS_REPLIES {
                return Err(Ending::Looped(format!(
                    "{fruitless} compress calls in a row were rejected, and none for good"
                )));
            }
        }
        Err(Ending::Looped(format!(
            "the model was asked to compress {MAX_COMPRESSING_REPLIES} times in a row"
        )))
    }

    /// Our kernel has to show the ranges in the request. An outside subject words its nudge as it
    /// likes, and a proxy marks out each range itself, so there the host passes them on.
    fn ranges(&self, nudge: &Nudge, shown: &[Message]) -> Vec<Span> {
        if self.subject.is_ours() && self.host.kind == HostKind::Extension {
            return sight::nudged_ranges(shown);
        }
        let span = |range: &Range| Span::Range {
            refs: [range.start.clone(), range.end.clone()],
            ids: [range.start_id.clone(), range.end_id.clone()],
        };
        nudge.ranges.iter().map(span).collect()
    }

    /// What the model does ahead of the step's own tools.
    pub(super) fn prelude(&mut self, step: &Step) -> TurnResult<()> {
        let persona = self.host.plan.scenario.model;
        if self.features.compress {
            if step.compress {
                self.compress_unasked()?;
            }
            let blocks = &self.model_state.blocks;
            let fresh = blocks.iter().filter(|(_, inlined)| persona.greedy && !inlined);
            let wanted = blocks.iter().take(step.decompress as usize).chain(fresh);
            let ids: Vec<Arc<str>> = wanted.map(|(id, _)| id.clone()).collect();
            for batch in ids.chunks(if step.sequential { 1 } else { usize::MAX }) {
                self.decompress(batch)?;
            }
        }
        match self.model_state.unread.take_if(|_| persona.reread) {
            Some(file) => self.read_back(&file),
            None => Ok(()),
        }
    }

    /// A full compression. If it comes to nothing, the conversation goes on as it was.
    pub(super) fn compress_all(&mut self, order: FullCompression) -> TurnResult<()> {
        if !(self.features.compress && self.features.ladder) {
            return Ok(());
        }
        let sent = match order {
            FullCompression::CutFirst => self.send(Purpose::Summary),
            FullCompression::Uncut => self.send_uncut(),
        };
        match sent {
            Ok(_) if self.summariser().stops_for_length() => {
                let reason = "it was stopped for length".into();
                self.recorder.log(TraceEntry::SummaryRejected { reason, is_final: false });
                Ok(())
            }
            Ok(shown) => {
                let text = self.summariser().write(&shown.messages);
                self.compress(&Span::All, &text, &shown.messages).map(drop)
            }
            Err(Ending::Failed(reason) | Ending::CannotFit(reason)) => {
                self.recorder.log(TraceEntry::SummaryRejected { reason, is_final: false });
                Ok(())
            }
            Err(ending) => Err(ending),
        }
    }

    fn send_uncut(&mut self) -> TurnResult<Request> {
        let instruction =
            Message::new("instruction", Kind::User, "Summarise the conversation so far.");
        let messages = self.host.history.messages().iter().cloned().chain([instruction]).collect();
        let proposal = Request { messages, drop_stale_reasoning: true, ..Request::default() };
        let (mut request, answer) = self.submit(Purpose::Summary, &proposal, true);
        request.is_side_request = true;
        self.recorder.log_request(request, SelfReport::default());
        answer
            .map(|_| proposal)
            .map_err(|error| Ending::Failed(format!("its own request got a {}", error.status)))
    }

    /// `shown` is the request that the model answers with this summary.
    fn compress(
        &mut self,
        span: &Span,
        text: &str,
        shown: &[Message],
    ) -> TurnResult<Option<Declined>> {
        let taken =
            self.subject.compress(&self.host.ask(Purpose::Turn, &self.recorder), span, text)?;
        match taken.clone() {
            Ok(Block { id, tier, covered }) => {
                let summary =
                    Summary { id: id.into(), tier, covered, is_full: matches!(span, Span::All) };
                let blocks = &mut self.model_state.blocks;
                blocks.retain(|(id, _)| !summary.covered.iter().any(|covered| **covered == **id));
                blocks.push((summary.id.clone(), false));
                self.recorder.summarised(summary, text, meant_by(span, shown));
            }
            Err(Declined { reason, is_final }) => {
                self.recorder.log(TraceEntry::SummaryRejected { reason, is_final })
            }
        }
        Ok(taken.err())
    }

    /// Summarises from after the last summary up to the user's message.
    fn compress_unasked(&mut self) -> TurnResult<()> {
        let Request { messages, nudge, .. } = self.send(Purpose::Turn)?;
        let messages = &messages[..messages.len().saturating_sub(1 + usize::from(nudge.is_some()))];
        let is_own = |message: &Message| {
            self.recorder.trace().origin_of(message.id()).is_some()
                && *message.kind() != Kind::System
        };
        let run = messages.rsplit(|message| !is_own(message)).next().unwrap_or_default();
        let is_text = |message: &&Message| matches!(message.kind(), Kind::User | Kind::Assistant);
        if let (Some(first), Some(last)) = (run.iter().find(is_text), run.iter().rfind(is_text)) {
            let text = self.summariser().write(run);
            self.compress(&span_between(first, last), &text, messages)?;
        }
        Ok(())
    }

    fn decompress(&mut self, ids: &[Arc<str>]) -> TurnResult<()> {
        let most = self.host.limits.window * MAX_INLINED_BYTES_A_TOKEN;
        if self.model_state.inlined_bytes >= most {
            return Ok(());
        }
        self.answer()?;
        let mut calls = Vec::new();
        for id in ids {
            let content =
                self.subject.decompress(&self.host.ask(Purpose::Turn, &self.recorder), id)?;
            let content = content.filter(|content| !content.trim().is_empty());
            self.model_state.inlined_bytes += content.as_ref().map_or(0, String::len) as u64;
            calls.push(self.model_state.call(
                "decompress",
                &json!({ "block": id }),
                content.as_deref().unwrap_or("No such block."),
            ));
            for (block, inlined) in &mut self.model_state.blocks {
                *inlined |= block == id;
            }
            self.recorder.log(TraceEntry::Decompressed);
        }
        self.repeat(calls);
        Ok(())
    }

    /// Calls whose results give back earlier parts of the conversation.
    fn repeat(&mut self, calls: Vec<Call>) {
        calls.iter().for_each(|call| self.recorder.expect_repetition(&call.result));
        self.reply(&Round { calls, ..Round::default() });
    }

    fn read_back(&mut self, file: &ExportFile) -> TurnResult<()> {
        let (text, mut offset) = (&file.content, 0);
        for _ in 0..MAX_PAGES_A_TURN {
            self.answer()?;
            let end =
                self.subject.page(&self.host.ask(Purpose::Turn, &self.recorder), text, offset)?;
            let Some(page) = text.get(offset..end).filter(|page| !page.is_empty()) else {
                return Err(Ending::Looped(format!(
                    "the page of {} from byte {offset} ends at {end}",
                    file.name
                )));
            };
            let page = if page.trim().is_empty() { "(blank)" } else { page };
            let call = self.model_state.call(
                "read",
                &json!({ "path": file.name, "offset": offset }),
                page,
            );
            self.repeat(vec![call]);
            self.recorder.log(TraceEntry::Paged);
            self.model_state.read_back_bytes += end - offset;
            offset = end;
            if end == text.len() {
                break;
            }
        }
        Ok(())
    }
}

/// The messages that the model can have meant, with its range widened to whole turns.
fn meant_by<'a>(span: &Span, shown: &'a [Message]) -> &'a [Message] {
    let Span::Range { ids, .. } = span else { return shown };
    let [Some(first), Some(last)] =
        ids.each_ref().map(|id| shown.iter().position(|it| it.id() == id))
    else {
        return shown;
    };
    let is_user = |message: &Message| *message.kind() == Kind::User && !message.is_filler();
    let start = shown[..=first].iter().rposition(is_user).unwrap_or(0);
    let end = shown[last + 1..].iter().position(is_user).map_or(shown.len(), |at| last + 1 + at);
    shown.get(start..end).unwrap_or_default()
}

fn span_between(first: &Message, last: &Message) -> Span {
    let name = |message: &Message| {
        message.tag().map(|reference| reference.to_string()).unwrap_or_default()
    };
    Span::Range {
        refs: [name(first), name(last)],
        ids: [first.id().to_owned(), last.id().to_owned()],
    }
}

/// Asks for the user's own message to be summarised.
fn bad_call(messages: &[Message]) -> Vec<(Span, String)> {
    let current =
        messages.iter().rfind(|message| *message.kind() == Kind::User && message.tag().is_some());
    let current = current.or(messages.last());
    current
        .map(|message| (span_between(message, message), Summariser::unbounded().write([message])))
        .into_iter()
        .collect()
}

fn answer_nudge(
    summariser: Summariser,
    ranges: Vec<Span>,
    messages: &[Message],
) -> Vec<(Span, String)> {
    let place = |id: &str| messages.iter().position(|message| message.id() == id);
    let call = |span: Span| {
        let shown = match &span {
            Span::Range { ids: [first, last], .. } => {
                place(first).zip(place(last)).and_then(|(first, last)| messages.get(first..=last))
            }
            Span::All => Some(messages),
        };
        (span, summariser.write(shown.unwrap_or_default()))
    };
    ranges.into_iter().map(call).collect()
}
