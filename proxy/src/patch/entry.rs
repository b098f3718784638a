//! One entry of the history, with some of its messages cut or taken out.

use std::cmp::Reverse;

use overbrim_kernel::{Kind, Message};
use overbrim_wire::{Place, Relay};
use serde_json::{Value, json};

use crate::details::within_entry;

pub(super) const CACHE_MARK: &str = "cache_control";
/// Where formats keep the parts of a tool's result.
const RESULT_FIELDS: [&str; 2] = ["content", "output"];
/// Where they keep the free text of a call.
const INPUT_FIELDS: [&str; 2] = ["input", "custom/input"];

pub(super) struct Entry<'a> {
    relay: &'a dyn Relay,
    value: Value,
    /// Pointers to what goes. It stays in place until the end, so that no other pointer moves.
    removed: Vec<&'a str>,
}

impl<'a> Entry<'a> {
    pub fn new(relay: &'a dyn Relay, original: &Value) -> Self {
        Self { relay, value: original.clone(), removed: Vec::new() }
    }

    /// Puts `sent` where `original` stands.
    pub fn put(&mut self, place: &'a Place, original: &Message, sent: Option<&Message>) {
        let [parts, texts, images] = [&place.parts, &place.texts, &place.images]
            .map(|pointers| pointers.iter().map(|it| within_entry(it)).collect::<Vec<_>>());
        let Some(sent) = sent else { return self.removed.extend(parts) };
        let is_one_text = texts.len() == 1 && images.len() == sent.images().len();
        match (original.kind(), &parts[..]) {
            _ if sent == original => {}
            // The output of a shell has its own shape, with the outcome of each command.
            (Kind::ToolResult(_), _)
                if self.value["type"] == "shell_call_output" && self.value["output"].is_array() =>
            {
                let length =
                    |it: &&str| self.value.pointer(it).and_then(Value::as_str).map_or(0, str::len);
                let lengths: Vec<_> = texts.iter().map(length).collect();
                for (pointer, text) in
                    texts.iter().zip(spread(original.text(), sent.text(), &lengths))
                {
                    self.replace(pointer, |_| text.into());
                }
            }
            (Kind::ToolResult(_), &[result]) if let Some(list) = self.parts_of(result, &texts) => {
                let kept = images.iter().filter(|_| !sent.images().is_empty());
                let kept = kept.filter_map(|image| self.value.pointer(image).cloned());
                let kept: Vec<Value> = kept.collect();
                let text = self.relay.text_part(sent.kind().role(), sent.text());
                self.replace(&list, |held| {
                    let replaced =
                        held.as_array().into_iter().flatten().filter(|it| !kept.contains(it));
                    std::iter::once(with_cache_mark(text, replaced)).chain(kept).collect()
                });
            }
            (Kind::ToolCall(_), &[call]) if texts.is_empty() => self.write_input(call, sent),
            (Kind::ToolResult(_) | Kind::ToolCall(_), _) => {
                texts.iter().take(1).for_each(|text| self.write_text(text, sent));
                self.removed.extend(
                    images.into_iter().filter(|it| sent.images().is_empty() && is_part(it)),
                );
            }
            // A signature in a field of its own leaves no place for a marker.
            (Kind::Reasoning(Some(_)), &[field]) if !is_part(field) => self.removed.push(field),
            (_, [_]) if is_one_text => self.write_text(texts[0], sent),
            (_, [first, rest @ ..]) => {
                let (relay, role, text) = (self.relay, sent.kind().role(), sent.text().as_str());
                let replaced = parts.iter().filter_map(|part| self.value.pointer(part));
                let new = match *first {
                    "" => relay.entry(role, text),
                    part if is_part(part) => with_cache_mark(relay.text_part(role, text), replaced),
                    _ => text.into(),
                };
                self.replace(first, |_| new);
                self.removed.extend(rest);
            }
            (_, []) => {}
        }
    }

    pub fn finish(mut self) -> Value {
        // Inner and later ones first.
        let position = |pointer: &str| split(pointer).1.parse::<usize>().ok();
        self.removed.sort_by_key(|it| Reverse((it.matches('/').count(), position(it))));
        for pointer in self.removed {
            remove(&mut self.value, pointer);
        }
        self.value
    }

