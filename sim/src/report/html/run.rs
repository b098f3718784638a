//! A run as the page reads it: each request as its difference from the last accepted one.

use overbrim_kernel::{Event, Image, Kind, Message};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::texts::{Allowance, Difference, Texts};
use crate::judge::follow::Fate;
use crate::judge::trace::{
    HistoryChange, RecordedReply, RequestView, Sent, Trace, TraceEntry, Turn, Visitor,
};
use crate::judge::verdict::{RunResult, Verdict, Violation};
use crate::provider::MessageSize;
use crate::report::cost::Prices;
use crate::report::figures::Figure;
use crate::report::measures::Measures;
use crate::report::{brief, words};
use crate::text::Canary;

const SCHEMA_BYTES: usize = 2_400;
const WHOLE: usize = usize::MAX;

#[derive(Serialize)]
pub struct Run {
    scenario: String,
    host: String,
    subject: String,
    /// If the subject follows one.
    policy: Option<String>,
    /// The true window at the start, and the one that the subject was told.
    windows: Option<(u64, u64)>,
    verdict: Verdict,
    inconclusive: Option<String>,
    violations: Vec<Violation>,
    warnings: Vec<Violation>,
    waivers: Vec<String>,
    figures: Vec<Figure>,
    /// The text of the tool schemas.
    schemas: Option<usize>,
    history: Vec<Original>,
    forms: Vec<Form>,
    lines: Vec<Lines>,
    steps: Vec<Step>,
}

/// What the chart stacks, from the bottom. The page puts tool schemas below, and images above.
#[derive(Clone, Copy)]
enum Layer {
    System = 1,
    Added,
    User,
    Assistant,
    Call,
    Result,
}

#[derive(Serialize)]
struct Original {
    /// In the conversation.
    place: usize,
    tokens: u64,
    name: usize,
    text: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    images: Option<Images>,
    /// How many messages were on record when it left the history, and how it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    left: Option<(usize, &'static str)>,
}

/// A message as it was sent: its index in the history, its layer, its tokens, its text unless it is
/// whole, and its images. A long run has thousands, so the fields go without names.
#[derive(Serialize)]
struct Form(
    Option<usize>,
    u8,
    u64,
    Option<Wording>,
    #[serde(skip_serializing_if = "Option::is_none")] Option<Images>,
);

#[derive(Serialize)]
#[serde(untagged)]
enum Wording {
    Added(usize),
    Changed(Difference),
}

#[derive(Serialize)]
struct Images {
    /// Of them all, with the message's framing.
    tokens: u64,
    each: Vec<Image>,
}

/// The chart's lines, in tokens.
#[derive(Clone, Copy, PartialEq, Serialize)]
struct Lines {
    window: u64,
    budget: u64,
    trigger: Option<u64>,
    floor: Option<u64>,
}

/// A request, or what follows the last request of a turn.
#[derive(Serialize)]
struct Step {
    turn: usize,
    lines: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<ShownRequest>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    marks: Vec<Sign>,
}

#[derive(Serialize)]
struct ShownRequest {
    tokens: u64,
    read: Option<u64>,
    /// Later requests are told as their difference from this one.
    stands: bool,
    known: usize,
    number: usize,
    kept: usize,
    /// The first and last of each stretch of forms.
    tail: Vec<(usize, usize)>,
    /// The first and last place of each stretch of the history that met one fate here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fates: Vec<(usize, usize, Fate)>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Sign {
    Rejected,
    Truncated,
    Cut,
    Handoff,
    Export,
    Summary,
    Changed,
    Unanswered,
}

