//! What a scenario may ask for. Anything more is refused before any text is made.

use std::ops::RangeInclusive;

use super::{ImageSpec, Scenario, Step, TextSpec};
use crate::base::input;
use crate::text::Size;

pub const MIN_WINDOW: u64 = 256;
pub const MAX_WINDOW: u64 = 16_000_000;
const MAX_TEXT: u64 = 16_000_000;
const MAX_TOTAL: u64 = 32_000_000;
const MAX_TURNS: u64 = 20_000;
const MAX_MESSAGES: u64 = 100_000;
/// Each request takes time in the messages before it. This is what the most turns come to.
const MAX_REQUESTS_TIMES_MESSAGES: u64 = MAX_TURNS * 2 * MAX_TURNS;

/// How long a conversation is, before any retry or compression.
#[derive(Debug, Default)]
pub struct Length {
    pub turns: u64,
    pub requests: u64,
    pub messages: u64,
}

impl Length {
    /// The limit that it is past, in words.
    pub fn excess(&self) -> Option<String> {
        let Self { turns, requests, messages } = *self;
        if turns > MAX_TURNS || messages > MAX_MESSAGES {
            return Some(format!("over {MAX_TURNS} turns or {MAX_MESSAGES} messages"));
        }
        (requests * messages > MAX_REQUESTS_TIMES_MESSAGES).then(|| {
            format!(
                "{requests} requests times {messages} messages, which is over {MAX_REQUESTS_TIMES_MESSAGES}"
            )
        })
    }
}

/// A fault, at a path of keys such as `step.2.user`.
#[derive(Debug)]
pub struct Problem {
    pub path: String,
    pub message: String,
}

impl Problem {
    pub fn new(path: &str, message: impl Into<String>) -> Self {
        Self { path: path.to_owned(), message: message.into() }
    }
}

fn within(
    path: &str,
    value: impl Into<Option<u64>>,
    range: RangeInclusive<u64>,
) -> Result<(), Problem> {
    match value.into().filter(|value| !range.contains(value)) {
        None => Ok(()),
        Some(value) => {
            let (key, least, most) =
                (path.rsplit('.').next().unwrap_or(path), range.start(), range.end());
            Err(Problem::new(
                path,
                format!("`{key}` is {value}; write a number from {least} to {most}"),
            ))
        }
    }
}

fn at_most<T>(path: &str, list: &[T], most: usize) -> Result<(), Problem> {
    let message = || format!("the list has {} entries; keep at most {most}", list.len());
    if list.len() > most { Err(Problem::new(path, message())) } else { Ok(()) }
}

impl Scenario {
    pub fn check(&mut self) -> Result<(), Problem> {
        self.check_settings()?;
        self.check_steps()?;
        self.check_changes()?;
        self.check_texts()?;
        self.policy(None).map(drop).map_err(|error| {
            Problem::new(
                &format!("policy.{}", error.key.as_deref().unwrap_or_default()),
                error.to_string(),
            )
        })
    }

