//! Records what the model's summaries stand for.

use std::collections::BTreeSet;

use overbrim_kernel::{Kind, Message};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Recorder;
use crate::judge::follow::{self, Fate, Source};
use crate::judge::trace::{
    Covered, ModelSummary, RecordedRequest, Sent, Summary, Table, TraceEntry,
};
use crate::text::Canary;

impl Recorder {
    /// The subject took the model's `text`, from a tool call. It stands for those of the messages
    /// that the model was `shown` which the subject replaces with it.
    pub fn summarised(&mut self, summary: Summary, text: &str, shown: &[Message]) {
        let replaced: FxHashSet<&str> = summary.covered.iter().map(String::as_str).collect();
        let sent: Vec<Message> =
            shown.iter().filter(|it| replaced.contains(it.id())).cloned().collect();
        let mut covers = self.covers(&sent);
        // The model may have been shown the originals of a summary that this one replaces.
        let is_unseen = |id: &&&str| sent.iter().all(|it| it.id() != **id);
        let earlier = replaced.iter().filter(is_unseen).filter_map(|&id| self.summary_ids.get(id));
        // Summaries in the same words cannot be told apart, so one has stood for all of them.
        let summaries = &self.trace.summaries;
        let alike =
            |&index: &usize| summaries.iter().filter(move |it| it.text == summaries[index].text);
        let earlier = earlier.flat_map(alike).flat_map(|it| &it.covers);
        let claimed: FxHashSet<usize> =
            earlier.filter(|it| it.is_shown).map(|it| it.origin).collect();
        if !claimed.is_empty() {
            covers.retain(|it| !claimed.contains(&it.origin));
            covers.extend(self.covers(shown).into_iter().filter(|it| claimed.contains(&it.origin)));
            covers.sort_by_key(|it| it.origin);
        }
        self.summary_ids.insert(summary.id.clone(), self.trace.summaries.len());
        self.add_summary(text, covers, None, false);
        self.log(TraceEntry::Summary(summary));
    }

    /// The model's answer to the side request that was logged last, which held `shown`.
    pub fn model_wrote(&mut self, text: &str, shown: &[Message], is_cut_off: bool) {
        if !text.trim().is_empty() {
            self.unsent.push(self.trace.summaries.len());
            let covers = self.covers_of_transcript(shown);
            self.add_summary(text, covers, self.reports.len().checked_sub(1), is_cut_off);
        }
    }

    fn covers(&mut self, shown: &[Message]) -> Vec<Covered> {
        let shown: Vec<Sent> = (0..shown.len()).map(|place| self.follow(shown, place)).collect();
        Table::empty(&self.trace).next(shown.iter()).covers()
    }

