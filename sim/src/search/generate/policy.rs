//! Valid policies. The handoff stays on: without it, a conversation may be stuck by design.

use overbrim_kernel::Policy;
use toml::{Table, Value};

use super::choices::Choices;

/// As a scenario writes it, and as the kernel takes it.
pub fn generate(choices: &mut Choices) -> (Table, Policy) {
    let mut keys = Table::new();
    let mut policy = Policy::default();
    if choices.chance(6) {
        keys.insert("base".into(), "rescue".into());
        policy = Policy::named("rescue").expect("it is built in");
    }
    let rate = choices.weight(35);
    let mut vary = |key: &str, options: &[Value]| {
        let Some(value) = choices.maybe(rate.min(40), |choices| choices.pick(options)) else {
            return;
        };
        if let Ok(varied) = policy.with_toml(&format!("{key} = {value}")) {
            policy = varied;
            keys.insert(key.into(), value);
        }
    };
    let numbers = |numbers: &[i64]| numbers.iter().copied().map(Value::from).collect::<Vec<_>>();
    let shares = |shares: &[f64]| shares.iter().copied().map(Value::from).collect::<Vec<_>>();
    vary(
        "cap",
        &[numbers(&[0, 0, 1, 100, 1_500, 100_000]), shares(&[0.5, f64::NAN, f64::INFINITY])]
            .concat(),
    );
    vary("trigger", &shares(&[0.9, 1.0, 0.75, 0.5]));
    vary("target_ratio", &shares(&[0.8, 0.99, 0.5]));
    vary("floor", &shares(&[0.0, 0.1, 0.5, 0.7]));
    vary("keep_opening", &shares(&[0.0, 0.5]));
    vary("min_cut_tokens", &numbers(&[1, 200, 5_000]));
    vary("keep_chars", &numbers(&[0, 1, 200, 10_000]));
    vary("spare_recent_results", &numbers(&[1, 5]));
    vary("recent_messages", &numbers(&[0, 1, 20]));
    vary("recent_tokens", &numbers(&[0, 500]));
    vary("protected_tools", &[vec!["skill"].into(), vec!["re*"].into(), vec!["*"].into()]);
    vary("last_resort", &[false.into()]);
    vary("deep_cut", &[false.into()]);
    vary("on_export_failure", &["cut".into()]);
    vary("calibrate", &[false.into()]);
    vary("nudge_from", &shares(&[0.3, 0.05, 1.0]));
    vary("nudge_pending", &numbers(&[500, 0]));
    vary("nudge_growth", &numbers(&[300, 0]));
    vary("nudge_repeats", &numbers(&[0, 1, 1_000]));
    vary("max_rejected_calls", &numbers(&[1, 10]));
    vary("min_range_chars", &numbers(&[500, 0]));
    vary("min_range_tokens", &numbers(&[0, 1_000]));
    (keys, policy)
}
