use serde_json::{Value, json};

use super::Workdir;

/// Three pastes, of which the window holds two.
const PASTES: &str = r#"
hosts = ["proxy"]
[provider]
window = 8192
[host]
meter = "exact"
[[step]]
user = { kind = "prose", tokens = 3000 }
repeat = 3
"#;

fn pick(run: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|&key| run["measures"][key].clone()).collect()
}

#[test]
fn measures_agree_with_the_dumped_requests() {
    let workdir = Workdir::new().with("pastes.toml", PASTES);
    let run = &workdir.run("run pastes.toml --json --dump out").json()["runs"][0];
    let dump = workdir.read("out/pastes-proxy/requests.jsonl");
    let requests: Vec<Value> = dump.lines().map(|line| line.parse().unwrap()).collect();
    let each = |key: &'static str| requests.iter().map(move |line| line[key].as_u64().unwrap());
    let sums = [each("tokens").sum::<u64>(), each("cached").sum()];
    assert_eq!(pick(run, &["tokens_sent", "tokens_cached"]), json!(sums));
    let peak = each("tokens").max().unwrap() as f64 / 7_168.0;
    assert!((run["measures"]["peak_usage"].as_f64().unwrap() - peak).abs() < 1e-9);

    // A text's fact is the canary in its middle.
    let canaries = |request: &Value| {
        let messages = request["messages"].as_array().unwrap();
        let text = messages.last().unwrap()["text"].as_str().unwrap();
        Vec::from_iter(text.split("FACT").skip(1).map(|rest| rest[..12].to_owned()))
    };
    let facts = requests.iter().map(canaries).map(|all| all[all.len() / 2].clone());
    let visible = facts.filter(|fact| dump.lines().last().unwrap().contains(fact)).count();
    assert!(visible < 3);
    let facts = pick(run, &["facts_planted", "facts_visible", "facts_reachable", "exports"]);
    assert_eq!(facts, json!([3, visible, 3 - visible, 1]));
    let kept = each("tokens").next_back().unwrap();
    assert!((run["measures"]["tokens_cut"].as_u64().unwrap() + kept).abs_diff(9_000) < 150);
}

#[test]
fn a_turn_that_was_never_answered_loses_its_fact() {
    let workdir = Workdir::new().with("pastes.toml", PASTES);
    let run = &workdir.run("run pastes.toml --json --policy legacy").json()["runs"][0];
    let keys = ["turns_answered", "facts_visible", "facts_reachable", "tokens_cut"];
    assert_eq!(pick(run, &keys), json!([2, 2, 0, 0]));
    assert_eq!(run["measures"]["requests_rejected"], run["turns"][2]["rejections"]);
}

#[test]
fn what_a_summary_replaces_is_not_cut() {
    let steps = "[[step]]\nuser = { kind = 'prose', tokens = 1000 }\nrepeat = 20\n\
                 [[step]]\nuser = 'Done.'\ncompress = true";
    let workdir = Workdir::new().with("long.toml", format!("[provider]\nwindow = 65536\n{steps}"));
    let run = &workdir.run("run long.toml --json").json()["runs"][0];
    assert_eq!((&run["reached"]["tier-1"], &run["measures"]["tokens_cut"]), (&json!(1), &json!(0)));
}

#[test]
fn a_meter_that_reads_low_has_a_negative_error() {
    let scenario = PASTES.replace("exact", "chars/4").replace("prose", "hex");
    let workdir = Workdir::new().with("hex.toml", &scenario);
    let error =
        &workdir.run("run hex.toml --json").json()["runs"][0]["measures"]["worst_meter_error"];
    assert!((-0.6..-0.5).contains(&error.as_f64().unwrap()), "{error}");
}

#[test]
fn cost_follows_the_prices() {
    let workdir = Workdir::new()
        .with("cached.toml", format!("{PASTES}reply = {{ kind = 'prose', tokens = 50 }}"))
        .with("uncached.toml", PASTES.replace("[host]", "cache = false\n[host]"));
    let measures = |words: &str| {
        let run = &workdir.run(&format!("run --json {words}")).json()["runs"][0];
        let figures = pick(run, &["cost", "tokens_sent", "tokens_cached"]);
        [0, 1, 2].map(|at| figures[at].as_f64().unwrap())
    };
    let [cost, sent, cached] = measures("cached.toml");
    assert!(cached > 0.0);
    assert!((cost - (0.1 * cached + 1.25 * (sent - cached) + 5.0 * 150.0)).abs() < 1e-6);
    assert_eq!(measures("cached.toml --prices cache_read=1,Cache-Write=1,output=0")[0], sent);
    let [cost, sent, _] = measures("uncached.toml --prices output=0");
    assert_eq!(cost, sent);
}

#[test]
fn a_summary_is_paid_for_as_output() {
    let steps = "[[step]]\nuser = { kind = 'prose', tokens = 1000 }\nrepeat = 20\n[[step]]";
    let output = |last: &str| {
        let scenario = format!("provider.window = 65536\n{steps}\n{last}");
        let report = Workdir::new().with("long.toml", scenario).run("run long.toml --json").json();
        report["runs"][0]["measures"]["tokens_billed"]["output"].as_u64().unwrap()
    };
    assert!(output("compress = true") > output("") + 500);
}

#[test]
fn facts_are_planted_in_results_and_replies_but_not_counted_once_undone() {
    let text = "{ kind = 'prose', tokens = 200 }";
    let turn = format!("user = {text}\nreply = {text}\ntools = [{{ result = {text} }}]");
    let steps = format!("[[step]]\n{turn}\nrepeat = 3\n[[step]]\nrewind = 1\n{turn}");
    let workdir = Workdir::new().with("talk.toml", format!("provider.window = 32768\n{steps}"));
    let run =
        |flags: &str| workdir.run(&format!("run talk.toml --json{flags}")).json()["runs"][0].take();
    let keys = ["facts_planted", "facts_visible", "facts_reachable"];
    // No request follows the last reply.
    assert_eq!(pick(&run(""), &keys), json!([8, 8, 0]));
    let capped = run(" --set cap=1");
    assert_eq!(pick(&capped, &keys), json!([8, 5, 0]));
    assert_eq!(capped["measures"]["facts_by_source"]["results"]["facts_visible"], 0);
}
