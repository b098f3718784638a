//! Calls and results, which every provider wants in pairs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use overbrim_kernel::{Kind, Protection, Tool};
use serde_json::{Value, json};

use super::{Fault, Node, Path, Place, Reader, Reading, Run};
use crate::rules::{self, Broken, Malformed, OpenCalls};

#[derive(Default)]
pub(super) struct Calls {
    /// The tool of each call so far, by the call's id.
    names: BTreeMap<String, Arc<str>>,
    /// Each with its path.
    open: OpenCalls<Path>,
    /// Those whose tools are still running, so that more results may come at any time.
    running: BTreeSet<String>,
}

impl Reader {
    /// Notes a rule that the history breaks, though the body is well formed.
    pub fn invalid(&mut self, node: &Node, fault: Fault) {
        self.reading.request.invalid.get_or_insert_with(|| self.format.fault(fault, node));
    }

    fn note(&mut self, checked: Result<(), Broken<Path>>) {
        let Err(Broken { rule, at }) = checked else { return };
        let words = rule.to_string();
        let fault = match &rule {
            Malformed::Orphan(id) => Fault::Orphan(id),
            Malformed::Unanswered(id) => Fault::Unanswered(id),
            _ => Fault::Rule(&words),
        };
        self.invalid(&Node { value: &Value::Null, path: at }, fault);
    }

    /// A call at `part`, whose `arguments` are an object or a string of JSON.
    pub fn call(&mut self, part: &Node, name: String, id: String, arguments: &Node) {
        if let Some(written) = arguments.value.as_str().filter(|text| !text.is_empty()) {
            let checked = rules::check_arguments(&id, written);
            self.note(checked.map_err(|rule| Broken { rule, at: arguments.path.clone() }));
        }
        self.reading.calls_without_arguments += usize::from(arguments.is_absent());
        let text = if arguments.is_absent() { "{}".into() } else { arguments.text() };
        self.open(part, Tool::new(name, id), text, Place::new(part, arguments));
    }

    /// A call of a tool that takes free text, or a list, in place of JSON arguments.
    pub fn free_call(&mut self, part: &Node, name: String, id: String, input: &Value) {
        let arguments = json!({ "input": input }).to_string();
        self.open(part, Tool::new(name, id), arguments, Place::whole(part));
    }

    fn open(&mut self, part: &Node, tool: Tool, arguments: String, place: Place) {
        self.calls.names.insert(tool.call_id.to_string(), tool.name.clone());
        let opened = self.calls.open.open(&tool.call_id, part.path.clone());
        self.note(opened);
        self.push(Kind::ToolCall(tool), arguments, place);
    }

    /// The last message is a result of call `id` that more will follow, and those name the call.
    pub(super) fn await_more_results(&mut self, id: String) {
        self.calls.running.insert(id);
        self.protect_last(Protection::Kept);
    }

    pub fn is_open(&self, id: &str) -> bool {
        self.calls.open.is_open(id)
    }

    /// From here on, it is too late to answer the calls read so far.
    pub fn close_batch(&mut self) {
        let closed = self.calls.open.close();
        self.note(closed);
    }

    /// An entry that holds no message, such as a reference, may be what reasoning led to.
    pub(super) fn check_reasoning(&mut self) {
        let Reading { request, places, hidden, references, skipped, .. } = &self.reading;
        let messages = &request.messages;
        let is_lone = |at: &usize| {
            !hidden.contains(at) && rules::is_lone_reasoning(&messages[*at], messages.get(at + 1))
        };
        if let Some(at) =
            (0..messages.len()).find(is_lone).filter(|_| references.is_empty() && *skipped == 0)
        {
            let path = Path::default()
                .key(self.format.profile().history)
                .index(places[at].entry().unwrap_or(0));
            self.note(Err(Broken { rule: Malformed::LoneReasoning, at: path }));
        }
    }

    /// What was read so far no longer counts.
    pub(super) fn forget_calls(&mut self) {
        self.calls.open = OpenCalls::default();
        self.reading.request.invalid = None;
    }

    /// The result of call `id`, which `holder` carries. It takes its tool's name from that call.
    pub(crate) fn result(&mut self, holder: &Node, id: String, mut run: Run) {
        let is_further = self.calls.running.remove(&id);
        if !is_further {
            let answered = self.calls.open.answer(&id, holder.path.clone());
            self.note(answered);
        }
        let name = self.calls.names.get(&id).cloned().unwrap_or_else(|| holder.word("name").into());
        run.place.parts = vec![holder.pointer()];
        self.push_run(Kind::ToolResult(Tool::new(name, id)), run);
        if is_further {
            self.protect_last(Protection::Kept);
        }
    }
}