    fn check_settings(&self) -> Result<(), Problem> {
        let Self { provider, host, .. } = self;
        if self.hosts.is_empty()
            || self.hosts.iter().skip(1).any(|host| *host == self.hosts[0])
            || self.hosts.len() > 2
        {
            return Err(Problem::new("hosts", "write \"proxy\", \"extension\" or both, once each"));
        }
        if self.expect.keeps.iter().any(|text| text.is_empty()) {
            return Err(Problem::new(
                "expect.keeps",
                "every request holds an empty text; write some",
            ));
        }
        if let Some((invariant, _)) = self.waive.iter().find(|(_, why)| why.trim().is_empty()) {
            return Err(Problem::new(&format!("waive.{}", invariant.id()), "say why it is waived"));
        }
        within("provider.window", provider.window, MIN_WINDOW..=MAX_WINDOW)?;
        if let Some(proxy) = &self.proxy {
            if !proxy.wires.iter().any(|wire| wire.can_carry(self)) {
                let message = "no wire is left to play on; name one, and chat or responses if a step has `system`";
                return Err(Problem::new("proxy.wires", message));
            }
            at_most("proxy.wires", &proxy.wires, 4)?;
            at_most("proxy.others", &proxy.others, 4)?;
            at_most("proxy.kills", &proxy.kills, 100)?;
        }
        within("provider.framing", provider.framing, 0..=64)?;
        within("provider.max_bytes", provider.max_bytes, 1_024..=1 << 32)?;
        within("provider.max_output", provider.max_output, 1..=MAX_WINDOW)?;
        within("provider.max_messages", provider.max_messages, 8..=100_000)?;
        within("provider.max_images", provider.max_images, 1..=10_000)?;
        within("provider.tokens_per_minute", provider.tokens_per_minute, MIN_WINDOW..=1 << 32)?;
        within(
            "provider.summary_tokens_per_second",
            provider.summary_tokens_per_second,
            1..=1 << 32,
        )?;
        within("model.summary_tokens", self.model.summary_tokens, 16..=100_000)?;
        within("host.window", host.window, MIN_WINDOW..=MAX_WINDOW)?;
        within("host.max_output", host.max_output, 1..=MAX_WINDOW)?;
        within("host.deadline", host.deadline, 1..=86_400)
    }

    fn check_steps(&self) -> Result<(), Problem> {
        if self.steps.is_empty() {
            return Err(Problem::new(
                "step",
                "there is no step; add [[step]] with user = \"Hello.\"",
            ));
        }
        let mut length = Length::default();
        for (index, step) in self.steps.iter().enumerate() {
            let at = |key: &str| format!("step.{index}.{key}");
            within(&at("repeat"), u64::from(step.repeat), 1..=MAX_TURNS)?;
            within(&at("decompress"), u64::from(step.decompress), 0..=100)?;
            at_most(&at("faults"), &step.faults, 20)?;
            if let Some(switch) = step.switch {
                within(&at("switch.window"), switch.window, MIN_WINDOW..=MAX_WINDOW)?;
                within(&at("switch.belief"), switch.belief, MIN_WINDOW..=MAX_WINDOW)?;
            }
            check_images(&at("images"), &step.images)?;
            let mut calls = u64::from(step.decompress);
            for (index, tool) in step.tools.iter().enumerate() {
                let at = |key: &str| at(&format!("tools.{index}.{key}"));
                within(&at("count"), u64::from(tool.count), 1..=MAX_MESSAGES / 2)?;
                within(&at("id_chars"), u64::from(tool.id_chars), 0..=2_048)?;
                check_images(&at("images"), &tool.images)?;
                if tool.name.trim().is_empty() || tool.name.len() > 256 {
                    return Err(Problem::new(&at("name"), "write a tool name of 1 to 256 bytes"));
                }
                if tool.id.as_ref().is_some_and(|id| id.trim().is_empty() || id.len() > 256) {
                    return Err(Problem::new(&at("id"), "write an id of 1 to 256 bytes"));
                }
                calls += u64::from(tool.count);
            }
            if step.interjection.is_some() && step.tools.is_empty() {
                let message = "an interjection follows a batch of results; give the step `tools`";
                return Err(Problem::new(&at("interjection"), message));
            }
            if step.commentary.is_some() && step.tools.is_empty() {
                let message = "commentary stands beside a batch of calls; give the step `tools`";
                return Err(Problem::new(&at("commentary"), message));
            }
            let repeat = u64::from(step.repeat);
            length.turns += repeat;
            length.requests += repeat * step.rounds();
            length.messages += repeat
                * (2 + 2 * calls
                    + u64::from(step.system.is_some())
                    + u64::from(step.interjection.is_some()));
            if let Some(excess) = length.excess() {
                let message = format!("the scenario has {excess}; lower `repeat` or `count`");
                return Err(Problem::new(&at("repeat"), message));
            }
        }
        Ok(())
    }

