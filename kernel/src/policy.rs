//! The figures that the kernel acts on, and their TOML form.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toml::{Spanned, Table, Value};

use crate::Tokens;
use crate::budget::MAX_TOKENS;

const VERSION: i64 = 1;

/// The figures that the kernel acts on. Each field is a key of a policy file, and each share is
/// of the budget.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    /// The most that one tool result may take.
    pub cap: Cap,
    /// The share from which the emergency rungs fire.
    pub trigger: f64,
    /// The rungs stop at this fraction of the trigger.
    pub target_ratio: f64,
    /// The last resort and the deep cut never leave the request under this share.
    pub floor: f64,
    /// The user's messages ahead of the first reply are neither summarised nor cut while they take
    /// no more than this share.
    pub keep_opening: f64,
    /// The tool-result rung and the last resort pass over smaller messages.
    pub min_cut_tokens: Tokens,
    /// The characters that those two rungs keep at each end.
    pub keep_chars: u32,
    /// The tool-result rung passes over results among this many last messages.
    pub spare_recent_results: usize,
    /// The last resort and compression pass over this many last messages.
    pub recent_messages: usize,
    /// Compression also passes over this much of the tail, up to a quarter of the budget.
    pub recent_tokens: Tokens,
    /// Tools that are never summarised, and that only the cap and the tool-result rung shorten.
    /// A trailing `*` matches any ending.
    pub protected_tools: Vec<String>,
    /// Tools whose calls and results compression does not count as recent.
    pub bulk_tools: Vec<String>,
    /// Whether old user and assistant text may be exported and cut.
    pub last_resort: bool,
    /// Whether anything unprotected may be exported and cut, when the request would not fit.
    pub deep_cut: bool,
    /// Whether the conversation may carry on from a fresh context.
    pub handoff: bool,
    /// What to do when an export cannot be written.
    pub on_export_failure: OnExportFailure,
    /// Whether the provider's counts correct the budget for the meter's error.
    pub calibrate: bool,
    /// The share from which the model is asked to compress.
    pub nudge_from: f64,
    /// Below that share, it is asked once this much can be compressed...
    pub nudge_pending: Tokens,
    /// ...and the request has grown this much since it was last asked.
    pub nudge_growth: Tokens,
    /// After this many ignored nudges, the gaps between them double. 0 turns nudges off.
    pub nudge_repeats: u32,
    /// Compress calls are refused for the rest of a turn after this many were rejected.
    pub max_rejected_calls: u32,
    /// The least text that a range of messages must hold.
    pub min_range_chars: usize,
    /// The least that a range must weigh to be offered to the model.
    pub min_range_tokens: Tokens,
    /// The shortest summary accepted.
    pub min_summary_chars: usize,
    /// The longest summary accepted.
    pub max_summary_chars: usize,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            cap: Cap::Auto,
            trigger: 0.95,
            target_ratio: 0.9,
            floor: 0.25,
            keep_opening: 0.2,
            min_cut_tokens: 1_000,
            keep_chars: 2_000,
            spare_recent_results: 0,
            recent_messages: 5,
            recent_tokens: 5_000,
            protected_tools: Vec::new(),
            bulk_tools: ["decompress", "search_context", "read", "bash"].map(String::from).into(),
            last_resort: true,
            deep_cut: true,
            handoff: true,
            on_export_failure: OnExportFailure::Keep,
            calibrate: true,
            nudge_from: 0.75,
            nudge_pending: 50_000,
            nudge_growth: 22_500,
            nudge_repeats: 3,
            max_rejected_calls: 3,
            min_range_chars: 5_000,
            min_range_tokens: 200,
            min_summary_chars: 50,
            max_summary_chars: 20_000,
        }
    }
}

/// What to do when an export cannot be written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OnExportFailure {
    /// Cut nothing that needs the export, and say why.
    Keep,
    /// Cut anyway, with a marker that names no file.
    Cut,
}

/// The most that one tool result may take. In a file it is `"auto"` or a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Value", try_from = "Value")]
#[non_exhaustive]
pub enum Cap {
    /// A tenth of the budget, at most 16,384, rounded down to a power of two from 1,024 up.
    Auto,
    /// This many tokens. 0 turns the cap off.
    Tokens(Tokens),
}

