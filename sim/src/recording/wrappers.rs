//! Finds the lists of messages in a file, whatever is wrapped around them.

use serde_json::Value;

use super::log::{Log, list_in};
use super::records::{self, Record};
use super::repairs::Repairs;
use super::{RecordingError, readers, refusal};

/// Strings may hold JSON in turn, so the parser's own limit does not bound the search.
const MAX_DEPTH: usize = 32;
/// What stands beside a list of messages and belongs to its conversation.
const BESIDE: [&str; 2] = ["system", "tools"];

pub(super) struct Found {
    /// Such as `/samples/2/messages`, or `line 3/messages`. Empty if it is the file itself.
    pub place: String,
    pub log: Log,
}

/// At least one, in the order of the file.
pub(super) fn find(
    mut records: Vec<Record>,
    repairs: &mut Repairs,
) -> Result<Vec<Found>, RecordingError> {
    let is_whole = |record: &&Record| record.value.is_array() || list_in(&record.value).is_some();
    let whole_line = records.iter().find(is_whole).map(|record| record.line);
    let lines: Vec<usize> = records.iter().map(|record| record.line).collect();
    let log = match &mut records[..] {
        // LlamaIndex has saved its store as one JSON string.
        [record] if record.value.is_string() => Log::of(records::embedded(&record.value, repairs)),
        [record] => Log::of(record.value.take()),
        _ => Log::new(Value::Null, records.into_iter().map(|record| record.value).collect()),
    };
    let is_lines = lines.len() > 1;
    if readers::fits(&log) {
        // Gemini CLI starts its lines with a header, which has a list of its own.
        if is_lines && whole_line.is_some() && log.entries[0]["projectHash"].is_null() {
            let message = "this line holds a whole conversation, and the others hold single \
                           messages. Put the one to replay in a file of its own";
            return Err(RecordingError { line: whole_line, message: message.into() });
        }
        return Ok(vec![Found { place: String::new(), log }]);
    }
    if let Some(what) = refusal::lookalike(&log) {
        return Err(refusal::looks_like(what));
    }

    let refusal = refusal::of_shape(&log);
    let mut search = Search { found: Vec::new(), repairs };
    if is_lines {
        for (entry, line) in log.entries.into_iter().zip(lines) {
            search.value(entry, &format!("line {line}"), 0);
        }
    } else {
        search.inside(log, "", 0);
    }
    if search.found.is_empty() { Err(refusal) } else { Ok(search.found) }
}

struct Search<'a> {
    found: Vec<Found>,
    repairs: &'a mut Repairs,
}

impl Search<'_> {
    fn value(&mut self, value: Value, place: &str, depth: usize) {
        let value = if value.is_string() { records::embedded(&value, self.repairs) } else { value };
        if depth < MAX_DEPTH && (value.is_array() || value.is_object()) {
            self.log(Log::of(value), place, depth + 1);
        }
    }

    /// The rest of a document that has messages only repeats them, so it is not searched.
    fn log(&mut self, log: Log, place: &str, depth: usize) {
        match log.list {
            Some(list) if readers::fits(&log) => {
                self.found.push(Found { place: format!("{place}{list}"), log });
            }
            _ => self.inside(log, place, depth),
        }
    }

    fn inside(&mut self, Log { head, mut entries, list }: Log, place: &str, depth: usize) {
        let Some(list) = list else {
            return self.fields(entries.pop().unwrap_or_default(), place, depth);
        };
        for (at, entry) in entries.into_iter().enumerate() {
            self.value(entry, &format!("{place}{list}/{at}"), depth);
        }
        self.fields(head, place, depth);
    }

    fn fields(&mut self, document: Value, place: &str, depth: usize) {
        let Value::Object(fields) = document else { return };
        let beside = BESIDE.iter().filter_map(|&key| Some((key, fields.get(key)?.clone())));
        let mut head: Value = beside.collect();
        for (key, field) in fields {
            let (place, first) = (format!("{place}/{key:.40}"), self.found.len());
            self.value(field, &place, depth);
            if let Some(own) = self.found.get_mut(first).filter(|it| it.place == place) {
                own.log.head = head.take();
            }
        }
    }
}
