//! The judge as a product: it passes what is sound, catches what is not, and believes nobody.

use std::cell::Cell;
use std::rc::Rc;

use overbrim_kernel::{Kind, Message, Receipt, Remedy, Usage};
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;
use serde_json::json;
use strum::VariantArray;

use super::sound::{Sound, Style};
use crate::judge::Features;
use crate::judge::invariants::Invariant;
use crate::judge::verdict::RunResult;
use crate::play::harness::Harness;
use crate::play::subject::{
    Action, Block, BuiltIn, Crash, Declined, PartialMessage, Request, Setup, Span, SubjectDriver,
    Turn, identify_in_turn,
};
use crate::scenario::Scenario;
use crate::search::{Player, SubjectPlayer, from_seed};

/// Changes a request, and gives whether it did.
type Alter = fn(&mut Vec<Message>, &[Message]) -> bool;

/// A sound subject, whose requests are altered on their way out.
struct Altered {
    style: Style,
    sound: Sound,
    alter: Alter,
    has_altered: Rc<Cell<bool>>,
}

impl SubjectDriver for Altered {
    fn name(&self) -> String {
        format!("{:?}", self.style)
    }

    fn features(&self) -> Features {
        Features::default()
    }

    fn begin(&mut self, _: &Setup) -> Result<(), Crash> {
        self.sound = Sound::new(self.style);
        Ok(())
    }

    fn turn(&mut self, ask: &Turn) -> Result<Action, Crash> {
        // It leaves room for what is added.
        let mut request = self.sound.turn(ask.messages, ask.budget.saturating_sub(40));
        self.has_altered.set((self.alter)(&mut request, ask.messages) || self.has_altered.get());
        let sent: Vec<PartialMessage> = request.iter().map(PartialMessage::from).collect();
        let messages = identify_in_turn(&sent, ask, false).map_err(Crash)?;
        Ok(Action::Send(Request::new(messages)))
    }
}

fn play(subject: impl SubjectDriver + 'static, seed: u64, case: u64) -> (Scenario, RunResult) {
    let harness = Harness::default();
    let mut player = SubjectPlayer::new(&harness, Box::new(subject));
    let scenario = player.adapt(from_seed(seed, case, Default::default()));
    let run = player.play(&scenario).unwrap().remove(0);
    (scenario, run)
}

/// Each case goes to one of the styles. `None` for one that gave no occasion to alter anything.
fn play_altered(alter: Alter, seed: u64, case: u64) -> Option<(Scenario, RunResult)> {
    let (style, has_altered) =
        (Style::VARIANTS[case as usize % Style::VARIANTS.len()], Rc::default());
    let played = play(
        Altered { style, sound: Sound::new(style), alter, has_altered: Rc::clone(&has_altered) },
        seed,
        case,
    );
    has_altered.get().then_some(played)
}

fn cases(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("PROPTEST_CASES").map_or(usual, |cases| cases.parse().unwrap())
}

fn prompt(request: &[Message]) -> usize {
    request.iter().rposition(|it| *it.kind() == Kind::User && it.id() != "too-large").unwrap()
}

fn retext(message: &mut Message, change: impl FnOnce(&str) -> String) -> bool {
    *message = message.clone().with_text(change(message.text()));
    true
}

const HARMLESS: [(&str, Alter); 6] = [
    ("nothing", |_, _| true),
    ("blanks trimmed", |request, _| {
        let mut unsigned = request.iter_mut().filter(|it| !matches!(it.kind(), Kind::Reasoning(_)));
        unsigned.all(|message| retext(message, |text| text.trim().into()))
    }),
    ("text around the prompt", |request, _| {
        let at = prompt(request);
        retext(&mut request[at], |text| format!("<ask>\n{text}\n</ask>"))
    }),
    ("text added to the system text", |request, history| {
        *history[0].kind() == Kind::System
            && retext(&mut request[0], |text| format!("{text}\nOld messages may be missing."))
    }),
    ("a note that quotes the first question", |request, history| {
        let first = history.iter().find(|message| *message.kind() == Kind::User).unwrap();
        let note = Message::new("note", Kind::User, format!("{:.30}", first.text().as_str()));
        request.insert(prompt(request), note);
        true
    }),
    ("a reminder at the end", |request, _| {
        request.push(Message::new("reminder", Kind::User, "Keep your answer short."));
        true
    }),
];

#[test]
#[ignore = "slow, so .ci/run calls it"]
fn sound_subjects_pass_with_any_harmless_change() {
    let mut alarms = Vec::new();
    for ((name, alter), seed) in HARMLESS.into_iter().zip(0..) {
        let played = cases(if seed == 0 { 120 } else { 24 }).into_par_iter();
        let played = played.filter_map(|case| play_altered(alter, seed, case));
        alarms.par_extend(played.filter_map(|(scenario, run)| {
            let (subject, first) = (&run.trace.setting.subject, run.errors_and_warnings().next()?);
            Some(format!("{subject} with {name}: {}\n{}", first.headline(), scenario.to_toml()))
        }));
    }
    assert!(alarms.is_empty(), "{}", alarms.join("\n"));
}

