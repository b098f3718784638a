//! Goes through every state of the retry rule, on small figures, with any reply to any request.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::heal::Axis::{self, Images, Output, Weight};
use crate::heal::{Load, Retry, Sent, Signal};
use crate::{Model, Remedy};

type Rule = fn(&mut Retry, Signal, Load) -> Remedy;

const MINIMAL: Load = Load([2, 1, 9, 0, 1]);
const WHOLE: Load = Load([16, 8, 9, 0, 1]);
/// From eight times the minimal request, with probes and misleading hints on the way.
const MOST_TRIES: u8 = 19;

fn real(retry: &mut Retry, signal: Signal, sent: Load) -> Remedy {
    retry.after(signal, &request(sent))
}

/// Its images, if it has any, are so large that they are suspected.
fn request(load: Load) -> Sent {
    Sent {
        model: Model::new("", 0, 0),
        load,
        minimal: MINIMAL,
        least_tokens: 0,
        most_tokens: 0,
        image_bytes: load.on(Images) * 1_000,
        longest_result: 0,
        spared_images: 0,
        shape: (0, 0),
        only_adds: false,
        is_cut_to_target: false,
    }
}

/// All that a planner may send: anything from the minimal request up to the ceiling. It refuses
/// what is no smaller than the request that was too large.
fn requests(retry: &Retry) -> impl Iterator<Item = Load> + use<> {
    let (most, failed) = (WHOLE.zip(retry.ceiling, u64::min), retry.failed);
    let range = move |axis: Axis| MINIMAL.on(axis)..=most.on(axis);
    let all = range(Weight).flat_map(move |weight| {
        range(Output).map(move |output| WHOLE.with(Weight, weight).with(Output, output))
    });
    all.filter(move |&sent| {
        failed.is_none_or(|failed| failed.exceeds(sent) && !sent.exceeds(failed))
    })
}

/// With figures that are right, wrong or missing.
fn complaints() -> impl Iterator<Item = Signal> + Clone {
    let hint = |axis, figure| Signal::TooLarge(axis, Some(Load::default().with(axis, figure)));
    let hints =
        [0, 3, 7, 15, 99].into_iter().flat_map(move |it| [hint(Weight, it), hint(Output, it)]);
    hints.chain([Signal::TooLarge(Weight, None), Signal::Stated, Signal::Unexplained])
}

fn signals() -> impl Iterator<Item = Signal> {
    let others = [Signal::Transient, Signal::Fatal, Signal::Repaired, Signal::ProbePassed];
    complaints().chain(others).chain([Signal::TooLarge(Output, None)])
}

/// Whatever the replies are, a try is spent, and the ceiling stays between the minimal request and
/// what it was. Gives the number of states.
fn ends(rule: Rule) -> Result<usize, String> {
    let (mut open, mut seen) = (vec![Retry::default()], FxHashSet::default());
    while let Some(state) = open.pop() {
        for (sent, signal) in requests(&state).flat_map(|sent| signals().map(move |it| (sent, it)))
        {
            let (mut next, mut spent) = (state, Retry { tries: 63, ..state });
            let remedy = rule(&mut next, signal, sent);
            if next.tries != 1 || rule(&mut spent, signal, sent) != Remedy::Stop {
                return Err(format!("{signal:?} spends no try"));
            }
            if next.ceiling.exceeds(state.ceiling) || MINIMAL.exceeds(next.ceiling) {
                return Err(format!("{signal:?} takes the ceiling to {:?}", next.ceiling));
            }
            // The count decides nothing else, so it is left out of the state.
            let next = Retry { tries: 0, ..next };
            if remedy != Remedy::Stop && next != state && seen.insert(next) {
                open.push(next);
            }
        }
    }
    Ok(seen.len())
}

/// The most tries that it can take to reach the minimal request, if the provider rejects all others
/// in any words that it likes, and the planner sends all that the ceiling allows.
fn tries_to_minimal(
    rule: Rule,
    state: Retry,
    sent: Load,
    known: &mut FxHashMap<(Retry, Load), u8>,
    most: u8,
) -> u8 {
    // Each image weighs something, so none is left at the minimal weight.
    if sent.with(Images, 0) == MINIMAL || state.tries > most {
        return state.tries;
    }
    if let Some(&tries) = known.get(&(state, sent)) {
        return tries;
    }
    let replies: Vec<Signal> = match state.is_probing {
        true => vec![Signal::ProbePassed],
        false => complaints().collect(),
    };
    let after = |signal| {
        let mut next = state;
        rule(&mut next, signal, sent);
        tries_to_minimal(rule, next, sent.zip(next.ceiling, u64::min), known, most)
    };
    let tries = replies.into_iter().map(after).max().unwrap_or_default();
    known.insert((state, sent), tries);
    tries
}