    /// The list of parts that a result's text was joined from, if it has one.
    fn parts_of(&self, result: &str, texts: &[&str]) -> Option<String> {
        let lists = RESULT_FIELDS.iter().map(|field| format!("{result}/{field}"));
        let mut lists = lists.filter(|list| !texts.contains(&list.as_str()));
        lists.find(|list| self.value.pointer(list).is_some_and(Value::is_array))
    }

    /// Free text for a tool, which the kernel saw as `{"input": TEXT}`.
    fn write_input(&mut self, call: &str, sent: &Message) {
        let arguments: Value = serde_json::from_str(sent.text()).unwrap_or_default();
        let input = arguments["input"].as_str().unwrap_or(sent.text());
        for field in INPUT_FIELDS {
            self.replace(&format!("{call}/{field}"), |_| input.into());
        }
    }

    /// Keeps the type of the value that held the text.
    fn write_text(&mut self, pointer: &str, sent: &Message) {
        let text = sent.text().as_str();
        let object = || serde_json::from_str(text).ok().filter(Value::is_object);
        self.replace(pointer, |held| match held {
            Value::Object(_) => object().unwrap_or_else(|| json!({ "output": text })),
            _ => text.into(),
        });
    }

    fn replace(&mut self, pointer: &str, new: impl FnOnce(Value) -> Value) {
        if let Some(slot) = self.value.pointer_mut(pointer) {
            *slot = new(slot.take());
        }
    }
}

/// Divides a cut among the texts of these `lengths` that its `original` was joined from, a line
/// apart. Its start and its end go back to where they came from, and its marker follows the start.
fn spread<'t>(original: &str, cut: &'t str, lengths: &[usize]) -> Vec<&'t str> {
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs.take_while(|(a, b)| a == b).map(|(it, _)| it.len_utf8()).sum()
    };
    let head = shared(&mut original.chars().zip(cut.chars()));
    let tail = shared(&mut original[head..].chars().rev().zip(cut[head..].chars().rev()));
    let in_cut = |at: usize| match at <= head {
        true => at,
        false => cut.len() - tail.min(original.len().saturating_sub(at)),
    };
    let mut start = 0;
    let piece = |length: &usize| {
        let range = in_cut(start)..in_cut(start + length);
        start += length + 1;
        range
    };
    let mut ranges: Vec<_> = lengths.iter().map(piece).collect();
    // The marker may fall on the very line break between two texts.
    if let Some(range) = ranges.iter_mut().rfind(|range| range.start <= head) {
        range.end = range.end.max(cut.len() - tail);
    }
    ranges.into_iter().map(|range| cut.get(range).unwrap_or_default()).collect()
}

/// Gives `part` the last cache mark among the parts that it replaces.
fn with_cache_mark<'v>(mut part: Value, replaced: impl Iterator<Item = &'v Value>) -> Value {
    if let Some(mark) = replaced.filter_map(|part| part.get(CACHE_MARK)).last() {
        part[CACHE_MARK] = mark.clone();
    }
    part
}

fn split(pointer: &str) -> (&str, &str) {
    pointer.rsplit_once('/').unwrap_or_default()
}

/// Whether it is the entry, or an item of a list in it.
fn is_part(pointer: &str) -> bool {
    split(pointer).1.bytes().all(|byte| byte.is_ascii_digit())
}

/// Providers refuse an empty list, so one that is emptied goes too.
fn remove(entry: &mut Value, pointer: &str) {
    let (holder, name) = split(pointer);
    match (entry.pointer_mut(holder), name.parse::<usize>()) {
        (Some(Value::Object(fields)), _) => drop(fields.shift_remove(name)),
        (Some(Value::Array(items)), Ok(at)) if at < items.len() => {
            items.remove(at);
            if items.is_empty() && !holder.is_empty() {
                remove(entry, holder);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_left_of_each_command_stays_under_that_command() {
        let spread = |cut| spread("one\ntwo\nthree", cut, &[3, 3, 5]);
        assert_eq!(spread("on[..]ree"), ["on[..]", "", "ree"]);
        assert_eq!(spread("one\nt[..]o\nthree"), ["one", "t[..]o", "three"]);
        assert_eq!(spread("one[..]three"), ["one[..]", "", "three"]);
        assert_eq!(spread("[..]"), ["[..]", "", ""]);
    }
}