impl Cap {
    pub(crate) fn under(self, budget: Tokens) -> Option<Tokens> {
        match self {
            Self::Tokens(0) => None,
            Self::Tokens(tokens) => Some(tokens.min(MAX_TOKENS)),
            // Rounded so that a newly learned window seldom moves it and breaks the prompt cache.
            Self::Auto => Some(match (budget / 10).clamp(1, 16_384) {
                tenth @ ..1_024 => tenth,
                tenth => 1 << tenth.ilog2(),
            }),
        }
    }
}

impl From<Cap> for Value {
    fn from(cap: Cap) -> Self {
        match cap {
            Cap::Auto => "auto".into(),
            Cap::Tokens(tokens) => (tokens.min(MAX_TOKENS) as i64).into(),
        }
    }
}

impl TryFrom<Value> for Cap {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(word) if word.eq_ignore_ascii_case("auto") => Ok(Self::Auto),
            Value::Float(tokens) if !tokens.is_finite() => Ok(Self::Auto),
            Value::Float(tokens) if tokens > 0.0 => Ok(Self::Tokens((tokens as Tokens).max(1))),
            Value::Float(0.0) => Ok(Self::Tokens(0)),
            Value::Integer(tokens @ 0..) => Ok(Self::Tokens(tokens as Tokens)),
            _ => Err("write \"auto\", a number of tokens, or 0 for no cap"),
        }
    }
}

/// Why a policy was refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", key.as_ref().map(|key| format!("`{key}`: ")).unwrap_or_default())]
#[non_exhaustive]
pub struct PolicyError {
    /// The key at fault.
    pub key: Option<String>,
    /// Its line in the file, counting from 1.
    pub line: Option<usize>,
    /// The cause and the remedy.
    pub message: String,
}

impl PolicyError {
    fn at(key: &str, message: impl Into<String>) -> Self {
        Self { key: Some(key.to_owned()), line: None, message: message.into() }
    }
}

impl Policy {
    /// The built-in policy of this name: `default`, `rescue` (nothing happens while a request
    /// fits), `ladder` (no deep cut) or `legacy` (no cap, recent tool results spared, nothing after
    /// that rung, and an uncorrected meter).
    pub fn named(name: &str) -> Option<Self> {
        let default = Self::default();
        match name.to_ascii_lowercase().as_str() {
            "default" => Some(default),
            "rescue" => Some(Self {
                cap: Cap::Tokens(0),
                trigger: 1.0,
                floor: 0.6,
                // Only the deep cut takes no more than it must, so nothing is large to the others.
                min_cut_tokens: u32::MAX.into(),
                nudge_from: 1.0,
                nudge_growth: u32::MAX.into(),
                recent_messages: 2,
                min_range_chars: 500,
                ..default
            }),
            "ladder" => Some(Self { deep_cut: false, ..default }),
            "legacy" => Some(Self {
                cap: Cap::Tokens(0),
                keep_opening: 0.0,
                spare_recent_results: 5,
                last_resort: false,
                deep_cut: false,
                handoff: false,
                calibrate: false,
                ..default
            }),
            _ => None,
        }
    }

    /// Reads a policy file. Keys that it leaves out come from the policy named by its `base` key,
    /// or else from `self`.
    ///
    /// ```
    /// # use overbrim_kernel::Policy;
    /// let policy = Policy::default().with_toml("version = 1\ntrigger = 0.9")?;
    /// assert_eq!((policy.trigger, policy.floor), (0.9, 0.25));
    /// # Ok::<(), overbrim_kernel::PolicyError>(())
    /// ```
    pub fn with_toml(&self, source: &str) -> Result<Self, PolicyError> {
        let line_at = |offset| source.bytes().take(offset).filter(|&b| b == b'\n').count() + 1;
        let written: BTreeMap<Spanned<String>, Value> =
            toml::from_str(source).map_err(|error| PolicyError {
                key: None,
                line: error.span().map(|span| line_at(span.start)),
                message: format!(
                    "not valid TOML: {}; write each line as in trigger = 0.9",
                    error.message()
                ),
            })?;
        let locate = |mut error: PolicyError| {
            let named = |key: &&Spanned<String>| Some(key.as_ref().to_lowercase()) == error.key;
            let key = written.keys().max_by_key(|key| (named(key), key.span().start));
            error.line = key.map(|key| line_at(key.span().start));
            error
        };
        let mut settings = Table::new();
        for (key, value) in &written {
            let key = key.as_ref().to_lowercase();
            let value = value.as_str().map_or_else(|| value.clone(), |s| s.to_lowercase().into());
            if settings.insert(key.clone(), value).is_some() {
                return Err(locate(PolicyError::at(&key, "is set twice; keep one")));
            }
        }
        self.with_settings(settings).map_err(locate)
    }