/// No run of errors without a reason lowers anything, unless three probes in a row pass among them.
fn spares_outages(rule: Rule) -> Result<(), String> {
    let (mut open, mut seen) = (vec![(Retry::default(), 0)], FxHashSet::default());
    while let Some((state, passed)) = open.pop() {
        let may_pass = state.is_probing && passed < 2;
        let replies = [Signal::Unexplained, Signal::Transient, Signal::ProbePassed];
        for signal in replies.into_iter().take(if may_pass { 3 } else { 2 }) {
            let mut next = state;
            let remedy = rule(&mut next, signal, WHOLE);
            if next.ceiling != Load::default() {
                return Err("an outage lowers the ceiling".into());
            }
            let passed = match signal {
                Signal::ProbePassed => passed + 1,
                _ if state.is_probing => 0,
                _ => passed,
            };
            if remedy != Remedy::Stop && seen.insert((next, passed)) {
                open.push((next, passed));
            }
        }
    }
    Ok(())
}

fn check(rule: Rule) -> Result<usize, String> {
    spares_outages(rule)?;
    match tries_to_minimal(rule, Retry::default(), WHOLE, &mut FxHashMap::default(), MOST_TRIES) {
        ..=MOST_TRIES => ends(rule),
        _ => Err("the minimal request is not reached in time".into()),
    }
}

#[test]
fn retrying_ends_reaches_the_minimal_request_and_spares_outages() {
    assert!(check(real).unwrap() > 100_000);
}

#[test]
fn the_minimal_request_is_reached_though_images_are_wrongly_suspected() {
    let whole = WHOLE.with(Images, 8);
    let tries = tries_to_minimal(real, Retry::default(), whole, &mut FxHashMap::default(), 64);
    assert!(tries <= 27, "{tries}");
}

/// This step sends no request and spends no try, so it has to end by itself.
#[test]
fn the_planner_gets_less_room_and_the_minimal_request_only_so_often() {
    for first in 0..=WHOLE.on(Weight) {
        let (mut retry, mut budget) = (Retry::default(), first);
        while !retry.is_last {
            assert!(retry.tighten(budget, MINIMAL));
            let less = retry.ceiling.on(Weight);
            assert!(less >= MINIMAL.on(Weight) && (less < budget || retry.is_last));
            budget = less;
        }
        assert_eq!(budget, MINIMAL.on(Weight));
        for signal in signals() {
            real(&mut retry, signal, MINIMAL);
            assert!(!retry.tighten(budget, MINIMAL));
        }
    }
}

#[test]
fn the_check_catches_mutants() {
    let mutants: [(Rule, &str); 5] = [
        // Every hint is taken.
        (|retry, signal, sent| (real(retry, signal, sent), retry.hints = 0).0, "not reached"),
        // A stated window starts the search afresh.
        (
            |retry, signal, sent| {
                let remedy = real(retry, signal, sent);
                retry.ceiling = if signal == Signal::Stated { WHOLE } else { retry.ceiling };
                remedy
            },
            "not reached",
        ),
        // A wait is free.
        (
            |retry, signal, sent| match signal {
                Signal::Transient if !retry.is_probing => Remedy::Wait,
                _ => real(retry, signal, sent),
            },
            "spends no try",
        ),
        // A probe that fails is not held against the earlier one.
        (
            |retry, signal, sent| {
                let passed = retry.probes_passed;
                let remedy = real(retry, signal, sent);
                retry.probes_passed = retry.probes_passed.max(passed);
                remedy
            },
            "outage",
        ),
        // A hint may go under the minimal request.
        (
            |retry, signal, sent| {
                let minimal = MINIMAL.with(Weight, 0);
                retry.after(signal, &Sent { minimal, ..request(sent) })
            },
            "not reached",
        ),
    ];
    for (number, (mutant, fault)) in mutants.into_iter().enumerate() {
        let found = check(mutant).expect_err("a mutant passes");
        assert!(found.contains(fault), "mutant {number}: {found}");
    }
}
