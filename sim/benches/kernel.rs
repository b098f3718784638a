//! A warm turn and a compression, as the conversation grows. With `ACP_KERNEL` set to that
//! library's module, the same turn is timed there too.

use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use overbrim_kernel::{
    Conversation, Estimate, Kernel, Kind, Message, Model, Outcome, Policy, State, Summary, Tags,
    Text, Tool,
};

const MESSAGES_A_BLOCK: usize = 20;

struct Warm {
    kernel: Kernel<Estimate>,
    state: State,
    history: Vec<Message>,
    model: Model,
    /// Messages that are in blocks.
    folded: usize,
}

impl Warm {
    /// Groups of a 400-character question, a 1,400 reply, a 200 call and a 6,000 result: about
    /// 500 tokens a message. The first 80% are in blocks, and the window holds the rest twice over.
    fn new(messages: usize) -> Self {
        let line = "The build passes on the main branch, and the cache is warm again. ";
        let texts = [400, 1_400, 200, 6_000].map(|chars| Text::from(&line.repeat(100)[..chars]));
        let message = |index: usize| {
            let tool = Tool::new("grep", format!("call{}", index / 4));
            let kind =
                [Kind::User, Kind::Assistant, Kind::ToolCall(tool.clone()), Kind::ToolResult(tool)]
                    [index % 4]
                    .clone();
            Message::new(format!("e{index}"), kind, texts[index % 4].clone())
        };
        let mut warm = Self {
            kernel: Kernel::new(Policy::default(), Estimate).unwrap(),
            state: State::default(),
            history: Vec::new(),
            model: Model::new("model", messages as u64 * 500 + 100_000, 4_096),
            folded: 0,
        };
        while warm.history.len() < messages {
            let grown = (warm.history.len() + 2 * MESSAGES_A_BLOCK).min(messages);
            warm.history.extend((warm.history.len()..grown).map(message));
            while warm.folded < messages / 5 * 4 && warm.folded + 2 * MESSAGES_A_BLOCK <= grown {
                warm.compress();
            }
        }
        warm.turn();
        warm
    }

    fn turn(&mut self) {
        let conversation = Conversation::new(&self.history, &self.model).with_tags(Tags::All);
        let outcome = black_box(self.kernel.turn(&mut self.state, &conversation));
        assert!(matches!(outcome, Outcome::Send(request) if request.events.is_empty()));
        self.kernel.accepted(&mut self.state, None);
    }

    fn compress(&mut self) {
        let [start, end] = [1, MESSAGES_A_BLOCK].map(|offset| format!("m{}", self.folded + offset));
        let summary =
            Summary::new(start, end, "The build was mended, and the tests pass. ".repeat(10));
        let conversation = Conversation::new(&self.history, &self.model).with_tags(Tags::All);
        self.folded += MESSAGES_A_BLOCK;
        self.kernel.compress(&mut self.state, &conversation, &summary).unwrap();
    }
}

fn in_acp_kernel(module: &str, turns: u64) -> Duration {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/acp_turn.mjs");
    let output = Command::new("node").args([script, module, &turns.to_string()]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Duration::from_secs_f64(String::from_utf8_lossy(&output.stdout).trim().parse().unwrap())
}

fn kernel(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("kernel");
    group
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2));
    for messages in [2_000, 20_000, 200_000] {
        let mut warm = std::cell::LazyCell::new(|| Warm::new(messages));
        group.bench_function(BenchmarkId::new("turn", messages), |bencher| {
            let warm = &mut *warm;
            bencher.iter(|| warm.turn());
        });
        group.bench_function(BenchmarkId::new("compress", messages), |bencher| {
            let warm = &mut *warm;
            let mut once = || {
                let before = warm.state.clone();
                let start = Instant::now();
                warm.compress();
                let elapsed = start.elapsed();
                warm.state = before;
                warm.folded -= MESSAGES_A_BLOCK;
                elapsed
            };
            bencher.iter_custom(|times| (0..times).map(|_| once()).sum());
        });
    }
    if let Ok(module) = std::env::var("ACP_KERNEL") {
        group.bench_function("acp-kernel turn/2000", |bencher| {
            bencher.iter_custom(|turns| in_acp_kernel(&module, turns))
        });
    }
}

criterion_group!(benches, kernel);
criterion_main!(benches);
