//! `--policy` and `--set`: a policy, and keys of it that are given on the command line.

use std::path::Path;
use std::str::FromStr;

use overbrim_kernel::Policy;
use toml::{Table, Value};

use super::output;
use crate::base::input::{self, InputError};

const MAX_COMBINATIONS: usize = 256;

/// One `--set`: a key, and the values to try.
#[derive(Debug, Clone)]
pub struct Setting {
    pub key: String,
    values: Vec<Value>,
}

/// One value for each key.
pub type Combination = Vec<(String, Value)>;

impl FromStr for Setting {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write KEY=VALUE, as in trigger=0.9";
        let (key, list) = typed.split_once('=').ok_or(FORM)?;
        let key = key.trim().to_lowercase().replace('-', "_");
        let values = match format!("[{list}]").parse() {
            Ok(Value::Array(values)) => values,
            // A shell has taken the quotes off any word, as in `cap=auto,2048`.
            _ => (list.split(',').map(str::trim))
                .map(|word| word.to_lowercase().parse().unwrap_or_else(|_| word.into()))
                .collect(),
        };
        if key.is_empty() || values.is_empty() { Err(FORM) } else { Ok(Self { key, values }) }
    }
}

impl Setting {
    /// As it could be typed again.
    pub fn typed(&self) -> String {
        let values: Vec<String> = self.values.iter().map(Value::to_string).collect();
        format!("{}={}", self.key, values.join(","))
    }
}

/// The last key varies fastest.
pub fn combinations(settings: &[Setting]) -> Result<Vec<Combination>, InputError> {
    let mut all = vec![Combination::new()];
    for Setting { key, values } in settings {
        if all[0].iter().any(|(earlier, _)| earlier == key) {
            return Err(InputError::new(format!("--set names `{key}` twice; keep one")));
        }
        if all.len() * values.len() > MAX_COMBINATIONS {
            let excess = format!("--set gives over {MAX_COMBINATIONS} combinations; try fewer");
            return Err(InputError::new(excess));
        }
        let extended = |start: &Combination, value: &Value| {
            start.iter().cloned().chain([(key.clone(), value.clone())]).collect()
        };
        all = all.iter().flat_map(|start| values.iter().map(|it| extended(start, it))).collect();
    }
    Ok(all)
}

/// For a command that plays one policy.
pub fn single(settings: &[Setting]) -> Result<Combination, InputError> {
    match settings.iter().find(|setting| setting.values.len() > 1) {
        Some(setting) => Err(InputError::new(format!(
            "--set {}: give one value here, or try several with `overbrim sweep`",
            setting.typed()
        ))),
        None => Ok(combinations(settings)?.remove(0)),
    }
}

/// A built-in policy, or a policy file.
pub fn load_policy(name: &Path) -> Result<Policy, InputError> {
    if let Some(policy) = name.to_str().and_then(Policy::named) {
        return Ok(policy);
    }
    if !name.exists() {
        let message = "is neither a file nor a built-in policy; write default, rescue, ladder, legacy or a path";
        return Err(InputError::new(message).in_file(name));
    }
    let source = input::read(name)?;
    if input::parse_toml(&source).map_err(|error| error.in_file(name))?.get_ref().is_empty() {
        output::note(&format!("{}: sets no key, so it is the default policy", name.display()));
    }
    let policy = Policy::default().with_toml(&source);
    policy.map_err(|error| InputError::new(error.to_string()).at_line(error.line).in_file(name))
}

pub fn apply(combination: &Combination, policy: &Policy) -> Result<Policy, InputError> {
    let keys: Table = combination.iter().cloned().collect();
    let refused = |error| InputError::new(format!("--set {}: {error}", typed(combination)));
    policy.with_toml(&keys.to_string()).map_err(refused)
}

/// Such as `default with trigger=0.9`.
pub fn name(policy: &str, combination: &Combination) -> String {
    match combination.is_empty() {
        true => policy.to_owned(),
        false => format!("{policy} with {}", typed(combination)),
    }
}

fn typed(combination: &Combination) -> String {
    let each = combination.iter().map(|(key, value)| format!("{key}={value}"));
    each.collect::<Vec<_>>().join(" ")
}