    fn with_settings(&self, mut settings: Table) -> Result<Self, PolicyError> {
        if settings.remove("version").is_some_and(|version| version != VERSION.into()) {
            return Err(PolicyError::at(
                "version",
                "this release reads version 1; write version = 1",
            ));
        }
        let mut policy = match settings.remove("base") {
            None => self.clone(),
            Some(base) => base.as_str().and_then(Self::named).ok_or_else(|| {
                PolicyError::at("base", "write \"default\", \"rescue\", \"ladder\" or \"legacy\"")
            })?,
        };
        // One key at a time, so that an error can name it.
        for (key, value) in settings {
            let mut table = Table::try_from(&policy)
                .map_err(|error| PolicyError::at(&key, error.to_string()))?;
            let Some(before) = table.insert(key.clone(), value) else {
                return Err(PolicyError::at(&key, unknown(&key, &table)));
            };
            policy = table.try_into().map_err(|error| match form(&key, &before) {
                Some(form) => PolicyError::at(&key, format!("write {form}")),
                None => PolicyError::at(&key, error.message()),
            })?;
        }
        policy.validate().map(|()| policy)
    }

    pub(crate) fn validate(&self) -> Result<(), PolicyError> {
        let require = |holds: bool, key: &str, message: &str| {
            if holds { Ok(()) } else { Err(PolicyError::at(key, message)) }
        };
        let share = |key: &str, value: f64, least: f64, most: f64| {
            if (least..=most).contains(&value) {
                return Ok(());
            }
            let remedy =
                format!("{value} is out of range; write a fraction from {least} to {most}");
            Err(PolicyError::at(key, remedy))
        };
        share("trigger", self.trigger, 0.3, 1.0)?;
        share("target_ratio", self.target_ratio, 0.3, 0.99)?;
        share("floor", self.floor, 0.0, 0.8)?;
        share("keep_opening", self.keep_opening, 0.0, 0.5)?;
        share("nudge_from", self.nudge_from, 0.05, 1.0)?;
        require(
            self.floor + 0.05 <= self.trigger * self.target_ratio,
            "floor",
            "must be at least 0.05 under the target (trigger x target_ratio); lower it",
        )?;
        require(self.min_cut_tokens > 0, "min_cut_tokens", "write 1 or more")?;
        require(self.max_rejected_calls > 0, "max_rejected_calls", "write 1 or more")?;
        require(self.min_summary_chars > 0, "min_summary_chars", "write 1 or more")?;
        require(
            self.min_summary_chars <= self.max_summary_chars,
            "max_summary_chars",
            "must be at least min_summary_chars",
        )?;
        for (key, names) in
            [("protected_tools", &self.protected_tools), ("bulk_tools", &self.bulk_tools)]
        {
            let sound = |name: &String| {
                !name.is_empty() && !name.strip_suffix('*').unwrap_or(name).contains('*')
            };
            require(names.iter().all(sound), key, "write tool names, with * only at the end")?;
        }
        Ok(())
    }
}

fn unknown(key: &str, table: &Table) -> String {
    if key == "policy" {
        return "a policy file has no sections; remove that line".into();
    }
    let known: Vec<&str> = table.keys().map(String::as_str).filter(|name| *name != key).collect();
    format!("unknown key; write one of base, {}", known.join(", "))
}

/// What `key` takes, told by a value that it has had. The cap has a message of its own.
fn form(key: &str, example: &Value) -> Option<&'static str> {
    Some(match (key, example) {
        ("cap", _) => return None,
        ("on_export_failure", _) => "\"keep\" or \"cut\"",
        (_, Value::Float(_)) => "a fraction such as 0.9, without quotes",
        (_, Value::Boolean(_)) => "true or false, without quotes",
        (_, Value::Array(_)) => "a list of tool names, such as [\"bash\"]",
        _ => "a whole number from 0 to 4000000000",
    })
}
