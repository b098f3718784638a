//! The bodies of the fuzz targets. They live here so that `cargo test` can replay the corpus.
//! Each panics on a finding.

mod operations;

pub use operations::kernel;
use overbrim_kernel::{
    Conversation, ErrorKind, Estimate, Kernel, Kind, Message, Model, Outcome, Policy, State,
    classify,
};

use crate::judge::verdict::EXPECTATION;
use crate::play::harness::Harness;
use crate::play::subject::BuiltIn;
use crate::recording;
use crate::scenario::{Plan, Scenario};
use crate::search;

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 7] = [
    ("conversation", conversation),
    ("proxy", proxy),
    ("kernel", kernel),
    ("scenario", scenario),
    ("transcript", transcript),
    ("error_reply", error_reply),
    ("state", state),
];

fn assert_survives(plan: &Plan) {
    let runs = Harness::default().play(plan, &mut BuiltIn::default()).expect("the plan is valid");
    let mut violations = runs.iter().flat_map(|run| &run.violations);
    if let Some(violation) = violations.find(|violation| violation.invariant != EXPECTATION) {
        panic!("turn {} breaks {}: {}", violation.turn, violation.invariant, violation.message);
    }
}

/// A whole generated conversation.
pub fn conversation(bytes: &[u8]) {
    assert_survives(&Plan::new("fuzz", search::from_fuzz_input(bytes)));
}

/// A whole generated conversation, through the proxy.
pub fn proxy(bytes: &[u8]) {
    assert_survives(&Plan::new("fuzz", search::for_proxy_from_bytes(bytes, Default::default())));
}

/// A scenario is refused with a line, or is read the same once written.
pub fn scenario(bytes: &[u8]) {
    let source = String::from_utf8_lossy(bytes);
    match Scenario::parse(&source, None) {
        Err(error) => assert!(error.line.is_some(), "no line for: {error}"),
        Ok(scenario) => {
            let written = scenario.to_toml();
            assert_eq!(Scenario::parse(&written, None).map(|again| again.to_toml()), Ok(written));
        }
    }
    drop(Policy::default().with_toml(&source));
}

/// Whatever is taken for a transcript is mended so well that the kernel is not blamed for it.
pub fn transcript(bytes: &[u8]) {
    let Ok(recorded) = recording::parse(&String::from_utf8_lossy(bytes)) else { return };
    if let Ok(plan) = recorded.plan("fuzz", Scenario::new(2_048)) {
        assert_survives(&plan);
    }
}

/// Only an overflow teaches a window, and never a tiny one.
pub fn error_reply(bytes: &[u8]) {
    let body = String::from_utf8_lossy(bytes);
    for status in [200, 400, 413, 429, 502] {
        let diagnosis = classify(status, &body);
        let is_sound = diagnosis
            .window
            .is_none_or(|window| diagnosis.kind == ErrorKind::Overflow && window >= 256);
        assert!(is_sound, "{status}: {diagnosis:?}");
    }
}

/// Any state that opens can be worked with, and opens again afterwards.
pub fn state(bytes: &[u8]) {
    let Ok(mut state) = serde_json::from_slice::<State>(bytes) else { return };
    let kernel = Kernel::new(Policy::default(), Estimate).expect("the default is valid");
    let message = |n: usize| {
        let kind = if n.is_multiple_of(2) { Kind::User } else { Kind::Assistant };
        Message::new(n.to_string(), kind, format!("Line {n} of the chat. ").repeat(120))
    };
    let (history, model) =
        ((0..9).map(message).collect::<Vec<_>>(), Model::new("model", 4_096, 512));
    let conversation = Conversation::new(&history, &model);
    kernel.rejected(&mut state.clone(), 400, "prompt is too long: 5000 tokens > 4000 maximum");
    kernel.rejected(&mut state.clone(), 400, "");
    kernel.accepted(&mut state, Some(overbrim_kernel::Usage::total(3_000)));
    for _ in 0..2 {
        match kernel.turn(&mut state, &conversation) {
            Outcome::ExportFirst(export) => state.exported(&export, "chat-overflow.md"),
            Outcome::Send(request) => assert!(
                request.messages.contains(&history[8]),
                "the user's message is not sent whole"
            ),
            _ => {}
        }
    }
    drop(kernel.compress_all(&mut state, &conversation, &"A summary. ".repeat(9)));
    operations::reopen(&state);
}