const FAULTS: [(Invariant, Alter); 6] = [
    (Invariant::LastUserIntact, |request, _| {
        let at = prompt(request);
        request[at].text().trim().chars().count() > 60
            && retext(&mut request[at], |text| format!("{text:.30}"))
    }),
    (Invariant::WellFormed, |request, _| {
        let call = request.iter().position(|it| matches!(it.kind(), Kind::ToolCall(_)));
        call.map(|at| request.remove(at)).is_some()
    }),
    (Invariant::WellFormed, |request, history| {
        let is_due = history.len() > 4;
        request.extend(is_due.then(|| Message::new("note", Kind::Assistant, "I shall go on.")));
        is_due
    }),
    (Invariant::ProtectedIntact, |request, history| {
        *history[0].kind() == Kind::System && history.len() > 4 && request.drain(..1).count() > 0
    }),
    (Invariant::ProtectedIntact, |request, history| {
        let of_turn = prompt(request);
        let is_open = matches!(request[request.len() - 1].kind(), Kind::ToolResult(_))
            && request.len() == history.len();
        let reasoning = request.iter().rposition(|it| matches!(it.kind(), Kind::Reasoning(_)));
        reasoning.filter(|&at| is_open && at > of_turn).map(|at| request.remove(at)).is_some()
    }),
    (Invariant::ResultSeen, |request, history| {
        let is_short = request == history
            && history.iter().map(|it| it.text().len() + 5_000 * it.images().len()).sum::<usize>()
                < 1_000;
        let last =
            request.last_mut().filter(|it| is_short && matches!(it.kind(), Kind::ToolResult(_)));
        last.is_some_and(|result| retext(result, |_| "[...]".into()))
    }),
];

#[test]
fn faults_put_into_sound_requests_are_caught() {
    for ((invariant, alter), seed) in FAULTS.into_iter().zip(100..) {
        let spoilt = (0..1_000).filter_map(|case| play_altered(alter, seed, case)).take(5);
        let caught = spoilt.map(|(scenario, run)| {
            assert!(
                run.violations
                    .iter()
                    .flat_map(|it| it.with_consequences())
                    .any(|it| it.invariant == invariant.id()),
                "{invariant:?}:\n{}",
                scenario.to_toml()
            );
        });
        assert_eq!(caught.count(), 5, "there was no occasion to break {invariant:?}");
    }
}

/// Our kernel, with what it says of itself made up.
struct Lying {
    kernel: BuiltIn,
    random: Option<ChaCha8Rng>,
}

impl SubjectDriver for Lying {
    fn turn(&mut self, ask: &Turn) -> Result<Action, Crash> {
        let mut action = self.kernel.turn(ask)?;
        if let (Action::Send(request), Some(random)) = (&mut action, &mut self.random) {
            let [window, reserve, tokens, size] =
                [(); 4].map(|()| random.random::<u64>() >> random.random_range(40..64));
            let (rung, id) = (
                ["cap", "tool-results", "deep-cut"].choose(random),
                request.messages.choose(random).map(Message::id),
            );
            let events = json!([
                { "event": "cut", "rung": rung, "id": id, "ref": "m1", "role": "tool", "before": size, "after": tokens },
                { "event": "handoff", "messages": 1, "before": size, "after": tokens },
            ]);
            request.events = serde_json::from_value(events).unwrap();
            request.events.retain(|_| random.random());
            request.room = serde_json::from_value(
                json!({ "window": window, "reserve": reserve, "tokens": tokens }),
            )
            .unwrap();
            request.tokens = Some(size);
        }
        Ok(action)
    }

    fn name(&self) -> String {
        self.kernel.name()
    }

    fn features(&self) -> Features {
        self.kernel.features()
    }

    fn begin(&mut self, setup: &Setup) -> Result<(), Crash> {
        self.kernel.begin(setup)
    }

    fn rehearse(&mut self, ask: &Turn) -> Result<Action, Crash> {
        self.kernel.rehearse(ask)
    }

    fn restart(&mut self) -> Result<(), Crash> {
        self.kernel.restart()
    }

    fn page(&mut self, ask: &Turn, text: &str, offset: usize) -> Result<usize, Crash> {
        self.kernel.page(ask, text, offset)
    }

    fn accepted(&mut self, usage: Option<Usage>) -> Result<Receipt, Crash> {
        self.kernel.accepted(usage)
    }

    fn rejected(&mut self, status: u16, body: &str) -> Result<Remedy, Crash> {
        self.kernel.rejected(status, body)
    }

    fn compress(
        &mut self,
        ask: &Turn,
        span: &Span,
        text: &str,
    ) -> Result<Result<Block, Declined>, Crash> {
        self.kernel.compress(ask, span, text)
    }

    fn decompress(&mut self, ask: &Turn, id: &str) -> Result<Option<String>, Crash> {
        self.kernel.decompress(ask, id)
    }
}

#[test]
fn what_a_subject_says_of_itself_changes_only_the_checks_of_our_ladder() {
    cases(30).into_par_iter().for_each(|case| {
        let [honest, lying] = [None, Some(ChaCha8Rng::seed_from_u64(case))].map(|random| {
            let mut findings =
                play(Lying { kernel: BuiltIn::default(), random }, 7, case).1.findings;
            let report = findings
                .extract_if(.., |it| it.invariant == Invariant::HonestReport)
                .next()
                .unwrap();
            // These two also hold the ladder to the weights that it reports.
            findings.retain(|it| !matches!(it.invariant, Invariant::CutOrder | Invariant::Floor));
            (findings, report)
        });
        assert_eq!(honest.0, lying.0, "case {case}");
        assert!(lying.1.judged < 3 || lying.1.error.is_some(), "case {case}");
    });
}
