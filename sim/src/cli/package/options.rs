//! A function's options, read as the command's flags are.

use anyhow::{anyhow, bail};
use clap::{CommandFactory, Parser};
use serde_json::{Map, Value};

use super::Function;

/// The packages act on these themselves.
const OWN_OPTIONS: &str = "format, carry, checkpoint";

pub(super) fn parse(function: &str, options: Map<String, Value>) -> anyhow::Result<Function> {
    let grammar = Function::command();
    let known =
        grammar.find_subcommand(function).into_iter().flat_map(clap::Command::get_arguments);
    let known = Vec::from_iter(known);
    let mut words = vec!["overbrim".to_owned(), function.to_owned()];
    for (option, value) in options {
        let flag = flag_of(&option);
        if !known.iter().any(|it| it.get_long() == Some(&flag)) {
            let shown = known.iter().filter(|it| !it.is_hide_set()).map(|it| it.get_id().as_str());
            let shown = Vec::from_iter(shown).join(", ");
            bail!("{function} has no option '{option}'; write one of {OWN_OPTIONS}, {shown}");
        }
        match (flag.as_str(), value) {
            ("database", Value::Null | Value::Bool(false)) => words.push("--no-database".into()),
            ("tools", json @ (Value::Array(_) | Value::Object(_))) => {
                words.push(format!("--tools={json}"))
            }
            ("time", Value::Number(seconds)) => {
                words.push(format!("--time={}ms", (seconds.as_f64().unwrap_or(0.0) * 1e3).round()));
            }
            (_, Value::Bool(true)) => words.push(format!("--{flag}")),
            (_, value) => words.extend(texts(value).iter().map(|text| format!("--{flag}={text}"))),
        }
    }
    Function::try_parse_from(words).map_err(|error| {
        let text = error.to_string();
        let complaint = text.split("\n\nFor more").next().unwrap_or_default();
        anyhow!("{}", complaint.trim_start_matches("error: "))
    })
}

/// From `max_output`, `maxOutput` or `with_`.
fn flag_of(option: &str) -> String {
    let letters = option.trim_end_matches('_').chars().map(|letter| match letter {
        '_' => "-".into(),
        'A'..='Z' => format!("-{}", letter.to_ascii_lowercase()),
        _ => letter.to_string(),
    });
    letters.collect()
}

fn texts(value: Value) -> Vec<String> {
    match value {
        Value::Null | Value::Bool(false) => Vec::new(),
        Value::String(text) => vec![text],
        Value::Array(items) => items.into_iter().flat_map(texts).collect(),
        Value::Object(reasons) => reasons
            .into_iter()
            .map(|(key, reason)| format!("{key}={}", texts(reason).concat()))
            .collect(),
        other => vec![other.to_string()],
    }
}
