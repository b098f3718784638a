//! The simulator against counting every request afresh, and the estimate against the tokenizer.

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use overbrim::internal::{Harness, Plan, Reference, Scenario, Verdict};
use overbrim_kernel::{Estimate, Meter};

/// A working session that fills its window in 45 turns, and then stays near the trigger.
const SESSION: &str = r#"
hosts = ["proxy"]
provider = { window = 131072 }
host = { system = { kind = "prose", tokens = 3000 } }

[[step]]
user = { kind = "prose", tokens = 100 }
tools = [{ name = "read", args = "src/main.rs", result = { kind = "code", tokens = 2000 } }]
reply = { kind = "prose", tokens = 500 }
repeat = 100
"#;

/// All of a run: making its text, playing it, and judging it.
fn simulator(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("simulator");
    group.sample_size(10).warm_up_time(Duration::from_secs(1));
    let scenario = Scenario::parse(SESSION, None).unwrap();
    for (name, recount) in [("fast", false), ("recount", true)] {
        let (harness, mut seed) = (Harness { recount, ..Harness::default() }, 0);
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                seed += 1;
                let plan = Plan::new("session", Scenario { seed, ..scenario.clone() });
                let runs = harness.play(&plan, &mut Reference::default()).unwrap();
                assert_eq!(runs[0].verdict, Verdict::Pass);
            });
        });
    }
}

fn meter(criterion: &mut Criterion) {
    let tokenizer = tiktoken_rs::o200k_base_singleton();
    for kind in ["prose", "code", "cjk"] {
        let source = format!(
            "provider = {{ window = 1000 }}\n[[step]]\nuser = {{ kind = '{kind}', tokens = 100000 }}"
        );
        let text = Plan::new(kind, Scenario::parse(&source, None).unwrap()).turns.remove(0).1.user;
        let mut group = criterion.benchmark_group(format!("meter/{kind}"));
        group.throughput(Throughput::Bytes(text.len() as u64)).sample_size(10);
        group.warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(1));
        group.bench_function("estimate", |bencher| {
            bencher.iter(|| Estimate.count(black_box(&text)))
        });
        group.bench_function("tiktoken", |bencher| {
            bencher.iter(|| tokenizer.encode_ordinary(black_box(&text)).len())
        });
    }
}

criterion_group!(benches, simulator, meter);
criterion_main!(benches);