impl Run {
    pub fn new(judged: &RunResult, prices: &Prices, texts: &mut Texts) -> Self {
        let trace = &judged.trace;
        let (lost, allowance) = allowance(trace, texts);
        let history = trace.history.iter().enumerate().map(|(origin, original)| {
            let described = trace.describe(origin);
            let name = described.split_once(' ').map_or("", |(_, name)| name);
            let bytes = if lost.contains(&origin) { allowance.lost } else { allowance.untouched };
            Original {
                place: original.place,
                tokens: original.size.tokens,
                name: texts.excerpt(name, WHOLE),
                text: texts.excerpt(original.message.text(), bytes),
                images: Images::of(&original.message, original.size),
                left: original.left.map(|(request, change)| (request, how_it_left(change))),
            }
        });
        let run = Self {
            scenario: trace.setting.scenario.clone(),
            host: trace.setting.host.clone(),
            subject: trace.setting.subject.clone(),
            policy: trace.setting.features.ladder.then(|| words::policy(&trace.setting)),
            windows: trace.turns.first().map(|it| (it.limits.window, it.limits.believed_window)),
            verdict: judged.verdict,
            inconclusive: judged.inconclusive.clone(),
            waivers: words::waivers(judged).collect(),
            violations: judged.violations.clone(),
            warnings: judged.warnings.clone(),
            figures: Measures::of(trace, prices).figures(),
            history: history.collect(),
            schemas: trace.schemas.as_ref().map(|text| texts.excerpt(text, SCHEMA_BYTES)),
            forms: Vec::new(),
            lines: Vec::new(),
            steps: Vec::new(),
        };
        let (places, notes, marks) = Default::default();
        let mut writer =
            Writer { trace, run, texts, added_bytes: allowance.added, places, notes, marks };
        trace.walk(&mut writer);
        writer.run
    }
}

/// The originals that were cut or dropped, by their places, and what each text may take.
fn allowance(trace: &Trace, texts: &Texts) -> (FxHashSet<usize>, Allowance) {
    let (mut lost, mut lost_lengths) = (FxHashSet::default(), Vec::new());
    let (mut forms, mut added_lengths) = (FxHashSet::default(), Vec::new());
    trace.walk(&mut |view: &RequestView| {
        let changed = view.request.tail.iter().filter(|sent| !sent.is_intact());
        let dropped = view.changes.iter().filter(|it| it.fate == Fate::Gone).map(|it| it.origin);
        for origin in changed.clone().filter_map(|sent| sent.origin).chain(dropped) {
            lost_lengths
                .extend(lost.insert(origin).then(|| trace.history[origin].message.text().len()));
        }
        let new = changed.filter(|sent| forms.insert(FormKey::of(sent)));
        added_lengths.extend(new.map(|sent| sent.message.text().len()));
    });
    let is_generated =
        trace.history.iter().any(|it| Canary::all_in(it.message.text()).next().is_some());
    (lost, texts.allowance(trace.history.len(), is_generated, lost_lengths, added_lengths))
}

impl Images {
    fn of(message: &Message, size: MessageSize) -> Option<Self> {
        let each = message.images().to_vec();
        (!each.is_empty()).then(|| Self { tokens: size.tokens - size.text_tokens, each })
    }
}

/// Tells forms apart.
#[derive(PartialEq, Eq, Hash)]
struct FormKey {
    origin: Option<usize>,
    text: u64,
    tokens: u64,
}

impl FormKey {
    fn of(sent: &Sent) -> Self {
        let text = sent.message.text().fingerprint();
        Self { origin: sent.origin, text, tokens: sent.size.tokens }
    }
}

fn how_it_left(change: HistoryChange) -> &'static str {
    match change {
        HistoryChange::Rewind => "undone",
        HistoryChange::Edit => "edited away",
        HistoryChange::ClearResults => "cleared by the client",
        HistoryChange::ClientCompacts => "compacted by the client",
    }
}

fn layer(message: &Message) -> Layer {
    match message.kind() {
        Kind::System => Layer::System,
        Kind::User => Layer::User,
        Kind::ToolCall(_) => Layer::Call,
        Kind::ToolResult(_) => Layer::Result,
        _ => Layer::Assistant,
    }
}

struct Writer<'a, 'page> {
    trace: &'a Trace,
    run: Run,
    texts: &'page mut Texts,
    /// For each text that the subject wrote.
    added_bytes: usize,
    places: FxHashMap<FormKey, usize>,
    /// For the next step.
    notes: Vec<String>,
    marks: Vec<Sign>,
}