    fn check_texts(&mut self) -> Result<(), Problem> {
        let (window, mut total) = (self.provider.window, 0);
        self.try_each_text(|path, text, times| {
            let (size, is_blank) = match text {
                TextSpec::Literal(text) => (text.len() as u64 / 4, text.trim().is_empty()),
                TextSpec::File(_) => (0, false),
                TextSpec::Json(json) => (check_arguments(path, json)?, false),
                TextSpec::Generated(_, amount) => {
                    let (Size::Tokens(size) | Size::Chars(size)) = amount.size(window);
                    (size, size == 0)
                }
            };
            if is_blank && !path.contains("tools") {
                return Err(Problem::new(
                    path,
                    "providers reject an empty text; write some, or leave the key out",
                ));
            }
            if size > MAX_TEXT {
                let message = format!(
                    "a text has at most {MAX_TEXT} tokens or characters, not {size}; lower its size"
                );
                return Err(Problem::new(path, message));
            }
            if let TextSpec::Literal(text) | TextSpec::Json(text) = text {
                input::check_runs(text).map_err(|error| Problem::new(path, error.message))?;
            }
            total += size * times;
            if total > MAX_TOTAL {
                let message = format!(
                    "the texts come to over {MAX_TOTAL} tokens; lower a size, `repeat` or `count`"
                );
                return Err(Problem::new(path, message));
            }
            Ok(())
        })
    }

    /// Visits each text with its path and the number of times that it is said.
    pub(super) fn try_each_text(
        &mut self,
        mut visit: impl FnMut(&str, &mut TextSpec, u64) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        self.host.system.iter_mut().try_for_each(|text| visit("host.system", text, 1))?;
        self.host.schemas.iter_mut().try_for_each(|text| visit("host.schemas", text, 1))?;
        for (index, step) in self.steps.iter_mut().enumerate() {
            let rounds = step.rounds();
            let mut visit = |key: &str, text: &mut TextSpec, times: u64| {
                visit(
                    &format!("step.{index}.{key}"),
                    text,
                    times.saturating_mul(step.repeat.into()),
                )
            };
            visit("user", &mut step.user, 1)?;
            visit("reply", &mut step.reply, 1)?;
            step.edit.iter_mut().try_for_each(|edit| visit("edit.user", &mut edit.user, 1))?;
            step.system.iter_mut().try_for_each(|text| visit("system", text, 1))?;
            step.interjection.iter_mut().try_for_each(|text| visit("interjection", text, 1))?;
            step.reasoning.iter_mut().try_for_each(|text| visit("reasoning", text, rounds))?;
            step.commentary
                .iter_mut()
                .try_for_each(|text| visit("commentary", text, rounds - 1))?;
            for (index, tool) in step.tools.iter_mut().enumerate() {
                visit(&format!("tools.{index}.args"), &mut tool.args, tool.count.into())?;
                visit(&format!("tools.{index}.result"), &mut tool.result, tool.count.into())?;
            }
        }
        Ok(())
    }
}

impl Step {
    /// The model's replies in one turn.
    fn rounds(&self) -> u64 {
        let calls: u64 = self.tools.iter().map(|tool| u64::from(tool.count)).sum();
        1 + if self.sequential { calls } else { calls.min(1) }
    }
}

/// Gives their size, roughly.
fn check_arguments(path: &str, json: &str) -> Result<u64, Problem> {
    if !path.ends_with(".args") {
        return Err(Problem::new(path, "`json` is for a call's `args`; write a string here"));
    }
    match serde_json::from_str::<serde::de::IgnoredAny>(json) {
        Ok(_) => Ok(json.len() as u64 / 4),
        Err(error) => Err(Problem::new(
            path,
            format!("providers reject arguments that are not JSON ({error}); mend them"),
        )),
    }
}

fn check_images(path: &str, images: &[ImageSpec]) -> Result<(), Problem> {
    at_most(path, images, 100)?;
    images.iter().enumerate().try_for_each(|(index, image)| {
        within(&format!("{path}.{index}.width"), u64::from(image.width), 1..=16_384)?;
        within(&format!("{path}.{index}.height"), u64::from(image.height), 1..=16_384)?;
        within(&format!("{path}.{index}.bytes"), u64::from(image.bytes), 1..=64 << 20)
    })
}