    /// A short text has no canaries, a stub has lost them, and a page that was read back has those
    /// of other messages. A summary stands for any of these that its request held word for word.
    fn covers_of_transcript(&mut self, shown: &[Message]) -> Vec<Covered> {
        let whole = self.live.iter().map(|&origin| &self.trace.history[origin].message);
        let mut known: FxHashMap<u64, bool> = FxHashMap::default();
        let summaries = &self.trace.summaries;
        let (mut held, mut rest) = (BTreeSet::new(), shown.to_vec());
        let sent = self.accepted.iter().map(|row| &row.message).chain(&self.sent_past_a_change);
        // One that was sent whole has been looked for already.
        let is_changed = |sent: &&Message| {
            let original = self.trace.origin_of(sent.id()).map(|it| &self.trace.history[it]);
            original.is_some_and(|it| it.left.is_some() || it.message.text() != sent.text())
        };
        for message in whole.chain(sent.filter(is_changed)) {
            let Some(origin) = self.trace.origin_of(message.id()) else { continue };
            let (is_page, text) = (self.trace.history[origin].is_repetition, message.text());
            let holds = |holder: &Message| follow::holds(holder.text(), text);
            let has_canary = || Canary::all_in(text).next().is_some();
            let is_held = || (is_page || !has_canary()) && shown.iter().any(holds);
            if *known.entry(text.fingerprint()).or_insert_with(is_held) {
                held.insert(origin);
                // A page that repeats a summary is not told apart from it, and says as much.
                let is_of_a_summary = || {
                    let is_summary = |source: &Source| matches!(source, Source::Summary(_));
                    let found = self.sources.find(text, None);
                    found.iter().any(|it| it.is_certain && it.sources.iter().any(is_summary))
                        || summaries.iter().any(|it| follow::holds(&it.text, text))
                };
                // Without its call, it is the message that it repeats which was shown.
                let shown_call = || {
                    let mut earlier = self.trace.history[..origin].iter().map(|it| &it.message);
                    let call = earlier.rfind(|it| it.kind().tool() == message.kind().tool())?;
                    shown.iter().any(|it| follow::holds(it.text(), call.text())).then_some(call)
                };
                let call = (is_page && has_canary()).then(shown_call).flatten();
                let Some(call) = call.filter(|_| !is_of_a_summary()) else { continue };
                // The page accounts for one copy. Another is the message that it repeats.
                for holder in rest.iter_mut().filter(|it| it.id() != message.id()) {
                    if let Some(others) = follow::blank_out(holder.text(), text, call.text()) {
                        *holder = holder.clone().with_text(others);
                    }
                }
            }
        }
        let mut covers = self.covers(&rest);
        // No sign of its own is left in a page that was cut, so it goes with its call.
        let history = &self.trace.history;
        let call_id = |origin: usize| history[origin].message.kind().tool().map(|it| &it.call_id);
        let calls: FxHashSet<_> = (covers.iter().filter(|it| it.is_shown).map(|it| it.origin))
            .chain(held.iter().copied())
            .filter_map(call_id)
            .collect();
        let pages = self.live.iter().filter(|&&origin| history[origin].is_repetition);
        held.extend(pages.filter(|&&page| call_id(page).is_some_and(|id| calls.contains(id))));
        covers.retain(|it| it.is_shown || !held.contains(&it.origin));
        for it in &covers {
            held.remove(&it.origin);
        }
        covers.extend(held.into_iter().map(|origin| Covered {
            origin,
            fate: Fate::Summarised,
            has_fact: false,
            is_shown: true,
            is_intact: false,
            is_surely_read: false,
        }));
        covers.sort_by_key(|it| it.origin);
        covers
    }

    fn add_summary(
        &mut self,
        text: &str,
        covers: Vec<Covered>,
        request: Option<usize>,
        is_cut_off: bool,
    ) {
        let message = Message::new("", Kind::User, text);
        self.sources.add(message.text(), Source::Summary(self.trace.summaries.len()));
        // The same words may have been sent before, and now stand for more.
        self.followed.retain(|(origin, _), _| origin.is_some());
        let size = self.counter.size(&message);
        let text = message.text().clone();
        self.trace.summaries.push(ModelSummary { request, text, size, is_cut_off, covers });
    }

    /// An answer to a side request counts as taken once a request holds it.
    pub(super) fn note_sent_summaries(&mut self, request: &RecordedRequest) {
        for sent in &request.tail {
            let is_here =
                |index: &mut usize| sent.quotes().any(|it| it.source == Source::Summary(*index));
            let Some(index) = self.unsent.extract_if(.., is_here).last() else { continue };
            let kept = self.accepted[..request.kept].iter().map(|row| &row.message);
            let messages = kept.chain(request.tail.iter().map(|sent| &sent.message));
            let ids: FxHashSet<&str> = messages.map(Message::id).collect();
            let covers =
                self.trace.summaries[index].covers.iter().map(|it| &self.trace.history[it.origin]);
            let covers = covers.filter(|it| it.left.is_none()).map(|it| it.message.id());
            let is_new = |id: &&str| !ids.contains(id) && self.summarised_ids.insert((*id).into());
            let covered = covers.filter(is_new).map(str::to_owned).collect();
            let id = sent.message.id().into();
            self.log(TraceEntry::Summary(Summary { id, tier: 1, covered, is_full: false }));
        }
    }
}
