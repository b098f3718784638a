//! Proof that search works, and that the checks bite.

mod bugs;
mod judge;
mod sound;

use std::sync::atomic::AtomicU64;

use clap::ValueEnum;
use overbrim_kernel::Policy;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rayon::prelude::*;
use strum::VariantArray;

use self::bugs::{broken_by, needed_by};
use super::generate::from_fuzz_input;
use super::*;
use crate::judge::Criteria;
use crate::judge::invariants::Invariant;
use crate::judge::trace::{ProbeKind, TraceEntry};
use crate::judge::verdict::RunResult;
use crate::play::harness::Harness;
use crate::play::subject::{Bug, BuiltIn, Planted, SubjectDriver};
use crate::scenario::{Amount, Mark, Plan, Scenario, Step, TextSpec};
use crate::text::TextKind;

const CASES_FOR_A_BUG: u64 = 2_000;

/// No fix was made on a finding of this seed. Move on to another when one is.
const UNTUNED_SEED: u64 = 1_000;

fn search(harness: &Harness, cases: u64, shard: Shard) -> Exploration {
    let search = Search { seed: UNTUNED_SEED, cases, shard, examples: 1 };
    search
        .explore(|| Ok(SubjectPlayer::new(harness, Box::new(BuiltIn::default()))), |_| true)
        .unwrap()
}

/// The row of the manual's table.
fn find_and_shrink(bug: Bug) -> Result<String, String> {
    let invariant = broken_by(bug);
    let criteria = Criteria { only: [invariant].into(), ..Criteria::default() };
    let harness = Harness { criteria, ..Harness::default() };
    let search = Search { seed: 0, cases: CASES_FOR_A_BUG, shard: Shard::default(), examples: 1 };
    let player = &mut SubjectPlayer::new(&harness, Box::new(Planted::new(bug)));
    let mut found =
        search.explore_with(player, &AtomicU64::new(0), |has_failed| !has_failed).unwrap();
    let (_, mut failures) =
        found.failures.remove(invariant.id()).ok_or(format!("{bug} was not found"))?;
    let Failure { scenario, violation, .. } = failures.remove(0);
    let (small, _) = shrink(player, scenario, violation, None).unwrap();

    let (steps, plan) = (small.steps.len(), Plan::new("", small));
    let is_sound = |subject: &mut dyn SubjectDriver| {
        harness.play(&plan, subject).unwrap().iter().all(|run| run.violations.is_empty())
    };
    if steps > 5 || is_sound(&mut Planted::new(bug)) || !is_sound(&mut BuiltIn::default()) {
        return Err(format!(
            "{bug} shrank to this, which must be short and fail only with the bug:\n{}",
            plan.scenario.to_toml()
        ));
    }
    if let Some(key) = needed_by(bug) {
        let mut without = plan.scenario.clone();
        let had_it = key.remove(&mut without);
        let runs = harness.play(&Plan::new("", without), &mut Planted::new(bug)).unwrap();
        if !had_it || runs.iter().any(|run| !run.violations.is_empty()) {
            return Err(format!("{bug} shows without `{key}`:\n{}", plan.scenario.to_toml()));
        }
    }
    let what = bug
        .to_possible_value()
        .and_then(|value| value.get_help().map(ToString::to_string))
        .unwrap_or_default();
    Ok(format!("| `{bug}` | {what} | `{}` | {} | {steps} |", invariant.id(), found.cases))
}