impl Writer<'_, '_> {
    fn form(&mut self, sent: &Sent) -> usize {
        *self.places.entry(FormKey::of(sent)).or_insert_with(|| {
            let (text, bytes) = (sent.message.text(), self.added_bytes);
            let (layer, text) = match (sent.origin, layer(&sent.message)) {
                (Some(_), layer) if sent.is_intact() => (layer, None),
                (Some(origin), layer) => {
                    let original = self.trace.history[origin].message.text();
                    (layer, Some(Wording::Changed(self.texts.difference(original, text, bytes))))
                }
                (None, layer) => (
                    if matches!(layer, Layer::System) { layer } else { Layer::Added },
                    Some(Wording::Added(self.texts.excerpt(text, bytes))),
                ),
            };
            let images = Images::of(&sent.message, sent.size);
            self.run.forms.push(Form(sent.origin, layer as u8, sent.size.tokens, text, images));
            self.run.forms.len() - 1
        })
    }

    /// `believed` is the budget that the subject works with.
    fn step(
        &mut self,
        number: usize,
        turn: &Turn,
        believed: Option<u64>,
        request: Option<ShownRequest>,
    ) {
        let (setting, limits, all) = (&self.trace.setting, &turn.limits, &mut self.run.lines);
        let believed = believed.filter(|_| setting.features.ladder);
        let share = |share: f64| believed.map(|budget| (budget as f64 * share) as u64);
        let mut lines = Lines {
            window: limits.window,
            budget: limits.true_budget(),
            trigger: share(setting.policy.trigger),
            floor: share(setting.policy.floor),
        };
        if let Some(last) = all.last().filter(|_| request.is_none()) {
            (lines.trigger, lines.floor) = (last.trigger, last.floor);
        }
        if all.last() != Some(&lines) {
            all.push(lines);
        }
        let notes = brief::tallied(self.notes.drain(..));
        self.run.steps.push(Step {
            turn: number,
            lines: all.len() - 1,
            request,
            notes: notes.iter().map(|note| self.texts.excerpt(note, WHOLE)).collect(),
            marks: std::mem::take(&mut self.marks),
        });
    }
}

impl<'a> Visitor<'a> for Writer<'a, '_> {
    fn entry(&mut self, _: usize, entry: &'a TraceEntry) {
        self.notes.extend(words::entry(entry));
        match entry {
            TraceEntry::Export(_) => self.marks.push(Sign::Export),
            TraceEntry::HistoryChanged(_) => self.marks.push(Sign::Changed),
            TraceEntry::Summary(_) => self.marks.push(Sign::Summary),
            _ => {}
        }
    }

    fn request(&mut self, view: &RequestView<'a, '_>) {
        let (request, reported) = (view.request, self.trace.reported(view.request));
        let forms: Vec<usize> = request.tail.iter().map(|sent| self.form(sent)).collect();
        let tail = forms.chunk_by(|a, b| a + 1 == *b).map(|same| (same[0], same[same.len() - 1]));
        let changes = view.changes.iter();
        let fates: Vec<(usize, Fate)> =
            changes.map(|change| (change.origin, change.fate)).collect();

        if reported.events.iter().any(|event| matches!(event, Event::Handoff(_))) {
            self.marks.push(Sign::Handoff);
        } else if view.losses().next().is_some() {
            self.marks.push(Sign::Cut);
        }
        self.marks.extend(match request.reply {
            RecordedReply::Truncated { .. } => Some(Sign::Truncated),
            RecordedReply::Rejected { .. } => Some(Sign::Rejected),
            RecordedReply::Accepted | RecordedReply::FalselyTruncated => None,
        });
        self.notes.extend(brief::of_request(self.trace, request));
        let stretches = fates.chunk_by(|a, b| (a.0 + 1, a.1) == *b);
        let told = ShownRequest {
            tokens: request.tokens,
            read: reported.tokens,
            stands: request.reply.is_kept() && !request.is_side_request,
            known: request.history_len,
            number: request.number,
            kept: request.kept,
            tail: tail.collect(),
            fates: stretches.map(|same| (same[0].0, same[same.len() - 1].0, same[0].1)).collect(),
        };
        let believed = reported.budget.map(|budget| budget.tokens);
        self.step(view.number, view.turn, believed, Some(told));
    }

    fn turn_ended(&mut self, number: usize, turn: &'a Turn) {
        if let Some(ending) = words::ending(&turn.ending) {
            self.notes.push(ending);
            self.marks.push(Sign::Unanswered);
        }
        if !self.notes.is_empty() || turn.requests().next().is_none() {
            self.step(number, turn, None, None);
        }
    }
}
