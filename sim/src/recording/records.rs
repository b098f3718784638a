//! A file's JSON: one document, several, or one record a line.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::RecordingError;
use super::repairs::{Repair, Repairs};
use overbrim_wire::surrogates;

pub(super) const BYTE_ORDER_MARK: char = '\u{feff}';
/// Parsed, each takes some hundred bytes, however short it is.
const MAX_VALUES: usize = 3_000_000;

pub(super) struct Record {
    pub line: usize,
    pub value: Value,
}

pub(super) fn split(source: &str, repairs: &mut Repairs) -> Result<Vec<Record>, RecordingError> {
    let source = source.trim_end();
    if source.is_empty() {
        let message = "the file is empty. Give a recorded conversation, as JSON or JSON lines";
        return Err(RecordingError { line: None, message: message.into() });
    }
    if count_values(source) > MAX_VALUES {
        let message = format!("has over {MAX_VALUES} JSON values; replay a part of it");
        return Err(RecordingError { line: None, message });
    }
    let source = replace_lone_surrogates(source, repairs);
    match serde_json::from_str(&source) {
        Ok(value) => Ok(vec![Record { line: 1, value }]),
        Err(_) if is_json_lines(&source) => lines(&source).map(record).collect(),
        Err(_) => documents(&source).map_err(|cause| {
            let remedy =
                if cause.is_eof() { "Copy the whole file again" } else { "Mend the JSON there" };
            error(cause.line(), &cause, remedy)
        }),
    }
}

/// Documents that follow one another, as when files are joined.
fn documents(source: &str) -> serde_json::Result<Vec<Record>> {
    let mut stream = serde_json::Deserializer::from_str(source).into_iter();
    let (mut records, mut line, mut start) = (Vec::new(), 1, 0);
    while let Some(value) = stream.next() {
        line += source[start..stream.byte_offset()].matches('\n').count();
        start = stream.byte_offset();
        records.push(Record { line, value: value? });
    }
    Ok(records)
}

/// The JSON that a string holds. Any other value, or string, stands for itself.
pub(super) fn embedded(value: &Value, repairs: &mut Repairs) -> Value {
    let source = value.as_str().filter(|source| count_values(source) <= MAX_VALUES);
    let parse = |source| serde_json::from_str(&replace_lone_surrogates(source, repairs)).ok();
    source.and_then(parse).unwrap_or_else(|| value.clone())
}

/// Without parsing: each value in a list or an object follows a comma or the opening bracket.
fn count_values(source: &str) -> usize {
    let (mut bytes, mut is_quoted, mut values) = (source.bytes(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_quoted = !is_quoted,
            b',' | b'[' | b'{' if !is_quoted => values += 1,
            _ => {}
        }
    }
    values
}

/// The lines that are not blank, with their numbers. Joined files leave marks at line starts.
fn lines(source: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = source.lines().map(|line| line.trim_start_matches(BYTE_ORDER_MARK));
    (1..).zip(lines).filter(|(_, line)| !line.trim().is_empty())
}

/// The second line counts too, in case the first is the broken one.
fn is_json_lines(source: &str) -> bool {
    let is_whole = |line: &str| serde_json::from_str::<IgnoredAny>(line).is_ok();
    let mut lines = lines(source).map(|(_, line)| line.trim());
    let first = lines.next().unwrap_or_default();
    let opens_document = first.ends_with(['[', '{']);
    is_whole(first)
        || !opens_document
            && lines.next().is_some_and(|line| line.starts_with('{') && is_whole(line))
}

fn record((line, text): (usize, &str)) -> Result<Record, RecordingError> {
    let value = serde_json::from_str(text)
        .map_err(|cause| error(line, &cause, "Mend that line or delete it"))?;
    Ok(Record { line, value })
}

fn error(line: usize, cause: &serde_json::Error, remedy: &str) -> RecordingError {
    let message = if cause.is_eof() {
        format!("the JSON is cut off. {remedy}")
    } else {
        let described = cause.to_string();
        let problem = described.split(" at line ").next().unwrap_or_default();
        format!("this is not JSON: {problem} at column {}. {remedy}", cause.column())
    };
    RecordingError { line: Some(line), message }
}

pub(super) fn replace_lone_surrogates<'a>(source: &'a str, repairs: &mut Repairs) -> Cow<'a, str> {
    let (mended, places) = surrogates::replace_lone(source);
    repairs.add(Repair::LoneSurrogate, places.len());
    mended
}