fn assert_found_and_shrunk(bugs: &[Bug]) {
    let rows: Vec<_> = bugs.par_iter().map(|&bug| find_and_shrink(bug)).collect();
    rows.iter().flatten().for_each(|row| println!("{row}"));
    let missed: Vec<String> = rows.into_iter().filter_map(Result::err).collect();
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

#[test]
fn each_invariant_has_a_planted_bug() {
    for &invariant in Invariant::VARIANTS {
        assert!(
            Bug::value_variants().iter().any(|&bug| broken_by(bug) == invariant),
            "{invariant:?}"
        );
    }
}

#[test]
fn a_planted_bug_is_found_and_shrunk() {
    assert_found_and_shrunk(&[Bug::ResultsSwapped, Bug::FlappingCut]);
}

#[test]
fn the_bugs_of_summaries_and_pairing_are_revealed_by_one_invariant_alone() {
    for (bug, step) in [
        (Bug::ResultsSwapped, "tools = [{ result = { tokens = 100 }, count = 2 }]"),
        (Bug::SummaryNotSent, "user = { tokens = 20 }, reply = { tokens = 20 }, repeat = 40"),
        (Bug::SummarisesEveryTurn, "user = { tokens = 120 }, repeat = 8"),
    ] {
        let source = format!("provider.window = 2048\nstep = [{{ {step} }}]");
        let plan = Plan::new("", Scenario::parse(&source, None).unwrap());
        let runs = Harness::default().play(&plan, &mut Planted::new(bug)).unwrap();
        let is_alone = |run: &RunResult| {
            let broken = run.violations.iter().flat_map(|it| it.with_consequences());
            broken.map(|it| it.invariant).eq([broken_by(bug).id()])
        };
        assert!(runs.iter().any(is_alone), "{bug}");
    }
}

#[test]
#[ignore = "slow, so .ci/run calls it"]
fn every_planted_bug_is_found_and_shrunk() {
    assert_found_and_shrunk(Bug::value_variants());
}

#[test]
#[ignore = "slow, so .ci/run calls it"]
fn search_reaches_everything_and_finds_nothing_in_the_kernel() {
    let found = search(&Harness::default(), 400, Shard::default());
    let first = found.examples().next();
    assert!(first.is_none(), "{first:?}");
    for mark in Mark::VARIANTS {
        assert!(found.reached.contains_key(mark), "`{mark}` was never reached");
    }
    for (key, cases) in &found.keys {
        assert!(*cases > 0, "`{key}` was never generated");
    }
    for invariant in Invariant::VARIANTS {
        let judged = found.judged[invariant];
        assert!(judged >= 20, "{invariant:?} had something to judge only {judged} times");
    }
}

#[test]
fn what_the_product_is_for_comes_in_one_case_in_ten() {
    const CASES: u64 = 300;
    let shapes = (0..CASES).into_par_iter().map(|case| {
        let scenario = from_seed(3, case, Default::default());
        let budget = scenario.limits().sure_budget();
        let is_large = |text: &TextSpec, kinds: &[TextKind]| {
            matches!(text, TextSpec::Generated(kind, Amount::Tokens(tokens)) if kinds.contains(kind) && *tokens >= budget / 5)
        };
        let chinese = [TextKind::Cjk, TextKind::RareCjk];
        let any = |has: &dyn Fn(&Step) -> bool| scenario.steps.iter().any(has);
        let runs = Harness::default().play(&Plan::new("", scenario.clone()), &mut BuiltIn::default());
        let marks = runs.unwrap()[0].trace.marks();
        let times = |mark| marks.get(&mark).copied().unwrap_or(0);
        [
            ("a large paste", any(&|step| is_large(&step.user, &TextKind::ALL))),
            ("a long Chinese prompt", any(&|step| is_large(&step.user, &chinese))),
            ("a Chinese dump", any(&|step| is_large(&step.reply, &chinese) || step.tools.iter().any(|it| is_large(&it.result, &chinese)))),
            ("a burst of results", any(&|step| !step.sequential && step.tools.iter().any(|it| it.count >= 5 && it.result != "ok".into()))),
            ("repeated decompression", times(Mark::Decompress) >= 2),
            ("repeated compaction", times(Mark::Tier1) + times(Mark::FullCompression) >= 3),
            ("texts as lists of parts", scenario.host.parts),
        ]
    });
    let shapes: Vec<_> = shapes.collect();
    for (at, (name, _)) in shapes[0].iter().enumerate() {
        let cases = shapes.iter().filter(|case| case[at].1).count() as u64;
        assert!(10 * cases >= CASES, "{name} comes in {cases} of {CASES} cases");
    }
}

#[test]
fn shards_add_up_to_the_whole_and_find_the_legacy_overflows() {
    let harness = Harness { policy: Policy::named("legacy"), ..Harness::default() };
    let whole = search(&harness, 40, Shard::default());
    let parts = ["1/3", "2/3", "3/3"].map(|shard| search(&harness, 40, shard.parse().unwrap()));
    let stuck =
        |found: &Exploration| found.failures.get("bounded-recovery").map_or(0, |(cases, _)| *cases);
    assert!(stuck(&whole) > 0);
    for figure in [stuck, |found: &Exploration| found.cases, |found: &Exploration| found.requests] {
        assert_eq!(parts.iter().map(figure).sum::<u64>(), figure(&whole));
    }
}

#[test]
fn search_samples_the_probes_of_a_long_history_only() {
    let probes = |turns: u32| {
        let source = format!(
            r#"hosts = ["extension"]
            provider.window = 8192
            step = [{{ user = {{ tokens = 3000 }}, restart = "keep-state", repeat = {turns} }}]"#
        );
        let (scenario, harness) = (Scenario::parse(&source, None).unwrap(), Harness::default());
        let mut player = SubjectPlayer::new(&harness, Box::new(BuiltIn::default()));
        [player.play(&scenario), player.play_quickly(&scenario)].map(|runs| {
            let trace = &runs.as_ref().unwrap()[0].trace;
            let made = |kind: ProbeKind| {
                let log = trace.turns.iter().flat_map(|turn| &turn.log);
                log.filter(|it| matches!(it, TraceEntry::Probe(it) if it.kind == kind)).count()
            };
            (made(ProbeKind::Restart), made(ProbeKind::Rerun))
        })
    };
    let [all, sampled] = probes(12);
    assert!(all == sampled && all.0 == 12 && all.1 > 0, "{all:?} {sampled:?}");
    // The history has 25 messages from turn 14 on.
    let [all, sampled] = probes(45);
    assert_eq!((all.0, sampled.0), (45, 13 + 8));
    assert!((probes(12)[0].1 + 1..all.1).contains(&sampled.1), "{all:?} {sampled:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_bytes_give_a_scenario_that_the_kernel_survives(bytes in prop::collection::vec(any::<u8>(), 0..600)) {
        let plan = Plan::new("", from_fuzz_input(&bytes));
        for run in Harness::default().play(&plan, &mut BuiltIn::default()).unwrap() {
            prop_assert_eq!(&run.violations, &[], "{}", plan.scenario.to_toml());
        }
    }
}
